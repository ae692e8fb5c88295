"""Class densities as they are seen along one or two axes, with all else marginalised."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import position
from conjugacy.core.rows import Rows
from conjugacy.core.types import Label, Numbers
from conjugacy.models.gaussian_classes.prediction.densities import Densities
from conjugacy.models.gaussian_classes.prediction.predictions import Predictive
from conjugacy.reports.plots.style import short

MOST_POINTS, MOST_NAMES = 3000, 12


@runtime_checkable
class HasClassDensities(Protocol):
    """A fit that gives each class a share, and a Gaussian or Student-t density."""

    @property
    def classes(self) -> pd.Index: ...
    @property
    def features(self) -> pd.Index: ...
    @property
    def covariance_kind(self) -> str: ...
    def densities(self, predictive: Predictive) -> Densities: ...
    def log_shares(self, predictive: Predictive, class_priors: Numbers | None) -> Array: ...
    def discriminants(self) -> tuple[Array, Array, Array]: ...
    def telling_features(self) -> Array: ...


@dataclass(frozen=True)
class View:
    """Chosen `columns`, in rising order, or else the coordinates (x − origin) @ axes."""

    names: list[str]
    origin: Array
    axes: Array
    columns: list[int] | None

    @classmethod
    def of_columns(cls, fit: HasClassDensities, columns: list[int]) -> Self:
        names, width = [short(fit.features[j]) for j in columns], len(fit.features)
        return cls(names, np.zeros(width), np.eye(width)[:, columns], columns)

    def of(self, values: Array) -> Array:
        """The coordinates of rows."""
        if self.columns is not None:
            return values[:, self.columns]
        return np.asarray((values - self.origin) @ self.axes)

    def densities(self, fit: HasClassDensities, predictive: Predictive) -> Densities:
        whole = fit.densities(predictive)
        return whole.projected(self.origin, self.axes, are_columns=self.columns is not None)

    def log_joint(self, fit: HasClassDensities, predictive: Predictive, points: Array) -> Array:
        """log p(k, point), shape (points, K)."""
        rows = Rows(points, pd.Index(self.names), pd.RangeIndex(len(points)))
        used, shares = np.ones(len(self.names), bool), fit.log_shares(predictive, None)
        return self.densities(fit, predictive).evaluate(rows, used, shares, lambda joint: joint).T


def chosen_columns(fit: HasClassDensities, features: Label | Sequence[Label] | None) -> list[int]:
    """The positions of the chosen features, or else of the two most telling."""
    if features is None:
        return sorted(fit.telling_features()[:2].tolist())
    wanted = (
        features if isinstance(features, Iterable) and not np.isscalar(features) else [features]
    )
    columns = [position(name, fit.features, "feature") for name in wanted]
    if len(set(columns)) != len(columns) or len(columns) not in (1, 2):
        raise ValueError("features must name one column, or two different ones.")
    return columns


def limits(points: Array, contours: Array) -> tuple[Array, Array]:
    """The lowest and highest corner of the plot."""
    # A class with few rows has a vast 95% region, which would leave the rest a speck.
    extent = np.vstack([points, *contours[:, 0], *([] if len(points) else contours[:, 1])])
    low, high = np.nanmin(extent, axis=0), np.nanmax(extent, axis=0)
    return low - 0.12 * (high - low), high + 0.12 * (high - low)


def contours_of(densities: Densities) -> Array:
    """Ellipses of shape (K, 2 levels, points, dimensions) that hold 50% and 95% of each class."""
    location = densities.location.reshape(len(densities.location), -1)
    outside = np.array([0.5, 0.05])
    # In two dimensions, P(q > r²) is exp(−r²/2), or for a Student-t (1 + r²)^(−df/2).
    squares = (
        -2 * np.log(outside)
        if densities.df is None
        else outside ** (-2 / densities.df[:, None]) - 1
    )
    radii = np.sqrt(squares / densities.weight[:, None])
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])[:, : location.shape[1]]
    ellipses = (circle @ np.linalg.cholesky(densities.dense).mT)[:, None] * radii[..., None, None]
    return np.asarray(location[:, None, None] + ellipses)
