"""What should make a reader doubt a clustering, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_mixture.candidates import FEWEST_ROWS, Candidate, highest
from conjugacy.models.gaussian_mixture.search import COARSE, Search

SURE = 0.9
_SHIFTS, _OFTEN, _SKEWED_GAIN = np.geomspace(0.01, 10, 13), 0.2, 0.2
_NEARLY_ALL, _SIZEABLE_SHARE, _UNLIKELY = 0.97, 0.05, 0.02


@dataclass(frozen=True)
class Doubts:
    """A share of the rows is `sure` of its cluster. Columns are positions among those used.

    `skewed` columns are far nearer to Normal as logarithms, and `one_skewed` says that one such
    Normal fits as well as the clusters. A `deciding` column has one value throughout some cluster.
    `unnamed` is the share of the unlabelled rows that lie apart from every labelled one, and
    `disputed` counts the labelled rows that look like another class.
    """

    sure: float
    converged: bool
    has_overlap: bool = False
    one_skewed: bool = False
    skewed: Sequence[int] = ()
    deciding: Sequence[int] = ()
    unnamed: float = 0.0
    disputed: int = 0


def share_sure(memberships: Array) -> float:
    return float((memberships.max(axis=0) >= SURE).mean())


def one_skewed_group_fits(search: Search, best: Candidate) -> bool:
    """Whether one Normal of shifted logarithms (Box and Cox 1964) has the higher bound."""
    cells, gains = _straightened(search)
    if not gains.any():
        return False
    correlated = search.recipe.typical.ndim == 2
    kind: Covariance = "full" if correlated else "diagonal"
    one = highest(Search.of(cells, search.rounding, correlated).of_size(1, [kind]))
    return bool(one.score + gains.sum() > best.score)


def skewed_columns(search: Search) -> list[int]:
    """The most skewed first."""
    gains = _straightened(search)[1] / len(search.cells)
    return [j for j in np.argsort(-gains, kind="stable").tolist() if gains[j] > _SKEWED_GAIN]


def _straightened(search: Search) -> tuple[Array, Array]:
    """Columns as the shifted logarithms that suit them, standardised, and what each gains.

    The gain is the log of the Jacobian, less the cost of choosing a shift. Ratings stay as they
    are, and so does a column that is often at its lowest, which no logarithm would spread.
    """
    cells, gains = search.cells.copy(), np.zeros(len(search.rounding))
    for j in np.flatnonzero(search.rounding < COARSE):
        column = cells[known := ~np.isnan(cells[:, j]), j]
        column = column if (column**3).sum() >= 0 else -column
        if (column == column.min()).mean() > _OFTEN:
            continue
        logs = np.log(column - column.min() + _SHIFTS[:, None])
        spreads = logs.std(axis=1)
        each = -logs.sum(axis=1) - len(column) * np.log(spreads) - np.log(len(column))
        if each[best := each.argmax()] > 0:
            cells[known, j], gains[j] = (logs[best] - logs[best].mean()) / spreads[best], each[best]
    return cells, gains


def deciding_columns(cells: Array, clusters: Array) -> list[int]:
    """Those in which some cluster has one value, and the other rows mostly have others.

    A flag or a code is such a column, and so is one that is often 0. None, if all columns are.
    """
    found = np.zeros(cells.shape[1], dtype=bool)
    for k in np.flatnonzero(np.bincount(clusters) >= FEWEST_ROWS):
        own, rest = cells[clusters == k], cells[clusters != k]
        middle = np.sort(own, axis=0)[len(own) // 2]
        is_theirs = (rest == middle).sum(axis=0) < len(rest) / 2
        found |= ((own == middle).mean(axis=0) > _NEARLY_ALL) & is_theirs
    return [] if found.all() else np.flatnonzero(found).tolist()


def share_unnamed(search: Search, best: Candidate, codes: Array) -> float:
    """`best` was found without the labels' `codes`. A small share counts as none."""
    island = best.islands[best.fitted.memberships(search.cells).argmax(axis=0)]
    share = float(np.isin(island[codes < 0], island[codes >= 0], invert=True).mean())
    return share * (share >= _SIZEABLE_SHARE)


def count_disputed(memberships: Array, codes: Array) -> int:
    known = np.flatnonzero(codes >= 0)
    return int((memberships[codes[known], known] < _UNLIKELY).sum())
