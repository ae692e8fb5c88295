"""What a fit by unit keeps of its units: the sandwich covariance, and how many it rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from conjugacy.core.arrays import Array
from conjugacy.core.saving import restored_array
from conjugacy.core.types import Json

NO_MORE_ROWS = (
    "A fit by unit cannot be updated or merged: new rows change the residuals of the earlier "
    "ones, which it does not keep. Fit all the rows together."
)


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The covariance s² (rootᵀ root)⁻¹ of the 1 + d coefficients, where s is the noise's sd.

    `effective`, of shape (d,), is the number of equal units that each slope's rows are worth.
    """

    units: int
    root: Array
    effective: Array

    def saved(self) -> dict[str, Json]:
        arrays = {"root": self.root.tolist(), "effective": self.effective.tolist()}
        return {"units": self.units, **arrays}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        size = len(saved["root"])
        root, effective = saved["root"], saved["effective"]
        return cls(
            int(saved["units"]),
            restored_array(root, size, size),
            restored_array(effective, size - 1),
        )
