"""The inner variables, as blocks that are independent given the outer parameters.

A block is found once. `given` then takes the coefficients (K, batch) at a batch of outer
parameters. Values of a block's entries have shape (entries, batch).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from conjugacy.core.arrays import Array
from conjugacy.inference.solve.integration.compression import compressed
from conjugacy.inference.solve.integration.expansion import Expansion, Statistic
from conjugacy.inference.solve.integration.least_squares import Elimination, Factorisation, Pattern
from conjugacy.models.distributions.log_scale import LogGamma
from conjugacy.models.distributions.marginals import BetaMarginal, beta_scores, to_score
from conjugacy.models.distributions.special import (
    dirichlet_log_density,
    log_rising,
    log_sequence_probability,
    sample_dirichlet,
    sample_log_gamma,
    sum_after,
)

# A pivot this far below its column's length has too few digits left.
_LEAST_PIVOT = 1e-13


class Given(ABC):
    """A block's posterior at each of a batch of outer parameters."""

    @property
    @abstractmethod
    def log_mass(self) -> Array:
        """The log integral of the block's terms, over its entries."""

    @abstractmethod
    def log_density(self, values: Array) -> Array: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def scores(self, values: Array, rng: np.random.Generator) -> Array:
        """Independent standard normals, for the block's `scored` entries."""

    @abstractmethod
    def mode(self) -> Array:
        """NaN where the density has a pole."""


class Block(ABC):
    """The entries at some flat `indices`. `numbers` and `cost` are the work for one point."""

    indices: Array
    numbers: int
    cost: float

    @property
    def scored(self) -> Array:
        """The indices that the others do not fix."""
        return self.indices

    @abstractmethod
    def given(self, coefficients: Array) -> Given: ...

    @abstractmethod
    def improper(self, coefficients: Array) -> Array:
        """A mask (entries, batch) of where there is no finite mass."""


def by_coefficient(weights: Array, rows: Array, each: Array, count: int) -> sparse.csr_array:
    """The matrix that sums terms into `count` rows, when `times` applies it to coefficients."""
    shape = count, int(each["coefficient"].max(initial=0)) + 1
    return sparse.csr_array((weights, (rows, each["coefficient"])), shape)


def times(matrix: sparse.csr_array, coefficients: Array) -> Array:
    return np.asarray(matrix @ coefficients[: matrix.shape[1]])


def affine(sums: Expansion, indices: Array) -> tuple[Pattern, sparse.csr_array]:
    """Sums that are affine in the entries at `indices`, as a pattern and its `by_coefficient`."""
    terms = sums.weights.tocoo()
    each = sums.monomials[terms.col]
    is_constant = each["statistic"] == Statistic.NONE
    columns = np.where(is_constant, len(indices), np.searchsorted(indices, each["index"]))
    pattern, collect = Pattern.distinct(terms.row, columns)
    matrix = by_coefficient(terms.data, np.arange(len(each)), each, len(each))
    return pattern, sparse.csr_array(collect @ matrix)


class NormalBlock(Block):
    """All real entries, whose log density is −½ Σ `residuals`²."""

    def __init__(self, indices: Array, residuals: Expansion) -> None:
        self.indices = indices
        short = Expansion(compressed(residuals.weights), residuals.monomials)
        self._pattern, self._entries = affine(short, indices)
        self.elimination = Elimination(self._pattern, len(indices))
        self.numbers = self.elimination.numbers
        self.cost = self.elimination.cost + self._entries.nnz
        count = len(self._pattern.columns)
        ones = np.ones(count), (self._pattern.columns, np.arange(count))
        self._by_column = sparse.csr_array(ones, (len(indices) + 1, count))

    def given(self, coefficients: Array) -> "GivenNormals":
        entries = times(self._entries, coefficients)
        return GivenNormals(
            self.elimination.factored(entries), np.sqrt(self._by_column @ entries**2)
        )

    def improper(self, coefficients: Array) -> Array:
        return self.given(coefficients).lost[:-1]


