"""Sparse least squares, for a batch of matrices that share one pattern of entries.

If the log density is −½ ‖A θ + b‖² and A = QR, then θ is normal with the precision RᵀR. That
product is never formed: as a group sd nears 0, it would lose all that the data say. The method is
modified Gram–Schmidt, which is as stable as Householder's (Björck 1967), on many columns at a time.

Values of entries have shape (entries, batch). The last column of a matrix is b.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array, diagonal
from conjugacy.models.distributions.special import HALF_LOG_2PI

# So few columns are quicker as one dense matrix.
_FEW = 6


class Pattern(NamedTuple):
    """Where the entries of a matrix stand."""

    rows: Array
    columns: Array

    @classmethod
    def distinct(cls, rows: Array, columns: Array) -> tuple[Self, sparse.csr_array]:
        """Each place once, and the matrix that sums the values which fall on it."""
        width = int(columns.max(initial=0)) + 1
        keys, which = np.unique(rows.astype(int) * width + columns, return_inverse=True)
        ones = np.ones(len(which)), (which, np.arange(len(which)))
        return cls(*np.divmod(keys, width)), sparse.csr_array(ones, (len(keys), len(which)))


def _matches(keys: Array, rows: Array) -> tuple[Array, Array]:
    """All pairs (i, j) with keys[i] == rows[j], where `rows` are sorted."""
    first, last = np.searchsorted(rows, keys), np.searchsorted(rows, keys, "right")
    i = np.repeat(np.arange(len(keys)), last - first)
    return i, np.arange(len(i)) - ((last - first).cumsum() - last)[i]


class _Substitution:
    """From each row, take the multiples of rows of U that clear their pivots' columns."""

    def __init__(self, matrix: Pattern, pivots: Array, upper: Pattern) -> None:
        is_cleared = np.isin(matrix.columns, pivots)
        self.cleared, kept = np.flatnonzero(is_cleared), np.flatnonzero(~is_cleared)
        self.rows = matrix.rows[self.cleared]
        self.pivots = np.searchsorted(pivots, matrix.columns[self.cleared])
        which, self._right = _matches(self.pivots, upper.rows)
        self._left, self._kept = self.cleared[which], kept
        self.result, collect = Pattern.distinct(
            np.append(matrix.rows[kept], matrix.rows[self._left]),
            np.append(matrix.columns[kept], upper.columns[self._right]),
        )
        self._copy, self._subtract = collect[:, : len(kept)], collect[:, len(kept) :]
        self.work = len(kept) + 3 * len(self._left)

    def __call__(self, values: Array, upper: Array) -> Array:
        products = values[self._left]
        products *= upper[self._right]
        return np.asarray(self._copy @ values[self._kept] - self._subtract @ products)


class _Round:
    """Columns that share no row, and so can be cleared together.

    R has the rows √d (1, U) for them, where `upper` is the pattern of U by the pivots' positions.
    """

    def __init__(self, matrix: Pattern, pivots: Array) -> None:
        self.pivots, own = pivots, np.flatnonzero(np.isin(matrix.columns, pivots))
        which, self._right = _matches(matrix.rows[own], matrix.rows)
        self._left = own[which]
        positions = np.searchsorted(pivots, matrix.columns[self._left])
        gram, self._collect = Pattern.distinct(positions, matrix.columns[self._right])
        self._is_pivot = pivots[gram.rows] == gram.columns
        self.upper = Pattern(gram.rows[~self._is_pivot], gram.columns[~self._is_pivot])
        self.substitution = _Substitution(matrix, pivots, self.upper)
        ones = np.ones(len(self.upper.rows)), (self.upper.rows, np.arange(len(self.upper.rows)))
        self._row_sums = sparse.csr_array(ones, (len(pivots), len(self.upper.rows)))
        self.work = 3 * len(self._left) + self.substitution.work

    def factor(self, values: Array) -> tuple[Array, Array]:
        """d and U."""
        products = values[self._left]
        products *= values[self._right]
        gram = self._collect @ products
        squares = gram[self._is_pivot]
        return squares, gram[~self._is_pivot] / squares[self.upper.rows]

    def times(self, upper: Array, x: Array) -> Array:
        """U x."""
        return np.asarray(self._row_sums @ (upper * x[self.upper.columns]))


