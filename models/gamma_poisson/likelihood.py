"""Events at a constant rate θ: Poisson counts, or Exponential waits that may be cut short."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from conjugacy.core.arrays import Array, Point, read_only
from conjugacy.core.counts import finite_numbers
from conjugacy.core.grouped import GroupedRows, shaped
from conjugacy.core.priors import for_each_group
from conjugacy.core.types import Column, Numbers
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.gamma import GammaMarginal
from conjugacy.models.gamma_poisson.statistics import (
    Events,
    read_count_rows,
    read_wait_rows,
    sum_counts,
    sum_waits,
)
from conjugacy.models.grouped import GroupedFit, GroupedModel, ratio
from conjugacy.models.twin import Observations


class EventFit[M: GroupedModel[Any]](GroupedFit[M, Events]):
    """p(rows | θ) = constant × θ^events exp(−θ × exposure), for either kind of row."""

    @cached_property
    def events(self) -> Array:
        """Shape () or (group,)."""
        return read_only(shaped(self.statistics.total("events"), self.groups))

    @cached_property
    def exposure(self) -> Array:
        """Shape () or (group,)."""
        return read_only(shaped(self.statistics.total("exposure"), self.groups))

    @property
    def sizes(self) -> Array:
        return shaped(self.statistics.total("exposure"), self.groups)

    @property
    def is_of_waits(self) -> bool:
        return bool(self.statistics["waits/rows"].any())

    @property
    def rate_unit(self) -> str:
        """Without one, 0.3 events for each row could be taken for 30% of the rows."""
        if size := self.columns.get("size"):
            return f"per unit of {size}"
        rows = self.statistics["counts/rows"]
        is_by_row = rows.max() > 1 and (rows == self.statistics.total("exposure")).all()
        return "per row" if is_by_row else ""

    @property
    def log_constant(self) -> float:
        """Σ log(t^y / y!) over the rows of counts."""
        return float(self.statistics["counts/constant"].sum())

    @property
    def log_orderings(self) -> float:
        totals = xlogy(self.events, self.exposure) - gammaln(self.events + 1)
        return float(totals.sum()) - self.log_constant

    def log_likelihood(self, point: Point) -> Array:
        theta = np.asarray(point["theta"], dtype=float)
        each = np.where(theta < 0, -np.inf, xlogy(self.events, theta) - self.exposure * theta)
        return np.asarray(self.over_groups(each) + self.log_constant)

    def maximum_likelihood(self) -> Summary:
        return self.mle(theta=ratio(self.events, self.exposure))

    def scaled_likelihood(self, variable: str) -> GammaMarginal | None:
        return GammaMarginal(self.events + 1, self.exposure) if self.exposure.all() else None

    def future(self, exposure: Numbers) -> Array:
        """Each group's exposure to come."""
        return for_each_group(finite_numbers(exposure, "exposure"), self.groups, "exposure")

    def draw_rows(self, point: Point, rng: np.random.Generator) -> Array:
        theta = point["theta"]
        return np.asarray(rng.exponential(1 / theta) if self.is_of_waits else rng.poisson(theta))

    def simulate(
        self, size: int, seed: int | None = 0, *, exposure: Numbers | None = None
    ) -> Array | pd.DataFrame:
        """New rows: one θ from the posterior, then `size` counts, each in `exposure` (or 1).

        A fit of waiting times gives uncensored waits, unless `exposure` is given. Returns shape
        (size,), or a frame with one column per group.

        >>> import conjugacy as cj
        >>> cj.GammaPoisson().fit([3, 0, 2]).simulate(5).shape
        (5,)
        """
        if exposure is None:
            return super().simulate(size, seed)
        t = self.future(exposure)
        return self.simulated(lambda point, rng: rng.poisson(point["theta"] * t), size, seed)

    def reread(self, *given: Column) -> tuple[GroupedRows, Events]:
        """(counts, groups, exposure) or, for a fit of waiting times, (times, groups, censored)."""
        rows = read_wait_rows(*given) if self.is_of_waits else read_count_rows(*given)
        return rows, sum_waits(rows) if self.is_of_waits else sum_counts(rows)

    def observed_sums(self) -> Observations:
        return self.observed(
            "events", self.events, lambda point, rng: rng.poisson(point["theta"] * self.exposure)
        )

    def observed_rows(self, rows: GroupedRows) -> Observations:
        y, t = rows.columns
        constant = 0 if self.is_of_waits else xlogy(y, t) - gammaln(y + 1)

        def log_likelihood(point: Point) -> Array:
            theta = rows.of_each(point["theta"])
            return np.asarray(xlogy(y, theta) - theta * t + constant)

        def replicate(point: Point, rng: np.random.Generator) -> dict[str, Array]:
            theta = rows.of_each(point["theta"])
            if self.is_of_waits:
                return {"times": np.minimum(rng.exponential(1 / theta), np.where(y, np.inf, t))}
            return {"counts": rng.poisson(theta * t)}

        name, values = ("times", t) if self.is_of_waits else ("counts", y.astype(np.int64))
        return Observations(rows.labelled(name, values), replicate, log_likelihood)
