"""Distributions of one variable whose entries are independent: one number, or one per group."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.wording import counted, numbers, quoted
from conjugacy.models.distributions.distribution import (
    Distribution,
    Scores,
    Summary,
    Variable,
    which,
)
from conjugacy.models.distributions.marginals import Marginal, marginal_scores
from conjugacy.models.distributions.notes import of_mode, of_moment
from conjugacy.models.distributions.supports import Positive, Real, Unit

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

_GRID = np.linspace(0, 1, 65)[:, None]


class IndependentEntries(Distribution):
    """All that follows from the marginal alone. A subclass adds draws, moments and the mode."""

    name: str
    support: Real
    groups: pd.Index | None

    @property
    @abstractmethod
    def marginal(self) -> Marginal:
        """The distribution of each entry. Its parameters have shape (), or (G,) with `groups`."""

    @property
    def variables(self) -> dict[str, Variable]:
        return {self.name: Variable(tuple(self.coords), self.support)}

    @property
    def coords(self) -> dict[str, pd.Index]:
        return {} if self.groups is None else {"group": self.groups}

    def log_density(self, point: Point) -> Array:
        return over_groups(self.marginal.logpdf(point[self.name]), self.groups)

    def marginals(self) -> dict[str, Marginal]:
        return {self.name: self.marginal}

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        return [independent_scores(self.name, self.marginal, draws[self.name], rng)]


class Independent(IndependentEntries):
    """A frozen continuous SciPy distribution, as the prior or posterior of the variable `name`.

    Its parameters are numbers or, with `groups`, may hold one value for each group.

    >>> from scipy import stats
    >>> Independent("bound", stats.pareto(3, scale=2))
    pareto(3, scale=2)
    >>> bounds = Independent("bound", stats.pareto([3, 1], scale=2), pd.Index(["A", "B"]))
    >>> bounds.mode().values
    {'bound': array([2., 2.])}
    >>> bounds.mean().values
    {'bound': array([ 3., nan])}
    >>> print(*bounds.mean().notes)  # doctest: +ELLIPSIS
    The mean of bound for 'B' does not exist: the tails are too heavy. ...
    """

    def __init__(
        self, name: str, distribution: "rv_frozen", groups: pd.Index | None = None
    ) -> None:
        from conjugacy.models.distributions.scipy_variables import as_frozen

        distribution = as_frozen(distribution)
        self.name, self.groups = name, None if groups is None else pd.Index(groups)
        self._shape = () if groups is None else (len(groups),)
        self._given, self._frozen = distribution, _broadcast(name, distribution, self._shape)
        self.support = _support(name, self._frozen)

    def __repr__(self) -> str:
        frozen = self._given
        if hasattr(frozen.dist, "variable"):
            return str(frozen.dist.variable)
        named = (f"{name}={numbers(values)}" for name, values in frozen.kwds.items())
        return f"{frozen.dist.name}({', '.join([*map(numbers, frozen.args), *named])})"

    @property
    def marginal(self) -> "rv_frozen":
        return self._frozen

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        return {self.name: np.asarray(self._frozen.rvs((*size, *self._shape), random_state=rng))}

    def mean(self) -> Summary:
        return self._moment("mean", self._frozen.mean())

    def variance(self) -> Summary:
        return self._moment("variance", self._frozen.var())

    def mode(self) -> Summary:
        with np.errstate(all="ignore"):
            mode = _highest_point(with_parameters(self._frozen, np.ravel)).reshape(self._shape)
            pole = self._frozen.logpdf(mode) == np.inf
        return Summary({self.name: mode}, of_mode(mode, pole, self._named))

    def _moment(self, moment: str, values: Array) -> Summary:
        values, notes = of_moment(moment, values, self._named)
        return Summary({self.name: values}, notes)

    def _named(self, mask: Array) -> str:
        return self.name + which(mask, self.groups)


def over_groups(terms: Array, groups: pd.Index | None) -> Array:
    """The sum of a log density's terms over the last axis, if that stands for groups."""
    return np.asarray(terms if groups is None else terms.sum(axis=-1))


