"""Whether a density is the candidate, from the middle of its mass to the ends of its support."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import expit, logit, softmax

from conjugacy.core.arrays import Array, diagonal, outer
from conjugacy.inference.solve.recognition.density import Density
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.inference.solve.recognition.parameters import candidate
from conjugacy.models.distributions.normal_factors import Normals
from conjugacy.models.distributions.product import DistributionFactor, Factor, Product
from conjugacy.models.distributions.scale_factors import Scales

_EPSILON = float(np.finfo(float).eps)
# How far points stray, in logs. A negative distance lowers variances; a positive one raises them.
_DISTANCES = (0.03, -0.3, 1.0, -2.0, 4.0, -8.0, 16.0, -30.0, 60.0)
# Nearer to 0 or 1 than this, 1 − (1 − θ) has too few digits left.
_LEAST_SHARE = 1e-12
_TOLERANCE = 1e-11


def recognised(density: Density) -> tuple[Product, float]:
    """The distribution that a density is proportional to, and the log of its mass."""
    density.require_vetted()
    distribution = candidate(density)
    return distribution, log_mass(density, distribution)


def log_mass(density: Density, candidate: Product) -> float:
    """log ∫ density, which is log density − log candidate if that is the same everywhere."""
    with np.errstate(all="ignore"):
        trial = _Trial(density, candidate)
        if not np.isfinite(trial.offset):
            reason = "the density is 0 or undefined in places. Check the data and any bounds"
            raise NoClosedFormError(candidate.variables, reason)
        for point in trial.points():
            if not trial.agrees(point):
                raise NoClosedFormError(
                    trial.culprits(point), "the density is not quite that of any conjugate family"
                )
    return trial.offset


def typical_point(candidate: Product) -> Array:
    """A flat point in the midst of a distribution's mass, even where it has no mean."""
    point = np.empty(candidate.layout.size)
    for factor in candidate.factors:
        if isinstance(factor, Normals):
            point[factor.indices] = factor.centre
        elif isinstance(factor, Scales):
            point[factor.indices] = factor.typical()
        else:
            point[factor.indices] = factor.mean()
    return point


class _Trial:
    def __init__(self, density: Density, candidate: Product) -> None:
        self.density, self.candidate, self.rng = density, candidate, np.random.default_rng(0)
        self.centre = typical_point(candidate)
        self.height, self.size = density.value(self.centre)
        self.offset = self.height - float(candidate.flat_log_density(self.centre))

    def points(self) -> Iterator[Array]:
        """Each kind of factor moves alone, lest its large terms hide the others'. Then all do."""
        kinds = [(DistributionFactor,), (Scales,), (Normals,)]
        kinds = [kind for kind in kinds if any(isinstance(p, kind) for p in self.candidate.factors)]
        moving = [*kinds, sum(kinds, ())] if len(kinds) > 1 else kinds
        for distance, kind, together in product(_DISTANCES, moving, (True, False)):
            point = self.centre.copy()
            for factor in self.candidate.factors:
                if isinstance(factor, kind):
                    point[factor.indices] = self._strayed(factor, point, distance, together)
            yield point

    def _strayed(self, factor: Factor, point: Array, distance: float, together: bool) -> Array:
        def steps(shape: tuple[int, ...]) -> Array:
            signs = 1 if together else self.rng.choice([-1, 1], shape)
            return np.asarray(distance * signs * self.rng.uniform(0.7, 1, shape))

        if isinstance(factor, Normals):
            offsets = factor.sample(self.rng, point) - factor.centre
            return np.asarray(factor.centre + offsets * (np.exp(distance / 2) if together else 1))
        if isinstance(factor, Scales):
            cholesky = np.linalg.cholesky(point[factor.indices])
            shear = np.tril(self.rng.normal(size=cholesky.shape), -1) * min(abs(distance), 1)
            cholesky = cholesky @ (np.eye(factor.size) + shear / np.sqrt(factor.size))
            # A matrix grows as a whole, and its columns by too little to spoil its factorisation.
            whole, columns = steps((len(cholesky), 1)), np.tanh(steps(diagonal(cholesky).shape))
            logs = whole + columns * (factor.size > 1)
            return np.asarray(cholesky @ cholesky.mT * outer(np.exp(logs / factor.power / 2)))
        values = point[factor.indices]
        if values.ndim == 1:
            moved = expit(logit(values) + steps(values.shape))
            return np.asarray(np.clip(moved, _LEAST_SHARE, 1 - _LEAST_SHARE))
        logs = np.log(values) + distance * self.rng.uniform(-1, 1, values.shape)
        moved = softmax(logs, axis=-1) + _LEAST_SHARE
        return np.asarray(moved / moved.sum(axis=-1, keepdims=True))

    def _gap(self, point: Array) -> tuple[float, float]:
        """log density − log candidate − offset, and what the parameters' own errors can explain."""
        value, size = self.density.value(point)
        gap = value - float(self.candidate.flat_log_density(point)) - self.offset
        return gap, _TOLERANCE * (1 + abs(value - self.height)) + 64 * _EPSILON * (size + self.size)

    def agrees(self, point: Array) -> bool:
        gap, allowed = self._gap(point)
        if not np.isfinite(gap) or abs(gap) <= allowed:
            return bool(np.isfinite(gap))
        # A difference of near numbers has lost digits: see what a change in the last one does.
        noise = []
        for origin, gap_there in ((point, gap), (self.centre, 0.0)):
            shaken = np.array([origin, *(self._shaken(origin) for _ in range(4))])
            noise += [self._gap(self._nudged(nearby))[0] - gap_there for nearby in shaken[1:]]
            noise.append(np.ptp(self.candidate.flat_log_density(shaken)))
        return bool(abs(gap) <= allowed + 8 * np.abs(noise).max() < np.inf)

    def _shaken(self, point: Array) -> Array:
        shaken = point.copy()
        for factor in self.candidate.factors:
            values = point[factor.indices]
            noise = _EPSILON * self.rng.uniform(-3, 3, values.shape)
            if isinstance(factor, Scales):
                noise = noise + noise.mT
            size = 1 if isinstance(factor, DistributionFactor) else values
            shaken[factor.indices] += noise * size
        return shaken

    def _nudged(self, point: Array) -> Array:
        """A slope's last digit is lost beside a large intercept. This step changes the rounding."""
        nudged = point.copy()
        for factor in self.candidate.factors:
            if isinstance(factor, Normals):
                offsets = factor.sample(self.rng, self.centre) - factor.centre
                nudged[factor.indices] += 1e-4 * offsets
        return nudged

    def culprits(self, point: Array) -> list[str]:
        """The variables that disagree when each moves alone or, failing that, all that moved."""
        layout = self.candidate.layout
        moved = layout.names_at(point != self.centre)
        alone = (np.where(layout.owners == name, point, self.centre) for name in moved)
        found = {n for n, one in zip(moved, alone, strict=True) if not self.agrees(one)} or {*moved}
        for pair in self._normals_with_scales():
            found |= pair if pair & found else set()
        return [name for name in layout.variables if name in found]

    def _normals_with_scales(self) -> Iterator[set[str]]:
        """The names in each normal factor and its scales, which are right or wrong together."""
        names_at = self.candidate.layout.names_at
        for factor in self.candidate.factors:
            if isinstance(factor, Normals) and factor.scales is not None:
                yield {*names_at(factor.indices), *names_at(factor.scales.indices)}
