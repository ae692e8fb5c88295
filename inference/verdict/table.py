"""Sampled values beside the exact ones, for each parameter."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point, unit_of
from conjugacy.core.threads import blocks
from conjugacy.inference.estimation.optimum import best_draw, polish, supports
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict.autocorrelation import effective_sample_size
from conjugacy.inference.verdict.panel import in_blocks
from conjugacy.models.distributions.distribution import Distribution, ParameterSpace
from conjugacy.models.distributions.supports import Covariance

COLUMNS = [
    "exact_mean", "sampled_mean", "mcse_mean", "exact_sd", "sampled_sd", "mcse_sd",
    "exact_median", "sampled_median", "exact_map", "sampled_map",
]  # fmt: skip
_MOST_SEARCHED, _DRAWS_AT_ONCE = 100, 250


def side_by_side(draws: Draws, space: ParameterSpace) -> pd.DataFrame:
    """`COLUMNS` by parameter. The exact ones are NaN unless `space` is a distribution."""
    known = _known(draws, space) if isinstance(space, Distribution) else {}
    parts = []
    for name, values in draws.values.items():
        entries = _shown_entries(draws, space, name)
        columns = _sampled_columns(values.reshape(*draws.size, -1), entries)
        columns |= {title: np.ravel(of[name])[entries] for title, of in known.items() if name in of}
        part = pd.DataFrame(columns, [space.entry_name(name, int(i)) for i in entries])
        if known:
            part.loc[part["exact_sd"].isna(), ["mcse_mean", "mcse_sd"]] = np.nan
        parts.append(part)
    return pd.concat(parts).reindex(columns=COLUMNS).rename_axis("parameter")


def _shown_entries(draws: Draws, space: ParameterSpace, name: str) -> Array:
    """The flat entries that the draws hold, and of a covariance only its lower triangle."""
    support, one = space.variables[name].support, draws.values[name][0, 0]
    shown = (
        support.free_entries(one) if isinstance(support, Covariance) else np.ones_like(one, bool)
    )
    return np.flatnonzero(shown & ~draws.absent.get(name, np.False_))


def _sampled_columns(values: Array, entries: Array) -> dict[str, Array]:
    """Of some entries of draws with shape (chain, draw, entry)."""
    series = np.moveaxis(values, -1, 0)
    found = [_sampled(np.ascontiguousarray(series[some], float)) for some in in_blocks(entries)]
    return {title: np.concatenate([one[title] for one in found]) for title in found[0]}


def _sampled(series: Array) -> dict[str, Array]:
    # Antithetic chains beat independent ones, by at most the bound that ArviZ uses.
    least = 1 / np.log10(max(series[0].size, 10))
    with np.errstate(all="ignore"):
        unit = unit_of(series, (1, 2))
        series = series / unit
        mean, sd = series.mean(axis=(1, 2)), series.std(axis=(1, 2))
        squares = (series - mean[:, None, None]) ** 2
        of_squares = squares.std(axis=(1, 2)) / np.sqrt(effective_sample_size(squares, least).size)
        columns = {
            "sampled_mean": mean,
            "mcse_mean": sd / np.sqrt(effective_sample_size(series, least).size),
            "sampled_sd": sd,
            "mcse_sd": of_squares / (2 * sd),
            "sampled_median": np.median(series, axis=(1, 2)),
        }
        return {title: column * unit.ravel() for title, column in columns.items()}


def _known(draws: Draws, posterior: Distribution) -> dict[str, dict[str, Array]]:
    marginals, mode = posterior.marginals(), posterior.mode().values
    return {
        "exact_mean": posterior.mean().values,
        "exact_sd": {
            name: np.sqrt(variance) for name, variance in posterior.variance().values.items()
        },
        "exact_median": {name: marginals[name].ppf(0.5) for name in draws.values},
        "exact_map": mode,
        "sampled_map": _sampled_mode(draws, posterior, mode),
    }


def _sampled_mode(
    draws: Draws, posterior: Distribution, mode: dict[str, Array]
) -> dict[str, Array]:
    """The draw of highest density, polished if the draws support that and the search is small."""
    flat = {name: np.asarray(values, dtype=float) for name, values in draws.flat.items()}
    if any(np.isnan(value).any() for value in mode.values()) or not _has_density(flat, posterior):
        return {}

    def objective(point: Point) -> Array:
        with np.errstate(all="ignore"):
            return posterior.log_density(point)

    small = sum(np.size(value) for value in mode.values()) <= _MOST_SEARCHED
    try:
        if objective(mode) == -np.inf:  # on a bound, which no draw could reach
            return {}
        if small and np.isfinite(objective(mode)) and supports(flat, mode, posterior):
            return polish(objective, flat, posterior)
        return _highest_draw(objective, flat, math.prod(draws.size))
    except ValueError:
        # Some matrices are singular within rounding, and have no density.
        return {}


def _highest_draw(
    log_density: Callable[[Point], Array], flat: dict[str, Array], count: int
) -> dict[str, Array]:
    parts = (
        best_draw(log_density, {name: values[rows] for name, values in flat.items()})
        for rows in blocks(count, _DRAWS_AT_ONCE)
    )
    return max(parts, key=lambda point: float(log_density(point)))


def _has_density(flat: dict[str, Array], posterior: Distribution) -> bool:
    """Whether the draws hold every variable, each within its support."""
    variables = posterior.variables
    return set(flat) == set(variables) and all(
        variables[name].support.contains(values).all() for name, values in flat.items()
    )
