"""What a mixture tells a reader: how many clusters, how surely, and what each is like."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.display import Panel
from conjugacy.core.labels import is_named
from conjugacy.core.wording import counted, joined, listed, number, plain, quoted, rounded_percent
from conjugacy.models import cautions
from conjugacy.models.base import Fit
from conjugacy.models.classification.classifier import Labeller
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_mixture.fitting import Mixture
from conjugacy.models.gaussian_mixture.profiles import Profiles
from conjugacy.models.gaussian_mixture.sample import Sample
from conjugacy.models.gaussian_mixture.scaling import Scaling

_CLUSTERS_IN_WORDS, _COLUMNS_SHOWN, _CANDIDATES_SHOWN = 12, 8, 12
_FEW_ROWS, _MANY_COPIES, _FEW_DISTINCT = 50, 0.25, 20
NEEDS_ROWS = (
    "A mixture has no sufficient statistics, and this fit does not hold all of its rows. "
    "Pass rows=X, or rows=(X, y) if some were labelled."
)


class MixtureModel(Protocol):
    """What a fit needs of `GaussianMixture`, which is what makes it."""

    @property
    def components(self) -> int | None: ...
    @property
    def covariance(self) -> Covariance | None: ...


@dataclass(frozen=True, eq=False)
class Seen:
    """What a fit keeps of its `Sample`, of which it `searched` so many rows.

    `suspicions` are what those showed of their columns, in words.
    """

    features: pd.Index
    rows: int
    labelled: int
    dropped: int
    searched: int
    missing: Array
    suspicions: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        frame = pd.DataFrame(sample.values, columns=sample.features)
        is_whole = ((sample.values % 1 == 0) & (np.abs(sample.values) < 2**53)).all(axis=0)
        whole = frame.loc[:, is_whole].astype(np.int64)
        found = (
            *cautions.of_row_numbers(whole),
            *cautions.of_sentinel_columns(frame),
            *_copies(frame),
        )
        counts = sample.rows, sample.labelled, sample.dropped, len(sample.values)
        return cls(sample.features, *counts, sample.missing, found)


def _copies(frame: pd.DataFrame) -> list[str]:
    """Rows also repeat by chance, where their columns have few values."""
    copies = int((is_copy := frame.duplicated()).sum())
    if copies < _MANY_COPIES * len(frame):
        return []
    distinct = frame[~is_copy]
    alike = (
        (cells.value_counts(normalize=True, dropna=False) ** 2).sum()
        for _, cells in distinct.items()
    )
    if len(distinct) < _FEW_DISTINCT or len(distinct) * math.prod(alike) > _MANY_COPIES / 10:
        return []
    text = (
        f"{rounded_percent(copies / len(frame), 2)} of the rows repeat another exactly. If they "
        "are copies, they make chance clumps look like clusters: drop them, and fit again."
    )
    return [text]


class MixturePresentation(Labeller, Fit):
    """The members of a mixture's fit that address a reader."""

    if TYPE_CHECKING:
        model: MixtureModel
        mixture: Mixture
        scaling: Scaling
        seen: Seen

        @property
        def parts(self) -> GaussianClassesFit: ...
        @property
        def profiles(self) -> Profiles: ...
        @property
        def candidates(self) -> pd.DataFrame: ...
        @property
        def components(self) -> int: ...
        @property
        def covariance(self) -> str: ...

    plot_names = ("clusters",)

    @property
    def label_name(self) -> str:
        return "predicted" if self.seen.labelled else "cluster"

    @property
    def _noun(self) -> str:
        return "class" if self.seen.labelled else "cluster"

    @property
    def dropped(self) -> int:
        return self.seen.dropped

    @property
    def prior_description(self) -> str:
        niw = self.parts.prior.parameters
        return (
            f"{self.parts.prior.shares} × Normal-inverse-Wishart on the table's own "
            f"scale (kappa {number(niw.kappa[0], 3)}, nu {number(niw.nu[0])})"
        )

    def question(self) -> str:
        if self.seen.labelled:
            return f"What is the {self.columns.get('outcome', 'class')} of the unlabelled rows?"
        return "Do the rows fall into clusters, and what sets them apart?"

    def findings(self, prob: float = 0.95) -> list[str]:
        each = self.describe()
        more = len(each) - _CLUSTERS_IN_WORDS
        rest = [f"The table has {more:,} more."] if more > 0 else []
        return [self._headline(), *(each[:_CLUSTERS_IN_WORDS] if len(each) > 1 else []), *rest]

    def _headline(self) -> str:
        rows, count = counted(round(self.counts.sum()), "row"), len(self.profiles.held)
        if self.seen.labelled:
            return (
                f"The model learned {counted(count, 'class', 'classes')} from {rows}, of which "
                f"{self.seen.labelled:,} had a label."
            )
        if self.model.components is not None:
            return f"With the number given, the {rows} make {counted(count, 'cluster')}."
        if count > 1:
            return f"The {rows} fall into {count} clusters. {self._clarity()}"
        few = " With so few rows, only a wide gap would show." * (self.seen.rows < _FEW_ROWS)
        doubt = f" {self._clarity()}" if self.mixture.choice.rivals else ""
        return f"There is only one cluster: no separate groups show in the {rows}.{doubt}{few}"

    def _clarity(self) -> str:
        choice, count = self.mixture.choice, len(self.classes)
        if (finer := choice.finer) is not None:
            kept = "These are the main ones" if count > 1 else "That is not settled"
            return f"{kept}: a finer split, into {finer}, fits the data better still."
        if rivals := choice.rivals:
            numbers = joined(map(str, rivals), word="or")
            noun = "cluster" if rivals == [1] else "clusters"
            return f"That number is not settled: {numbers} {noun} would fit nearly as well."
        if choice.has_overlap:
            return "No other number fits nearly as well, but some of them overlap."
        return "That is clear: no other number fits nearly as well."

    def describe(self) -> list[str]:
        """A sentence on each cluster: its size, and the columns that set it apart.

        >>> import conjugacy as cj
        >>> cj.GaussianMixture().fit(cj.datasets.penguins()[0]).describe()[1][:78]
        "Cluster 1 has about 123 rows (36%), with the highest 'flipper_length_mm' (217 "
        """
        return [self._in_words(k) for k in range(len(self.classes))]

    def _in_words(self, k: int) -> str:
        profiles, name = self.profiles, f"{self._noun.capitalize()} {quoted(self.classes[k])}"
        if k not in profiles.held:
            return f"{name} is empty."
        share = rounded_percent(profiles.rows[k] / profiles.rows.sum(), 2)
        size = f"{name} has about {counted(round(profiles.rows[k]), 'row')} ({share})"
        if not len(profiles.others(k)):
            return f"{size}."
        if columns := profiles.telling_columns(k):
            columns.sort(key=lambda j: self._height(k, j, profiles.means) == "middling")
            traits = [self._trait(k, j, profiles.means, "", i == 0) for i, j in enumerate(columns)]
            return f"{size}, with {joined(traits)}."
        if (j := profiles.column_of_other_spread(k)) is not None:
            return f"{size}, with {self._trait(k, j, profiles.sds, 'standard deviation of ')}."
        return f"{size}. No one column sets it apart, only their combination."

    def _height(self, k: int, j: int, values: Array) -> str:
        below = values[self.profiles.others(k), j] < values[k, j]
        ends = ("lower", "higher") if len(below) == 1 else ("the lowest", "the highest")
        return ends[1] if below.all() else "middling" if below.any() else ends[0]

    def _trait(self, k: int, j: int, values: Array, of: str, explained: bool = False) -> str:
        own, others = values[k, j], values[self.profiles.others(k), j]
        figure, *span = _distinctly([own, others.min(), others.max()])
        figures = f"{figure}{' on average' * explained}, against {' to '.join(dict.fromkeys(span))}"
        features = self.parts.features
        column = quoted(features[j]) if is_named(self.features) else f"column {features[j]}"
        return f"{self._height(k, j, values)} {of}{column} ({figures})"

    def cautions(self) -> list[str]:
        choice, found = self.mixture.choice, list(self.seen.suspicions)
        if (far := self.seen.rows - round(self.counts.sum())) > 0:
            where = worded(python="fit.unusual(X) finds", command="--out marks")
            found.append(
                f"{counted(far, 'row lies', 'rows lie')} so far from all others as to be left out "
                f"of the fit. Check for a mistyped value: {where} such rows."
            )
        if len(self.profiles.held) < len(self.classes):
            found.append(
                f"Only {len(self.profiles.held)} of the {len(self.classes)} components hold rows, "
                "since the data show no more. Ask for fewer."
            )
        if choice.unnamed:
            text = (
                f"About {rounded_percent(choice.unnamed, 2)} of the unlabelled rows lie apart, in "
                "a cluster with no labelled row. If they are another class, they get a wrong one "
                "here. Fit without the labels to find them, and label a few."
            )
            found.append(text)
        if self.seen.labelled == self.seen.rows and -1 in self.classes and 0 in self.classes:
            found.append("The label -1 is taken as a class. For no label, leave the value missing.")
        if not choice.converged:
            found.append(
                "The fit was still moving when its steps ran out, as happens where components "
                "overlap. Their sizes are rough; fewer components would settle sooner."
            )
        return found

    def goodness_of_fit(self) -> str | None:
        choice = self.mixture.choice
        if len(self.profiles.held) == 1:
            return None
        if self.seen.labelled:
            return (
                "Its accuracy was not measured. For that, predict rows whose labels you withheld."
            )
        sure = (
            f"{rounded_percent(choice.sure, 2)} of the rows are at least 90% sure of their cluster."
        )
        if choice.has_overlap:
            return (
                f"{sure} There is no clear gap between the nearest clusters, so they may be "
                "slices of one group."
            )
        return sure

    def notes(self) -> list[str]:
        choice, seen, kind = self.mixture.choice, self.seen, self.covariance
        covariance = f"{'one' if kind == 'shared' else 'a'} {kind} covariance"
        found = [
            f"The model is a mixture of {counted(self.components, 'Normal')}, with {covariance}. "
            "It has no closed form, so the fit is a variational approximation."
        ]
        if self.components > len(self.classes):
            found.append("Normals that overlap count as one cluster, which may then be skewed.")
        if not self.scaling.used.all():
            unused = listed(self.features[~self.scaling.used], 40)
            nearly = "" if seen.searched == seen.rows else ", or nearly so"
            found.append(f"Not used, being constant or empty{nearly}: {unused}.")
        if (gappy := (seen.missing > 0) & self.scaling.used).any():
            found.append(
                f"Rows that lack a value in {listed(self.features[gappy], 40)} count by their "
                "other values."
            )
        if choice.axes:
            found.append(
                f"With so many columns, clusters were sought along {choice.axes} principal axes."
            )
        if seen.searched < seen.rows:
            found.append(f"It was chosen on {seen.searched:,} of the rows, and then fitted to all.")
        return found

    def whole_table(self, prob: float = 0.95) -> pd.DataFrame:
        return self._table(slice(None))

    def _table(self, columns: Array | slice = slice(_COLUMNS_SHOWN)) -> pd.DataFrame:
        rows, features = self.profiles.rows, self.parts.features[columns]
        sizes = {self._noun: self.classes, "rows": rows.round(), "share": rows / rows.sum()}
        means = pd.DataFrame(
            self.profiles.means[:, columns], columns=[f"mean {f}" for f in features]
        )
        return pd.concat([pd.DataFrame(sizes), means], axis=1)

    def _telling_table(self) -> tuple[pd.DataFrame, list[str]]:
        order = self.parts.telling_features()
        note = f"The table shows the {_COLUMNS_SHOWN} most telling of {len(order):,} columns."
        return self._table(np.sort(order[:_COLUMNS_SHOWN])), [note] * (len(order) > _COLUMNS_SHOWN)

    def tables(self, prob: float = 0.95) -> list[Panel]:
        table, notes = self._telling_table()
        table["share"] = [rounded_percent(share, 2) for share in table["share"]]
        return [Panel(f"Each {self._noun}", [table], notes)]

    def technical_tables(self) -> list[Panel]:
        note = (
            "The bound is that on the log evidence, of standardised columns. The choice charges "
            "each component a share of the whole gain, so it need not have the highest."
        )
        table = self.candidates.head(_CANDIDATES_SHOWN)
        table = table.assign(bound=[f"{bound:,.1f}" for bound in table["bound"]])
        return [Panel("The mixtures that were tried, best bound first", [table], [note])]

    def as_panel(self) -> Panel:
        table, notes = self._telling_table()
        panel = self.panel_of("Gaussian mixture fit", table)
        notes += [*filter(None, [self.goodness_of_fit()]), *self.notes(), *panel.notes]
        return Panel(panel.title, panel.tables, notes, [self._headline()])


def _distinctly(values: list[float]) -> list[str]:
    """With the fewest digits, from 3, that tell the first from the others."""
    for digits in range(3, 16):
        first, *others = texts = [plain(value, digits) for value in values]
        if first not in others:
            return texts
    return [plain(value, 3) for value in values]
