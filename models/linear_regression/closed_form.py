"""Linear regression with Normal noise of unknown variance.

With w = (intercept, beta), and X holding a first column of ones:

    prior        σ² ~ InverseGamma(α₀, β₀),  w | σ² ~ N(m₀, σ² K₀⁻¹)
    likelihood   y | w, σ² ~ N(X w, σ² I)
    posterior    of the same form, with m, K, α and β

See Murphy (2012), section 7.6.3, and for the reference prior Gelman and others (2013), section
14.2. A precision is held as its triangular root, K = RᵀR, and is never formed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array, Point
from conjugacy.core.errors import UndefinedError
from conjugacy.core.inputs import over_rows
from conjugacy.core.labels import position
from conjugacy.core.partitions import gathered
from conjugacy.core.results import announce_undefined
from conjugacy.core.types import Column, Label, Table
from conjugacy.models.base import fitted
from conjugacy.models.distributions.coefficients import Coefficients, joined, named
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.student import StudentMarginal, normal_log_density
from conjugacy.models.linear_regression import presentation
from conjugacy.models.linear_regression.adjusted import AdjustedMeans, adjusted_means
from conjugacy.models.linear_regression.design import Design, read_design
from conjugacy.models.linear_regression.presentation import RegressionPresentation
from conjugacy.models.linear_regression.prior import CoefficientPrior, given_prior, ridge_prior
from conjugacy.models.linear_regression.statistics import (
    RegressionStatistics,
    from_design,
    from_rows,
    read_pair,
    triangular,
)
from conjugacy.models.linear_regression.terms import Terms
from conjugacy.models.normal_means.prior import NIGParameters, NormalInverseGamma, read_prior
from conjugacy.models.normal_means.rows import (
    log_normal_rows,
    log_scatter_coefficient,
    log_student_rows,
    log_variance_prior,
)
from conjugacy.models.twin import Observations, Twin, model_coords, require_same_rows

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats.distributions import rv_frozen

# A column is taken to follow from the earlier ones if they leave this share of its length.
_COLLINEAR = 1e-11


@dataclass(frozen=True, init=False)
class LinearRegression:
    """y ~ N(intercept + X beta, σ²), with a Normal-inverse-Gamma prior.

    The default is the reference prior, flat in the coefficients and in log σ²: the posterior mean
    is the least-squares fit, and intervals are Student's. "ridge" shrinks the slopes of
    standardised columns by as much as the evidence favours, and suits collinear or wide tables.

    >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
    >>> fit.predict({"dose": [4]}).round(2)
    array([8.9])
    """

    prior: NormalInverseGamma | Literal["ridge"]

    def __init__(self, prior: NormalInverseGamma | Literal["ridge"] | None = None) -> None:
        if isinstance(prior, str) and prior != "ridge":
            raise ValueError(presentation.unknown_prior(prior))
        object.__setattr__(self, "prior", prior if isinstance(prior, str) else read_prior(prior))

    def fit(self, X: Table, y: Column) -> "LinearRegressionFit":
        """The exact posterior, from X of shape (N, columns) and y of shape (N,).

        A column of text, or a Categorical, gets an indicator for each level but its first. Rows
        with a missing cell are left out and counted.

        >>> X = {"dose": [0, 1, 2, 3, 4], "diet": ["a", "b", "a", "b", "b"]}
        >>> LinearRegression().fit(X, [1.1, 3.9, 5.1, 7.9, 10.2]).features.tolist()
        ['dose', 'diet[b]']
        """
        return fitted(self.from_statistics(self.statistics(X, y)), outcome=y)

    def statistics(self, X: Table, y: Column) -> RegressionStatistics:
        """The statistics of one batch. Batches add up with `+`, whatever levels each has."""
        return over_rows(from_rows, X=X, y=y)

    def from_statistics(self, statistics: RegressionStatistics) -> "LinearRegressionFit":
        """The fit of summed statistics."""
        terms = Terms(statistics)
        if not terms.each or (isinstance(self.prior, str) and terms.count < 2):
            raise ValueError(presentation.nothing_to_fit(terms))
        given = self.prior
        prior = ridge_prior(terms) if isinstance(given, str) else given_prior(given, terms)
        return LinearRegressionFit(self, statistics, terms, prior, *_updated(terms, prior))


def _updated(terms: Terms, prior: CoefficientPrior) -> tuple[Coefficients, float]:
    """The posterior, and the sum of squares S that it leaves.

        K = K₀ + XᵀX                              α = α₀ + (n − flat coefficients)/2
        m = K⁻¹ (K₀ m₀ + Xᵀy)                     β = β₀ + S/2
        S = |y − X m|² + (m − m₀)ᵀ K₀ (m − m₀)

    This is least squares with the prior as more rows, [R₀  R₀ m₀] under [X y] (Gelman and others
    2013, section 14.8). One QR decomposition of them gives [R  R m] above [0  √S].
    """
    from scipy.linalg import solve_triangular

    flat, size = int(prior.is_flat.sum()), len(prior.mean)
    if terms.count < (needed := flat + (not prior.alpha)):
        raise ValueError(presentation.too_few_rows(terms, needed))
    imagined = np.column_stack([prior.root, prior.root @ prior.mean])
    both = triangular(terms.root, imagined, np.zeros(size + 1))
    root = both[:size, :size]
    # Rⱼⱼ is the length of what the earlier columns leave of column j.
    noise = terms.rounding[:-1] + _COLLINEAR * np.sqrt(terms.count) * terms.spread[:-1]
    if (lost := prior.is_flat[1:] & (np.abs(np.diag(root)[1:]) <= noise)).any():
        raise ValueError(presentation.collinear(terms, root[1:, 1:], int(lost.argmax())))
    squares = float(both[size, size] ** 2)
    squares = squares if prior.alpha else max(squares, terms.squares_floor)
    centre = solve_triangular(root, both[:size, size])
    alpha, beta = prior.alpha + (terms.count - flat) / 2, prior.beta + squares / 2
    return Coefficients(centre, root, alpha, beta, terms.features), squares


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegressionFit(RegressionPresentation):
    """The exact posterior of `intercept`, `beta` of shape (feature,), and `sigma2`."""

    model: LinearRegression
    statistics: RegressionStatistics
    _terms: Terms
    _prior: CoefficientPrior
    _posterior: Coefficients
    _squares: float

    @property
    def features(self) -> pd.Index:
        """The names of the slopes, such as "dose" and "diet[b]"."""
        return self._terms.features

    @property
    def feature_spreads(self) -> pd.Series:
        """The standard deviation of each slope's column, which makes the slopes comparable."""
        return pd.Series(self._terms.spread[:-1], self.features)

    @property
    def penalty(self) -> float | None:
        """The ridge's λ, in rows' worth. None under any other prior."""
        return self._prior.penalty

    @cached_property
    def prior(self) -> Coefficients | ImproperPrior:
        given = self._prior
        if given.alpha and not given.is_flat.any():
            return Coefficients(given.mean, given.root, given.alpha, given.beta, self.features)
        remedy = presentation.PROPER_PRIOR
        return ImproperPrior(self.posterior, given.description, self._log_prior, remedy)

    def _log_prior(self, point: Point) -> Array:
        """R₀ (w − m₀) ~ N(0, σ² I) in the coefficients that are not flat, with Jacobian |R₀|."""
        given, sigma2 = self._prior, np.asarray(point["sigma2"], dtype=float)
        squares = (((joined(point) - given.mean) @ given.root.T) ** 2).sum(axis=-1)
        weights = log_normal_rows((~given.is_flat).sum(), squares, sigma2) + given.log_determinant
        return np.asarray(weights + log_variance_prior(sigma2, given.alpha, given.beta))

    @property
    def prior_is_tuned(self) -> bool:
        return self.penalty is not None

    @property
    def posterior(self) -> Coefficients:
        return self._posterior

    @property
    def _noise_is_rounding(self) -> bool:
        return self._squares <= 1e4 * self._terms.squares_floor and not self._prior.alpha

    @property
    def log_evidence(self) -> float:
        """log p(y) = log[(2π)^(−n/2) × |R₀|/|R| × β₀^α₀/β^α × Γ(α)/Γ(α₀)]."""
        self.require_proper_prior()
        given, root = self._prior, self.posterior.root
        rows = log_student_rows(self._terms.count, self._squares, given.alpha, given.beta)
        return float(rows + given.log_determinant - np.log(np.abs(np.diag(root))).sum())

    @property
    def _rotated(self) -> tuple[Array, Array, float, int]:
        """With [1 X] = QR: R, Qᵀy, the residual sum of squares and its degrees of freedom."""
        root, size = self._terms.root, 1 + len(self.features)
        residual = float((root[size:, -1] ** 2).sum())
        return root[:size, :-1], root[:size, -1], residual, max(self._terms.count - size, 0)

    @property
    def log_orderings(self) -> float:
        return log_scatter_coefficient(*self._rotated[2:])

    def log_likelihood(self, point: Point) -> Array:
        # A rotation keeps lengths: |y − X w|² = residual + |R w − Qᵀy|².
        root, projection, residual, _ = self._rotated
        squares = residual + ((joined(point) @ root.T - projection) ** 2).sum(axis=-1)
        return log_normal_rows(self._terms.count, squares, np.asarray(point["sigma2"], dtype=float))

    def maximum_likelihood(self) -> Summary:
        """Least squares, and σ² = S/n: the reference posterior has that m, and β = S/2."""
        if not (reference := self._under(None)):
            undefined = named(np.full(1 + len(self.features), np.nan), np.nan)
            return Summary(undefined, (presentation.NO_MLE,))
        posterior = reference.posterior
        return Summary(named(posterior.centre, 2 * posterior.scale / self._terms.count))

    def _under(self, prior: Literal["ridge"] | None) -> "LinearRegressionFit | None":
        try:
            return LinearRegression(prior).from_statistics(self.statistics)
        except ValueError:
            return None

    def reference_fits(self) -> dict[str, "LinearRegressionFit"]:
        fits = {"reference": self._under(None), "ridge": self._under("ridge")}
        return {name: fit for name, fit in fits.items() if fit is not None}

    def metric(self) -> None:
        return None

    def coefficient(self, name: Label) -> StudentMarginal:
        """The Student-t of one slope, or of "intercept": `loc`, `scale`, `df`, `cdf`, `ppf`.

        >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.coefficient("dose").ppf([0.025, 0.975]).round(2)
        array([1.72, 2.2 ])
        """
        if name == "intercept" and name not in self.features:
            return self.posterior.weights.entry(0)
        return self.posterior.weights.entry(1 + position(name, self.features, "coefficient"))

    def adjusted_means(self, column: Label) -> AdjustedMeans:
        """The mean of y at each level of a text column, with the other columns at their averages.

        Pass it to `rank_groups`, `contrast`, `recommend` or `interval`.

        >>> import conjugacy as cj
        >>> X = {"dose": [0, 1, 2, 3, 4], "diet": ["a", "b", "a", "b", "b"]}
        >>> diets = LinearRegression().fit(X, [1.1, 3.9, 5.1, 7.9, 10.2]).adjusted_means("diet")
        >>> round(float(cj.contrast(diets, "b", "a")["difference"]), 2)
        0.8
        """
        return adjusted_means(self._terms, self.posterior, column, self.prior_description)

    def predict(self, X: Table) -> Array:
        """The centre of each new row's predictive, shape (N,): NaN if the row has a gap.

        Columns are matched by name. A level that was not fitted is refused.
        """
        blocks = self._terms.matrices(read_design(X, self._terms.layout))
        return np.concatenate([block @ self.posterior.centre for block in blocks])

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

        >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.mean_at({"dose": [4]}).ppf(0.975).round(2)
        array([9.57])
        """
        alpha, beta = self.posterior.alpha, self.posterior.scale
        centre, leverage = self._lines(read_design(X, self._terms.layout))
        return StudentMarginal(2 * alpha, centre, np.sqrt(beta / alpha * leverage))

    def predictive(self, X: Table) -> "rv_frozen":
        """The Student-t of y for each new row, as a frozen SciPy distribution of shape (N,).

        It is t(2α) about xᵀm, with the scale √(β (1 + xᵀ K⁻¹ x) / α).

        >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.predictive({"dose": [4]}).ppf(0.975).round(2)
        array([9.76])
        """
        line, noise = self.mean_at(X), self.posterior.noise
        return StudentMarginal(line.df, line.loc, np.hypot(line.scale, noise)).frozen()

    def leave_one_out(self, X: Table, y: Column) -> pd.DataFrame:
        """Each fitted row as the fit of all the others predicts it, exactly and with no refitting.

        The columns are `observed`, `predicted`, the 95% interval's `lower` and `upper`,
        `log_density` and `leverage`. A ridge keeps its λ. Incomplete rows are absent.

        >>> X, y = {"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9]
        >>> LinearRegression().fit(X, y).leave_one_out(X, y)["predicted"].round(2).tolist()
        [0.97, 3.07, 4.93, 7.03]
        """
        design, outcomes = self._fitted_rows(*gathered(X, y))
        centre, leverage = self._lines(design)
        kept = ~np.isnan(centre + outcomes)
        outcomes, leverage = outcomes[kept], leverage[kept]
        held_out = self._deleted_predictive(outcomes, outcomes - centre[kept], leverage)
        note = presentation.unpredicted(np.isnan(held_out.loc).sum())
        announce_undefined({"predicted": held_out.loc}, [note])
        columns = {
            "observed": outcomes,
            "predicted": held_out.loc,
            "lower": held_out.ppf(0.025),
            "upper": held_out.isf(0.025),
            "log_density": held_out.logpdf(outcomes),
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
            raise UndefinedError(presentation.NO_ROW_TO_SPARE)
        room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        squares = np.maximum(2 * beta - residuals**2 / room, 1e-15 * beta)
        return StudentMarginal(degrees, y - residuals / room, np.sqrt(squares / degrees / room))

    def simulate(self, X: Table, seed: int | None = 0) -> Array:
        """New outcomes of shape (N,): one draw of the parameters, then a y for each row of X.

        >>> fit = LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.simulate({"dose": [4, 5]}).shape
        (2,)
        """
        rng = np.random.default_rng(seed)
        point = self.posterior.sample(rng, ())
        blocks = self._terms.matrices(read_design(X, self._terms.layout))
        lines = np.concatenate([block @ joined(point) for block in blocks])
        return np.asarray(lines + rng.normal(0, np.sqrt(point["sigma2"]), len(lines)))

    def textbook_model(self, *rows: Column) -> "pm.Model":
        from conjugacy.models.linear_regression import pymc_model

        given, coords = self._prior, model_coords(self.posterior.coords)
        kappa = given.root.T @ given.root
        prior = NIGParameters(given.mean, kappa, np.asarray(given.alpha), np.asarray(given.beta))
        if not rows:
            return pymc_model.regression_summaries(*self._rotated, prior, coords)
        matrix, outcomes, _ = self._matrix(*rows)
        return pymc_model.regression_rows(matrix[:, 1:], outcomes, prior, coords)

    def twin(self) -> Twin:
        from conjugacy.models.linear_regression.reparameterised import regression_twin

        return regression_twin(self._terms, self._prior, self.posterior)

    def _fitted_rows(self, *rows: Column) -> tuple[Design, Array]:
        if len(rows) != 2:
            raise ValueError(presentation.NOT_A_PAIR)
        design, outcomes = read_pair(rows[0], rows[1], self._terms.layout, unknown_is_gap=True)
        require_same_rows(self.statistics.same_as(from_design(design, outcomes)))
        return design, outcomes

    def _matrix(self, *rows: Column) -> tuple[Array, Array, Array]:
        """[1 X] and y of the complete rows, and their positions."""
        design, outcomes = self._fitted_rows(*rows)
        matrix = np.concatenate(list(self._terms.matrices(design)))
        kept = np.flatnonzero(~np.isnan(matrix[:, 0] + outcomes))
        return matrix[kept], outcomes[kept], kept

    def observations(self, *rows: Column) -> Observations:
        if rows:
            matrix, outcomes, kept = self._matrix(*rows)
            name, observed = "y", xr.Dataset({"y": ("row", outcomes)}, {"row": kept})
        else:
            matrix, outcomes, _, _ = self._rotated
            name, observed = "projection", xr.Dataset({"projection": ("direction", outcomes)})

        def moments(point: Point) -> tuple[Array, Array]:
            return joined(point) @ matrix.T, np.asarray(point["sigma2"])[..., None]

        def replicate(point: Point, rng: np.random.Generator) -> dict[str, Array]:
            lines, sigma2 = moments(point)
            return {name: rng.normal(lines, np.sqrt(sigma2))}

        def log_likelihood(point: Point) -> Array:
            return normal_log_density(outcomes, *moments(point))

        return Observations(observed, replicate, log_likelihood if rows else None)
