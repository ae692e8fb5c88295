"""What a regression says of rows: new ones, and each fitted one given the others."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.errors import UndefinedError
from conjugacy.core.partitions import gathered
from conjugacy.core.results import announce_undefined
from conjugacy.core.types import Column, Table
from conjugacy.models.distributions.coefficients import Coefficients, joined
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.linear_regression import refusals
from conjugacy.models.linear_regression.design import Design, read_design
from conjugacy.models.linear_regression.statistics import (
    RegressionStatistics,
    from_design,
    logarithms,
    read_pair,
)
from conjugacy.models.linear_regression.terms import Terms
from conjugacy.models.twin import require_same_rows

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen


class RegressionPredictions:
    """The members of a regression's fit that take rows."""

    if TYPE_CHECKING:

        @property
        def statistics(self) -> RegressionStatistics: ...
        @property
        def posterior(self) -> Coefficients: ...
        @property
        def _terms(self) -> Terms: ...

    def _modelled(self, outcomes: Array, index: pd.Index) -> Array:
        return logarithms(outcomes, index) if self.statistics.log else outcomes

    def _in_units(self, modelled: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(modelled)) if self.statistics.log else modelled

    def predict(self, X: Table) -> Array:
        """The median of each new row's predictive, shape (N,): NaN if the row has a gap.

        Columns are matched by name. A level that was not fitted is refused. On the log scale this
        is exp(xᵀm), which lies below the average of such rows.
        """
        blocks = self._terms.matrices(read_design(X, self._terms.layout))
        return self._in_units(np.concatenate([block @ self.posterior.centre for block in blocks]))

    def _lines(self, design: Design) -> tuple[Array, Array]:
        """Each row's fitted value, and its leverage xᵀ K⁻¹ x under the posterior."""
        posterior = self.posterior
        parts = [
            (block @ posterior.centre, ((block @ posterior.inverse_root) ** 2).sum(axis=1))
            for block in self._terms.matrices(design)
        ]
        centre, leverage = map(np.concatenate, zip(*parts, strict=True))
        return centre, leverage

    def mean_at(self, X: Table) -> StudentMarginal:
        """The Student-t of the line itself, with no noise, at each row of X: shape (N,).

        Like the coefficients, it is of log y in a fit on that scale.

        >>> import conjugacy as cj
        >>> fit = cj.LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.mean_at({"dose": [4]}).ppf(0.975).round(2)
        array([9.57])
        """
        alpha, beta = self.posterior.alpha, self.posterior.scale
        centre, leverage = self._lines(read_design(X, self._terms.layout))
        return StudentMarginal(2 * alpha, centre, np.sqrt(beta / alpha * leverage))

    def predictive(self, X: Table) -> "rv_frozen":
        """The Student-t of y for each new row, as a frozen SciPy distribution of shape (N,).

        It is t(2α) about xᵀm, with the scale √(β (1 + xᵀ K⁻¹ x) / α). On the log scale it
        is the exponential of that, in the units of y, which has a median but no finite mean.

        >>> import conjugacy as cj
        >>> fit = cj.LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.predictive({"dose": [4]}).ppf(0.975).round(2)
        array([9.76])
        """
        line, noise = self.mean_at(X), self.posterior.noise
        modelled = StudentMarginal(line.df, line.loc, np.hypot(line.scale, noise))
        if not self.statistics.log:
            return modelled.frozen()
        from conjugacy.models.distributions.log_student import exponential_of

        return exponential_of(modelled)

    def leave_one_out(self, X: Table, y: Column) -> pd.DataFrame:
        """Each fitted row as the fit of all the others predicts it, exactly and with no refitting.

        The columns are `observed`, `predicted`, the 95% interval's `lower` and `upper`,
        `log_density` and `leverage`, in the units of y on either scale. A ridge keeps its λ.
        Incomplete rows are absent.

        >>> import conjugacy as cj
        >>> X, y = {"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9]
        >>> cj.LinearRegression().fit(X, y).leave_one_out(X, y)["predicted"].round(2).tolist()
        [0.97, 3.07, 4.93, 7.03]
        """
        design, outcomes = self._fitted_rows(*gathered(X, y))
        centre, leverage = self._lines(design)
        kept = ~np.isnan(centre + outcomes)
        outcomes, leverage = outcomes[kept], leverage[kept]
        modelled = self._modelled(outcomes, design.index[kept])
        held_out = self._deleted_predictive(modelled, modelled - centre[kept], leverage)
        note = refusals.unpredicted(np.isnan(held_out.loc).sum())
        announce_undefined({"predicted": held_out.loc}, [note])
        columns = {
            "observed": outcomes,
            "predicted": self._in_units(held_out.loc),
            "lower": self._in_units(held_out.ppf(0.025)),
            "upper": self._in_units(held_out.isf(0.025)),
            "log_density": held_out.logpdf(modelled) - self.statistics.log * modelled,
            "leverage": leverage,
        }
        return pd.DataFrame(columns, design.index[kept])

    def _deleted_predictive(self, y: Array, residuals: Array, leverage: Array) -> StudentMarginal:
        """Each row's predictive given the others (Cook and Weisberg 1982), or NaN if h is 1.

        Without a row of residual e and leverage h, its error is e/(1 − h), S loses e²/(1 − h), and
        1 + xᵀ K⁻¹ x becomes 1/(1 − h).
        """
        alpha, beta = self.posterior.alpha, self.posterior.scale
        if (degrees := 2 * alpha - 1) <= 0:
            raise UndefinedError(refusals.NO_ROW_TO_SPARE)
        room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        squares = np.maximum(2 * beta - residuals**2 / room, 1e-15 * beta)
        return StudentMarginal(degrees, y - residuals / room, np.sqrt(squares / degrees / room))

    def simulate(self, X: Table, seed: int | None = 0) -> Array:
        """New outcomes of shape (N,): one draw of the parameters, then a y for each row of X.

        >>> import conjugacy as cj
        >>> fit = cj.LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.simulate({"dose": [4, 5]}).shape
        (2,)
        """
        rng = np.random.default_rng(seed)
        point = self.posterior.sample(rng, ())
        blocks = self._terms.matrices(read_design(X, self._terms.layout))
        lines = np.concatenate([block @ joined(point) for block in blocks])
        return self._in_units(lines + rng.normal(0, np.sqrt(point["sigma2"]), len(lines)))

    def _fitted_rows(self, *rows: Column) -> tuple[Design, Array]:
        if len(rows) != 2:
            raise ValueError(refusals.NOT_A_PAIR)
        design, outcomes = read_pair(rows[0], rows[1], self._terms.layout, unknown_is_gap=True)
        given = from_design(design, self._modelled(outcomes, design.index))
        require_same_rows(self.statistics.same_as(given))
        return design, outcomes