@dataclass(frozen=True)
class GivenNormals(Given):
    """`lengths` are those of the matrix's columns."""

    factorisation: Factorisation
    lengths: Array

    @property
    def lost(self) -> Array:
        """The columns of which the others have left nothing but rounding."""
        left = np.vstack([self.factorisation.pivots, 1 + self.factorisation.triangle[:, -1, -1]])
        return np.asarray(~(left > _LEAST_PIVOT * self.lengths))

    @property
    def log_mass(self) -> Array:
        return np.where(self.lost.any(axis=0), np.nan, self.factorisation.log_mass)

    def log_density(self, values: Array) -> Array:
        squares = (self.factorisation.to_normal(values) ** 2).sum(axis=0)
        return np.asarray(self.factorisation.log_peak - squares / 2)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.factorisation.from_normal(rng.standard_normal(self.factorisation.pivots.shape))

    def scores(self, values: Array, rng: np.random.Generator) -> Array:
        return self.factorisation.to_normal(values)

    def mode(self) -> Array:
        return self.factorisation.from_normal(np.zeros(self.factorisation.pivots.shape))


class ExponentialBlock(Block):
    """One variable, whose log density is linear in two or more statistics of each entry.

    `own` are the terms of its prior, and `others` those of all else. If its prior `is_normalised`,
    the mass leaves out that prior's own. That is the ratio of two vast numbers as the groups grow
    alike, which only a formula for the ratio gets right.
    """

    statistics: tuple[Statistic, ...]
    is_normalised = False

    def __init__(self, indices: Array, own: Expansion, others: Expansion) -> None:
        self.indices, self.shape = indices.ravel(), indices.shape
        self._own, self._others = (
            [self._multiplier(terms, statistic) for statistic in self.statistics]
            for terms in (own, others)
        )
        self.numbers, self.cost = 12 * indices.size, 150.0 * indices.size

    def _multiplier(self, total: Expansion, statistic: Statistic) -> sparse.csr_array:
        each = total.monomials[total.weights.indices]
        kept = (each["statistic"] == statistic) & np.isin(each["index"], self.indices)
        rows = each["index"][kept] - self.indices[0]
        return by_coefficient(total.weights.data[kept], rows, each[kept], len(self.indices))

    def _natural(self, coefficients: Array) -> list[Array]:
        """The multipliers (statistics, entries, batch) in the prior, and in the rest."""
        return [
            np.array([times(m, coefficients) for m in each]) for each in (self._own, self._others)
        ]

    @abstractmethod
    def prior_log_mass(self, coefficients: Array) -> Array: ...


class GammaBlock(ExponentialBlock):
    """θ^a exp(−b θ^power), so that θ^power is Gamma((a + 1) / power, b)."""

    statistics = Statistic.LOG, Statistic.POWER

    def __init__(self, indices: Array, own: Expansion, others: Expansion, power: float) -> None:
        super().__init__(indices, own, others)
        self.power = power

    def given(self, coefficients: Array) -> "GivenGammas":
        (a, b), (more_a, more_b) = self._natural(coefficients)
        prior, update = ((a + 1) / self.power, -b), (more_a / self.power, -more_b)
        return GivenGammas(np.array(prior), np.array(update), self.power, self.is_normalised)

    def prior_log_mass(self, coefficients: Array) -> Array:
        prior = self.given(coefficients).prior
        return GivenGammas(prior, 0 * prior, self.power, False).log_mass

    def improper(self, coefficients: Array) -> Array:
        return np.asarray(~(self.given(coefficients).parameters > 0).all(axis=0))


@dataclass(frozen=True)
class GivenGammas(Given):
    """`prior` and `update` each hold shapes, then rates."""

    prior: Array
    update: Array
    power: float
    is_normalised: bool

    @cached_property
    def parameters(self) -> Array:
        return np.asarray(self.prior + self.update)

    @property
    def log_mass(self) -> Array:
        shape, rate = self.parameters
        if not self.is_normalised:
            each = special.gammaln(shape) - shape * np.log(rate) - np.log(abs(self.power))
            return np.asarray(np.where(shape > 0, each, np.nan).sum(axis=0))
        (a, b), (count, exposure) = self.prior, self.update
        each = log_rising(a, count) - a * np.log1p(exposure / b) - count * np.log(rate)
        return np.asarray(each.sum(axis=0))

    def _logs(self, values: Array) -> Array:
        """Of the standard Gamma variables."""
        return np.asarray(self.power * np.log(values) + np.log(self.parameters[1]))

    def log_density(self, values: Array) -> Array:
        each = LogGamma(self.parameters[0]).log_density(self._logs(values))
        return np.asarray((each + np.log(abs(self.power) / values)).sum(axis=0))

    def sample(self, rng: np.random.Generator) -> Array:
        shape, rate = self.parameters
        return np.asarray(np.exp((sample_log_gamma(shape, rng) - np.log(rate)) / self.power))

    def scores(self, values: Array, rng: np.random.Generator) -> Array:
        tails = LogGamma(self.parameters[0]).log_tails(self._logs(np.maximum(values, 1e-300)))
        below = np.exp(tails[self.power < 0])
        # A draw that has underflowed is placed at random within the mass that does.
        return to_score(np.where(values > 1e-300, below, below * rng.random(below.shape)))

    def mode(self) -> Array:
        shape, rate = self.parameters
        peak = (shape - 1 / self.power) / rate
        return np.asarray(np.where(peak > 0, peak, np.nan) ** (1 / self.power))


