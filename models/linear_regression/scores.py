"""The sandwich covariance of least squares, from a second pass that sums each unit's scores.

    V = c K⁻¹ (Σ sᵤ sᵤᵀ) K⁻¹,   sᵤ = Σ x e over unit u,   c = G/(G − 1) × (n − 1)/(n − p)

for K = XᵀX, residuals e, G units and p coefficients. This is CR1: see Liang and Zeger (1986), and
Cameron and Miller (2015).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.labels import as_column
from conjugacy.core.types import Column, Table
from conjugacy.core.units import UnitSums
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.linear_regression import refusals
from conjugacy.models.linear_regression.sandwich import Sandwich
from conjugacy.models.linear_regression.statistics import read_pair, triangular
from conjugacy.models.linear_regression.terms import Terms

# Scores that vary this much less in one direction than in another are rounding there.
_NO_SPREAD = 1e-6


@dataclass(frozen=True, eq=False)
class UnitScores:
    """The second pass, given the `posterior` that the first one found under the reference prior."""

    terms: Terms
    posterior: Coefficients
    log: bool

    def of_rows(self, X: Table, y: Column, unit: Column) -> UnitSums:
        """Each unit's scores, and its share of each slope's information. Batches add up."""
        return reduce(add, self._of_blocks(X, y, unit))

    def _of_blocks(self, X: Table, y: Column, unit: Column) -> Iterator[UnitSums]:
        design, outcomes = read_pair(X, y, self.terms.layout, unknown_is_gap=True)
        ids, inverse, start = as_column(unit, "unit"), self.posterior.inverse_root, 0
        for block in self.terms.matrices(design):
            rows = slice(start, start := start + len(block))
            modelled = np.log(outcomes[rows]) if self.log else outcomes[rows]
            residuals = modelled - block @ self.posterior.centre
            # In the coordinates where K is the identity, no column's scale or offset costs digits.
            whitened = inverse.T @ block.T
            columns = np.vstack([whitened * residuals, (inverse[1:] @ whitened) ** 2])
            yield UnitSums.of(
                getattr(ids, "iloc", ids)[rows],
                {str(j): column for j, column in enumerate(columns)},
                codes=-np.isnan(residuals).astype(np.int8),
            )

    def sandwich(self, total: UnitSums) -> Sandwich:
        """From the sums of all the rows that were fitted."""
        from scipy.linalg import solve_triangular

        cells, count, size = total.cells, self.terms.count, len(self.posterior.centre)
        if cells.rows.sum() != count:
            raise ValueError(refusals.other_rows(round(cells.rows.sum()), count))
        if (units := len(cells)) <= size:
            raise ValueError(refusals.too_few_units(units, size))
        sums = list(cells.sums.values())
        meat = triangular(np.column_stack(sums[:size]))
        self._require_spread(meat)
        correction = units / (units - 1) * (count - 1) / (count - size)
        # With Σ s sᵀ = Rᵀ Mᵀ M R for the meat's root M, V⁻¹ is (M⁻ᵀ R)ᵀ (M⁻ᵀ R) / c.
        root = triangular(solve_triangular(meat, self.posterior.root, trans="T"))
        effective = np.array([_effective_count(shares) for shares in sums[size:]])
        return Sandwich(units, root * self.posterior.noise / np.sqrt(correction), effective)

    def _require_spread(self, meat: Array) -> None:
        """All scores sum to 0. So where only one unit has any, its own is 0, and so would V be."""
        _, lengths, directions = np.linalg.svd(meat)
        if (flat := lengths <= _NO_SPREAD * max(lengths[0], self.posterior.noise)).any():
            slopes = (self.posterior.inverse_root @ directions[flat].T)[1:]
            parts = np.linalg.norm(slopes, axis=1) * self.terms.spread[:-1]
            lone = np.flatnonzero(parts >= 1e-4 * parts.max())
            raise ValueError(refusals.one_unit_apart([self.terms.each[j] for j in lone]))


def _effective_count(shares: Array) -> float:
    """(Σ γ)² / Σ γ², for units' parts γ of a variance (Carter, Schnepel and Steigerwald 2017)."""
    return float(1 / ((shares / shares.sum()) ** 2).sum())
