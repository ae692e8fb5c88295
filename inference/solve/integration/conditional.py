"""A model as its outer parameters, and the closed form of all else given those."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.inference.solve.integration.blocks import (
    Block,
    ExponentialBlock,
    GammaBlock,
    Given,
    NormalBlock,
    RateBlock,
    ShareBlock,
    by_coefficient,
    times,
)
from conjugacy.inference.solve.integration.expanding import Expanding, ObstacleError, Trace
from conjugacy.inference.solve.integration.expansion import Expansion, Statistic
from conjugacy.inference.solve.integration.outer import OuterSpace
from conjugacy.inference.solve.recognition.density import Density, Unknown
from conjugacy.models.distributions.supports import Positive, Real, Simplex, Unit, ZeroSum

_NUMBERS_A_BATCH, _LEAST_BATCH = 1_200_000, 4


@dataclass(frozen=True)
class Batch:
    """The model at some outer parameters. `rows` are their positions among all that were asked."""

    rows: slice
    outer: Array
    log_density: Array
    """log p(φ) p(y | φ), in unconstrained coordinates."""
    given: dict[Block, Given]


class ConditionalModel:
    """Raises `ObstacleError` unless a traced density is conjugate given the `outer` variables."""

    def __init__(self, density: Density, trace: Trace, outer: Sequence[str]) -> None:
        self.layout, self.outer = density.layout, OuterSpace(density.layout, outer)
        expanding = Expanding(trace, outer)
        self._coefficients = expanding.algebra.coefficients
        factors = [expanding.of(term.graph) for _, term in density.factors]
        self._checks = list(_checks(density, expanding))
        total = reduce(add, factors, Expansion.constant(np.zeros(1)))
        inner = [unknown for unknown in density.unknowns if unknown.name not in outer]
        reals = [u for u in inner if type(u.support) is Real or isinstance(u.support, ZeroSum)]
        self.blocks: list[Block] = [self._normals(reals, total, expanding)] if reals else []
        priors = dict(zip(density.unknowns, factors, strict=False)) if density.has_priors else {}
        normalised = []
        for unknown in (u for u in inner if u not in reals):
            own = priors.get(unknown, Expansion.constant(np.zeros(1)))
            others = reduce(
                add, [f for f in factors if f is not own], Expansion.constant(np.zeros(1))
            )
            self.blocks.append(block := self._exponential(unknown, own, others))
            normalised += [own] if self._takes_as_normalised(block, own) else []
        kept = [_constants(factor) for factor in factors if factor not in normalised]
        self._constant = _multipliers(reduce(add, kept, Expansion.constant(np.zeros(1))))

    def _statistics_of(self, unknown: Unknown, total: Expansion) -> Array:
        each = total.monomials
        of_entries = ~np.isin(each["statistic"], (Statistic.NONE, Statistic.SQUARE))
        return np.asarray(
            each[of_entries & np.isin(each["index"], self.layout.indices[unknown.name])]
        )

    def _normals(self, reals: list[Unknown], total: Expansion, expanding: Expanding) -> NormalBlock:
        if stray := frozenset(u.name for u in reals if len(self._statistics_of(u, total))):
            raise ObstacleError("terms", stray)
        squares = total.only(total.monomials["statistic"] == Statistic.SQUARE)
        if (residuals := expanding.algebra.rooted(squares)) is None:
            raise ObstacleError("terms", frozenset(unknown.name for unknown in reals))
        indices = (self.layout.indices[unknown.name] for unknown in reals)
        free = [each[u.support.free_entries(each)] for u, each in zip(reals, indices, strict=True)]
        return NormalBlock(np.concatenate(free), residuals)

    def _exponential(self, unknown: Unknown, own: Expansion, others: Expansion) -> ExponentialBlock:
        each, support = self._statistics_of(unknown, own + others), unknown.support
        indices, used = self.layout.indices[unknown.name], set(each["statistic"].tolist())
        powers = np.unique(each["power"][each["statistic"] == Statistic.POWER])
        if isinstance(support, Unit) and used <= {*RateBlock.statistics}:
            return RateBlock(indices, own, others)
        if isinstance(support, Simplex) and used <= {*ShareBlock.statistics}:
            return ShareBlock(indices, own, others)
        if type(support) is Positive and used <= {*GammaBlock.statistics} and len(powers) == 1:
            return GammaBlock(indices, own, others, float(powers[0]))
        raise ObstacleError("terms", frozenset([unknown.name]))

    def _takes_as_normalised(self, block: ExponentialBlock, prior: Expansion) -> bool:
        """Whether a prior's constant is minus the log of its mass, as PyMC's own are."""
        coefficients = self._at(self.outer.trials())
        with np.errstate(all="ignore"):
            gaps = block.prior_log_mass(coefficients) + times(_multipliers(prior), coefficients)[0]
        gaps = gaps[np.isfinite(gaps)]
        block.is_normalised = len(gaps) > 2 and bool(np.abs(gaps).max() < 1e-9 * len(block.indices))
        return block.is_normalised

    def _at(self, outer: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._coefficients(list(self.outer.values(outer).values()), outer.shape[1])

    @property
    def cost(self) -> float:
        """The rough time for one value of the outer parameters, in nanoseconds."""
        return 200 + self._coefficients.cost + sum(block.cost for block in self.blocks)

    def each[T](self, outer: Array, work: Callable[[Batch], T], numbers: int = 0) -> Iterator[T]:
        """work(batch), through outer parameters (d, n). It holds `numbers` for each of them."""

        def of_rows(rows: slice) -> T:
            with np.errstate(all="ignore"):
                coefficients = self._at(outer[:, rows])
                given = {block: block.given(coefficients) for block in self.blocks}
                total = times(self._constant, coefficients)[0] + self.outer.log_jacobian(
                    outer[:, rows]
                )
                total = sum((each.log_mass for each in given.values()), total)
                total[(coefficients[self._checks] != 1).any(axis=0)] = -np.inf
                return work(Batch(rows, outer[:, rows], total, given))

        numbers += 4 * self._coefficients.count + sum(block.numbers for block in self.blocks)
        size = min(max(_NUMBERS_A_BATCH // numbers, _LEAST_BATCH), 8192)
        return in_threads(of_rows, blocks(outer.shape[1], size))

    def log_density(self, outer: Array) -> Array:
        """log p(φ) p(y | φ) at unconstrained points (d, ...)."""
        parts = self.each(outer.reshape(len(outer), -1), lambda batch: batch.log_density)
        return np.concatenate([np.zeros(0), *parts]).reshape(outer.shape[1:])

    def improper(self) -> list[str]:
        """The inner variables that have no finite mass, at any of a few ordinary φ."""
        coefficients = self._at(self.outer.trials())
        coefficients = coefficients[:, np.isfinite(coefficients).all(axis=0)]
        if not coefficients.size:
            return []
        with np.errstate(all="ignore"):
            lacking = [b.indices[b.improper(coefficients).all(axis=1)] for b in self.blocks]
        return self.layout.names_at(np.concatenate([np.zeros(0, int), *lacking]))

    def whole(self, batch: Batch, values_of: Callable[[Given], Array]) -> dict[str, Array]:
        """Every variable, with the batch's axis first."""
        flat = np.zeros((batch.outer.shape[1], self.layout.size))
        for block, given in batch.given.items():
            flat[:, block.indices] = values_of(given).T
        values = self.layout.split(flat) | self.outer.values(batch.outer)
        for name, variable in self.layout.variables.items():
            if isinstance(variable.support, ZeroSum):
                values[name] = variable.support.constrain(values[name])
        return values


def _checks(density: Density, expanding: Expanding) -> Iterator[int]:
    """The coefficients that are 1 where the checks of parameters hold."""
    shares = {u.name for u in density.unknowns if isinstance(u.support, Simplex)}
    for condition in density.conditions:
        # Bounds cannot show that shares sum to 1.
        if inner := expanding.inner(condition.graph) - shares:
            raise ObstacleError("Switch", inner)
        if not expanding.inner(condition.graph):
            yield int(expanding.algebra.coefficients.entries_of(condition.graph.all(), 1)[0])


def _constants(total: Expansion) -> Expansion:
    return total.only(total.monomials["statistic"] == Statistic.NONE)


def _multipliers(total: Expansion) -> sparse.csr_array:
    """Of the terms of a lone entry that hold no inner variable, for `times`."""
    constants = _constants(total)
    weights, each = constants.weights.data, constants.monomials[constants.weights.indices]
    return by_coefficient(weights, np.zeros(len(each), int), each, 1)