class ShareBlock(ExponentialBlock):
    """Shares along the last axis: Π θ^(α − 1)."""

    statistics: tuple[Statistic, ...] = (Statistic.LOG,)

    @property
    def scored(self) -> Array:
        return self.indices.reshape(self.shape)[..., :-1].ravel()

    def _as_rows(self, natural: Array) -> Array:
        """Shape (batch, B, K)."""
        return np.reshape(natural[0].T, (natural.shape[-1], -1, self.shape[-1]))

    def given(self, coefficients: Array) -> "GivenShares":
        prior, counts = map(self._as_rows, self._natural(coefficients))
        return GivenShares(prior + 1, counts, self.is_normalised, len(self.statistics) > 1)

    def prior_log_mass(self, coefficients: Array) -> Array:
        prior = self.given(coefficients).prior
        return GivenShares(prior, 0 * prior, False, False).log_mass

    def improper(self, coefficients: Array) -> Array:
        given = self.given(coefficients)
        return given.flat(~(given.alpha > 0).all(axis=-1, keepdims=True) | (given.alpha < 0))


class RateBlock(ShareBlock):
    """A rate is the shares (θ, 1 − θ)."""

    statistics = Statistic.LOG, Statistic.LOG_COMPLEMENT

    @property
    def scored(self) -> Array:
        return self.indices

    def _as_rows(self, natural: Array) -> Array:
        return natural.T


@dataclass(frozen=True)
class GivenShares(Given):
    """Dirichlet(prior + counts), each of shape (batch, B, K). `of_rates`, only θ₁ is an entry."""

    prior: Array
    counts: Array
    is_normalised: bool
    of_rates: bool

    @cached_property
    def alpha(self) -> Array:
        return np.asarray(self.prior + self.counts)

    def flat(self, rows: Array) -> Array:
        """Values in the shape of `alpha`, as (entries, batch)."""
        return np.transpose(rows[..., 0] if self.of_rates else rows.reshape(len(rows), -1))

    def _rows(self, values: Array) -> Array:
        return (
            np.array([values, 1 - values]).T
            if self.of_rates
            else values.T.reshape(self.alpha.shape)
        )

    @property
    def log_mass(self) -> Array:
        if self.is_normalised:
            return np.asarray(log_sequence_probability(self.prior, self.counts).sum(axis=1))
        alpha = np.where(self.alpha > 0, self.alpha, np.nan)
        each = special.gammaln(alpha).sum(axis=-1) - special.gammaln(alpha.sum(axis=-1))
        return np.asarray(each.sum(axis=1))

    def log_density(self, values: Array) -> Array:
        return np.asarray(dirichlet_log_density(self.alpha, self._rows(values)).sum(axis=1))

    def sample(self, rng: np.random.Generator) -> Array:
        return self.flat(sample_dirichlet(self.alpha, rng, ()))

    def scores(self, values: Array, rng: np.random.Generator) -> Array:
        """Each share, as a part of what those before it leave, is an independent Beta."""
        shares = self._rows(values)
        left = np.maximum(shares + sum_after(shares), 1e-300)[..., :-1]
        sticks = BetaMarginal(self.alpha[..., :-1].ravel(), sum_after(self.alpha)[..., :-1].ravel())
        scores = beta_scores(sticks, (shares[..., :-1] / left).reshape(1, -1), rng)
        scores = np.where(left.ravel() > 1e-290, scores, rng.standard_normal(scores.shape))
        return np.asarray(scores.reshape(len(shares), -1).T)

    def mode(self) -> Array:
        excess = np.where(self.alpha > 1, self.alpha - 1, np.nan)
        return self.flat(excess / excess.sum(axis=-1, keepdims=True))
