"""The mixture's prior, on standardised columns. It is a recipe, and is not tuned by the evidence.

Tuned, it would shrink until every clump of rows paid for a component of its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import eigh

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters
from conjugacy.models.gaussian_classes.model import Covariance

ALPHA = 1.0
"""The Dirichlet prior's count for each component."""
_KAPPA, _SHARE_OF_VARIANCE, _LEAST_SHRINKAGE, _LEAST_STRENGTH = 0.03, 0.5, 0.05, 0.1
# In ratios of the table's variance to that within components, along any direction.
_TOO_BROAD, _BROAD_ENOUGH = 100.0, 10.0


@dataclass(frozen=True, eq=False)
class Recipe:
    """Before its rows, a component is expected to have half the covariance `typical`.

    That has shape (d, d), or (d,) in a table too wide for correlations, and is worth d + 1 rows
    times its `strength`.
    """

    typical: Array
    kappa: float = _KAPPA
    strength: float = 1.0

    @classmethod
    def of(cls, covariance: Array, rows: int) -> Self:
        """From the table's covariance. The fewer rows for each column, the less that is trusted."""
        width = len(covariance)
        shrinkage = max(_LEAST_SHRINKAGE, width / (width + rows))
        variances = np.where(np.diag(covariance) > 0, np.diag(covariance), 1)
        return cls((1 - shrinkage) * covariance + shrinkage * np.diag(variances))

    @classmethod
    def narrowed(cls, overall: Array, within: Array, rows: int) -> Self | None:
        """For components so far apart that the usual prior would blur any others. Else None."""
        # Columns that are collinear have no spread in either matrix, and so a ratio of 1.
        overall, within = (each + 1e-12 * np.eye(len(each)) for each in (overall, within))
        ratios, axes = eigh(overall, within)
        if ratios[-1] < _TOO_BROAD:
            return None
        roots = within @ axes * np.sqrt(np.minimum(ratios, _BROAD_ENOUGH))
        return replace(cls.of(roots @ roots.T, rows), kappa=_KAPPA * _BROAD_ENOUGH / ratios[-1])

    def for_just(self, components: int) -> Self:
        """With the number fixed, the prior need not hold back a split, and the rows can speak."""
        return replace(self, strength=max(_LEAST_STRENGTH, components**-2))

    def prior(self, components: int, covariance: Covariance) -> NIWParameters:
        width = len(self.typical)
        worth = self.strength * (width + 1)
        scale = _SHARE_OF_VARIANCE * worth * self.typical
        if covariance == "diagonal":
            blocks = (np.diag(scale) if scale.ndim == 2 else scale)[:, None, None]
        else:
            blocks = scale[None]
        matrices, size = 1 if covariance == "shared" else components, blocks.shape[-1]
        return NIWParameters(
            np.zeros((components, *blocks.shape[:2])),
            np.full(components, self.kappa),
            np.full(matrices, size + 1 + worth),
            np.broadcast_to(blocks, (matrices, *blocks.shape)),
        )
