"""The model of a linear regression: a prior, a scale, and the steps from rows to a fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from conjugacy.core.inputs import over_rows
from conjugacy.core.types import Column, Table
from conjugacy.core.units import UnitSums
from conjugacy.models.base import fitted
from conjugacy.models.linear_regression import refusals
from conjugacy.models.linear_regression.by_unit import RegressionByUnit
from conjugacy.models.linear_regression.closed_form import (
    LinearRegressionFit,
    RegressionModel,
    updated,
)
from conjugacy.models.linear_regression.prior import given_prior, ridge_prior
from conjugacy.models.linear_regression.scores import UnitScores
from conjugacy.models.linear_regression.statistics import RegressionStatistics, from_rows
from conjugacy.models.linear_regression.terms import Terms
from conjugacy.models.normal_means.prior import NormalInverseGamma, read_prior


@dataclass(frozen=True, init=False)
class LinearRegression:
    """y ~ N(intercept + X beta, σ²), with a Normal-inverse-Gamma prior.

    The default is the reference prior, flat in the coefficients and in log σ²: the posterior mean
    is the least-squares fit, and intervals are Student's. "ridge" shrinks the slopes of
    standardised columns by as much as the evidence favours, and suits collinear or wide tables.

    With `log`, it is log y ~ N(intercept + X beta, σ²), for a positive and skewed y. The prior and
    the parameters are on that scale, and predictions in the units of y.

    >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
    >>> fit.predict({"dose": [4]}).round(2)
    array([8.9])
    >>> growth = LinearRegression(log=True).fit({"day": [0, 1, 2, 3]}, [10, 21, 39, 80])
    >>> growth.predict({"day": [4]}).round()
    array([158.])
    """

    prior: NormalInverseGamma | Literal["ridge"]
    log: bool

    def __init__(
        self, prior: NormalInverseGamma | Literal["ridge"] | None = None, *, log: bool = False
    ) -> None:
        if isinstance(prior, str) and prior != "ridge":
            raise ValueError(refusals.unknown_prior(prior))
        if log not in (True, False):
            raise ValueError(f"log must be True or False; got {log!r:.60}.")
        object.__setattr__(self, "prior", prior if isinstance(prior, str) else read_prior(prior))
        object.__setattr__(self, "log", bool(log))

    def fit(self, X: Table, y: Column, *, unit: Column | None = None) -> LinearRegressionFit:
        """The exact posterior, from X of shape (N, columns) and y of shape (N,).

        A column of text, or a Categorical, gets an indicator for each level but its first. Rows
        with a missing cell are left out and counted.

        `unit`, of shape (N,), says whose each row is, where a firm or a patient has several. The
        posterior is then approximate: Student's t on units − 1 degrees of freedom, with the
        sandwich covariance by unit. It needs the default prior, and takes no more rows later.

        >>> X = {"dose": [0, 1, 2, 3, 4], "diet": ["a", "b", "a", "b", "b"]}
        >>> LinearRegression().fit(X, [1.1, 3.9, 5.1, 7.9, 10.2]).features.tolist()
        ['dose', 'diet[b]']
        """
        if unit is None:
            return fitted(self.from_statistics(self.statistics(X, y)), outcome=y)
        first = self.from_statistics(
            over_rows(partial(from_rows, log=self.log), X=X, y=y, unit=unit)
        )
        fit = by_unit(first, lambda scores: over_rows(scores, X=X, y=y, unit=unit))
        return fitted(fit, outcome=y, cluster=unit)

    def statistics(self, X: Table, y: Column) -> RegressionStatistics:
        """The statistics of one batch. Batches add up with `+`, whatever levels each has."""
        return over_rows(partial(from_rows, log=self.log), X=X, y=y)

    def from_statistics(self, statistics: RegressionStatistics) -> LinearRegressionFit:
        """The fit of summed statistics."""
        terms = Terms(statistics := statistics.on_scale(self.log))
        if not terms.each or (isinstance(self.prior, str) and terms.count < 2):
            raise ValueError(refusals.nothing_to_fit(terms))
        given = self.prior
        prior = ridge_prior(terms) if isinstance(given, str) else given_prior(given, terms)
        parts = self, statistics, terms, prior, *updated(terms, prior)
        if statistics.sandwich is None:
            return LinearRegressionFit(*parts)
        _require_least_squares(self)
        return RegressionByUnit(*parts, statistics.sandwich)


def by_unit(
    fit: LinearRegressionFit,
    again: Callable[[Callable[[Table, Column, Column], UnitSums]], UnitSums],
) -> LinearRegressionFit:
    """The same fit by unit. `again(f)` sums f(X, y, unit) over the batches that were fitted."""
    _require_least_squares(fit.model)
    terms = Terms(fit.statistics)
    if terms.is_rounding(2 * fit.posterior.scale):
        raise ValueError(refusals.exact_by_unit())
    scores = UnitScores(terms, fit.posterior, fit.model.log)
    sandwich = scores.sandwich(again(scores.of_rows))
    return fit.model.from_statistics(replace(fit.statistics, sandwich=sandwich))


def _require_least_squares(model: RegressionModel) -> None:
    if model.prior != NormalInverseGamma():
        raise ValueError(refusals.prior_by_unit())
