"""From a table to fitted components: search on a sample of its rows, then finish on all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.partitions import is_dask, reduce_partitions
from conjugacy.core.types import Column, Table
from conjugacy.models.gaussian_classes.default_prior import Tuning
from conjugacy.models.gaussian_classes.model import Covariance, GaussianClasses
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics
from conjugacy.models.gaussian_mixture import doubts
from conjugacy.models.gaussian_mixture.candidates import Candidate, Choice, choose, highest
from conjugacy.models.gaussian_mixture.doubts import Doubts
from conjugacy.models.gaussian_mixture.prior import ALPHA
from conjugacy.models.gaussian_mixture.sample import Sample, labelled_rows
from conjugacy.models.gaussian_mixture.scaling import Scaling, rounding_of
from conjugacy.models.gaussian_mixture.search import Search
from conjugacy.models.gaussian_mixture.variational import (
    Approximation,
    Expected,
    converged,
    knowing,
)

_SIMPLEST_FIRST: tuple[Covariance, ...] = ("diagonal", "shared", "full")
_MOST_CORRELATED_COLUMNS, _MOST_PASSES = 600, 100


@dataclass(frozen=True, eq=False)
class Mixture:
    """The `components` in the columns' units, and the code (K,) of the cluster that each is in.

    If there are `voters`, memberships are the mean of their class probabilities.
    """

    components: GaussianClassesFit
    clusters: Array
    choice: Choice
    doubts: Doubts
    voters: tuple[GaussianClassesFit, ...] = ()


@dataclass(frozen=True, eq=False)
class Fitting:
    """A table, its sample, and the `covariance` if that is given. `done` takes a fraction."""

    X: Table
    y: Column | None
    sample: Sample
    scaling: Scaling
    covariance: Covariance | None
    done: Callable[[float], None]

    @property
    def _covariances(self) -> tuple[Covariance, ...]:
        if self.covariance is not None:
            return (self.covariance,)
        return _SIMPLEST_FIRST[: 1 if len(self.scaling.unit) > _MOST_CORRELATED_COLUMNS else 3]

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """The sample's cells and codes, in an order that no units or order of the table change."""
        cells, codes = self.scaling.standardised(self.sample.values, self.sample.codes)
        sums = [np.nansum(np.abs(cells) ** power, axis=1).round(8) for power in (1, 2)]
        order = np.lexsort([codes, *cells.round(9).T, *sums])
        return cells[order], codes[order]

    @cached_property
    def _search(self) -> Search:
        cells = self._sorted[0]
        return Search.of(cells, rounding_of(cells), self._covariances != ("diagonal",))

    def _candidates(self, components: int | None) -> tuple[Search, list[Candidate]]:
        """Where they were sought, which for a wide table is on its principal components."""
        narrow = self._search.reduced()
        kinds = self._covariances if narrow is self._search else _SIMPLEST_FIRST
        return narrow, narrow.candidates(components, kinds, self.done)

    def of_unlabelled(self, components: int | None) -> Mixture:
        """Clusters are numbered from the largest down."""
        search, (narrow, found) = self._search, self._candidates(components)
        best = choose(found)
        clusters = best.clusters if components is None else np.arange(components)
        has_overlap = best.has_overlap(clusters)
        one_skewed = (
            components is None and clusters.any() and doubts.one_skewed_group_fits(narrow, best)
        )
        # Either alone also holds of some real classes, so only both together undo the split.
        if one_skewed and has_overlap and not best.islands.any():
            clusters, has_overlap = 0 * clusters, False
        weights, choice = best.fitted.memberships(narrow.cells), Choice.among(found, best, clusters)
        if narrow is not search:
            choice = replace(choice, axes=narrow.cells.shape[1])
            best = highest(
                Candidate(kind, search.start(kind, weights)) for kind in self._covariances
            )
        best, memberships = self._finished(best), np.eye(clusters.max() + 1)[:, clusters] @ weights
        doubted = Doubts(
            doubts.share_sure(memberships),
            best.converged,
            has_overlap,
            bool(one_skewed),
            doubts.skewed_columns(search) if clusters.any() and (one_skewed or has_overlap) else [],
            doubts.deciding_columns(search.cells, memberships.argmax(axis=0)),
        )
        sizes = np.bincount(clusters, best.counts)
        ranks = np.argsort(np.argsort(-sizes.round(3), kind="stable"))[clusters]
        order = np.lexsort([-best.counts.round(3), ranks])
        fit = self._in_units(best, pd.RangeIndex(len(order)), order)
        return Mixture(fit, ranks[order], choice, doubted)

    def of_partly_labelled(self) -> Mixture:
        """One component for each class.

        Unlabelled rows do harm where the model is wrong (Cozman and others 2003). So the mixture is
        averaged with the fit of the labelled rows alone and with that of a shared covariance.
        """
        (cells, codes), search, classes = self._sorted, self._search, self.sample.classes
        alone = self._of_labelled_alone()
        centre = self.scaling.centre[self.scaling.used]
        weights = knowing(
            codes, alone.predict_proba(centre + self.scaling.unit * cells).to_numpy().T
        )
        found = {
            kind: search.fitted(kind, [search.start(kind, weights)], codes)
            for kind in self._covariances
        }
        best, clusters = highest(found.values()), np.arange(len(classes))
        choice = Choice.among(list(found.values()), best, clusters)
        found[best.covariance] = best = self._finished(best)
        memberships, fit = best.fitted.memberships(cells), self._in_units(best, classes, clusters)
        doubted, voters = Doubts(doubts.share_sure(memberships), best.converged), [alone]
        if (codes < 0).any():
            voters += [fit]
            if len(found) > 1:
                voters += [self._in_units(found["shared"], classes, clusters)]
            narrow, unaided = self._candidates(None)
            unnamed = doubts.share_unnamed(narrow, choose(unaided), codes)
            disputed = doubts.count_disputed(memberships, codes)
            doubted = replace(doubted, unnamed=unnamed, disputed=disputed)
        return Mixture(fit, clusters, choice, doubted, tuple(voters))

    def _of_labelled_alone(self) -> GaussianClassesFit:
        codes, classes = self._sorted[1], self.sample.classes
        model, known = GaussianClasses(self._covariances[-1]), np.flatnonzero(codes >= 0)
        if not len(known):
            raise ValueError(
                "Every labelled row is empty, or far from all others. Label more rows."
            )
        weights, shape = np.eye(len(classes))[:, codes[known]], self._shape(model.covariance)
        moments = Expected.of(self._search.filled[known].T, weights, (len(classes), *shape))
        return model.from_statistics(self._statistics(moments, classes, np.arange(len(classes))))

    def _finished(self, best: Candidate) -> Candidate:
        """On all rows. Each step of a Dask collection sums its partitions' expected moments."""
        if self.sample.is_whole:
            return best
        read = partial(_standardised, self.scaling, self.sample.features, self.sample.classes)
        in_memory = None if is_dask(self.X) or is_dask(self.y) else read(self.X, self.y)

        def expect(now: Approximation) -> Expected:
            self.done(1.0)
            if in_memory is not None:
                return now.expect(*in_memory)
            sums = reduce_partitions(partial(_of_partition, now, read), self.X, self.y)
            total: Expected = sums[0]
            return total

        rows = self.sample.rows
        return Candidate(best.covariance, *converged(best.fitted, expect, rows, _MOST_PASSES))

    def _shape(self, covariance: Covariance) -> tuple[int, int]:
        width = len(self.scaling.unit)
        return (width, 1) if covariance == "diagonal" else (1, width)

    def _statistics(self, seen: Expected, names: pd.Index, order: Array) -> GaussianStatistics:
        features = self.sample.features[self.scaling.used]
        moments = seen.counts[order], *self.scaling.in_units(seen.means[order], seen.scatter[order])
        rows, none_lost = round(seen.counts.sum()), (np.zeros(len(features)), np.zeros(len(names)))
        return GaussianStatistics(names, features, *moments, rows, 0, *none_lost)

    def _in_units(self, found: Candidate, names: pd.Index, order: Array) -> GaussianClassesFit:
        """q(parameters) is the exact posterior of Gaussian classes with the expected moments."""
        prior = self.scaling.prior_in_units(found.fitted.prior)
        settled = Tuning(prior, 0.0, None, np.zeros(len(prior.nu)), self.scaling.unit > 0)
        statistics = self._statistics(found.fitted.moments, names, order)
        return GaussianClasses(found.covariance, alpha=ALPHA).from_tuning(statistics, settled)


def _standardised(
    scaling: Scaling, features: pd.Index, classes: pd.Index, X: Table, y: Column | None
) -> tuple[Array, Array | None]:
    cells, codes = scaling.standardised(*labelled_rows(X, y, features, classes))
    return cells, None if y is None else codes


def _of_partition(
    now: Approximation,
    read: Callable[[Table, Column | None], tuple[Array, Array | None]],
    X: Table,
    y: Column | None,
) -> tuple[Expected]:
    return (now.expect(*read(X, y)),)
