"""Whether the arms have the sizes that were intended.

If not, it is a sample ratio mismatch (Fabijan and others 2019).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.inputs import by_label
from conjugacy.core.types import Label
from conjugacy.core.wording import listed

# A sound experiment is doubted once in a hundred times.
_LEVEL = 0.01
_SLIGHT_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Split:
    """The `units` of each of the `arms`, and their `intended` shares.

    `p_value` is the chance of sizes at least this far from those, if units were assigned at
    random: by the two-sided binomial test for two arms, and by Pearson's χ² for more.
    """

    arms: pd.Index
    units: Array
    intended: Array
    p_value: float

    @property
    def is_suspect(self) -> bool:
        """Whether chance hardly explains the sizes, or an arm has no units."""
        return self.p_value < _LEVEL or not self.units.all()


def check_split(
    arms: pd.Index, units: Array, intended: Mapping[Label, float] | Sequence[float] | None
) -> Split:
    """`intended` holds shares or any weights, by arm or in the arms' order. None means equal."""
    given = np.ones(len(arms)) if intended is None else intended
    weights = by_label(given, {"arm": arms}, "The split")
    if weights.shape != units.shape or not ((weights > 0) & np.isfinite(weights)).all():
        raise ValueError(f"The split must give a positive share to each of {listed(arms)}.")
    shares, total = weights / weights.sum(), units.sum()
    if len(arms) == 2:
        from scipy.stats import binomtest

        p_value = binomtest(int(units[0]), int(total), shares[0]).pvalue
    else:
        distance = ((units - total * shares) ** 2 / (total * shares)).sum()
        p_value = special.chdtrc(len(arms) - 1, distance)
    return Split(arms, units, shares, float(p_value))


def are_slight(sizes: Array) -> Array:
    """A mask of the labels that have next to none of the rows."""
    return np.asarray(sizes <= _SLIGHT_SHARE * np.sort(sizes)[-2])


def misspelled(labels: pd.Index, sizes: Array) -> Array:
    """A mask of the slight labels that resemble a larger arm's."""
    texts = np.array([str(label).casefold() for label in labels])
    is_small = are_slight(sizes)
    resembles = [bool(get_close_matches(text, texts[~is_small].tolist())) for text in texts]
    return np.asarray(is_small & resembles)


def gaps_differ(missing: Array, known: Array) -> bool:
    """Whether the arms lack a value more unequally than chance explains, by Pearson's χ²."""
    from scipy.stats import chi2_contingency

    return bool(chi2_contingency([missing, known]).pvalue < _LEVEL)
