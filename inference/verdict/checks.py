"""The families of tests. Each spends its part of the false-alarm rate, split by Bonferroni."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.inference.verdict.autocorrelation import EffectiveSampleSize, effective_sample_size
from conjugacy.inference.verdict.panel import BINS, ConditionalPanel, ScorePanel
from conjugacy.models.distributions.marginals import to_score

# The parts sum to 0.8. The rest absorbs the error of treating chains as fewer independent draws.
# Scale gets most, because NUTS mixes worst in the squares of the scores.
BUDGET = {
    "location": 0.07,
    "scale": 0.36,
    "tail": 0.11,
    "shape": 0.05,
    "dependence": 0.09,
    "pooled": 0.09,
    "extreme": 0.02,
    "gap": 0.01,
}
PAIR_WINDOW = 1000
"""Dependence is tested within consecutive windows of this many series."""
_MOST_CANDIDATES = 300
# A smaller gap is left to the tests of tails. The band beside a gap is this many times as wide.
_LEAST_GAP, _BAND = 0.025, 4

# E|z|^(2/3), which is far less skewed than z².
_MEAN_CUBE_ROOT = 2 ** (1 / 3) * special.gamma(5 / 6) / np.sqrt(np.pi)
_PERCENTILES = (np.arange(BINS) + 0.5) / BINS
_DECILES = np.arange(BINS) // (BINS // 10) == np.arange(10)[:, None]
# Polynomials of degree 1 to 6 in the percentile, with mean 0 and variance 1. Their means are the
# components of the smooth test of Neyman (1937).
_WAVES = np.linalg.qr(np.vander(_PERCENTILES - 0.5, 7, increasing=True))[0].T[1:] * np.sqrt(BINS)


@dataclass(frozen=True)
class Rejection:
    """One test that rejected. `detail` tells apart the tests of a family."""

    family: str
    series: tuple[int, ...]
    size: float
    z_score: float
    detail: str = ""


def _p_value(z_score: Array, df: Array) -> Array:
    return np.asarray(2 * special.stdtr(df, -np.abs(z_score)))


def _location(series: Array, amount: EffectiveSampleSize) -> tuple[Array, Array, Array]:
    """(size, z_score, p) of the mean of series whose variance should be 1."""
    mean = series.mean(axis=(1, 2))
    z_score = mean * np.sqrt(amount.size / np.maximum(series.var(axis=(1, 2)), 1))
    return mean, z_score, _p_value(z_score, amount.df)


def _scale(series: Array, amount: EffectiveSampleSize) -> tuple[Array, Array, Array]:
    """(size, z_score, p) of the standard deviation, by Wilson and Hilferty (1931)."""
    # The cube root of χ²(n)/n is nearly Normal(1 − h, h), for h = 2/(9n).
    variance, h = series.var(axis=(1, 2), ddof=1), 2 / (9 * amount.size)
    z_score = (np.cbrt(variance) - 1 + h) / np.sqrt(h)
    return np.sqrt(variance), z_score, _p_value(z_score, amount.df)


def _binomial_z_score(share: Array, expected: float, trials: Array | float) -> Array:
    """The normal z_score of an exact one-sided binomial test, for a real number of trials."""
    hits, misses = share * trials, (1 - share) * trials
    # P(Binomial(n, p) ≥ k) = I_p(k, n − k + 1), the regularised incomplete beta function.
    too_many = special.betainc(np.maximum(hits, 1e-9), misses + 1, expected)
    too_few = special.betainc(np.maximum(misses, 1e-9), hits + 1, 1 - expected)
    return np.asarray(-special.ndtri(np.clip(np.minimum(too_many, too_few), 1e-300, 0.5)))


def _candidates(z_scores: Array, level: float) -> tuple[Array, ...]:
    """The tests that would reject if the draws were independent. Only they need an ESS."""
    flat = np.abs(z_scores).ravel()
    over = np.flatnonzero(flat > -special.ndtri(level / 2))
    return np.unravel_index(over[np.argsort(-flat[over])][:_MOST_CANDIDATES], z_scores.shape)


def moments(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Is each series centred on 0, with a standard deviation of 1?"""
    for family, (size, z_score, p) in (
        ("location", _location(panel.z, panel.location_ess)),
        ("scale", _scale(panel.z, panel.scale_ess)),
    ):
        for j in np.flatnonzero(p < rate * BUDGET[family] / panel.planned):
            yield Rejection(family, (int(j),), size[j], abs(z_score[j]))


def _regions(
    panel: ScorePanel, regions: Array, wider: Array, level: float
) -> Iterator[tuple[int, int, float, float]]:
    """(series, region, share, z_score) where equal sets of percentiles hold too much or little."""
    shares, expected = panel.histograms @ regions.T, regions[0].mean()
    series, which = _candidates(_binomial_z_score(shares, expected, panel.total), level)
    if not len(series):
        return
    # A region that is never visited shows no autocorrelation, so a wider one stands in.
    own, wide = (
        effective_sample_size(sets[which[:, None, None], panel.bins[series]])
        for sets in (regions, wider)
    )
    share = shares[series, which]
    z_score = _binomial_z_score(share, expected, np.minimum(own.size, wide.size))
    for i in np.flatnonzero(_p_value(z_score, np.minimum(own.df, wide.df)) < level):
        yield series[i], which[i], share[i], z_score[i]


