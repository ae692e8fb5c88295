"""A mixture's cautions: of the rows as they came, and of the clusters that were found."""

import math

import numpy as np
import pandas as pd

from conjugacy.core.audience import worded
from conjugacy.core.wording import counted, listed, plain, quoted, rounded_percent
from conjugacy.models import cautions
from conjugacy.models.gaussian_mixture.doubts import Doubts
from conjugacy.models.gaussian_mixture.sample import Sample
from conjugacy.models.gaussian_mixture.scaling import Scaling

_MANY_COPIES, _FEW_DISTINCT, _CHANCE_COPIES = 0.25, 20, 0.025
_PLACEHOLDERS = ("", "-1", "-1.0", "?", "unknown", "unlabelled", "unlabeled", "none", "nan")


def of_sample(sample: Sample, scaling: Scaling, far: int) -> tuple[str, ...]:
    """So many rows of the whole table were `far` enough out to be left out."""
    frame = pd.DataFrame(sample.values, columns=sample.features)
    is_whole = ((sample.values % 1 == 0) & (np.abs(sample.values) < 2**53)).all(axis=0)
    return (
        *cautions.of_row_numbers(frame.loc[:, is_whole].astype(np.int64)),
        *cautions.of_sentinel_columns(frame),
        *_of_far_rows(frame.loc[:, scaling.used], scaling, far),
        *_of_copies(frame),
        *_of_placeholders(sample),
    )


def _of_far_rows(frame: pd.DataFrame, scaling: Scaling, far: int) -> list[str]:
    if not far:
        return []
    cells = np.argwhere((frame < scaling.fences[0]) | (frame > scaling.fences[1]))[:1]
    example = "".join(
        f" One has {plain(frame.iat[i, j])} in column {quoted(frame.columns[j])}." for i, j in cells
    )
    where = worded(python="fit.unusual(X)", command="--out")
    return [
        f"{counted(far, 'row lies', 'rows lie')} so far from all others as to be left out of the "
        f"fit.{example} Check for a mistake. {where} marks such rows as unusual."
    ]


def _of_copies(frame: pd.DataFrame) -> list[str]:
    """Rows also repeat by chance, where their columns have few values."""
    distinct = frame.drop_duplicates()
    if (share := 1 - len(distinct) / len(frame)) < _MANY_COPIES or len(distinct) < _FEW_DISTINCT:
        return []
    alike = ((c.value_counts(normalize=True, dropna=False) ** 2).sum() for _, c in distinct.items())
    if len(distinct) * math.prod(alike) > _CHANCE_COPIES:
        return []
    return [
        f"{rounded_percent(share, 2)} of the rows repeat another exactly. If they are copies, they "
        "make chance clumps look like clusters: drop them, and fit again."
    ]


def _of_placeholders(sample: Sample) -> list[str]:
    suspects = [name for name in sample.classes if str(name).strip().casefold() in _PLACEHOLDERS]
    if sample.labelled < sample.rows or not suspects:
        return []
    remedy = worded(python="make it None", command=f"add --missing {quoted(suspects[0])}")
    return [
        f"Every row has a label, so {quoted(suspects[0])} is taken as a class. If it stands for no "
        f"label, {remedy}."
    ]


def of_doubts(doubts: Doubts, features: pd.Index) -> list[str]:
    """`features` are the columns that were used."""
    found = []
    if deciding := listed(features[list(doubts.deciding)]):
        found.append(
            f"Some clusters are just the rows that share one value of column {deciding}. A flag, a "
            "code or a column of many zeros outweighs the measurements. To see what else there is, "
            "leave it out."
        )
    if skewed := listed(features[list(doubts.skewed)]):
        found.append(
            f"The values of column {skewed} are strongly skewed, so clusters may only be slices of "
            "a long tail. Take logarithms, and fit again."
        )
    if doubts.unnamed:
        found.append(
            f"About {rounded_percent(doubts.unnamed, 2)} of the unlabelled rows lie apart, in a "
            "cluster with no labelled row. If they are another class, they get a wrong one here. "
            "Fit without the labels to find them, and label a few."
        )
    if doubts.disputed:
        found.append(
            f"{counted(doubts.disputed, 'labelled row looks', 'labelled rows look')} like another "
            "class. The fit trusts the labels, but a prediction is from the columns alone: check "
            "where the two differ."
        )
    if not doubts.converged:
        found.append(
            "The fit was still moving when its steps ran out, as happens where components "
            "overlap. Their sizes are rough; fewer components would settle sooner."
        )
    return found


def of_empty_components(held: int, asked: int) -> list[str]:
    text = (
        f"Only {held} of the {asked} components hold rows, as the data show no more. Ask for fewer."
    )
    return [text] if held < asked else []
