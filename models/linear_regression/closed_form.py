"""Linear regression with Normal noise of unknown variance.

With w = (intercept, beta), and X holding a first column of ones:

    prior        σ² ~ InverseGamma(α₀, β₀),  w | σ² ~ N(m₀, σ² K₀⁻¹)
    likelihood   y | w, σ² ~ N(X w, σ² I)
    posterior    of the same form, with m, K, α and β

See Murphy (2012), section 7.6.3, and for the reference prior Gelman and others (2013), section
14.2. A precision is held as its triangular root, K = RᵀR, and is never formed. On the
log scale, log y takes the place of y, and every density of the data has the Jacobian 1/y.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array, Point
from conjugacy.core.labels import position
from conjugacy.core.types import Column, Label, Table
from conjugacy.models.distributions.coefficients import Coefficients, joined, named
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.student import StudentMarginal, normal_log_density
from conjugacy.models.linear_regression import refusals
from conjugacy.models.linear_regression.adjusted import AdjustedMeans, adjusted_means
from conjugacy.models.linear_regression.predictions import RegressionPredictions
from conjugacy.models.linear_regression.presentation import RegressionPresentation
from conjugacy.models.linear_regression.prior import CoefficientPrior
from conjugacy.models.linear_regression.statistics import (
    RegressionStatistics,
    triangular,
)
from conjugacy.models.linear_regression.terms import Compressed, Terms
from conjugacy.models.normal_means.prior import NIGParameters, NormalInverseGamma
from conjugacy.models.normal_means.rows import (
    log_normal_rows,
    log_scatter_coefficient,
    log_student_rows,
    log_variance_prior,
)
from conjugacy.models.twin import Observations, Twin, model_coords

if TYPE_CHECKING:
    import pymc as pm

# A column is taken to follow from the earlier ones if they leave this share of its length.
_COLLINEAR = 1e-11
# With fewer rows than this to spare, one scale can fit far better than the other by chance.
_LEAST_SPARE = 10


class RegressionModel(Protocol):
    """What a fit needs of the `LinearRegression` that made it."""

    def __init__(self, prior: Literal["ridge"] | None, *, log: bool) -> None: ...
    @property
    def prior(self) -> NormalInverseGamma | Literal["ridge"]: ...
    @property
    def log(self) -> bool: ...
    def statistics(self, X: Table, y: Column) -> RegressionStatistics: ...
    def from_statistics(self, statistics: RegressionStatistics) -> "LinearRegressionFit": ...


def updated(terms: Terms, prior: CoefficientPrior) -> tuple[Coefficients, float]:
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
        raise ValueError(refusals.too_few_rows(terms, needed))
    imagined = np.column_stack([prior.root, prior.root @ prior.mean])
    both = triangular(terms.root, imagined, np.zeros(size + 1))
    root = both[:size, :size]
    # Rⱼⱼ is the length of what the earlier columns leave of column j.
    noise = terms.rounding[:-1] + _COLLINEAR * np.sqrt(terms.count) * terms.spread[:-1]
    if (lost := prior.is_flat[1:] & (np.abs(np.diag(root)[1:]) <= noise)).any():
        raise ValueError(refusals.collinear(terms, root[1:, 1:], int(lost.argmax())))
    squares = float(both[size, size] ** 2)
    squares = squares if prior.alpha else max(squares, terms.squares_floor)
    centre = solve_triangular(root, both[:size, size])
    alpha, beta = prior.alpha + (terms.count - flat) / 2, prior.beta + squares / 2
    return Coefficients(centre, root, alpha, beta, terms.features), squares


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegressionFit(RegressionPredictions, RegressionPresentation):
    """The exact posterior of `intercept`, `beta` of shape (feature,), and `sigma2`."""

    model: RegressionModel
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
    def penalty(self) -> float | None:
        """The ridge's λ, in rows' worth. None under any other prior."""
        return self._prior.penalty

    @cached_property
    def prior(self) -> Coefficients | ImproperPrior:
        given = self._prior
        if given.alpha and not given.is_flat.any():
            return Coefficients(given.mean, given.root, given.alpha, given.beta, self.features)
        remedy = refusals.PROPER_PRIOR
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
        return self._terms.is_rounding(self._squares) and not self._prior.alpha

    @property
    def log_evidence(self) -> float:
        """log p(y) = log[(2π)^(−n/2) × |R₀|/|R| × β₀^α₀/β^α × Γ(α)/Γ(α₀)]."""
        self.require_proper_prior()
        given, root = self._prior, self.posterior.root
        rows = log_student_rows(self._terms.count, self._squares, given.alpha, given.beta)
        volume = given.log_determinant - np.log(np.abs(np.diag(root))).sum()
        return float(rows + volume + self.statistics.log_jacobian)

    @cached_property
    def _gain_of_log(self) -> float:
        """The greatest log likelihood of the log model, less that of this one, or 0 if unknown.

        It is (n − p) × (log(S/S′)/2 − mean log y): Box and Cox (1964), at the power 0 against 1.
        """
        own = replace(self.statistics, sandwich=None)
        if own.log or own.other_scale is None or own.count < len(self.features) + _LEAST_SPARE:
            return 0.0
        logs = own.on_scale(log=True)
        # Both by one route, which collinear columns do not trouble.
        plain, logged = (each.root[-1, -1] for each in (logs.on_scale(log=False), logs))
        if not (plain and logged):
            return 0.0
        # Rows that went on the coefficients tell nothing of the scale.
        spare = own.count - 1 - len(self.features)
        return float(spare * (np.log(plain / logged) - logs.mean[-1]))

    @property
    def _compressed(self) -> Compressed:
        return Compressed(self._terms.root, self._terms.count, self.statistics.log_jacobian)

    @property
    def log_orderings(self) -> float:
        # The summaries are of the logarithms, so their density has no Jacobian.
        data = self._compressed
        return log_scatter_coefficient(data.scatter, data.degrees) - data.log_jacobian

    def log_likelihood(self, point: Point) -> Array:
        # A rotation keeps lengths: |y − X w|² = scatter + |R w − Qᵀy|².
        data, sigma2 = self._compressed, np.asarray(point["sigma2"], dtype=float)
        squares = data.scatter + ((joined(point) @ data.root.T - data.projection) ** 2).sum(axis=-1)
        return np.asarray(log_normal_rows(data.count, squares, sigma2) + data.log_jacobian)

    def maximum_likelihood(self) -> Summary:
        """Least squares, and σ² = S/n: the reference posterior has that m, and β = S/2."""
        if not (reference := self._under(None)):
            undefined = named(np.full(1 + len(self.features), np.nan), np.nan)
            return Summary(undefined, (refusals.NO_MLE,))
        posterior = reference.posterior
        return Summary(named(posterior.centre, 2 * posterior.scale / self._terms.count))

    def _under(self, prior: Literal["ridge"] | None) -> "LinearRegressionFit | None":
        model = type(self.model)(prior, log=self.model.log)
        try:
            return model.from_statistics(replace(self.statistics, sandwich=None))
        except ValueError:
            return None

    def reference_fits(self) -> dict[str, "LinearRegressionFit"]:
        fits = {"reference": self._under(None), "ridge": self._under("ridge")}
        return {name: fit for name, fit in fits.items() if fit is not None}

    def metric(self) -> None:
        return None

    def coefficient(self, name: Label) -> StudentMarginal:
        """The Student-t of one slope, or of "intercept": `loc`, `scale`, `df`, `cdf`, `ppf`.

        >>> import conjugacy as cj
        >>> fit = cj.LinearRegression().fit({"dose": [0, 1, 2, 3]}, [1.1, 2.9, 5.1, 6.9])
        >>> fit.coefficient("dose").ppf([0.025, 0.975]).round(2)
        array([1.72, 2.2 ])
        """
        if name == "intercept" and name not in self.features:
            return self.posterior.weights.entry(0)
        return self.posterior.weights.entry(1 + position(name, self.features, "coefficient"))

    def adjusted_means(self, column: Label) -> AdjustedMeans:
        """The mean of y at each level of a text column, with the other columns at their averages.

        Pass it to `rank_groups`, `contrast`, `recommend` or `interval`. On the log scale it is the
        mean of log y, and a contrast's lift is the relative change in y.

        >>> import conjugacy as cj
        >>> X = {"dose": [0, 1, 2, 3, 4], "diet": ["a", "b", "a", "b", "b"]}
        >>> fit = cj.LinearRegression().fit(X, [1.1, 3.9, 5.1, 7.9, 10.2])
        >>> diets = fit.adjusted_means("diet")
        >>> round(float(cj.contrast(diets, "b", "a")["difference"]), 2)
        0.8
        """
        return adjusted_means(
            self._terms, self.posterior, column, self.prior_description, self.model.log
        )

    def textbook_model(self, *rows: Column) -> "pm.Model":
        from conjugacy.models.linear_regression import pymc_model

        given, coords = self._prior, model_coords(self.posterior.coords)
        kappa = given.root.T @ given.root
        prior = NIGParameters(given.mean, kappa, np.asarray(given.alpha), np.asarray(given.beta))
        if not rows:
            data = self._compressed
            summaries = data.root, data.projection, data.scatter, data.degrees
            return pymc_model.regression_summaries(*summaries, prior, coords)
        matrix, outcomes, _ = self._matrix(*rows)
        return pymc_model.regression_rows(matrix[:, 1:], outcomes, prior, coords, self.model.log)

    def twin(self) -> Twin:
        from conjugacy.models.linear_regression.reparameterised import regression_twin

        return regression_twin(self._compressed, self._prior, self.posterior)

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
            matrix, outcomes = self._compressed.root, self._compressed.projection
            name, observed = "projection", xr.Dataset({"projection": ("direction", outcomes)})

        def moments(point: Point) -> tuple[Array, Array]:
            return joined(point) @ matrix.T, np.asarray(point["sigma2"])[..., None]

        def replicate(point: Point, rng: np.random.Generator) -> dict[str, Array]:
            lines, sigma2 = moments(point)
            drawn = rng.normal(lines, np.sqrt(sigma2))
            return {name: self._in_units(drawn) if rows else drawn}

        def log_likelihood(point: Point) -> Array:
            modelled = self._modelled(outcomes, pd.Index(kept))
            densities = normal_log_density(modelled, *moments(point))
            return np.asarray(densities - self.model.log * modelled)

        return Observations(observed, replicate, log_likelihood if rows else None)