def tails(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Does each 1% tail hold 1% of the draws?"""
    regions, wider = (np.stack([q > _PERCENTILES, 1 - q < _PERCENTILES]) for q in (0.01, 0.05))
    level = rate * BUDGET["tail"] / (2 * panel.planned)
    for series, side, share, z_score in _regions(panel, regions, wider, level):
        yield Rejection("tail", (series,), share, z_score, ("lower", "upper")[side])


def shapes(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Are the draws spread evenly over the exact percentiles? Size: the largest CDF gap."""
    level = rate * BUDGET["shape"] / (panel.planned * (len(_DECILES) + len(_WAVES)))
    gaps = np.abs(np.cumsum(panel.histograms - 1 / BINS, axis=1)).max(axis=1)
    for j, _, _, z_score in _regions(panel, _DECILES, _DECILES, level):
        yield Rejection("shape", (j,), gaps[j], z_score)
    series, wave = _candidates(panel.histograms @ _WAVES.T * np.sqrt(panel.total), level)
    if len(series):
        values = _WAVES[wave[:, None, None], panel.bins[series]]
        _, z_scores, p = _location(values, effective_sample_size(values))
        for i in np.flatnonzero(p < level):
            yield Rejection("shape", (series[i],), gaps[series[i]], abs(z_scores[i]))


def _with_distances(z: Array, bins: Array) -> Array:
    """The series and then their distances from the median, all standardised."""
    both = np.concatenate([z, _WAVES[1][bins]])
    both -= both.mean(axis=(1, 2), keepdims=True)
    return np.asarray(both / np.maximum(both.std(axis=(1, 2), keepdims=True), 1e-6))


def _correlated(
    first: Array, second: Array, z_scores: Array, level: float
) -> Iterator[tuple[int, int, float, float]]:
    """(i, j, correlation, z_score) where first[i] and second[j] are correlated.

    `z_scores` are those of independent draws, and 0 for a pair that is not to be tested.
    """
    rows, columns = _candidates(z_scores, level)
    if len(rows):
        products = first[rows] * second[columns]
        size, z_score, p = _location(products, effective_sample_size(products))
        for k in np.flatnonzero(p < level):
            yield int(rows[k]), int(columns[k]), size[k], abs(z_score[k])


def dependence(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Is any series, or its distance from the median, correlated with another or its distance?"""
    windows = blocks(panel.joint, PAIR_WINDOW)
    tests = sum(2 * (w.stop - w.start) * (w.stop - w.start - 1) for w in windows)
    level = rate * BUDGET["dependence"] / max(tests, 1)
    for window in windows:
        count = window.stop - window.start
        both = _with_distances(panel.z[window], panel.bins[window])
        flat = both.reshape(len(both), -1).astype(np.float32)
        z_scores = np.triu(flat @ flat.T) / np.sqrt(panel.total)
        z_scores[np.tile(np.eye(count, dtype=bool), (2, 2))] = 0
        for i, j, size, z_score in _correlated(both, both, z_scores, level):
            pair = (window.start + i % count, window.start + j % count)
            yield Rejection("dependence", pair, size, z_score, "linear" if j < count else "spread")


def conditional_dependence(panel: ConditionalPanel, rate: float) -> Iterator[Rejection]:
    """Is a score, or its distance, correlated with another coordinate or its distance?"""
    alone, coordinates = np.flatnonzero(panel.moved >= 0), panel.coordinates
    count = len(coordinates.z)
    if count == 1 or not len(alone):
        return
    level = rate * BUDGET["dependence"] / (4 * count * (count - 1))
    scores = _with_distances(panel.z[alone], panel.bins[alone])
    others = _with_distances(*(x[..., :: panel.stride] for x in (coordinates.z, coordinates.bins)))
    z_scores = np.tensordot(scores, others, ((1, 2), (1, 2))) / np.sqrt(panel.total)
    z_scores[np.tile(panel.moved[alone, None] == np.arange(count), (2, 2))] = 0
    for i, j, size, z_score in _correlated(scores, others, z_scores, level):
        pair = (int(alone[i % len(alone)]), len(panel.z) + j % count)
        kind = "linear" if i < len(alone) and j < count else "spread"
        yield Rejection("dependence", pair, size, z_score, kind)


def _pool_sizes(z: Array) -> dict[str, float]:
    return {"pooled location": z.mean(), "pooled scale": np.sqrt((z**2).mean())}


def conditional_pooled(panel: ConditionalPanel, rate: float) -> Iterator[Rejection]:
    """Have a pool's scores the right mean and mean size? Their dependence is not known."""
    for name, members in panel.pools.items():
        z = panel.z[members]
        series = np.stack([z.mean(axis=0), (np.cbrt(z**2) - _MEAN_CUBE_ROOT).mean(axis=0)])
        standard = series / np.maximum(series.std(axis=(1, 2), keepdims=True), 1e-6)
        _, z_scores, p = _location(standard, effective_sample_size(standard))
        for (family, size), z_score, p_value in zip(
            _pool_sizes(z).items(), z_scores, p, strict=True
        ):
            if p_value < rate * BUDGET["pooled"] / (2 * len(panel.pools)):
                yield Rejection(family, tuple(members), size, abs(z_score), name)


def pooled(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Is each pool's sum normal, and its sum of squares χ²? `detail` names the pool."""
    if not panel.pools:
        return
    names, members = list(panel.pools), list(panel.pools.values())
    level = rate * BUDGET["pooled"] / (4 * len(names))
    sums = np.stack([panel.z[m].sum(axis=0) / np.sqrt(len(m)) for m in members])
    radii = np.stack([to_score(special.chdtr(len(m), (panel.z[m] ** 2).sum(0))) for m in members])
    for family, test, series, power in (
        ("pooled location", _location, sums, 1),
        ("pooled scale", _location, radii, 1),
        ("pooled dependence", _scale, sums, 2),
        ("pooled dependence", _scale, radii, 2),
    ):
        size, z_score, p = test(series, effective_sample_size(series**power))
        for i in np.flatnonzero(p < level):
            amount = _pool_sizes(panel.z[members[i]]).get(family, size[i])
            yield Rejection(family, tuple(members[i]), amount, abs(z_score[i]), names[i])


def extremes(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Is any one draw too far out? The union bound holds whatever the autocorrelation."""
    farthest = np.maximum(panel.z.max(axis=(1, 2)), -panel.z.min(axis=(1, 2)))
    limit = -special.ndtri(rate * BUDGET["extreme"] / (2 * panel.planned * panel.total))
    for j in np.flatnonzero(farthest > limit):
        yield Rejection("extreme", (int(j),), farthest[j], farthest[j])


def gaps(panel: ScorePanel, rate: float) -> Iterator[Rejection]:
    """Has a parameter's lowest or highest part no draws at all? Size: the mass of that part.

    This holds however slowly the chains mix. It counts their separate trips from the median into a
    band at that end. If a gap is a share q of the band, right chains enter it on at least about
    that share of their trips, so k trips that all stop short have a chance of (1 − q)^k.
    """
    level = rate * BUDGET["gap"] / (2 * panel.planned)
    for side, sign, ends in (("lower", 1, panel.z.min((1, 2))), ("upper", -1, panel.z.max((1, 2)))):
        for j in np.flatnonzero(special.ndtr(sign * ends) > _LEAST_GAP):
            levels = special.ndtr(sign * panel.z[j])
            gap, middle = levels.min(), np.median(levels)
            band = min(_BAND * gap, (gap + middle) / 2)
            if panel.columns[j].given or not gap < band:
                continue
            log_chance = _trips(levels, middle, band) * np.log1p(-gap / band)
            if log_chance < np.log(level):
                yield Rejection("gap", (int(j),), gap, -special.ndtri_exp(log_chance), side)


def _trips(series: Array, start: float, end: float) -> int:
    """How often chains (chain, draw) go down from above `start` to below `end`."""
    visits = (chain[(chain > start) | (chain < end)] < end for chain in series)
    return sum(int(np.count_nonzero(is_low[1:] & ~is_low[:-1])) for is_low in visits)


def rejections(panel: ScorePanel, rate: float) -> list[Rejection]:
    """Every test that rejects, at an overall false-alarm rate."""
    found = [r for family in (moments, tails, shapes, extremes) for r in family(panel, rate)]
    if isinstance(panel, ConditionalPanel):
        return [*found, *conditional_dependence(panel, rate), *conditional_pooled(panel, rate)]
    return [*found, *dependence(panel, rate), *pooled(panel, rate), *gaps(panel, rate)]


def detectable(panel: ScorePanel, rate: float) -> tuple[float, float]:
    """The shift in sds, and the relative error in sd, that any series shows 19 times in 20."""

    def least(family: str, of: ScorePanel, fidelity: Array) -> float:
        amount = of.location_ess if family == "location" else of.scale_ess
        critical = -special.stdtrit(amount.df, rate * BUDGET[family] / (2 * panel.planned))
        with np.errstate(divide="ignore"):
            return float(((critical + 1.645) / np.sqrt(amount.size) / fidelity).max())

    found = []
    for family, fidelity in zip(("location", "scale"), panel.fidelity, strict=True):
        size = least(family, panel, fidelity)
        if isinstance(panel, ConditionalPanel):
            # A direction that got no scores would get them, at every draw, if it were this far off.
            unscored = least(family, panel.coordinates, fidelity.min())
            size = max(size, unscored) if panel.stride == 1 else unscored
        found.append(size)
    return found[0], found[1] / 2**0.5
