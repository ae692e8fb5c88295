"""The Gaussian model's posterior, evidence, likelihood and predictive.

    prior        π ~ Dirichlet(α₀),  Σₖ ~ InverseWishart(ν₀, Ψ₀),  μₖ | Σₖ ~ N(m₀, Σₖ/κ₀)
    likelihood   y ~ Categorical(π),  x | y = k ~ N(μₖ, Σₖ)

A class of n rows, with mean x̄ and scatter S, has a posterior of the same form:

    α = α₀ + n    κ = κ₀ + n    ν = ν₀ + n    m = (κ₀ m₀ + n x̄)/κ
    Ψ = Ψ₀ + S + (κ₀ n/κ) (x̄ − m₀)(x̄ − m₀)ᵀ

If Σ is shared, ν and Ψ add up those terms over the classes. See Gelman and others (2013), sections
3.4 and 3.6, and for the evidence and the predictive Murphy (2007), section 9.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import xlogy

from conjugacy.core.arrays import Array, Point, diagonal, outer, read_only
from conjugacy.core.counts import at_least_one
from conjugacy.core.errors import UndefinedWarning, warn
from conjugacy.core.labels import coordinate, position, positions
from conjugacy.core.partitions import gathered
from conjugacy.core.rows import Rows, as_pair, read_rows
from conjugacy.core.types import Column, Label, Table
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.normal_inverse_wishart.parameters import gaussian_log_likelihood
from conjugacy.models.distributions.special import (
    log_orderings,
    log_sequence_probability,
    sample_categories,
)
from conjugacy.models.gaussian_classes import observations, presentation
from conjugacy.models.gaussian_classes.default_prior import Tuning
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.presentation import GaussianModel, GaussianPresentation
from conjugacy.models.gaussian_classes.sample_covariance import sample_covariance
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics, read_classes
from conjugacy.models.twin import Observations, Twin, require_same_rows

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats._multivariate import multivariate_t_frozen
    from scipy.stats.distributions import rv_frozen


class GaussianFit(GaussianPresentation):
    """The part of a classifier's fit that concerns its parameters."""

    def __init__(
        self,
        model: GaussianModel,
        statistics: GaussianStatistics,
        prior: ClassesDistribution,
        tuning: Tuning | None,
    ) -> None:
        self._model, self._statistics, self._prior, self.tuning = model, statistics, prior, tuning
        self._shared = model.covariance == "shared"
        alpha = read_only(prior.shares.alpha + statistics.counts)
        self._posterior = ClassesDistribution(
            Dirichlet(alpha, statistics.classes, "pi", "class"),
            prior.parameters.updated(statistics),
            prior.features,
            prior.covariance,
        )
        # Factorise now, so that a degenerate prior is refused by fit() and not by a later call.
        _ = self._posterior.parameters.factor

    @property
    def model(self) -> GaussianModel:
        """The model that was fitted."""
        return self._model

    @property
    def statistics(self) -> GaussianStatistics:
        """Each class's count, mean and scatter."""
        return self._statistics

    @property
    def prior(self) -> ClassesDistribution:
        return self._prior

    @property
    def posterior(self) -> ClassesDistribution:
        return self._posterior

    @property
    def classes(self) -> pd.Index:
        """The sorted labels."""
        return self.statistics.classes

    @property
    def features(self) -> pd.Index:
        """The names of the columns, or their positions."""
        return self.statistics.features

    @property
    def counts(self) -> Array:
        """The (weighted) rows of each class, shape (class,)."""
        return self.statistics.counts

    @property
    def means(self) -> xr.DataArray:
        """The centre of each class's posterior and predictive, shape (class, feature)."""
        return self.posterior.labelled({"mu": self.posterior.mode().values["mu"]})["mu"]

    @property
    def covariances(self) -> xr.DataArray:
        """The posterior mean of each class's covariance, shape (class, feature, feature_2)."""
        mean = self.posterior.mean()
        for note in mean.notes[-1:]:
            warn(note, UndefinedWarning)
        return self._per_class(self.posterior.blocks_of(mean.values, "Sigma"), "covariance")

    @property
    def correlations(self) -> xr.DataArray:
        """The correlations of `covariances`, which the MAP shares, in the same shape."""
        scale = self.posterior.parameters.scale
        return self._per_class(scale / outer(np.sqrt(diagonal(scale))), "correlation")

    def _per_class(self, blocks: Array, name: str) -> xr.DataArray:
        matrices = self.posterior.dense(blocks)
        values = np.broadcast_to(matrices, (len(self.classes), *matrices.shape[1:]))
        labels = {"class": self.classes, "feature": self.features, "feature_2": self.features}
        coords = {dim: coordinate(index) for dim, index in labels.items()}
        return xr.DataArray(values.copy(), coords, tuple(coords), name)

    @property
    def prior_is_tuned(self) -> bool:
        return self.tuning is not None

    @property
    def log_evidence(self) -> float:
        """log p(X, y), with the parameters integrated out. It is optimistic if `prior_is_tuned`.

        The labels give B(α)/B(α₀), and each class's d features
        π^(−nd/2) × Γ_d(ν/2)/Γ_d(ν₀/2) × |Ψ₀|^(ν₀/2)/|Ψ|^(ν/2) × (κ₀/κ)^(d/2).
        """
        labels = float(log_sequence_probability(self.prior.shares.alpha, self.counts))
        return labels + self.prior.parameters.log_evidence(self.posterior.parameters, self.counts)

    @property
    def log_orderings(self) -> float:
        return float(log_orderings(self.counts))

    def log_likelihood(self, point: Point) -> Array:
        """Σₖ n log πₖ − (n log|2πΣₖ| + tr(Σₖ⁻¹ S) + n (x̄ − μₖ)ᵀ Σₖ⁻¹ (x̄ − μₖ))/2."""
        data, posterior = self.statistics, self.posterior
        mu, sigma = posterior.blocks_of(point, "mu"), posterior.blocks_of(point, "Sigma")
        features = gaussian_log_likelihood(data.counts, data.means, data.scatter, mu, sigma)
        return np.asarray(features + xlogy(data.counts, np.asarray(point["pi"])).sum(axis=-1))

    def maximum_likelihood(self) -> Summary:
        """π = n/N, μ = x̄ and Σ = S/n, or if it is shared the classes' summed scatter over N."""
        data, empty = self.statistics, self.counts == 0
        covariance, singular = sample_covariance(data, self._shared, unbiased=False)
        notes = presentation.missing_mle(data, self._shared, singular)
        with np.errstate(invalid="ignore"):
            shares = Summary({"pi": self.counts / self.counts.sum()})
        mu = np.where(empty[:, None, None], np.nan, data.means)
        sigma = np.where(singular[:, None, None, None], np.nan, covariance)
        return self.posterior.summary(shares, mu, sigma, *notes)

    def predictive(self, label: Label) -> "rv_frozen | multivariate_t_frozen":
        """The distribution of a new row of one class, as a frozen SciPy Student-t.

        It has df = nu − d + 1, location m and shape scale × (kappa + 1)/(kappa × df), from the
        posterior. Under a diagonal covariance it is d independent univariate ones.

        >>> import conjugacy as cj
        >>> cj.GaussianClasses().fit(*cj.datasets.penguins()).predictive("Gentoo").loc.shape
        (4,)
        """
        from scipy import stats

        niw, k = self.posterior.parameters, position(label, self.classes, "class")
        b = 0 if self._shared else k
        shape = niw.scale[b] * (niw.kappa[k] + 1) / (niw.kappa[k] * niw.df[b])
        if self.model.covariance == "diagonal":
            return stats.t(niw.df[b], niw.mean[k, :, 0], np.sqrt(shape[:, 0, 0]))
        return stats.multivariate_t(niw.mean[k, 0], shape[0], df=niw.df[b])

    def simulate(self, size: int, seed: int | None = 0) -> tuple[pd.DataFrame, Array]:
        """New (X, y): parameters from the posterior, then classes, then features given them.

        >>> import conjugacy as cj
        >>> X, y = cj.GaussianClasses().fit([0, 1, 5, 6], list("aabb")).simulate(10)
        >>> X.shape, y.shape
        ((10, 1), (10,))
        """
        rng = np.random.default_rng(seed)
        point = self.posterior.sample(rng, ())
        codes = sample_categories(point["pi"], at_least_one(size, "size"), rng)
        values = observations.features_given(self.posterior, point, codes, rng)
        return pd.DataFrame(values, columns=self.features), self.classes.to_numpy()[codes]

    def telling_features(self) -> Array:
        """The positions of the features, those that best separate the classes first."""
        posterior = self.posterior
        means = posterior.means_of(posterior.parameters.mean)
        shares = posterior.shares.mean().values["pi"]
        within = posterior.means_of(diagonal(posterior.parameters.scale)).sum(axis=0)
        return np.argsort(-(shares @ (means - shares @ means) ** 2) / within, kind="stable")

    def metric(self) -> None:
        return None

    def textbook_model(self, *rows: Column) -> "pm.Model":
        from conjugacy.models.gaussian_classes import textbook

        if not rows:
            return textbook.of_statistics(self.prior, self.statistics)
        # This model is the independent check of our scatter, so it must not have to agree first.
        table, codes, kept = self.fitted_rows(*as_pair(rows), same_scatter=False)
        return textbook.of_rows(self.prior, table.values[kept].astype(float), codes[kept])

    def twin(self) -> Twin:
        from conjugacy.models.gaussian_classes.reparameterised import classes_twin

        return classes_twin(self.prior, self.statistics)

    def observations(self, *rows: Column) -> Observations:
        if not rows:
            return observations.of_summaries(self.posterior, self.statistics)
        table, codes, kept = self.fitted_rows(*as_pair(rows))
        values = table.values[kept].astype(float)
        return observations.of_rows(self.posterior, values, codes[kept], np.flatnonzero(kept))

    def fitted_rows(
        self, X: Table, y: Column, same_scatter: bool = True
    ) -> tuple[Rows, Array, Array]:
        """The fitted rows, their class codes, and which of them were complete."""
        X, y = gathered(X, y)
        rows = read_rows(X, self.features)
        codes, labels = read_classes(y, len(rows.values))
        require_same_rows(bool((positions(labels, self.classes) >= 0).all()))
        given, seen = self.model.statistics(rows.values, y).over(self.classes), self.statistics
        spreads = np.sqrt(diagonal(self.posterior.parameters.scale))
        require_same_rows(
            np.array_equal(given.counts, seen.counts)
            and np.allclose(given.means / spreads, seen.means / spreads, rtol=1e-12, atol=1e-7)
        )
        if same_scatter:
            gaps = np.abs(given.scatter - seen.scatter)
            require_same_rows(bool((gaps <= 1e-6 * outer(spreads)).all()))
        kept = (codes >= 0) & ~np.isnan(rows.values).any(axis=1)
        return rows, positions(labels, self.classes)[codes], kept
