"""The outcome on the scale that was not fitted: log y beside y, or y beside log y.

Its products with the columns are all that a second regression on them needs, so the two scales are
compared with no second pass, and with no second decomposition of the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.saving import restored_array
from conjugacy.core.types import Json
from conjugacy.models.linear_regression.design import Design

# Directions of the standardised columns count if they are this many rounding errors long.
_CLEAR_OF_ROUNDING = 1e4


@dataclass(frozen=True, eq=False)
class OtherScale:
    """The `mean` of the values z, and Σ (z − mean) × each entry of X and, last, × (z − mean)."""

    mean: float
    products: Array

    @classmethod
    def of(cls, design: Design, values: Array, kept: Array | None, means: Array) -> Self | None:
        """From a value for each row that is `kept`, and the entries' `means`. None on overflow."""
        with np.errstate(all="ignore"):
            centred = values - (mean := float(values.mean()))
            # The centred values sum to 0 but for rounding, which a column's offset would magnify.
            crossed = design.products(centred, kept) - means * centred.sum()
            products = np.append(crossed, centred @ centred)
        return cls(mean, products) if np.abs(products).max() < 1e290 else None

    def joined(self, other: Self, counts: tuple[int, int], gaps: Array) -> Self:
        """Of two sets of rows, between whose entries' means lie these `gaps`."""
        (first, second), gap = counts, other.mean - self.mean
        between = first * second / (first + second) * gap * np.append(gaps, gap)
        mean = self.mean + gap * second / (first + second)
        return type(self)(mean, self.products + other.products + between)

    def beside(self, root: Array, offsets: Array) -> Array:
        """A root of the scatter of [X z], from a root R of that of X.

        It is [R q] above [0 √S], where Rᵀq = Xᵀz, and S = zᵀz − qᵀq is what X leaves of z.
        `offsets` are the lengths that centring took from the columns: √n × |mean|.
        """
        from scipy.linalg import lstsq

        lengths = np.linalg.norm(root, axis=0)
        varies = lengths > 100 * np.finfo(float).eps * offsets
        lengths = np.where(varies, lengths, np.inf)
        # Solving divides the rounding in Xᵀz by each direction's length.
        rounding = np.finfo(float).eps * (1 + (offsets / lengths).max())
        shortest = min(_CLEAR_OF_ROUNDING * rounding, 1e-3)
        scaled, crossed = (root / lengths).T, self.products[:-1] / lengths
        explained = lstsq(scaled, crossed, shortest, lapack_driver="gelsy")[0]
        # A difference of squares is known no better than this.
        left = max(self.products[-1] - explained @ explained, 1e-15 * self.products[-1])
        last = np.append(np.zeros(root.shape[1]), np.sqrt(left))
        return np.vstack([np.column_stack([root, explained]), last])

    def saved(self) -> dict[str, Json]:
        return {"mean": self.mean, "products": self.products.tolist()}

    @classmethod
    def restored(cls, saved: Mapping[str, Json], size: int) -> Self:
        return cls(float(saved["mean"]), restored_array(saved["products"], size))
