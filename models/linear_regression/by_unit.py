"""A regression of rows that share units, such as the years of a firm. It is approximate.

The estimates ŵ are taken as the data, with their sandwich covariance V as if measured on G units:

    ŵ | w, σ² ~ N(w, V σ²/s²),    (G − 1) s²/σ² ~ χ²(G − 1),    flat in w and in log σ²

So w is Student's t on G − 1 degrees of freedom, about ŵ with the scale V (Müller 2013). That is a
regression's likelihood again, and so has the same PyMC models. They take V as given.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from conjugacy.core.errors import UndefinedError
from conjugacy.core.types import Column, Table
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.linear_regression import refusals, unit_words
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.linear_regression.sandwich import NO_MORE_ROWS, Sandwich
from conjugacy.models.linear_regression.terms import Compressed
from conjugacy.models.twin import Observations

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class RegressionByUnit(LinearRegressionFit):
    """Least squares, with intervals that allow for the likeness of a unit's rows."""

    _sandwich: Sandwich

    taken_as_given = unit_words.UNCHECKED
    _is_approximate = True
    _assumed = "independent units"

    @cached_property
    def posterior(self) -> Coefficients:
        of_rows, alpha = self._posterior, (self._sandwich.units - 1) / 2
        return replace(
            of_rows, root=self._sandwich.root, alpha=alpha, scale=alpha * of_rows.noise**2
        )

    @property
    def _compressed(self) -> Compressed:
        posterior = self.posterior
        estimates = np.column_stack([posterior.root, posterior.root @ posterior.centre])
        scatter = np.append(np.zeros(len(estimates)), np.sqrt(2 * posterior.scale))
        return Compressed(
            np.vstack([estimates, scatter]), len(estimates) + self._sandwich.units - 1
        )

    @property
    def log_evidence(self) -> NoReturn:
        raise UndefinedError(refusals.NO_EVIDENCE_BY_UNIT)

    def reference_fits(self) -> dict[str, LinearRegressionFit]:
        return {"reference": self}

    def update(self, *args: object, **kwargs: object) -> NoReturn:
        """Refused: new rows move every residual, and the units' scores with them."""
        raise ValueError(NO_MORE_ROWS)

    def merge(self, *others: LinearRegressionFit) -> NoReturn:
        """Refused, for the same reason."""
        raise ValueError(NO_MORE_ROWS)

    def leave_one_out(self, X: Table, y: Column) -> NoReturn:
        """Refused: the other rows of a row's unit would flatter its prediction."""
        raise UndefinedError(refusals.NO_ROW_ALONE)

    def textbook_model(self, *rows: Column) -> "pm.Model":
        if rows:
            raise ValueError(refusals.NO_MODEL_OF_ROWS)
        return super().textbook_model()

    def observations(self, *rows: Column) -> Observations:
        # A density for each row would let ArviZ's loo treat the rows as independent.
        return replace(super().observations(*rows), log_likelihood=None)

    @property
    def prior_description(self) -> str:
        return f"{super().prior_description}; {unit_words.METHOD}"

    def findings(self, prob: float = 0.95) -> list[str]:
        *lines, last = super().findings(prob)
        return [*lines, unit_words.allowance(self._sandwich, self.columns), last]

    def cautions(self) -> list[str]:
        own = unit_words.cautions(self._sandwich, self._terms, self.columns)
        return [*own, *super().cautions()]
