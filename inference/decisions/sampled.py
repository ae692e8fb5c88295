"""Groups compared through posterior draws, for any model, with Monte Carlo errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.wording import listed
from conjugacy.inference.estimation.sources import Source, batch_error
from conjugacy.models.metrics.metric import Figures, Metric, Quantity
from conjugacy.models.metrics.pair import Guesses, Pair


@dataclass(frozen=True)
class EmpiricalMarginal:
    """The distributions of the columns of draws of shape (N, G). They have no density."""

    draws: Array

    def _by_column(self, function: Callable[[Array, Array], Array], x: Floats) -> Array:
        x = np.broadcast_arrays(np.asarray(x, dtype=float), self.draws[0])[0]
        return np.stack([function(c, x[..., g]) for g, c in enumerate(self.draws.T)], axis=-1)

    def logpdf(self, x: Floats, /) -> Array:
        return np.asarray(self.cdf(x) * np.nan)

    def cdf(self, x: Floats, /) -> Array:
        return self._by_column(lambda c, at: np.searchsorted(np.sort(c), at, "right") / len(c), x)

    def sf(self, x: Floats, /) -> Array:
        return 1 - self.cdf(x)

    def ppf(self, q: Floats, /) -> Array:
        return self._by_column(np.quantile, q)

    def isf(self, q: Floats, /) -> Array:
        return self.ppf(1 - np.asarray(q))


@dataclass(frozen=True)
class SampledPair(Pair):
    """Joint draws of two values."""

    first: Array
    second: Array

    @property
    def has_lift(self) -> bool:
        return bool(self.first.min() >= 0 and self.second.min() > 0)

    @property
    def means(self) -> tuple[float, float]:
        lift = (self.first / self.second).mean() - 1 if self.has_lift else np.nan
        return float((self.first - self.second).mean()), float(lift)

    def difference_tail(self, value: float, upper: bool) -> float:
        gaps = self.first - self.second
        return float((gaps > value if upper else gaps < value).mean())

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return replace(self, second=self.second * np.exp(value)).difference_tail(0.0, upper)

    def guesses(self) -> Guesses:
        with np.errstate(all="ignore"):
            gaps, logs = self.first - self.second, np.log(self.first / self.second)
            return (gaps.mean(), gaps.std()), (logs.mean(), logs.std())

    def difference_bound(self, tail: float, upper: bool) -> float:
        return float(np.quantile(self.first - self.second, 1 - tail if upper else tail))

    def lift_bound(self, tail: float, upper: bool) -> float:
        if not self.has_lift:
            return np.nan
        return float(np.quantile(self.first / self.second, 1 - tail if upper else tail)) - 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledMetric(Metric):
    """Draws of one value for each group. The groups may depend on each other in any way."""

    marginal: EmpiricalMarginal
    disagreement: str | None = None

    def rank(self, sign: int) -> tuple[Array, Array]:
        values = sign * self.marginal.draws
        behind = values.max(axis=1, keepdims=True) - values
        best = behind == 0
        return (best / best.sum(axis=1, keepdims=True)).mean(axis=0), behind.mean(axis=0)

    def pair(self, first: int, second: int) -> Pair:
        return SampledPair(self.marginal.draws[:, first], self.marginal.draws[:, second])

    def with_errors(self, figures: Callable[[Metric], Figures]) -> dict[str, Floats]:
        def of(draws: Array) -> Figures:
            return figures(replace(self, marginal=EmpiricalMarginal(draws), mean=draws.mean(0)))

        found = dict(figures(self))
        flat = batch_error(lambda draws: np.hstack(list(of(draws).values())), self.marginal.draws)
        ends = np.cumsum([np.size(value) for value in found.values()])
        return found | {
            f"{name}_mcse": error.reshape(np.shape(value))
            for (name, value), error in zip(found.items(), np.split(flat, ends[:-1]), strict=True)
        }


def sampled_metric(source: Source, names: Sequence[str], prior: str | None) -> SampledMetric:
    """One variable with a dimension of groups, or several single numbers as the groups.

    With no `names`, the draws must leave no doubt which variable is meant.
    """
    assert source.draws is not None
    rows = [name for name, template in source.templates.items() if template.ndim == 1]
    if not names and len(rows) == 1:
        names = rows
    noun, dim, labels, draws = _side_by_side(source.draws, names)
    draws = draws.astype(float)
    # Groups that move together can hide a disagreement on the very gaps that decide.
    source.check({"the differences between groups": np.diff(draws, axis=-1)})
    draws = draws.reshape(-1, len(labels))
    return SampledMetric(
        quantity=Quantity(noun),
        dim=dim,
        labels=labels,
        marginal=EmpiricalMarginal(draws),
        mean=draws.mean(axis=0),
        prior=prior,
        resolution=1 / len(draws),
        notes=(f"From {len(draws):,} draws, with Monte Carlo errors as _mcse.", *source.notes),
        disagreement=source.disagreement,
    )


def disagreement_of(metric: Metric) -> str | None:
    """The caution, if a metric comes from chains that disagree. No choice may then rest on it."""
    return metric.disagreement if isinstance(metric, SampledMetric) else None


def _side_by_side(draws: xr.Dataset, names: Sequence[str]) -> tuple[str, str, pd.Index, Array]:
    """What is compared, the groups' dimension and labels, and values (chain, draw, group)."""
    chosen = [draws[name] for name in names]
    if len(chosen) == 1 and chosen[0].ndim == 3:
        dim = str(chosen[0].dims[-1])
        return names[0], dim, chosen[0].get_index(dim).rename(None), chosen[0].to_numpy()
    if len(chosen) > 1 and all(variable.ndim == 2 for variable in chosen):
        return "value", "group", pd.Index(names), np.stack(chosen, axis=-1)
    raise ValueError(
        "Say what to compare with var_names: one variable with a value for each group, or a "
        f"list of single numbers. The draws hold {listed(draws.data_vars)}."
    )
