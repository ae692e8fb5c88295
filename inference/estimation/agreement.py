"""Whether chains agree, by the rank-normalised R-hat of Vehtari and others (2021)."""

from collections.abc import Mapping

import numpy as np
from scipy.special import fdtri

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks

_LEAST_R_HAT = 1.01
# How often right draws may get the caution, over all of their entries.
_BY_CHANCE = 1e-4
# Chains worth fewer draws than this in all have not mixed, which is no excuse for disagreeing.
_LEAST_ESS = 80
_LEAST_DRAWS, _MOST_SUSPECTS, _NUMBERS_AT_ONCE = 4, 50, 500_000


def disagreement(variables: Mapping[str, Array]) -> str | None:
    """A caution, if the chains of some (chain, draw, ...) array differ by more than chance."""
    series = {name: _chains_of(values) for name, values in variables.items()}
    series = {name: s for name, s in series.items() if s.size and s.shape[2] >= _LEAST_DRAWS}
    level = _BY_CHANCE / max(sum(map(len, series.values())), 1)
    r_hats = {name: _r_hat_beyond_chance(each, level) for name, each in series.items()}
    if not any(r_hats.values()):
        return None
    name = max(r_hats, key=r_hats.__getitem__)
    who = "chains" if len(variables[name]) > 1 else "two halves of the chain"
    return (
        f"The {who} disagree on {name}: R-hat is {min(r_hats[name], 99):.2f}, so figures from "
        "these draws cannot be trusted. Tune for longer, discard the warm-up, and look for a "
        "second mode."
    )


def _chains_of(values: Array) -> Array:
    """Shape (entry, chain, draw). A lone chain may be several end to end, so it is cut in two."""
    chains, length = values.shape[:2]
    series = np.moveaxis(values.reshape(chains, length, values[:1, :1].size), -1, 0)
    if chains > 1:
        return series
    rises, falls = series[..., 1:] > series[..., :-1], series[..., 1:] < series[..., :-1]
    if (rises.any(axis=2) != falls.any(axis=2)).any():
        # Sorted draws have lost the order in which they were made.
        return series[:0]
    return series[..., : length // 2 * 2].reshape(len(series), 2, length // 2)


def _halves(series: Array) -> Array:
    count, chains, length = series.shape
    return series[..., : length // 2 * 2].reshape(count, 2 * chains, -1)


def _r_hat_beyond_chance(series: Array, level: float) -> float:
    """The largest R-hat that chance would reach with a probability under `level`, or else 0."""
    suspects = _suspects(series)
    if not len(suspects):
        return 0.0
    from arviz_stats.base import array_stats
    from scipy.stats import rankdata

    with np.errstate(all="ignore"):
        r_hat = array_stats.rhat(suspects)
        # Ranks within each half-chain show its autocorrelation, and nothing of the disagreement.
        ranks = rankdata(_halves(suspects), axis=2)
        _, count, length = ranks.shape
        both = np.stack([ranks, np.abs(ranks - (length + 1) / 2)])
        ess = np.fmin(*array_stats.ess(both, method="mean")) / count
    # Centring short halves hides a part of their autocorrelation: up to five draws' worth in each.
    ess = np.minimum(np.fmax(ess - 5, max(_LEAST_ESS / count, _LEAST_DRAWS)), length)
    # R-hat² − 1 is about F / ESS, where F is the ratio of variances between and within halves.
    ratio = fdtri(count - 1, count * (ess - 1), 1 - level / 2)
    limit = np.maximum(np.sqrt(1 + ratio / ess), _LEAST_R_HAT)
    return float(r_hat.max(where=r_hat > limit, initial=0))


def _suspects(series: Array) -> Array:
    """The series whose halves differ most. Ranking every one would take longer than the answer."""
    step = max(_NUMBERS_AT_ONCE // series[0].size, 1)
    shares = np.concatenate([_share_between(series[rows]) for rows in blocks(len(series), step)])
    order = np.argsort(-shares)[:_MOST_SUSPECTS]
    # R-hat − 1 is about half of the share, so this leaves a margin of two.
    return np.asarray(series[order[shares[order] > _LEAST_R_HAT - 1]], dtype=float)


def _share_between(series: Array) -> Array:
    """The share of the variance that lies between half-chains, in location or in spread."""
    halves = _halves(np.ascontiguousarray(series, dtype=float))
    some = halves[..., :: 1 + halves.shape[2] // 50]
    low, middle, high = np.quantile(some, [0.02, 0.5, 0.98], axis=(1, 2), keepdims=True)
    scaled = (np.clip(halves, low, high) - middle) / np.where(high > low, high - low, 1)
    shares = [x.mean(2).var(1) / (x.var(axis=(1, 2)) + 1e-300) for x in (scaled, np.abs(scaled))]
    return np.asarray(np.maximum(*shares))
