"""A grid over all the mass of a density of which nothing is known in advance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.tabulated import DEPTH, Axis, QuadratureError
from conjugacy.models.hierarchical.grid import CutOffError, Grid, LogDensity
from conjugacy.models.hierarchical.peaks import MOST_PEAKS, Peak, PeakSearch

# For one, two and three parameters.
_TOLERANCES = (1e-7, 5e-6, 8e-5)
_ROUGH_POINTS, _FIRST_POINTS = (41, 17, 11), (49, 25, 25)
# A logarithm, whose square must not overflow, and a real number.
_LOG_LIMIT, _REAL_LIMIT = 330.0, 1e60
_WIDEST_LOG = 2.0
_LEAST_DEPTH = 20.0
_STRONG_CORRELATION = 0.8


class EndlessError(QuadratureError):
    """The density does not fall away along the parameter number `axis`."""

    def __init__(self, axis: int) -> None:
        super().__init__(axis)
        self.axis = axis


class ManyPeaksError(QuadratureError):
    """There are too many peaks to be sure of them all, or they lie too far apart for one grid."""


@dataclass(frozen=True)
class ShearedChart:
    """Each axis has a fixed shape, and a centre that is linear in the earlier parameters."""

    axes: Axis
    slopes: Array

    def __call__(self, earlier: Sequence[Array]) -> Axis:
        k = len(earlier)
        axis = self.axes.take(np.array(k))
        shifts = (self.slopes[k, j] * (x - self.axes.centre[j]) for j, x in enumerate(earlier))
        return replace(axis, centre=sum(shifts, axis.centre))

    def unsheared(self, point: Array) -> Array:
        return np.asarray(point - self.slopes @ (point - self.axes.centre))


def surveyed(
    log_density: LogDensity,
    is_log: Array,
    most_nodes: float,
    scanned: int = 2000,
    landmarks: list[Array] | None = None,
) -> Grid:
    """`is_log` (d,) marks the logarithms and logits, in which 1 is a long way.

    The last two arguments help to find narrow peaks, as in `PeakSearch.explore`.
    """
    limits = np.where(is_log, _LOG_LIMIT, _REAL_LIMIT)
    with np.errstate(all="ignore"):
        search = PeakSearch(log_density, limits, np.where(is_log, _WIDEST_LOG, 1e-3 * _REAL_LIMIT))
        peaks = search.explore(
            np.where(is_log, 1.0, 30.0), scanned, landmarks or [np.zeros(0)] * len(is_log)
        )
        if not peaks:
            raise CutOffError
        if len(peaks) > MOST_PEAKS:
            raise ManyPeaksError
        peaks = [peak for peak in peaks if peak.log_mass > peaks[0].log_mass - _LEAST_DEPTH]
        *preferred, last = _charts(peaks, is_log)
        for chart in preferred:
            try:
                return _covering(log_density, chart, peaks, limits, most_nodes / 8)
            except QuadratureError:
                continue
        try:
            return _covering(log_density, last, peaks, limits, most_nodes)
        except QuadratureError as error:
            if len(peaks) > 1 and type(error) is QuadratureError:
                raise ManyPeaksError from None
            raise


def _charts(peaks: list[Peak], is_log: Array) -> Iterator[ShearedChart]:
    """One that follows any ridge at the highest peak. Then a square one, since ridges may bend."""
    d, covariance = len(is_log), peaks[0].covariance
    slopes, sds = np.zeros((d, d)), peaks[0].sds
    for k in range(1, d):
        partial = _regression(covariance, list(range(k)), k)
        # A long tail along a parameter that hardly matters would carry the axis off the mass.
        kept = [j for j in range(k) if abs(partial[j]) * sds[j] > 0.3 * sds[k]]
        along = _regression(covariance, kept, k)
        if along @ covariance[kept, k] > _STRONG_CORRELATION**2 * covariance[k, k]:
            slopes[k, kept] = along
    for each in [slopes, 0 * slopes][: 1 + slopes.any()]:
        spreads = _sds(peaks[0], each)
        widths = 4 * spreads / np.sqrt(1 + is_log * spreads)
        reach = np.arcsinh(9 * spreads / widths)
        yield ShearedChart(Axis(peaks[0].point, widths, -reach, reach), each)


def _regression(covariance: Array, given: list[int], k: int) -> Array:
    return np.asarray(np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, k]))


def _sds(peak: Peak, slopes: Array) -> Array:
    """Of the coordinates less their shear."""
    unshear = np.eye(len(slopes)) - slopes
    variances = np.diagonal(unshear @ peak.covariance @ unshear.T)
    return np.asarray(np.sqrt(np.maximum(variances, 1e-15 * peak.sds**2)))


def _covering(
    log_density: LogDensity, chart: ShearedChart, peaks: list[Peak], limits: Array, most: float
) -> Grid:
    """The refined grid, once no mass is left at its rim."""
    d = len(limits)
    chart = _with_ends(chart, *_hull(chart, peaks))
    for _ in range(12):
        rough = Grid.of(log_density, chart, [_ROUGH_POINTS[d - 1]] * d)
        is_open = _rim_depths(rough) < DEPTH - 6
        chart, has_grown = _widened(_trimmed(chart, rough, peaks), is_open, limits)
        if not has_grown:
            break
    chart = _for_power_tails(chart)
    for _ in range(6):
        points = _points_for(chart, peaks, most)
        grid = Grid.of(log_density, chart, points)
        if not (is_open := _rim_depths(grid) < _LEAST_DEPTH).any():
            grid = grid.refined(_TOLERANCES[d - 1], most)
            if not (is_open := _rim_depths(grid) < _LEAST_DEPTH).any():
                return grid
        chart, has_grown = _widened(chart, is_open, limits)
        if not has_grown:
            break
    raise EndlessError(int(is_open.any(axis=0).argmax()))


def _for_power_tails(chart: ShearedChart) -> ShearedChart:
    """A density that reaches thousands of widths has a sharp core, which a narrower sinh suits."""
    axes = chart.axes
    widths = axes.width / np.where(np.maximum(-axes.start, axes.end) > 8, 4, 1)
    low, high = axes.at(np.array([[0.0], [1.0]]))
    return replace(chart, axes=Axis.between(low, high, axes.centre, widths))


def _with_ends(chart: ShearedChart, start: Array, end: Array) -> ShearedChart:
    return replace(chart, axes=replace(chart.axes, start=start, end=end))


def _hull(chart: ShearedChart, peaks: list[Peak], sds: float = 9.0) -> tuple[Array, Array]:
    """The ends of axes that hold every peak."""
    axes = chart.axes
    ends = [
        chart.unsheared(peak.point) + side * sds * _sds(peak, chart.slopes)
        for peak in peaks
        for side in (-1, 1)
    ]
    along = np.arcsinh((ends - axes.centre) / axes.width)
    return along.min(axis=0), along.max(axis=0)


def _depths(grid: Grid, k: int) -> Array:
    """How far the highest node of each slice across an axis lies below the highest of all."""
    others = tuple(j for j in range(grid.heights.ndim) if j != k)
    return np.asarray(grid.heights.max() - grid.heights.max(axis=others))


def _rim_depths(grid: Grid) -> Array:
    """Shape (2, d): at the start and at the end of each axis."""
    return np.transpose([_depths(grid, k)[[0, -1]] for k in range(grid.heights.ndim)])


def _trimmed(chart: ShearedChart, rough: Grid, peaks: list[Peak]) -> ShearedChart:
    """Cut where the depth passes `DEPTH`. A rough grid may step over a peak, so those are kept."""
    axes, shares = chart.axes, np.empty((2, rough.heights.ndim))
    for k in range(rough.heights.ndim):
        depths = _depths(rough, k)
        shares[:, k] = _crossing(depths), 1 - _crossing(depths[::-1])
    start, end = axes.start + shares * (axes.end - axes.start)
    least, most = _hull(chart, peaks, 1.0)
    return _with_ends(chart, np.minimum(start, least), np.maximum(end, most))


def _crossing(depths: Array) -> float:
    """The share at which depths first rise to `DEPTH`, erring on the outside."""
    first = int((depths < DEPTH).argmax())
    if not first:
        return 0.0
    outside, inside = np.log1p(depths[first - 1 : first + 1])
    back = (np.log1p(DEPTH + 4) - inside) / (outside - inside) if outside < np.inf else 1.0
    return float(first - min(back + 0.1, 1)) / (len(depths) - 1)


def _widened(chart: ShearedChart, is_open: Array, limits: Array) -> tuple[ShearedChart, bool]:
    """And whether any open end had room to grow."""
    axes = chart.axes
    ends = np.array([-axes.start, axes.end])
    most = np.arcsinh((limits + np.array([axes.centre, -axes.centre])) / axes.width)
    grows = is_open & (ends < most)
    start, end = np.where(grows, np.minimum(ends + np.maximum(0.8, ends / 3), most), ends)
    return _with_ends(chart, -start, end), bool(grows.any())


def _points_for(chart: ShearedChart, peaks: list[Peak], most_nodes: float) -> list[int]:
    """Enough that no peak can fall between the nodes."""
    axes, d = chart.axes, len(chart.slopes)
    needed = np.full(d, _FIRST_POINTS[d - 1] - 1.0)
    for peak in peaks[1:]:
        steps = axes.derivative(axes.share(chart.unsheared(peak.point))) / _sds(peak, chart.slopes)
        needed = np.maximum(needed, steps / 1.5)
    if np.prod(needed) > most_nodes:
        raise QuadratureError
    return [2 * int(np.ceil(steps / 2)) + 1 for steps in needed]
