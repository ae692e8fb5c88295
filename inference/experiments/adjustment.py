"""A metric adjusted for a column x that was measured before the experiment.

Each arm has its own regression on x, which is read at the mean x of all units (Lin 2013). That
stays right when arms differ in size, spread or slope. A unit whose x is blank stays in, with an
indicator (Zhao and Ding 2024), as long as the blanks too could have come before the experiment.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from operator import add
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from conjugacy.core.arrays import Array
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Label
from conjugacy.inference.experiments.coupled import CoupledMetric, widened
from conjugacy.inference.experiments.split import gaps_differ
from conjugacy.models import LinearRegression, NormalMeans
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.linear_regression.statistics import (
    RegressionStatistics,
    from_design,
    read_pair,
)
from conjugacy.models.metrics.independent import IndependentMetric

BEFORE, UNKNOWN = "before", "unknown"
# Chance puts the arms' x this far apart once in a thousand experiments.
_IMBALANCE, _RAW_DIFFERENCE = 0.001, 0.01
_UNLIKE_VARIANCES, _MOST_SHIFT = 4, 4

type Obstacle = Literal["blanks", "imbalance", "no slope", "outliers"]


@dataclass(frozen=True)
class Covariate:
    """One arm's units: the moments of those whose x is `known`.

    `plain` holds the regression on x, and `flagged` that on x and on the indicator of a blank.
    """

    known: GroupSums
    plain: RegressionStatistics
    flagged: RegressionStatistics

    @classmethod
    def of(cls, x: Array, y: Array) -> Self:
        # Beside the indicator, the number that stands in for a blank makes no difference.
        X = pd.DataFrame({BEFORE: np.nan_to_num(x), UNKNOWN: np.isnan(x) * 1.0})
        plain, flagged = (from_design(*read_pair(table, y)) for table in (X[[BEFORE]], X))
        return cls(NormalMeans().of_block(x), plain, flagged)

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: own + vars(other)[name] for name, own in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`arms` are in the order of the labels of the `raw` metric. Arrays have an entry for each."""

    raw: IndependentMetric
    arms: Sequence[Covariate]

    def _of_known(self, name: str) -> Array:
        return np.concatenate([arm.known[name] for arm in self.arms])

    @property
    def known(self) -> Array:
        """The number of units whose x is known."""
        return self._of_known("count")

    @property
    def blank(self) -> Array:
        return np.array([arm.known.dropped for arm in self.arms], dtype=float)

    @property
    def means(self) -> Array:
        """Of the known x."""
        return self._of_known("mean")

    @cached_property
    def pooled(self) -> GroupSums:
        """The moments of the known x in all arms together."""
        return reduce(add, (arm.known for arm in self.arms))

    @cached_property
    def is_imbalanced(self) -> bool:
        """Whether x differs between the arms by more than their random assignment explains."""
        count, mean, scatter = (self.pooled[name][0] for name in ("count", "mean", "scatter"))
        between = self.known @ (self.means - mean) ** 2
        return bool(scatter and chdtrc(len(self.arms) - 1, count * between / scatter) < _IMBALANCE)

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """Why the metric is left as it is, if it is."""
        known, blank = self.known, self.blank
        # If the arm decided which values were lost, the known ones are of unlike units.
        if blank.any() and known.any() and (not known.all() or gaps_differ(blank, known)):
            return "blanks"
        if self.is_imbalanced and (self._extrapolates or not self._raw_arms_differ):
            return "imbalance"
        if not self._fits:
            return "no slope"
        return "outliers" if self._shifts_too_far and not self.is_imbalanced else None

    @property
    def _extrapolates(self) -> bool:
        """Whether some arm would be read where it has no rows, or has quite another spread of x."""
        lowest, highest = (self._of_known(end)[:, 0] for end in ("lowest", "highest"))
        is_within = (lowest <= self.pooled["mean"]) & (self.pooled["mean"] <= highest)
        variances = self._of_known("scatter") / self.known
        return bool(not is_within.all() or variances.max() > _UNLIKE_VARIANCES * variances.min())

    @property
    def _shifts_too_far(self) -> bool:
        """An adjustment removes chance error, so it moves a difference by no more than that can be.

        A few wild x in one arm do more: they move the mean at which the other arms are read.
        """
        shifts, sds = self._adjusted.centres - self.raw.centres, self.raw.spreads
        return bool((abs(shifts - shifts[0]) > _MOST_SHIFT * np.hypot(sds, sds[0])).any())

    @property
    def _raw_arms_differ(self) -> bool:
        """If not, any effect would come from a doubtful column alone."""
        weights, values = self.raw.spreads**-2.0, self.raw.centres
        squares = weights @ (values - np.average(values, weights=weights)) ** 2
        return bool(chdtrc(len(values) - 1, squares) < _RAW_DIFFERENCE)

    @cached_property
    def _fits(self) -> list[LinearRegressionFit]:
        """None at all if x is constant in some arm, or the arm has too few rows for a slope."""
        chosen = (arm.flagged if arm.known.dropped else arm.plain for arm in self.arms)
        try:
            return list(map(LinearRegression().from_statistics, chosen))
        except ValueError:
            return []

    @property
    def regressions(self) -> Mapping[Label, ExactFit] | None:
        """Those of the arms, unless there is an `obstacle`."""
        return (
            None if self.obstacle else dict(zip(self.raw.labels.tolist(), self._fits, strict=True))
        )

    @property
    def metric(self) -> IndependentMetric:
        """The one to decide by."""
        return self.raw if self.obstacle else self._adjusted

    @cached_property
    def _adjusted(self) -> IndependentMetric:
        """Each arm's line at the mean of all units.

        The point at which the arms are read is itself estimated. With slopes b that differ, that
        adds (b₁ − b₀)² var(x) / n to the variance of a difference (Imbens and Rubin 2015, ch. 7).
        The share of blanks is a second such column.
        """
        mean, sizes = self.pooled["mean"][0], self.known + self.blank
        # An arm with no blanks says nothing of such units, so then each keeps its own share.
        is_shared = self.blank.all()
        units = np.full(len(sizes), sizes.sum()) if is_shared else sizes
        shares = (self.blank.sum() if is_shared else self.blank) / units
        lines = [
            fit.mean_at(pd.DataFrame({BEFORE: [(1 - share) * mean], UNKNOWN: [share]}))
            for fit, share in zip(self._fits, shares, strict=True)
        ]
        own = StudentMarginal(
            *np.hstack([np.broadcast_arrays(t.df, t.loc, t.scale) for t in lines])
        )
        slopes, steps = np.array([np.append(f.posterior.centre, 0)[1:3] for f in self._fits]).T
        by_x = slopes * np.sqrt(self.pooled["scatter"]) / sizes.sum()
        by_blanks = (steps - slopes * mean) * np.sqrt(shares * (1 - shares) / units)
        known = {field.name: getattr(self.raw, field.name) for field in fields(self.raw)}
        known |= {"prior": self._fits[0].prior_description, "observed": own.loc, "notes": ()}
        if is_shared:
            return CoupledMetric.of(own, np.column_stack([by_x, by_blanks]), known)
        return CoupledMetric.of(widened(own, by_blanks), by_x[:, None], known)
