"""Variational EM, as in Bishop (2006), section 10.2, on columns that are standardised.

The posterior is approximated by q(parameters) q(components of the rows, and their missing cells).
Given the second factor, the first is the Gaussian family's conjugate update, of expected moments.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np
from scipy.special import digamma, entr

from conjugacy.core.arrays import Array, diagonal
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters
from conjugacy.models.distributions.special import log_sequence_probability
from conjugacy.models.gaussian_classes.moments import merged
from conjugacy.models.gaussian_classes.prediction.densities import Densities, probabilities
from conjugacy.models.gaussian_mixture.gaps import filled_in
from conjugacy.models.gaussian_mixture.prior import ALPHA

_CELLS_PER_BLOCK = 250_000
_LEAST_GAIN, _LEAST_GAIN_A_ROW, _STEPS_TO_CATCH_UP = 0.01, 1e-4, 20


@dataclass(frozen=True, eq=False)
class Expected:
    """Each component's expected count (K,), mean (K, F, p) and scatter (K, F, p, p).

    `entropy` is that of the rows' components and missing cells. Batches of rows add up.
    """

    counts: Array
    means: Array
    scatter: Array
    entropy: float

    @classmethod
    def of(cls, cells: Array, weights: Array, shape: tuple[int, ...]) -> Self:
        """From cells (d, n), or (K, d, n) if they differ by component, and weights (K, n)."""
        counts = weights.sum(axis=1)
        means = np.matvec(cells, weights) / np.maximum(counts, 1e-300)[:, None]
        offsets = cells - means[..., None]
        offsets *= np.sqrt(weights)[:, None]
        offsets = offsets.reshape(*shape, -1)
        return cls(counts, means.reshape(shape), offsets @ offsets.mT, 0.0)

    def __add__(self, other: Self) -> Self:
        moments = merged(*((each.counts, each.means, each.scatter) for each in (self, other)))
        return type(self)(*moments, self.entropy + other.entropy)

    def times(self, weight: float) -> Self:
        """As if each row counted for so many."""
        return type(self)(
            weight * self.counts, self.means, weight * self.scatter, weight * self.entropy
        )


@dataclass(frozen=True, eq=False)
class Approximation:
    """q(parameters), from a prior and expected moments.

    `rounding` (F, p) is the variance of each cell about its recorded value.
    """

    prior: NIWParameters
    expected: Expected
    rounding: Array

    @cached_property
    def moments(self) -> Expected:
        """The expected moments, with the rounding."""
        seen, blur = self.expected, self.rounding[..., None] * np.eye(self.prior.size)
        scatter = seen.scatter + seen.counts[:, None, None, None] * blur
        return Expected(seen.counts, seen.means, scatter, seen.entropy)

    @cached_property
    def posterior(self) -> NIWParameters:
        return self.prior.updated(self.moments)

    @cached_property
    def bound(self) -> float:
        """The lower bound on the log evidence: that of the expected moments, plus the entropy."""
        counts = self.expected.counts
        shares = float(log_sequence_probability(np.full(len(counts), ALPHA), counts))
        return shares + self.prior.log_evidence(self.posterior, counts) + self.expected.entropy

    @cached_property
    def gaussians(self) -> Densities:
        """E[log π_k N(x | μ_k, Σ_k)] is the log density of these, at E[Σ⁻¹], plus a constant."""
        niw, nu = self.posterior, self.posterior.nu[:, None, None, None]
        weight = np.ones(len(niw.kappa))
        return Densities(niw.mean, niw.scale / nu, weight, None, niw.factor / np.sqrt(nu))

    @cached_property
    def _constant(self) -> Array:
        """That constant, shape (K, 1), apart from what all components share."""
        niw = self.posterior
        _, count, size = niw.mean.shape
        halves = (niw.nu[:, None] - np.arange(size)) / 2
        volume = digamma(halves).sum(axis=-1) - size * np.log(niw.nu / 2)
        constant = digamma(ALPHA + self.expected.counts) + count * (volume - size / niw.kappa) / 2
        if self.rounding.any():
            precisions = diagonal(np.linalg.inv(self.gaussians.matrix))
            constant -= (precisions * self.rounding).sum(axis=(1, 2)) / 2
        return np.asarray(constant[:, None])

    def memberships(self, cells: Array) -> Array:
        """q(component), shape (K, n), of rows (n, d) that may have NaN cells."""
        return probabilities(filled_in(self.gaussians, cells)[0] + self._constant)

    def expect(self, cells: Array, codes: Array | None = None) -> Expected:
        """The E step. `codes` (n,) has each row's component if that is known, and else −1."""
        gaussians, constant, shape = self.gaussians, self._constant, self.posterior.mean.shape

        def work(rows: Array | slice) -> Expected:
            logs, completed = filled_in(gaussians, cells[rows])
            weights = probabilities(logs + constant)
            if codes is not None:
                weights = knowing(codes[rows], weights)
            found = Expected.of(completed.cells, weights, shape)
            spread, entropy = completed.unknown(weights)
            entropy += entr(weights).sum()
            return Expected(found.counts, found.means, found.scatter + spread, float(entropy))

        size = max(256, _CELLS_PER_BLOCK // self.posterior.mean.size)
        batches: Sequence[Array | slice] = blocks(len(cells), size) or [slice(0)]
        if len(batches) > 1 and np.isnan(cells.sum()):
            # Rows with gaps go together, so that the other batches stay quick.
            order = np.argsort(np.isnan(cells).sum(axis=1), kind="stable")
            batches = [order[block] for block in batches]
        return reduce(add, in_threads(work, batches))


def knowing(codes: Array, weights: Array) -> Array:
    """Weights (K, n), in which a row whose code is not −1 is all in that component."""
    return np.where(codes < 0, weights, codes == np.arange(len(weights))[:, None])


def converged(
    start: Approximation,
    expect: Callable[[Approximation], Expected],
    rows: int,
    steps: int,
    rival: float = -np.inf,
) -> tuple[Approximation, bool]:
    """Alternate until the bound settles, or climbs too slowly to catch up with that of a `rival`.

    False if the steps run out first.
    """
    current, bound = start, -np.inf
    for _ in range(steps):
        current = Approximation(current.prior, expect(current), current.rounding)
        gain, bound = current.bound - bound, current.bound
        if gain < max(_LEAST_GAIN, _LEAST_GAIN_A_ROW * rows, (rival - bound) / _STEPS_TO_CATCH_UP):
            return current, True
    return current, False
