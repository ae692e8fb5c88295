"""Events whose rows vary more than a Poisson allows."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import shaped
from conjugacy.core.types import Column
from conjugacy.models.base import Fit
from conjugacy.models.gamma_poisson.likelihood import EventFit

if TYPE_CHECKING:
    import pymc as pm


class QuasiPoisson(EventFit[Any]):
    """The likelihood to the power 1/`factors`, for rows with so many times a Poisson's variance.

    It is the quasi-likelihood of Wedderburn (1974), and so no model of the rows. A fit inherits
    this first, and declares the field.
    """

    factors: Array
    is_derived = True

    @cached_property
    def events(self) -> Array:
        return shaped(self.statistics.total("events") / self.factors, self.groups)

    @cached_property
    def exposure(self) -> Array:
        return shaped(self.statistics.total("exposure") / self.factors, self.groups)

    def fallback(self) -> None:
        return None

    def reference_fits(self) -> dict[str, Self]:
        return {name: replace(self, model=each) for name, each in self.reference_models().items()}

    def textbook_model(self, *rows: Column) -> "pm.Model":
        return Fit.textbook_model(self, *rows)