def independent_scores(
    name: str, marginal: Marginal, draws: Array, rng: np.random.Generator, given: str = ""
) -> Scores:
    """The scores of a variable whose entries are independent, with these marginals."""
    values = marginal_scores(marginal, np.asarray(draws, dtype=float), rng).reshape(len(draws), -1)
    return Scores(name, values, np.arange(values.shape[1]), given)


def with_parameters(frozen: "rv_frozen", change: Callable[[Array], Array]) -> "rv_frozen":
    """A frozen SciPy distribution of the same family, with each parameter changed."""
    return frozen.dist(*map(change, frozen.args), **{k: change(v) for k, v in frozen.kwds.items()})


def _broadcast(name: str, frozen: "rv_frozen", shape: tuple[int, ...]) -> "rv_frozen":
    """The distribution with every parameter in this shape."""
    from scipy import stats

    if not isinstance(getattr(frozen, "dist", None), stats.rv_continuous):
        raise ValueError(
            f"{quoted(name)} needs a frozen continuous SciPy distribution, such as "
            f"scipy.stats.gamma(3, scale=2); got {type(getattr(frozen, 'dist', frozen)).__name__}."
        )
    for values in (*frozen.args, *frozen.kwds.values()):
        if np.shape(values) not in ((), shape, (1,) * len(shape)):
            groups = counted(shape[0], "group") if shape else "no groups="
            raise ValueError(
                f"A parameter of {name} has shape {np.shape(values)}, with {groups}. "
                "Give one number, or one for each group."
            )
    # With no parameter, as in norm(), nothing would carry the shape.
    frozen = frozen if frozen.args or frozen.kwds else frozen.dist(loc=0.0)
    return with_parameters(frozen, lambda values: np.full(shape, values))


def _support(name: str, frozen: "rv_frozen") -> Real:
    """The unit interval if that is the range, or else the positive numbers or the reals."""
    low, high = frozen.support()
    if np.isnan(low).any():
        raise ValueError(f"SciPy's {frozen.dist.name} does not allow the parameters of {name}.")
    if np.all(low == 0) and np.all(high == 1):
        return Unit()
    return Positive() if np.all(low >= 0) else Real()


def _highest_point(frozen: "rv_frozen") -> Array:
    """The mode of each entry, shape (G,), or NaN where the highest density is tied.

    SciPy gives no mode, so a grid of quantiles closes in on it, by a factor of 32 at each pass.
    """

    def heights(levels: Array) -> Array:
        logs = frozen.logpdf(frozen.ppf(levels))
        return np.where(np.isnan(logs), -np.inf, logs)

    first = heights(_GRID)
    low, high = np.zeros(first.shape[1]), np.ones(first.shape[1])
    for _ in range(7):
        levels = low + _GRID * (high - low)
        best = np.take_along_axis(levels, heights(levels).argmax(axis=0)[None], 0)[0]
        low, high = np.clip(best + np.outer([-1, 1], high - low) * _GRID[1], 0, 1)
    tied = (first == first.max(axis=0)).sum(axis=0) > 1
    return np.where(tied, np.nan, _vertex(frozen, frozen.ppf(best)))


def _vertex(frozen: "rv_frozen", peak: Array) -> Array:
    """Heights place a smooth peak to only half the digits. A parabola through three gives more."""
    h = 2e-5 * (frozen.ppf(0.75) - frozen.ppf(0.25))
    left, middle, right = frozen.logpdf(peak + np.outer([-1, 0, 1], h))
    step = h / 2 * (left - right) / (left - 2 * middle + right)
    # A longer step means a corner or an edge, which the heights have already found.
    return np.asarray(peak + np.where(np.abs(step) < h / 50, step, 0))
