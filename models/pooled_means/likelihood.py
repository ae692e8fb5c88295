"""Normal rows with one variance σ² in all groups, or Normal estimates with known errors."""

from functools import cached_property
from typing import Any

import numpy as np

from conjugacy.core.arrays import Array, Point, read_only
from conjugacy.core.grouped import GroupedRows
from conjugacy.core.types import Column
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.distributions.student import normal_log_density
from conjugacy.models.grouped import GroupedFit, GroupedModel
from conjugacy.models.normal_means.rows import log_normal_rows, log_scatter_coefficient
from conjugacy.models.normal_means.statistics import moments_of
from conjugacy.models.pooled_means.statistics import MeanSums, read_estimates
from conjugacy.models.twin import Observations


class MeansFit[M: GroupedModel[Any]](GroupedFit[M, MeanSums]):
    """Each group's observed mean is N(μ, σ²/size). For estimates σ is 1, and a size a precision."""

    @property
    def is_of_estimates(self) -> bool:
        return self.statistics.are_estimates

    @cached_property
    def sizes(self) -> Array:
        return read_only(self.statistics.weights.copy())

    def observed_figures(self) -> Array:
        return np.where(self.sizes > 0, self.statistics.centres, np.nan)

    @property
    def _of_estimates(self) -> float:
        """The part of their log likelihood that does not depend on μ."""
        seen = self.statistics
        return float((seen["estimates/constant"] - seen["estimates/scatter"] / 2).sum())

    def log_likelihood(self, point: Point) -> Array:
        seen = self.statistics
        squares = (np.asarray(point["mu"], float) - seen.centres) ** 2 @ self.sizes
        if self.is_of_estimates:
            return np.asarray(self._of_estimates - squares / 2)
        sigma2 = np.asarray(point["sigma2"], float)
        return log_normal_rows(seen.count.sum(), seen.scatter.sum() + squares, sigma2)

    @property
    def log_orderings(self) -> float:
        seen, logs = self.statistics, np.log(self.sizes[self.sizes > 0]) / 2
        if self.is_of_estimates:
            return float((logs - HALF_LOG_2PI).sum()) - self._of_estimates
        return float(logs.sum()) + log_scatter_coefficient(seen.scatter.sum(), seen.degrees_within)

    def maximum_likelihood(self) -> Summary:
        if self.is_of_estimates:
            return self.mle(mu=self.observed_figures())
        sigma2 = self.statistics.scatter.sum() / self.sizes.sum()
        return self.mle(mu=self.observed_figures(), sigma2=np.asarray(sigma2))

    @property
    def row_sizes(self) -> Array:
        """The size of one more row: 1, or the precision of each group's estimate.

        A group that has no estimate takes the median one.
        """
        has = self.sizes > 0
        own = np.where(has, self.sizes, np.median(self.sizes[has]))
        return own if self.is_of_estimates else np.ones(len(own))

    def row_parameters(self, point: Point) -> Point:
        sigma2 = np.asarray(point.get("sigma2", 1.0))[..., None] / self.row_sizes
        return dict(zip(("mu", "sigma2"), np.broadcast_arrays(point["mu"], sigma2), strict=True))

    def draw_rows(self, point: Point, rng: np.random.Generator) -> Array:
        return np.asarray(rng.normal(point["mu"], np.sqrt(point["sigma2"])))

    def log_likelihood_of_rows(self, point: Point, values: Array) -> Array:
        return normal_log_density(values, point["mu"], point["sigma2"])

    def reread(self, *given: Column) -> tuple[GroupedRows, MeanSums]:
        """(values, groups) or, for a fit of estimates, (estimates, groups, errors)."""
        if len(given) != 3:
            rows = self.model.read(*given)
            return rows, MeanSums.of_rows(moments_of(rows))
        rows = read_estimates(*given)
        return rows, MeanSums.of_estimates(rows)

    def observed_rows(self, rows: GroupedRows) -> Observations:
        if not self.is_of_estimates:
            return super().observed_rows(rows)
        y, errors = rows.columns
        return Observations(
            rows.labelled("y", y),
            lambda point, rng: {"y": rng.normal(rows.of_each(point["mu"]), errors)},
            lambda point: normal_log_density(y, rows.of_each(point["mu"]), errors**2),
        )

    def observed_sums(self) -> Observations:
        sizes = np.where(self.sizes > 0, self.sizes, np.nan)

        def replicate(point: Point, rng: np.random.Generator) -> Array:
            mu, sigma2 = point["mu"], np.asarray(point.get("sigma2", 1.0))[..., None]
            return np.asarray(mu + np.sqrt(sigma2 / sizes) * rng.standard_normal(mu.shape))

        name = "y" if self.is_of_estimates else "sample_mean"
        return self.observed(name, self.observed_figures(), replicate)
