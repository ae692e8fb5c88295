"""A product of factors, each of which covers some entries of some variables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.wording import listed, numbers
from conjugacy.models.distributions.beta import Beta
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.distributions.distribution import Distribution, Scores, Summary, Variable
from conjugacy.models.distributions.independent import with_parameters
from conjugacy.models.distributions.marginals import Marginal, Patchwork
from conjugacy.models.distributions.notes import of_mode, of_moment
from conjugacy.models.distributions.supports import Simplex
from conjugacy.models.distributions.variable_layout import VariableLayout

type FactorScores = Iterator[tuple[Array, Array, str]]
"""Indices (D,), their scores (draws, D), and what those are conditional on."""

_MOST_SHOWN = 6


class Factor(ABC):
    """The distribution of the entries at `indices` of a flat point, given the factors before it.

    Summaries have the shape of `indices`, and are NaN where they do not exist.
    """

    indices: Array

    @abstractmethod
    def description(self, layout: VariableLayout) -> str:
        """Such as 'Beta(3, 2)'."""

    @abstractmethod
    def log_density(self, flat: Array) -> Array: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator, flat: Array) -> Array:
        """Values for `flat[..., indices]`."""

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def mode(self) -> Array: ...

    @abstractmethod
    def marginal(self, entries: Array) -> Marginal:
        """The marginals at `indices.flat[entries]`, in the shape of `entries`."""

    @abstractmethod
    def scores(self, flat: Array, present: Array, rng: np.random.Generator) -> FactorScores:
        """Independent normal scores of draws (n, size), of which a mask marks those present."""

    @property
    def scales_others(self) -> bool:
        """Whether its entries are the variances of later ones."""
        return False

    def poles(self, mode: Array) -> Array:
        """A mask of the entries at whose `mode` the density is unbounded."""
        return np.zeros(self.indices.shape, bool)


@dataclass(frozen=True, eq=False)
class DistributionFactor(Factor):
    """A distribution of one variable, which has the shape of `indices`. `text` replaces its repr.

    Its marginal is a frozen SciPy distribution, or has a method `entry`.
    """

    indices: Array
    distribution: Distribution
    text: str = ""

    @property
    def _name(self) -> str:
        (name,) = self.distribution.variables
        return name

    def description(self, layout: VariableLayout) -> str:
        return self.text or repr(self.distribution)

    def log_density(self, flat: Array) -> Array:
        return self.distribution.log_density({self._name: flat[..., self.indices]})

    def sample(self, rng: np.random.Generator, flat: Array) -> Array:
        return self.distribution.sample(rng, flat.shape[:-1])[self._name]

    def mean(self) -> Array:
        return self.distribution.mean().values[self._name]

    def variance(self) -> Array:
        return self.distribution.variance().values[self._name]

    def mode(self) -> Array:
        return self.distribution.mode().values[self._name]

    def poles(self, mode: Array) -> Array:
        poles = np.asarray(self.distribution.marginals()[self._name].logpdf(mode) == np.inf)
        # A share of 1 only mirrors the pole of a share of 0.
        of_shares = isinstance(self.distribution.variables[self._name].support, Simplex)
        return poles & (mode == 0) if of_shares else poles

    def marginal(self, entries: Array) -> Marginal:
        every = self.distribution.marginals()[self._name]
        some: Marginal = (
            every.entry(entries)
            if hasattr(every, "entry")
            else with_parameters(every, lambda values: np.ravel(values)[entries])
        )
        return some

    def scores(self, flat: Array, present: Array, rng: np.random.Generator) -> FactorScores:
        for scores in self.distribution.normal_scores({self._name: flat[:, self.indices]}, rng):
            yield self.indices.ravel()[scores.entries], scores.values, scores.given


def beta_factor(indices: Array, alpha: Array, beta: Array) -> Factor:
    """Independent Beta(alpha, beta) entries. All arrays have shape (B,)."""
    return DistributionFactor(indices, Beta(alpha, beta, pd.RangeIndex(len(indices))))


def dirichlet_factor(indices: Array, alpha: Array) -> Factor:
    """Independent Dirichlet(alpha) rows. Both arrays have shape (B, K)."""
    rows, categories = map(pd.RangeIndex, alpha.shape)
    shares = Dirichlet(alpha, categories, groups=rows)
    return DistributionFactor(indices, shares, f"Dirichlet({numbers(alpha)})")


@dataclass(frozen=True, eq=False, repr=False)
class LaidOutDistribution(Distribution):
    """A distribution of whatever variables a layout names, and not of those of a family."""

    layout: VariableLayout

    @property
    def variables(self) -> dict[str, Variable]:
        return self.layout.variables

    @property
    def coords(self) -> dict[str, pd.Index]:
        return self.layout.coords

    @abstractmethod
    def scale_variables(self) -> set[str]:
        """Those that serve to describe the others, as their variance does."""

    @abstractmethod
    def has_independent_entries(self, name: str) -> bool: ...


@dataclass(frozen=True, eq=False, repr=False)
class Product(LaidOutDistribution):
    """The product of factors that together cover each index of a layout once."""

    factors: tuple[Factor, ...]

    def __repr__(self) -> str:
        shown = [
            f"{', '.join(self.layout.names_at(factor.indices))} ~ {factor.description(self.layout)}"
            for factor in self.factors[:_MOST_SHOWN]
        ]
        return "; ".join(shown + ["..."] * (len(self.factors) > _MOST_SHOWN))

    def scale_variables(self) -> set[str]:
        scales = (factor.indices for factor in self.factors if factor.scales_others)
        return {name for indices in scales for name in self.layout.names_at(indices)}

    def has_independent_entries(self, name: str) -> bool:
        """The entries of a factor that share no first index are independent."""
        owners = self.layout.owners
        return all(
            (owners[factor.indices] == name).reshape(len(factor.indices), -1).sum(axis=1).max() <= 1
            for factor in self.factors
        )

    def log_density(self, point: Point) -> Array:
        return self.flat_log_density(self.layout.joined(point).astype(float))

    def flat_log_density(self, flat: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(sum(factor.log_density(flat) for factor in self.factors))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        flat = np.empty((*size, self.layout.size))
        for factor in self.factors:
            flat[..., factor.indices] = factor.sample(rng, flat)
        return self.layout.split(flat)

    def mean(self) -> Summary:
        return self._moment("mean", self._gathered(lambda factor: factor.mean()))

    def variance(self) -> Summary:
        return self._moment("variance", self._gathered(lambda factor: factor.variance()))

    def mode(self) -> Summary:
        mode = self._gathered(lambda factor: factor.mode())
        poles = self._gathered(lambda factor: factor.poles(mode[factor.indices]))
        return Summary(self.layout.split(mode), of_mode(mode, poles > 0, self._named))

    def marginals(self) -> dict[str, Marginal]:
        factor_at, entry_at = np.empty((2, self.layout.size), int)
        for number, factor in enumerate(self.factors):
            factor_at[factor.indices] = number
            entry_at[factor.indices.ravel()] = range(factor.indices.size)
        found: dict[str, Marginal] = {}
        for name, indices in self.layout.indices.items():
            factors, entries = np.asarray(factor_at[indices]), np.asarray(entry_at[indices])
            pieces = [(factors == number, self.factors[number]) for number in np.unique(factors)]
            found[name] = (
                pieces[0][1].marginal(entries)
                if len(pieces) == 1
                else Patchwork([(mask, factor.marginal(entries[mask])) for mask, factor in pieces])
            )
        return found

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        layout, flat = self.layout, self.layout.joined(draws)
        present = np.isin(layout.owners, list(draws))
        found: dict[tuple[str, str], list[tuple[Array, Array]]] = {}
        for factor in self.factors:
            if not present[factor.indices].any():
                continue
            for indices, values, given in factor.scores(flat, present, rng):
                for name in layout.names_at(indices):
                    own = layout.owners[indices] == name
                    entries = indices[own] - layout.indices[name].flat[0]
                    found.setdefault((name, given), []).append((values[:, own], entries))
        return [
            Scores(name, np.hstack([v for v, _ in some]), np.hstack([e for _, e in some]), given)
            for (name, given), some in found.items()
        ]

    def _gathered(self, summary: Callable[[Factor], Array]) -> Array:
        flat = np.empty(self.layout.size)
        with np.errstate(all="ignore"):
            for factor in self.factors:
                flat[factor.indices] = summary(factor)
        return flat

    def _moment(self, what: str, flat: Array) -> Summary:
        values, notes = of_moment(what, flat, self._named)
        return Summary(self.layout.split(values), notes)

    def _named(self, mask: Array) -> str:
        return listed(self.layout.entry_names(islice(np.flatnonzero(mask), _MOST_SHOWN + 1)))
