"""Mixtures of each size and covariance, from starts that involve no chance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from conjugacy.core.arrays import Array
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_mixture.candidates import (
    USUAL_COMPONENTS,
    Candidate,
    choose,
    highest,
)
from conjugacy.models.gaussian_mixture.gaps import filled_in
from conjugacy.models.gaussian_mixture.prior import Recipe
from conjugacy.models.gaussian_mixture.variational import Approximation, Expected, converged

_MOST_COMPONENTS, _PATIENCE = 30, 3
_MOST_COLUMNS, _FEW_COLUMNS, _ROWS_A_COLUMN, _MOST_AXES, _ROWS_AN_AXIS = 50, 7, 8, 30, 10
_ROWS_IN_TREE, _TRIAL_STEPS, _MOST_STEPS = 1000, 4, 200
_FLAT_IN_ERRORS = 2.5
COARSE = 1e-3
"""A standardised column whose `rounding` is over this has few values, as a rating does."""


@dataclass(frozen=True, eq=False)
class Search:
    """Standardised `cells` (n, d), the same with their gaps `filled`, and `rounding` (d,)."""

    cells: Array
    filled: Array
    rounding: Array
    recipe: Recipe

    @classmethod
    def of(cls, cells: Array, rounding: Array, correlated: bool) -> Self:
        """One Normal gives the table's covariance, and a first guess at its missing cells."""
        filled, (rows, width) = np.nan_to_num(cells), cells.shape
        if not correlated:
            return cls(cells, filled, rounding, Recipe(np.ones(width)))
        search = cls(cells, filled, rounding, Recipe.of(filled.T @ filled / rows, rows))
        if not np.isnan(cells).any():
            return search
        whole = search.fitted("full", [search.start("full", np.ones((1, rows)))]).fitted
        filled = filled_in(whole.gaussians, cells)[1].cells[0].T
        return cls(cells, filled, rounding, Recipe.of(whole.expected.scatter[0, 0] / rows, rows))

    def reduced(self) -> "Search":
        """For a wide table, the same on the principal components that stand above the noise.

        With many columns, the evidence charges so much for a mean that it prefers one Normal with a
        long axis. Noise ends at the edge of Marchenko and Pastur (1967).
        """
        rows, width = self.cells.shape
        if width <= max(_FEW_COLUMNS, min(_MOST_COLUMNS, rows / _ROWS_A_COLUMN)):
            return self
        left, lengths, _ = np.linalg.svd(self.filled, full_matrices=False)
        above = np.count_nonzero(lengths > np.sqrt(rows) + np.sqrt(width))
        count = max(2, min(above, _MOST_AXES, rows // _ROWS_AN_AXIS))
        scores = left[:, :count] * lengths[:count] / (lengths[0] or 1) * np.sqrt(rows)
        return Search.of(scores, np.zeros(scores.shape[1]), correlated=True)

    def start(
        self, covariance: Covariance, weights: Array, rows: Array | slice = slice(None)
    ) -> Approximation:
        """From the weights (K, n) of some rows in each component."""
        prior = self.recipe.prior(len(weights), covariance)
        expected = Expected.of(self.filled[rows].T, weights, prior.mean.shape)
        whole = expected.times(len(self.cells) / weights.shape[1])
        return Approximation(prior, whole, self.rounding.reshape(prior.mean.shape[1:]))

    def fitted(
        self,
        covariance: Covariance,
        starts: Sequence[Approximation],
        codes: Array | None = None,
        rival: float = -np.inf,
    ) -> Candidate:
        """The start that leads after a few steps, run to its end (Biernacki and others 2003)."""

        def run(start: Approximation, steps: int) -> tuple[Approximation, bool]:
            expect = partial(Approximation.expect, cells=self.cells, codes=codes)
            return converged(start, expect, len(self.cells), steps, rival)

        trials = [run(start, _TRIAL_STEPS) for start in starts]
        # A start that lost a component only repeats a smaller mixture.
        best, done = max(trials, key=lambda each: (_is_full(each[0]), round(each[0].bound, 4)))
        return Candidate(covariance, *((best, done) if done else run(best, _MOST_STEPS)))

    @cached_property
    def _rows_in_tree(self) -> Array:
        return np.unique(np.linspace(0, len(self.cells) - 1, _ROWS_IN_TREE).round().astype(int))

    @cached_property
    def _trees(self) -> list[Array]:
        """Ward's (1963), on rows as they are, half whitened, whitened, and in flat columns alone.

        Whitening shows clusters that lie across the main axis: see Scrucca and Raftery (2015).
        """
        views = [self.filled[self._rows_in_tree]]
        if self.recipe.typical.ndim == 2 and views[0].shape[1] > 1:
            variances, axes = np.linalg.eigh(self.recipe.typical)
            views += [views[0] @ axes / variances**power for power in (0.25, 0.5)]
        if (flat := self._flat_columns()).any() and not flat.all():
            views.append(views[0][:, flat])
        # Rounded, so that the columns' units cannot break a tie.
        return [linkage(pdist(view).round(9), "ward") for view in views]

    def _flat_columns(self) -> Array:
        """Two groups flatten a column, as a low kurtosis shows (Peña and Prieto 2001).

        A few such columns among many of noise would be lost in the distances between rows.
        """
        second, third, fourth = ((self.filled**power).mean(axis=0) for power in (2, 3, 4))
        lack = (3 * second**2 - fourth) * second + third**2
        is_flat = lack > _FLAT_IN_ERRORS * np.sqrt(24 / len(self.filled)) * second**3
        return np.asarray(is_flat & (self.rounding < COARSE))

    def of_size(
        self, components: int, covariances: Sequence[Covariance], rival: float = -np.inf
    ) -> Iterator[Candidate]:
        """Each covariance starts from the trees, and from where the one before it ended.

        A full one is always led by a shared one, which has fewer poor optima. `rival` is the
        best bound so far.
        """
        cuts = [np.zeros(len(self._rows_in_tree), dtype=int)]
        if components > 1:
            cuts = [fcluster(tree, components, "maxclust") - 1 for tree in self._trees]
        distinct = {_canonical(cut): cut for cut in cuts}
        earlier: list[Array] = []
        is_led = components > 1 and tuple(covariances) == ("full",)
        for covariance in ("shared", "full") if is_led else covariances:
            starts = [
                self.start(covariance, np.eye(components)[:, cut], self._rows_in_tree)
                for cut in distinct.values()
            ]
            starts += [self.start(covariance, weights) for weights in earlier]
            found = self.fitted(covariance, starts, rival=rival)
            earlier = [found.fitted.memberships(self.cells)] if components > 1 else []
            if covariance in covariances:
                yield found

    def candidates(
        self,
        components: int | None,
        covariances: Sequence[Covariance],
        done: Callable[[float], None],
    ) -> list[Candidate]:
        """All that were fitted. If the prior proves too broad, they are fitted again."""
        found, (rows, width) = self.of_every_size(components, covariances, done), self.cells.shape
        chosen = choose(found)
        if self.recipe.typical.ndim == 1 or rows < 2 * (width + chosen.components):
            return found
        seen = self.start("full", chosen.fitted.memberships(self.cells)).moments
        within, means = seen.scatter.sum(axis=(0, 1)) / rows, seen.means[:, 0]
        between = np.cov(means.T, aweights=seen.counts, ddof=0)
        if (recipe := Recipe.narrowed(within + between, within, rows)) is None:
            return found
        return replace(self, recipe=recipe).of_every_size(components, covariances, done)

    def of_every_size(
        self,
        components: int | None,
        covariances: Sequence[Covariance],
        done: Callable[[float], None],
    ) -> list[Candidate]:
        if components is not None:
            weak = replace(self, recipe=self.recipe.for_just(components))
            found = []
            for each in weak.of_size(components, covariances):
                found.append(each)
                done(len(found) / (len(covariances) + 1))
            return [each for each in found if _is_full(each.fitted)] or found
        found, rival = [], -np.inf
        for size in range(1, min(_MOST_COMPONENTS, len(self.cells)) + 1):
            done(min(size / (USUAL_COMPONENTS + 1), 1))
            found += [c for c in self.of_size(size, covariances, rival) if _is_full(c.fitted)]
            rival, growing = highest(found).score, _growing(found, size)
            if not growing:
                break
            if size >= USUAL_COMPONENTS:
                covariances = [kind for kind in covariances if kind in growing]
        return found


def _growing(found: Sequence[Candidate], size: int) -> set[Covariance]:
    """The covariances that may yet gain from more components than `size`."""
    best, growing = highest(found), set[Covariance]()
    # Under one shared shape, clusters in a row may gain nothing until all of them split.
    is_shared = best.covariance == "shared"
    is_fresh = size < best.components + max(_PATIENCE, best.components * is_shared)
    if is_fresh and (size < USUAL_COMPONENTS or is_shared or _finds_gaps(best)):
        growing.add(best.covariance)
    # While other shapes each cover several clusters, a shared one trails, but still finds gaps.
    shared = highest([each for each in found if each.covariance == "shared"] or [best])
    if size < shared.components + _PATIENCE and _finds_gaps(shared):
        growing.add(shared.covariance)
    return growing


def _finds_gaps(candidate: Candidate) -> bool:
    return bool(candidate.islands.max() >= max(candidate.components // 2, 1))


def _is_full(fitted: Approximation) -> bool:
    return bool(fitted.expected.counts.min() > 0.5)


def _canonical(codes: Array) -> bytes:
    """The same for the same partition, however it is numbered."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first[inverse].tobytes()
