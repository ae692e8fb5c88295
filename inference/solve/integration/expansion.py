"""A tensor whose every entry is a sum of terms weight × coefficient(φ) × statistic(θ)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array
from conjugacy.inference.solve.integration.coefficients import ONE


class Statistic(IntEnum):
    """What a term takes of the entry θ at its `index`."""

    NONE = 0
    POWER = 1
    LOG = 2
    LOG_COMPLEMENT = 3
    """log(1 − θ)."""
    SQUARE = 4
    """The square of a sum of terms, which `index` numbers instead."""


MONOMIAL = np.dtype([("statistic", int), ("index", int), ("power", float), ("coefficient", int)])
"""A term without its weight. `power` is 0 but for `Statistic.POWER`."""


def monomials(
    coefficient: Array | int = ONE,
    statistic: Array | int = Statistic.NONE,
    index: Array | int = 0,
    power: Array | float = 0.0,
) -> Array:
    """One for each entry of the arguments, which broadcast."""
    fields = np.broadcast_arrays(np.atleast_1d(statistic), index, power, coefficient)
    return np.asarray(np.rec.fromarrays(fields, MONOMIAL), MONOMIAL)


@dataclass(frozen=True, eq=False)
class Expansion:
    """`weights` has a row for each flat entry, and a column for each of the `monomials`."""

    weights: sparse.csr_array
    monomials: Array

    @classmethod
    def of_terms(cls, weights: Array, each: Array) -> Expansion:
        """One term for each entry, with a monomial for each or one for all."""
        rows = np.flatnonzero(weights)
        columns = rows if len(each) > 1 else np.zeros(len(rows), int)
        shape = len(weights), len(each)
        return cls(sparse.csr_array((weights[rows], (rows, columns)), shape), each).merged()

    @classmethod
    def constant(cls, values: Array) -> Expansion:
        return cls.of_terms(np.ravel(values).astype(float), monomials())

    @classmethod
    def stacked(cls, parts: Sequence[Expansion]) -> Expansion:
        """The entries of each in turn."""
        columns = np.concatenate([part.monomials for part in parts])
        return cls(_block_diagonal([part.weights for part in parts]), columns).merged()

    def __len__(self) -> int:
        return int(self.weights.shape[0])

    def __add__(self, other: Expansion) -> Expansion:
        weights = sparse.hstack([self.weights, other.weights], "csr")
        return Expansion(weights, np.append(self.monomials, other.monomials)).merged()

    def __neg__(self) -> Expansion:
        return replace(self, weights=-self.weights)

    def taken(self, entries: Array) -> Expansion:
        entries = np.ravel(entries)
        if len(entries) == len(self) and (entries == np.arange(len(self))).all():
            return self
        return replace(self, weights=self.weights[entries])

    def combined(self, matrix: sparse.csr_array) -> Expansion:
        """Each new entry is a row of `matrix` times the old ones."""
        return replace(self, weights=sparse.csr_array(matrix @ self.weights))

    def summed(self, targets: Array, count: int) -> Expansion:
        """Each entry goes into one of `count` sums."""
        entries = np.arange(len(self))
        ones = np.ones(len(self)), (np.ravel(targets), entries)
        return self.combined(sparse.csr_array(ones, (count, len(self))))

    def merged(self) -> Expansion:
        """With each monomial once, and none that no entry uses."""
        weights = self.weights
        used = np.flatnonzero(np.bincount(weights.indices, minlength=len(self.monomials)))
        order = used[np.lexsort([self.monomials[field][used] for field in MONOMIAL.names or ()])]
        ordered = self.monomials[order]
        is_new = np.append(True, ordered[1:] != ordered[:-1])[: len(order)]
        columns = np.zeros(len(self.monomials), weights.indices.dtype)
        columns[order] = is_new.cumsum() - 1
        parts = weights.data.copy(), columns[weights.indices], weights.indptr.copy()
        merged = sparse.csr_array(parts, (len(self), int(is_new.sum())))
        merged.sum_duplicates()
        merged.eliminate_zeros()
        return Expansion(merged, ordered[is_new])

    def equals(self, other: Expansion) -> bool:
        return not (self + -other).weights.nnz

    @property
    def is_single(self) -> bool:
        """Whether no entry has more than one term."""
        return bool(np.diff(self.weights.indptr).max(initial=0) <= 1)

    def terms(self) -> tuple[Array, Array]:
        """The weight and the monomial of each entry, if it `is_single`."""
        filled = np.diff(self.weights.indptr) > 0
        weights, each = np.zeros(len(self)), np.zeros(len(self), MONOMIAL)
        weights[filled], each[filled] = self.weights.data, self.monomials[self.weights.indices]
        return weights, each

    def only(self, kept: Array) -> Expansion:
        """The terms whose monomials a mask marks."""
        return Expansion(self.weights[:, kept], self.monomials[kept])


def _block_diagonal(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    # `sparse.block_diag` goes through another format, and takes several times as long.
    starts, width = np.cumsum([0, *(b.shape[1] for b in blocks)]), sum(b.shape[1] for b in blocks)
    widened = [
        sparse.csr_array((block.data, block.indices + start, block.indptr), (block.shape[0], width))
        for block, start in zip(blocks, starts, strict=False)
    ]
    return sparse.vstack(widened, "csr")
