"""What a fitted mixture says about rows. Its components are a fit of Gaussian classes."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from conjugacy.core.arrays import Array, Point
from conjugacy.core.errors import UndefinedError
from conjugacy.core.labels import coordinate
from conjugacy.core.rows import as_pair, read_rows
from conjugacy.core.types import Column, Table
from conjugacy.models.classification.classifier import UNUSUAL_TAIL, flags
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_classes.prediction.tails import odd_columns
from conjugacy.models.gaussian_mixture import observations
from conjugacy.models.gaussian_mixture.candidates import are_strays
from conjugacy.models.gaussian_mixture.fitting import Mixture
from conjugacy.models.gaussian_mixture.presentation import (
    NEEDS_ROWS,
    MixtureModel,
    MixturePresentation,
    Seen,
)
from conjugacy.models.gaussian_mixture.profiles import Profiles
from conjugacy.models.gaussian_mixture.sample import Sample, labelled_rows
from conjugacy.models.gaussian_mixture.scaling import Scaling
from conjugacy.models.twin import Observations, require_same_rows

if TYPE_CHECKING:
    import pymc as pm


class GaussianMixtureFit(MixturePresentation):
    """Clusters, numbered from the largest down, or the sorted classes if some rows had labels.

    Methods take X of shape (N, d), matched by column name where both sides have names. NaN cells
    are marginalised exactly. The PyMC model has `pi`, `mu` and `Sigma` as `GaussianClasses` does,
    with the components along "class".
    """

    needs_rows = True

    def __init__(
        self,
        model: MixtureModel,
        mixture: Mixture,
        scaling: Scaling,
        seen: Seen,
        sample: Sample | None = None,
    ) -> None:
        self.model, self.mixture, self.scaling, self.seen = model, mixture, scaling, seen
        self._sample = sample

    @property
    def features(self) -> pd.Index:
        return self.seen.features

    @property
    def classes(self) -> pd.Index:
        """The clusters' numbers, or the sorted labels."""
        if self.seen.labelled:
            return self.parts.classes
        return pd.RangeIndex(self.mixture.clusters.max() + 1)

    @property
    def components(self) -> int:
        """How many Normals there are. A skewed cluster has several."""
        return len(self.mixture.clusters)

    @property
    def covariance(self) -> str:
        """Its kind: "full", "shared" or "diagonal"."""
        return self.parts.model.covariance

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles.of(self.parts.statistics, self.mixture.clusters)

    @property
    def counts(self) -> Array:
        """The expected rows of each cluster, shape (class,)."""
        return self.profiles.rows.copy()

    @property
    def means(self) -> xr.DataArray:
        """The mean of each cluster's rows, shape (class, feature). An empty one has NaN."""
        values = np.tile(self.scaling.centre, (len(self.classes), 1))
        values[:, self.scaling.used] = self.profiles.means
        coords = {"class": coordinate(self.classes), "feature": coordinate(self.features)}
        return xr.DataArray(values, coords, tuple(coords), "mean")

    @property
    def missing(self) -> Array:
        return self.seen.missing

    @property
    def candidates(self) -> pd.DataFrame:
        """The mixtures that were tried, with the `bound` on the log evidence, the highest first.

        >>> import conjugacy as cj
        >>> list(cj.GaussianMixture().fit(cj.datasets.penguins()[0]).candidates)
        ['components', 'covariance', 'clusters', 'bound', 'chosen']
        """
        return pd.DataFrame(self.mixture.choice.tried)

    @property
    def cluster_of_part(self) -> Array:
        """The position of each component's cluster, shape (components,)."""
        return self.mixture.clusters

    def rows_to_show(self, X: Table | None) -> tuple[pd.DataFrame, Array]:
        """The used cells of X, or else of the fitted sample, and their clusters' positions."""
        if X is None:
            X = np.empty((0, len(self.features))) if self._sample is None else self._sample.values
        values = read_rows(X, self.features).values
        values = values[self.scaling.inside(values)]
        return self._used(values), self.classes.get_indexer(self.predict(values))

    def _used(self, X: Table) -> pd.DataFrame:
        rows = read_rows(X, self.features)
        if not self.scaling.used.all():
            rows.refuse_infinite(slice(None))
        cells, features = self.scaling.of_used(rows.values), self.parts.features
        return pd.DataFrame(cells, rows.index, features, copy=False)

    def predict_log_proba(self, X: Table) -> pd.DataFrame:
        """log p(k | x), which stays finite where `predict_proba` rounds to 0.

        >>> import conjugacy as cj
        >>> cj.GaussianMixture(2).fit([0, 1, 2, 7, 8, 9]).predict_log_proba([1e6]).shape
        (1, 2)
        """
        cells, mixture = self._used(X), self.mixture
        votes = [each.predict_log_proba(cells) for each in mixture.voters or [mixture.components]]
        logs = votes[0].to_numpy()
        if len(votes) > 1:
            logs = logsumexp(np.array(votes), axis=0) - np.log(len(votes))
        if self.components > len(self.classes):
            starts = np.searchsorted(mixture.clusters, np.arange(len(self.classes)))
            logs = np.logaddexp.reduceat(logs, starts, axis=1)
        return pd.DataFrame(logs, cells.index, self.classes, copy=False)

    def predict_proba(self, X: Table) -> pd.DataFrame:
        """Memberships p(k | x), with one column per cluster and the index of X.

        >>> import conjugacy as cj
        >>> X, _ = cj.datasets.penguins()
        >>> cj.GaussianMixture().fit(X).predict_proba(X.head(1)).round(2)
             0    1    2
        0  1.0  0.0  0.0
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> Array:
        """The most probable cluster of each row, shape (N,).

        >>> import conjugacy as cj
        >>> cj.GaussianMixture().fit([0, 1, 2, 3, 50, 51, 52]).predict([1, 51]).tolist()
        [0, 1]
        """
        best = self.predict_log_proba(X).to_numpy().argmax(axis=1)
        return np.asarray(self.classes.to_numpy()[best])

    def log_density(self, X: Table) -> Array:
        """log Σ_k E[pi_k] Student-t_k(x), shape (N,), of the columns that vary, in their units.

        Rows compare only if the same cells are missing.

        >>> import conjugacy as cj
        >>> near, far = cj.GaussianMixture().fit([0, 1, 2, 7, 8, 9]).log_density([1, 90])
        >>> bool(near > far)
        True
        """
        return self.parts.log_density(self._used(X))

    def unusual(self, X: Table) -> pd.DataFrame:
        """Which rows are `unusual`, and the `column` that stands out.

        Every component gives under one chance in a million to a row so far out. A component that
        holds only a few stray rows does not count.

        >>> import conjugacy as cj
        >>> fit = cj.GaussianMixture().fit(cj.datasets.penguins()[0])
        >>> fit.unusual([[39, 18, 185, 3700], [39, 18, 185, 37000]])["column"].tolist()
        [None, 'body_mass_g']
        """
        parts, rows = self.parts, read_rows(self._used(X))
        rows.refuse_infinite(slice(None))
        every, kept = parts.densities("bayes"), ~are_strays(parts.counts)
        assert every.df is not None
        matrix = every.matrix if self.covariance == "shared" else every.matrix[kept]
        own = {"location": every.location[kept], "weight": every.weight[kept], "df": every.df[kept]}
        densities = replace(every, **own, matrix=matrix, root=None)
        return flags(odd_columns(densities, rows.values, UNUSUAL_TAIL), parts.features, rows.index)

    def simulate(self, size: int, seed: int | None = 0) -> tuple[pd.DataFrame, Array]:
        """New rows and their clusters: parameters from the approximate posterior, then rows.

        >>> import conjugacy as cj
        >>> X, clusters = cj.GaussianMixture().fit(cj.datasets.penguins()[0]).simulate(10)
        >>> X.shape, clusters.shape
        ((10, 4), (10,))
        """
        parts = self.parts
        cells, names = parts.simulate(size, seed)
        values = np.tile(self.scaling.centre, (len(cells), 1))
        values[:, self.scaling.used] = cells
        clusters = self.mixture.clusters[parts.classes.get_indexer(names)]
        return pd.DataFrame(values, columns=self.features), self.classes.to_numpy()[clusters]

    @property
    def parts(self) -> GaussianClassesFit:
        """The components as Gaussian classes. Their `posterior` is the approximation, q."""
        return self.mixture.components

    @property
    def prior(self) -> ClassesDistribution:
        return self.parts.prior

    @property
    def prior_is_tuned(self) -> bool:
        return True

    def _fitted_rows(self, *rows: Column) -> tuple[Array, Array, Array]:
        """The used cells, the class codes and the positions of the rows that were fitted."""
        if rows:
            X, y = as_pair((*rows, None)[:2])
            values, codes = labelled_rows(X, y, self.features, self.classes)
            has_value = ~np.isnan(values).all(axis=1)
            counts = int(has_value.sum()), int((codes[has_value] >= 0).sum())
            require_same_rows(counts == (self.seen.rows, self.seen.labelled))
        elif self._sample is not None and self._sample.is_whole:
            values, codes = self._sample.values, self._sample.codes
        else:
            raise UndefinedError(NEEDS_ROWS)
        kept = self.scaling.inside(values)
        return self.scaling.of_used(values)[kept].astype(float), codes[kept], np.flatnonzero(kept)

    def textbook_model(self, *rows: Column) -> "pm.Model":
        from conjugacy.models.gaussian_mixture.textbook import of_rows

        return of_rows(self.prior, *self._fitted_rows(*rows)[:2])

    def observations(self, *rows: Column) -> Observations:
        return observations.of_rows(self.prior, *self._fitted_rows(*rows))

    def log_likelihood(self, point: Point) -> Array:
        """Σ log Σ_k pi_k N(x | mu_k, Sigma_k) over the rows, with one term if a row has a label."""
        cells, codes, _ = self._fitted_rows()
        return np.asarray(observations.by_row(self.prior, cells, codes, point).sum(axis=-1))