class Elimination:
    """The order of the work for one pattern, which has `size` columns before the last.

    Each round takes columns with few neighbours, such as the groups' own effects (Liu 1985). The
    `shared` ones that remain are factored as a dense matrix.
    """

    def __init__(self, matrix: Pattern, size: int) -> None:
        self.size, self.rounds, self.shared = size, list[_Round](), np.arange(size)
        while len(self.shared) > _FEW and len(pivots := self._independent(matrix)):
            self.rounds.append(_Round(matrix, pivots))
            matrix = self.rounds[-1].substitution.result
            self.shared = np.setdiff1d(self.shared, pivots)
        rows, numbers = np.unique(matrix.rows, return_inverse=True)
        self._rest, self._height = Pattern(numbers, matrix.columns), len(rows)

    def _independent(self, matrix: Pattern) -> Array:
        rows, columns = (x[matrix.columns < self.size] for x in matrix)
        shape = int(matrix.rows.max()) + 1, self.size
        if len(rows) > 0.25 * shape[0] * len(self.shared):
            return np.zeros(0, int)
        incidence = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
        links = sparse.csr_array(incidence.T @ incidence)
        degrees = np.diff(links.indptr)
        is_free, chosen = (degrees > 0) & (degrees < max(len(self.shared) / 2, 4)), []
        for column in np.argsort(degrees, kind="stable"):
            if is_free[column]:
                chosen.append(column)
                is_free[links.indices[links.indptr[column] : links.indptr[column + 1]]] = False
        return np.sort(chosen) if len(chosen) > len(self.shared) / 20 else np.zeros(0, int)

    @property
    def numbers(self) -> int:
        """Roughly how many numbers one matrix of the batch keeps in memory."""
        return sum(each.work for each in self.rounds) + self._height * (len(self.shared) + 1)

    @property
    def cost(self) -> float:
        """The rough time for one matrix, in nanoseconds."""
        return 2000 + 2 * self.numbers + 0.15 * self._height * len(self.shared) ** 2

    def dense(self, matrix: Pattern, values: Array, height: int) -> Array:
        """Shape (batch, height, shared + 1), of a matrix with no other columns left."""
        filled = np.zeros((values.shape[1], len(self.shared) + 1, height))
        filled[:, np.searchsorted(self.shared, matrix.columns), matrix.rows] = values.T
        return filled.mT

    def factored(self, values: Array) -> "Factorisation":
        factors = []
        for each in self.rounds:
            factors.append(each.factor(values))
            values = each.substitution(values, factors[-1][1])
        rest = self.dense(self._rest, values, max(self._height, len(self.shared) + 1))
        triangle = np.linalg.qr(rest, "r")
        signs = np.where(diagonal(triangle) < 0, -1, 1)
        return Factorisation(self, factors, triangle * signs[..., None])


class Combinations:
    """Rows c, for sums c·(θ, 1), with the work of carrying them through an elimination."""

    def __init__(self, elimination: Elimination, matrix: Pattern, count: int) -> None:
        self.count, self.substitutions = count, list[_Substitution]()
        for each in elimination.rounds:
            self.substitutions.append(_Substitution(matrix, each.pivots, each.upper))
            matrix = self.substitutions[-1].result
        self.rest = matrix
        self.numbers = sum(s.work for s in self.substitutions) + count * len(elimination.shared)


@dataclass(frozen=True, eq=False)
class Factorisation:
    """R for each matrix of a batch: d and U of each round, then the `triangle` of the rest."""

    elimination: Elimination
    factors: list[tuple[Array, Array]]
    triangle: Array

    @cached_property
    def pivots(self) -> Array:
        """The diagonal of R: one over the sd of each entry, given those cleared after it."""
        found = np.empty((self.elimination.size, len(self.triangle)))
        for each, (squares, _) in zip(self.elimination.rounds, self.factors, strict=True):
            found[each.pivots] = np.sqrt(squares)
        found[self.elimination.shared] = diagonal(self.triangle)[:, :-1].T
        return found

    @property
    def log_peak(self) -> Array:
        """The log of the normal density at its mean."""
        return np.asarray(np.log(self.pivots).sum(axis=0) - self.elimination.size * HALF_LOG_2PI)

    @property
    def log_mass(self) -> Array:
        """log ∫ exp(−½ ‖A θ + b‖²) dθ."""
        return np.asarray(-(self.triangle[:, -1, -1] ** 2) / 2 - self.log_peak)

    def from_normal(self, scores: Array) -> Array:
        """θ, by back-substitution, from standard normal scores of shape (size, batch)."""
        shared, x = self.elimination.shared, np.ones((len(scores) + 1, scores.shape[1]))
        x[shared] = np.matvec(self._inverse, scores[shared].T - self.triangle[:, :-1, -1]).T
        for each, (squares, upper) in zip(
            self.elimination.rounds[::-1], self.factors[::-1], strict=True
        ):
            x[each.pivots] = scores[each.pivots] / np.sqrt(squares) - each.times(upper, x)
        return x[:-1]

    def to_normal(self, theta: Array) -> Array:
        """The inverse of `from_normal`."""
        shared, x = self.elimination.shared, np.vstack([theta, np.ones(theta.shape[1])])
        scores = np.empty(theta.shape)
        scores[shared] = np.matvec(self.triangle[:, :-1], x[[*shared, -1]].T).T
        for each, (squares, upper) in zip(self.elimination.rounds, self.factors, strict=True):
            scores[each.pivots] = np.sqrt(squares) * (x[each.pivots] + each.times(upper, x))
        return scores

    def moments(self, sums: Combinations, values: Array) -> tuple[Array, Array]:
        """The mean and the variance ‖R⁻ᵀ c‖² of each sum, shape (count, batch)."""
        variances = np.zeros((sums.count, values.shape[1]))
        for substitution, (squares, upper) in zip(sums.substitutions, self.factors, strict=True):
            parts = values[substitution.cleared] ** 2 / squares[substitution.pivots]
            ones = np.ones(len(parts)), (substitution.rows, np.arange(len(parts)))
            variances += sparse.csr_array(ones, (sums.count, len(parts))) @ parts
            values = substitution(values, upper)
        rest = self.elimination.dense(sums.rest, values, sums.count)
        whitened = rest[..., :-1] @ self._inverse
        means = rest[..., -1] - np.matvec(whitened, self.triangle[:, :-1, -1])
        return means.T, variances + np.vecdot(whitened, whitened).T

    @cached_property
    def _inverse(self) -> Array:
        square = self.triangle[:, :-1, :-1]
        is_sound = np.isfinite(square).all(axis=(1, 2)) & diagonal(square).all(axis=1)
        inverse = np.full(square.shape, np.nan)
        inverse[is_sound] = np.linalg.inv(square[is_sound])
        return inverse
