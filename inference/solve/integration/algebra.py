"""Products, powers and logarithms of expansions, where those are expansions too."""

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array
from conjugacy.inference.solve.integration.coefficients import ONE, Coefficients
from conjugacy.inference.solve.integration.expansion import Expansion, Statistic, monomials


class Algebra:
    """Each method gives None if its result is no expansion.

    `is_positive` marks the flat entries that have logarithms. Squares of sums are never multiplied
    out, which would lose their digits: `residuals` keeps the sums, in the order of their numbers.
    """

    def __init__(self, coefficients: Coefficients, is_positive: Array) -> None:
        self.coefficients, self._is_positive = coefficients, is_positive
        self.residuals: list[Expansion] = []

    def product(self, left: Expansion, right: Expansion) -> Expansion | None:
        if right.monomials["statistic"].any():
            left, right = right, left
        if right.monomials["statistic"].any():
            return self.power(left, 2) if left.equals(right) else None
        if len(right.monomials) == 1:
            scales = np.repeat(right.weights.toarray()[:, 0], np.diff(left.weights.indptr))
            weights = left.weights.copy()
            weights.data *= scales
            return Expansion(weights, self._times(left.monomials, right.monomials)).merged()
        # Each term on the left meets every term of its own entry on the right.
        terms = left.weights.tocoo()
        partners = right.weights[terms.row].tocoo()
        count = max(len(right.monomials), 1)
        keys = terms.col[partners.row].astype(int) * count + partners.col
        pairs, columns = np.unique(keys, return_inverse=True)
        values = terms.data[partners.row] * partners.data, (terms.row[partners.row], columns)
        each = self._times(left.monomials[pairs // count], right.monomials[pairs % count])
        return Expansion(sparse.csr_array(values, (len(left), len(pairs))), each).merged()

    def _times(self, each: Array, factors: Array) -> Array:
        found = each.copy()
        numbers = np.broadcast_arrays(each["coefficient"], factors["coefficient"])
        found["coefficient"] = self.coefficients.product(*numbers)
        return found

    def power(self, base: Expansion, exponent: float) -> Expansion | None:
        if exponent == 1:
            return base
        if self._is_power(base) and (exponent % 1 == 0 or (base.weights.data > 0).all()):
            weights, each = base.terms()
            each["power"] *= exponent
            each["coefficient"] = self.coefficients.power(each["coefficient"], exponent)
            return Expansion.of_terms(weights**exponent, each) if exponent else None
        if exponent != 2 or not self.is_affine(base):
            return None
        numbers = sum(map(len, self.residuals)) + np.arange(len(base))
        self.residuals.append(base)
        return Expansion.of_terms(np.ones(len(base)), monomials(ONE, Statistic.SQUARE, numbers))

    def log(self, argument: Expansion) -> Expansion | None:
        """Of weight × coefficient × θ^power, or of a multiple of 1 − θ."""
        if not (self._is_power(argument) and (argument.weights.data > 0).all()):
            return self._log_complement(argument)
        weights, each = argument.terms()
        numbers, varies = each["coefficient"].copy(), each["coefficient"] != ONE
        if varies.any():
            numbers[varies] = self.coefficients.applied(np.log, numbers[varies])
        return (
            Expansion.constant(np.log(weights))
            + Expansion.of_terms(varies * 1.0, monomials(numbers))
            + Expansion.of_terms(each["power"], monomials(ONE, Statistic.LOG, each["index"]))
        )

    def exp(self, argument: Expansion) -> Expansion | None:
        """Of a constant plus a multiple of log θ."""
        is_constant = argument.monomials == monomials()
        logs, constants = argument.only(~is_constant), argument.only(is_constant).terms()[0]
        if not logs.is_single:
            return None
        powers, each = logs.terms()
        if not ((each["statistic"] == Statistic.LOG) & (each["coefficient"] == ONE)).all():
            return None
        return Expansion.of_terms(
            np.exp(constants), monomials(ONE, Statistic.POWER, each["index"], powers)
        )

    def _log_complement(self, argument: Expansion) -> Expansion | None:
        is_constant = argument.monomials == monomials()
        rest, constants = -argument.only(~is_constant), argument.only(is_constant).terms()[0]
        if not self._is_power(rest):
            return None
        weights, each = rest.terms()
        if not ((weights == constants) & (each["power"] == 1) & (each["coefficient"] == ONE)).all():
            return None
        logs = monomials(ONE, Statistic.LOG_COMPLEMENT, each["index"])
        return Expansion.constant(np.log(weights)) + Expansion.of_terms(np.ones(len(logs)), logs)

    def _is_power(self, expansion: Expansion) -> bool:
        """Whether each entry is one term, with at most a power of a positive entry."""
        each = expansion.monomials
        each = each[each["statistic"] != Statistic.NONE]
        return (
            expansion.is_single
            and bool((each["statistic"] == Statistic.POWER).all())
            and bool(self._is_positive[each["index"]].all())
        )

    def is_affine(self, expansion: Expansion) -> bool:
        """In the real entries."""
        each = expansion.monomials
        each = each[each["statistic"] != Statistic.NONE]
        return bool((each["power"] == 1).all() and not self._is_positive[each["index"]].any())

    def rooted(self, squares: Expansion) -> Expansion | None:
        """Sums r with −½ Σ r² equal to a lone entry whose terms are all squares."""
        weights, each = squares.weights.data, squares.monomials[squares.weights.indices]
        if (weights > 0).any():
            return None
        roots = monomials(self.coefficients.power(each["coefficient"], 0.5))
        rows = Expansion.stacked(self.residuals).taken(each["index"])
        return self.product(rows, Expansion.of_terms(np.sqrt(-2 * weights), roots))
