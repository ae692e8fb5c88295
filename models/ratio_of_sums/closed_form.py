"""The ratio of two sums over independent units, such as clicks over views.

    prior        Σ ~ InverseWishart(ν, Ψ), and μ ~ N(m, Σ/κ)
    likelihood   each unit's pair (numerator, denominator) ~ N(μ, Σ)
    posterior    of the same form, so that μ is bivariate Student's; the metric is μ₁/μ₂

The reference prior has κ = ν = Ψ = 0, so p(μ, Σ) ∝ |Σ|⁻² (Geisser and Cornfield 1963). Its
intervals are Fieller's, with n − 1 degrees of freedom, and Student's if all denominators are equal.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array, Point, inverse_factor, log_determinant
from conjugacy.core.counts import at_least_one
from conjugacy.core.grouped import GroupedRows
from conjugacy.core.inputs import over_rows
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Column, Json, Label
from conjugacy.models.base import fitted
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.normal_inverse_wishart.parameters import (
    NIWParameters,
    gaussian_log_likelihood,
    lower_root,
)
from conjugacy.models.distributions.normal_inverse_wishart.prior import (
    PARAMETERS,
    NormalInverseWishart,
)
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.ratio_of_sums.distribution import PARTS, PairDistribution
from conjugacy.models.ratio_of_sums.fieller import Fieller, RatioMetric
from conjugacy.models.ratio_of_sums.presentation import RatioPresentation, read_prior
from conjugacy.models.ratio_of_sums.statistics import (
    PairsByUnit,
    PairSums,
    measurements_of,
    read_pairs,
    sum_pairs,
)
from conjugacy.models.twin import Observations, Twin

if TYPE_CHECKING:
    import pymc as pm

# A spread under the first share of a column's size is rounding. It is then taken to be the second.
_ROUNDING, _SLIGHT = 1e-14, 1e-6
# With no event, 3.69 may still be expected at the 97.5% limit, which is 1.96 sds away.
_UNSEEN = 3.69 / 1.96


class RatioOfSumsFit(RatioPresentation["RatioOfSums"]):
    """The exact posterior of `mu` (group, part) and `Sigma`. The ratio is `fit.metric()`."""

    @property
    def sizes(self) -> Array:
        return self.total("count")

    def observed_figures(self) -> Array:
        return self.statistics.observed

    @cached_property
    def _lengths(self) -> Array:
        """The root of each column's sum of squares about 0: (G, 2)."""
        seen = self.statistics
        of_mean = np.sqrt(seen["count"])[:, None] * seen["mean"]
        return np.asarray(np.hypot(np.linalg.norm(seen["root"], axis=1), of_mean))

    @cached_property
    def borrowed_spread(self) -> Array:
        """Under the reference prior, for each group whose units all have one ratio, and else 0.

        No success so far does not make a rate certain. Such a group is taken to have a few units as
        far out as the farthest of any group: so many that, after no event, the interval reaches
        Poisson's exact limit.
        """
        seen = self.statistics
        is_flat = np.sqrt(seen.residual_squares) <= _ROUNDING * self._lengths[:, 0]
        distances = np.abs(seen.farthest_residual[~is_flat])
        if is_flat.all() and (known := np.isfinite(seen.observed)).any():
            distances = np.ptp(seen.observed[known]) * np.abs(seen["mean"][:, 1])
        farthest = np.nanmax(distances, initial=0)
        is_real = self.model.prior is None and farthest > _ROUNDING * self._lengths[:, 0].max()
        return np.where(is_flat & is_real, _UNSEEN * farthest, 0.0)

    @cached_property
    def _before(self) -> NIWParameters:
        if (prior := self.model.prior) is not None:
            groups = pd.RangeIndex(1) if self.groups is None else self.groups
            return prior.in_blocks(groups, PARTS, "full")
        # Equal denominators are common. A slight spread keeps Σ regular, and moves no ratio.
        seen, zeros = self.statistics, np.zeros(len(self._lengths))
        is_singular = np.abs(np.einsum("gii->gi", seen["root"])) <= _ROUNDING * self._lengths
        sds = np.where(is_singular, _SLIGHT * self._lengths, 0)
        sds[:, 0] = np.hypot(sds[:, 0], self.borrowed_spread)
        root = (sds[:, None] * np.eye(2))[:, None]
        return NIWParameters(np.zeros((len(zeros), 1, 2)), zeros, zeros, root**2, root)

    @cached_property
    def _after(self) -> NIWParameters:
        before, seen = self._before, self.statistics
        kappa, gap = before.kappa + seen["count"], before.mean[:, 0] - seen["mean"]
        weight = before.kappa / np.maximum(kappa, 1e-300)
        between = np.sqrt(seen["count"] * weight)[:, None] * gap
        columns = [seen["root"].mT, before.factor[:, 0], between[..., None]]
        with np.errstate(invalid="ignore"):
            root = lower_root(np.concatenate(columns, axis=-1))[:, None]
        mean = (seen["mean"] + weight[:, None] * gap)[:, None]
        return NIWParameters(mean, kappa, before.nu + seen["count"], root @ root.mT, root)

    def too_few(self) -> Array:
        """The mask of the groups that have no posterior, or whose denominators sum to 0."""
        seen, is_zero = self.statistics, self._after.mean[:, 0, 1] == 0
        if self.model.prior is not None:
            return np.asarray(is_zero)
        spread = np.hypot(np.sqrt(seen.residual_squares), self.borrowed_spread)
        return np.asarray(
            is_zero | (seen["count"] < 2) | (spread <= _ROUNDING * self._lengths[:, 0])
        )

    @cached_property
    def posterior(self) -> PairDistribution:
        return PairDistribution(self._after, self.groups)

    @cached_property
    def prior(self) -> Distribution:
        if self.model.prior is None:
            return self.improper_prior(self._log_prior)
        return PairDistribution(self._before, self.groups)

    def _log_prior(self, point: Point) -> Array:
        factor = np.linalg.cholesky(self.posterior.in_blocks(point, "Sigma"))
        trace = ((inverse_factor(factor) @ self._before.factor) ** 2).sum(axis=(-2, -1))
        return np.asarray((-2 * log_determinant(factor) - trace / 2).sum(axis=(-2, -1)))

    @property
    def log_evidence(self) -> float:
        self.require_proper_prior()
        return self._before.log_evidence(self._after, self.statistics["count"])

    @property
    def _scatter(self) -> Array:
        return np.asarray(self.statistics["root"].mT @ self.statistics["root"])

    def log_likelihood(self, point: Point) -> Array:
        seen, at = self.statistics, (self.posterior.in_blocks(point, k) for k in ("mu", "Sigma"))
        sums = seen["count"], seen["mean"][:, None], self._scatter[:, None]
        return gaussian_log_likelihood(*sums, *at)

    def maximum_likelihood(self) -> Summary:
        count = np.where(self.statistics["count"] > 0, self.statistics["count"], np.nan)[:, None]
        mu, sigma = self.statistics["mean"] + 0 * count, self._scatter / count[..., None]
        return self.mle(**self.posterior.named(mu=mu[:, None], Sigma=sigma[:, None]))

    @cached_property
    def ratios(self) -> Fieller:
        """The distribution of each group's μ₁/μ₂, of shape (G,)."""
        after, seen = self._after, self.statistics
        factor = after.factor[:, 0]
        if self.model.prior is None:
            borrowed = self.borrowed_spread[:, None, None] * [[1], [0]]
            factor = np.concatenate([seen["root"].mT, borrowed], axis=-1)
        factor = factor / np.sqrt(after.kappa * after.df)[:, None, None]
        return Fieller.of(after.df, after.mean[:, 0], factor, not seen["negative"].any())

    def metric(self) -> RatioMetric:
        """The ratio μ₁/μ₂: for `interval` and `probability`."""
        seen, ratios = self.statistics, self.ratios
        sds = ratios.scale * np.sqrt(self._after.kappa)
        return RatioMetric(
            **self.describe_ratio(ratios.mean()),
            marginal=ratios,
            observed=seen.observed,
            sizes=seen["count"],
            size_noun=self.unit_noun,
            notes=self.metric_notes(),
            signed_sd=None if ratios.is_non_negative else float(np.sqrt(np.mean(sds**2))),
            aside=tuple(self.set_aside),
        )

    def reference_models(self) -> dict[str, "RatioOfSums"]:
        """A typical unit's spread is worth the fewest units that make a proper prior."""
        seen, reference = self.statistics, RatioOfSumsFit(RatioOfSums(), self.statistics)
        models = {} if reference.too_few().any() else {"reference": reference.model}
        if seen["count"].all():
            variances = np.einsum("gii->gi", self._after.scale[:, 0]) / self._after.nu[:, None]
            scale = (
                variances[:, None] * np.eye(2) * _SLIGHT
                + self._scatter / seen["count"][:, None, None]
            )
            models["one typical unit"] = RatioOfSums(
                NormalInverseWishart(seen["mean"], 1, 2, scale)
            )
        return models

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.ratio_of_sums.pymc_model import pair_summaries

        seen = self.statistics
        return pair_summaries(seen["count"], seen["mean"], self._scatter, self._before, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.ratio_of_sums.pymc_model import pair_rows

        return pair_rows(np.column_stack(columns), groups, self._before, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.ratio_of_sums.reparameterised import pairs_twin

        return pairs_twin(self.statistics, self._before, self.posterior)

    def _at(self, point: Point, codes: Array) -> tuple[Array, Array]:
        """The mean and the Cholesky factor of Σ, for a unit in each of these groups."""
        mu, sigma = (self.posterior.in_blocks(point, name) for name in ("mu", "Sigma"))
        return mu[..., codes, 0, :], np.linalg.cholesky(sigma)[..., codes, 0, :, :]

    def _drawn(self, point: Point, rng: np.random.Generator, codes: Array) -> Array:
        mu, factor = self._at(point, codes)
        return np.asarray(mu + np.matvec(factor, rng.standard_normal(mu.shape)))

    def observed_sums(self) -> Observations:
        count = np.where(self.sizes > 0, self.sizes, np.nan)[..., None]

        def sample_means(point: Point, rng: np.random.Generator) -> Array:
            drawn = self._drawn(point, rng, np.arange(count.size)).reshape(np.shape(point["mu"]))
            return np.asarray(point["mu"] + (drawn - point["mu"]) / np.sqrt(count))

        means = self.statistics["mean"].reshape(self.posterior.shape("mu"))
        return self.observed("sample_mean", means + 0 * count, sample_means)

    def observed_rows(self, rows: GroupedRows) -> Observations:
        pairs, observed = np.column_stack(rows.columns), rows.labelled("y", rows.columns[0])

        def log_likelihood(point: Point) -> Array:
            mu, factor = self._at(point, rows.codes)
            squares = (np.matvec(inverse_factor(factor), pairs - mu) ** 2).sum(axis=-1)
            return np.asarray(-(squares + log_determinant(factor)) / 2 - 2 * HALF_LOG_2PI)

        return Observations(
            observed.assign(y=xr.DataArray(pairs, {"part": PARTS.tolist()}, ("row", "part"))),
            lambda point, rng: {"y": self._drawn(point, rng, rows.codes)},
            log_likelihood,
        )

    def simulate(self, size: int, seed: int | None = 0) -> pd.DataFrame:
        """New units: one draw of the parameters, then `size` Normal pairs for each group.

        The columns are the two parts, under each group.

        >>> RatioOfSums().fit([3, 0, 7, 2], [9, 4, 12, 8]).simulate(5).columns.tolist()
        ['numerator', 'denominator']
        """
        rng, size = np.random.default_rng(seed), at_least_one(size, "size")
        codes = np.tile(np.arange(self.sizes.size), size)
        pairs = self._drawn(self.posterior.sample(rng, ()), rng, codes).reshape(size, -1)
        columns = PARTS if self.groups is None else pd.MultiIndex.from_product([self.groups, PARTS])
        return pd.DataFrame(pairs, columns=columns)


@dataclass(frozen=True)
class RatioOfSums(GroupedModel[RatioOfSumsFit]):
    """Each unit has a numerator s and a denominator d, and groups are compared by E[s] / E[d].

    The pair is N(μ, Σ), so with many units nothing is assumed of its shape, or of the rows within
    a unit. P(ratio ≤ r) is the Student-t probability that the mean of s − r d is at most 0. `prior`
    is a `NormalInverseWishart` of (numerator, denominator), or None for the reference prior.

    >>> import conjugacy as cj
    >>> fit = RatioOfSums().fit([3, 0, 7, 2, 4, 1], [9, 4, 12, 8, 10, 7])
    >>> cj.interval(fit.metric())["ratio"].values.round(2)
    array([0.04, 0.5 ])
    """

    prior: NormalInverseWishart | None = None

    fit_type, sums_type = RatioOfSumsFit, PairSums

    def __post_init__(self) -> None:
        read_prior(self.prior)

    def fit(  # type: ignore[override]
        self,
        numerators: Column,
        denominators: Column | float | None = None,
        groups: Column | None = None,
        *,
        unit: Column | None = None,
    ) -> RatioOfSumsFit:
        """The exact posterior, from columns of shape (N,) with one row for each unit.

        Given each row's `unit`, the rows of a unit are summed first, within each group. With no
        `denominators` each row has 1, so the ratio is the mean of a row. Rows with a missing value
        are left out and counted. `update` takes its units to be new ones.

        >>> fit = RatioOfSums().fit([1, 1, 0, 0, 1, 0], unit=["u", "u", "v", "v", "w", "w"])
        >>> int(fit.sizes)
        3
        """
        fit = self.from_statistics(self.statistics(numerators, denominators, groups, unit=unit))
        measure = None if denominators is not None else "means"
        named = fit.with_columns(measure=measure)
        return fitted(named, outcome=numerators, size=denominators, by=groups, cluster=unit)

    def statistics(  # type: ignore[override]
        self,
        numerators: Column,
        denominators: Column | float | None = None,
        groups: Column | None = None,
        *,
        unit: Column | None = None,
    ) -> GroupSums:
        """The statistics of one batch of whole units. Batches add up with `+`."""
        each = denominators if np.isscalar(denominators) else None

        def of_block(s: Column, d: Column | None, by: Column | None, ids: Column | None) -> object:
            given: Any = s, each if d is None else d, by
            return self.of_block(*given) if ids is None else PairsByUnit.of(s, given[1], by, ids)

        column = denominators if each is None else None
        total = over_rows(
            of_block, numerators=numerators, denominators=column, groups=groups, unit=unit
        )
        assert isinstance(total, PairsByUnit | PairSums)
        return total.settled() if isinstance(total, PairsByUnit) else total

    def read(self, *columns: Column | None) -> GroupedRows:
        return read_pairs(*columns)

    def summed(self, rows: GroupedRows) -> PairSums:
        return sum_pairs(rows)

    def measurements(self, rows: GroupedRows) -> Mapping[Label, Array]:
        return measurements_of(rows)

    def covering(self, groups: pd.Index | None) -> Self:
        return self

    def saved(self) -> dict[str, Json]:
        if (prior := self.prior) is None:
            return {}
        features = None if prior.features is None else list(prior.features)
        return {name: getattr(prior, name).tolist() for name in PARAMETERS} | {"parts": features}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        if not saved:
            return cls()
        prior = NormalInverseWishart(*(saved[name] for name in PARAMETERS))
        return cls(prior.with_names(saved["parts"], None))
