"""The moments and the marginals of each quantity, averaged over the outer parameters."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.inference.solve.integration.conditional import Batch, ConditionalModel
from conjugacy.inference.solve.integration.quantities import Quantities
from conjugacy.models.distributions.marginals import (
    DelegatingMarginal,
    Marginal,
    Patchwork,
    marginal_entry,
)
from conjugacy.models.distributions.supports import Positive, Real, Unit
from conjugacy.models.distributions.tabulated import DEPTH, QuadratureError, TabulatedMarginal
from conjugacy.models.hierarchical.components import Components
from conjugacy.models.hierarchical.grid import Grid
from conjugacy.models.hierarchical.hyperposterior import Hyperposterior
from conjugacy.models.hierarchical.mixture import ORDERS, Levels, QuadratureMixture, refined

# A moment is trusted if the nodes this far below the peak give no more than this share of it.
_FAR_DEPTH, _FAR_SHARE = 24.0, 2e-3
_CDF_TOLERANCE, _MOST_NODES, _MOST_TABLES = 2e-5, 60_000, 3000
_MOST_TABULATED = 6
_SHARES = np.array([0.005, 0.15, 0.5, 0.85, 0.995])
# How far a coarser rule may move a smooth moment, in sds. With three parameters it is very coarse.
_ROUGH = (2e-3, 0.2)


class Summaries:
    """Each variable's entries are flat. What quadrature cannot give is NaN."""

    def __init__(self, model: ConditionalModel, outer: Hyperposterior, each: Quantities) -> None:
        self._model, self._outer, self._quantities = model, outer, each
        self._marginals: dict[str, Marginal] = {}
        self._tried: dict[Levels | Grid, dict[str, Array]] = {}

    @cached_property
    def moments(self) -> dict[str, tuple[Array, Array]]:
        """The means and the variances, but for a Deterministic that the grid cannot follow.

        They come from the grid's own nodes, which reach far into the tails.
        """
        nodes, weights = self._rules()
        (origins,) = self._model.each(nodes[:, [weights[0].argmax()]], self._given)
        origin = self._stacked(origins)[0]

        def sums(batch: Batch) -> Array:
            """Of the offsets from the peak's means, their sizes and their squares, by each rule."""
            means, variances = self._stacked(self._given(batch))
            offsets = means - origin
            sizes = np.abs(offsets) + np.sqrt(np.where(np.isfinite(variances), variances, 0))
            return np.asarray(
                np.array([offsets, sizes, offsets**2 + variances]) @ weights[:, batch.rows].T
            )

        with np.errstate(all="ignore"):
            whole, far, coarse = np.moveaxis(
                reduce(np.add, self._model.each(nodes, sums, self._numbers(origins))), -1, 0
            )
            _, has_mean, has_variance = far <= _FAR_SHARE * whole
            mean = np.where(has_mean, origin[:, 0] + whole[0], np.nan)
            variance = np.where(
                has_variance & has_mean, np.maximum(whole[2] - whole[0] ** 2, 0), np.nan
            )
            moved = np.maximum(
                abs(coarse - whole)[0] / np.sqrt(variance), abs(coarse - whole)[2] / variance
            )
            is_rough = (moved > _ROUGH[self._outer.dimensions > 2]) & (variance > 1e-24 * mean**2)
        ends = np.cumsum([len(means) for means, _ in origins.values()])[:-1]
        parts = zip(origins, *(np.split(x, ends) for x in (mean, variance, is_rough)), strict=True)
        return {
            name: (m, v)
            for name, m, v, rough in parts
            if not self._quantities.may_jump(name, rough.any())
        }

    def _rules(self) -> tuple[Array, Array]:
        """Nodes, and three rows of weights: the whole rule, its far part, and a coarser rule."""
        grid = self._outer.grid
        # Every other node vouches for the grid, so those are enough where nodes are many.
        grid = grid.halved() if grid.heights.ndim > 2 else grid
        depths = grid.heights.max() - grid.heights
        coarse = grid.weights * (np.indices(depths.shape) % 2 == 0).all(axis=0)
        weights = [
            grid.weights,
            grid.weights * ((depths > _FAR_DEPTH) | grid.brink),
            coarse / coarse.sum(),
        ]
        return grid.nodes[:, depths < DEPTH + 6], np.array(weights)[:, depths < DEPTH + 6]

    def _numbers(self, moments: dict[str, tuple[Array, Array]]) -> int:
        return self._quantities.numbers + 3 * len(self._stacked(moments)[0])

    @staticmethod
    def _stacked(moments: dict[str, tuple[Array, Array]]) -> list[Array]:
        return [np.vstack(each) for each in zip(*moments.values(), strict=True)]

    def _given(self, batch: Batch) -> dict[str, tuple[Array, Array]]:
        """The mean and the variance (entries, batch) given the outer parameters."""
        each = self._quantities
        fixed = each.derived(each.of_outer, self._model.outer.values(batch.outer))
        flat = {name: values.reshape(len(values), -1).T for name, values in fixed.items()}
        found = {name: (values, np.zeros(values.shape)) for name, values in flat.items()}
        return found | {name: parts.moments() for name, parts in each.components(batch).items()}

    def marginal(self, name: str, shape: tuple[int, ...]) -> Marginal:
        """Tabulated when it is first asked for anything."""
        return self._marginals.setdefault(
            name, _Deferred(partial(self._marginal, name, shape), shape)
        )

    def _marginal(self, name: str, shape: tuple[int, ...]) -> Marginal:
        entries, pieces = np.arange(np.prod(shape, dtype=int)).reshape(shape), []
        with np.errstate(all="ignore"):
            if name in self._quantities.mixed:
                with suppress(QuadratureError):
                    mask, marginal = self._mixed(name)
                    pieces.append((mask.reshape(shape), marginal))
            elif name in self._quantities.of_outer and entries.size <= _MOST_TABULATED:
                for entry in entries.flat:
                    with suppress(QuadratureError):
                        pieces.append((np.asarray(entries == entry), self._of_outer(name, entry)))
        if len(pieces) == 1 and pieces[0][0].all():
            return replace(pieces[0][1], columns=entries)
        rest = ~np.any([np.zeros(shape, bool), *(mask for mask, _ in pieces)], axis=0)
        return Patchwork([*pieces, (np.asarray(rest), _Unknown())])

    def _of_outer(self, name: str, entry: int) -> TabulatedMarginal:
        space, column = self._model.outer, np.zeros(1, int)
        if name in space.names:
            k = int(space.layout.indices[name].flat[entry])
            return TabulatedMarginal(self._outer.marginal(k), column, space.supports[k])

        def function(outer: Array) -> Array:
            values = self._quantities.derived([name], space.values(outer.reshape(len(outer), -1)))
            return values[name].reshape(*outer.shape[1:], -1)[..., entry]

        seen = function(self._outer.grid.nodes[:, self._outer.grid.weights > 1e-16])
        support = Real() if seen.min() <= 0 else Unit() if seen.max() <= 1 else Positive()
        table = self._outer.table_of(lambda outer: support.unconstrain(function(outer)))
        return TabulatedMarginal(table, column, support)

    def _mixed(self, name: str) -> tuple[Array, TabulatedMarginal]:
        """A mask of the entries that vary given the outer parameters, and their marginals."""
        if not (varies := self._varying[name]).any():
            raise QuadratureError
        if self._shared is None:
            # One quantity, such as a ratio with heavy tails, must not cost the others theirs.
            mixture = self._settled([name])
            components = self._components(mixture, {name: varies})[name]
        else:
            mixture, components = self._shared[0], self._shared[1][name].take(varies)
        table = components.blended(mixture).mixed(mixture.weights)
        return varies, TabulatedMarginal(table, np.arange(varies.sum()), components.support)

    @cached_property
    def _shared(self) -> tuple[QuadratureMixture, dict[str, Components]] | None:
        """A rule that serves every quantity, if there is one, and their components at its nodes."""
        with suppress(QuadratureError):
            mixture = self._settled(list(self._probes))
            return mixture, self._components(mixture)
        return None

    @cached_property
    def _varying(self) -> dict[str, Array]:
        return {
            name: ((each.widths > 0) & np.isfinite(each.parameters).all(axis=0)).all(axis=1)
            for name, each in self._components(self._gauss((0,) * self._outer.dimensions)).items()
        }

    def _gauss(self, levels: Levels) -> QuadratureMixture:
        # Each node of the earlier parameters needs a table of the last.
        if np.prod([ORDERS[level] for level in levels[:-1]]) > _MOST_TABLES:
            raise QuadratureError
        return self._outer.gauss_mixture(levels)

    def _components(
        self, mixture: QuadratureMixture, entries: dict[str, Array] | None = None
    ) -> dict[str, Components]:
        if len(mixture.weights) > _MOST_NODES:
            raise QuadratureError

        def chosen(batch: Batch) -> dict[str, Components]:
            found = self._quantities.components(batch)
            return found if entries is None else {n: found[n].take(entries[n]) for n in entries}

        parts = list(self._model.each(mixture.nodes, chosen, self._quantities.numbers))
        return {
            name: replace(first, parameters=np.dstack([part[name].parameters for part in parts]))
            for name, first in parts[0].items()
        }

    @cached_property
    def _probes(self) -> dict[str, tuple[Array, Array]]:
        """The entries of each quantity that differ most, and the points at which to try them."""
        rough, found = self._gauss((1,) * self._outer.dimensions), {}
        for name, components in self._components(rough).items():
            if len(varying := np.flatnonzero(self._varying[name])):
                at = varying[_extremes(components.take(varying), rough.weights)]
                found[name] = at, _across(components.take(at), rough.weights)
        return found

    def _cdfs(self, rule: Levels | Grid) -> dict[str, Array]:
        """At the probes, by a Gauss rule or by a grid's own."""
        if rule not in self._tried:
            mixture = self._mixture(rule)
            found = self._components(mixture, {name: at for name, (at, _) in self._probes.items()})
            self._tried[rule] = {
                name: np.ravel(found[name].blended(mixture).cdf(x) @ mixture.weights)
                for name, (_, x) in self._probes.items()
            }
        return self._tried[rule]

    def _mixture(self, rule: Levels | Grid) -> QuadratureMixture:
        if isinstance(rule, Grid):
            return QuadratureMixture.of(rule.nodes, rule.weights)
        return self._gauss(rule)

    def _settled(self, names: list[str]) -> QuadratureMixture:
        """The coarsest rule that a finer one agrees with, on these quantities."""

        def cdfs(rule: Levels | Grid) -> Array:
            return np.concatenate([self._cdfs(rule)[name] for name in names])

        grid = self._outer.grid
        with suppress(QuadratureError):
            return self._mixture(refined(cdfs, lambda _: _CDF_TOLERANCE, len(grid.nodes)).levels)
        # Between two peaks the quantiles leap, which spoils a Gauss rule but not the grid's own.
        if not np.abs(cdfs(grid) - cdfs(grid.halved())).max() < 10 * _CDF_TOLERANCE:
            raise QuadratureError
        return self._mixture(grid)


def _extremes(components: Components, weights: Array) -> Array:
    """The entries that lie lowest and highest, are narrowest and widest, and that φ moves most."""
    peaks, widths = components.at_score(0.0), components.widths
    moves = np.abs(peaks - (peaks @ weights)[:, None]) / widths
    traits = np.array(
        [peaks, widths, -peaks, -widths, moves, np.abs(np.log(widths / widths[:, :1]))]
    )
    return np.unique((traits @ weights).argmax(axis=1))


def _across(components: Components, weights: Array) -> Array:
    """Points (n, entries, 1) through each mixture, near its centre, and on its narrow parts."""
    offsets = np.array([-3, -1.5, -0.5, -0.1, -0.02, 0.05, 0.25, 1, 2, 4])[:, None]
    peaks, widths = components.at_score(0.0), components.widths
    order = np.argsort(peaks, axis=1)
    ranks = (weights[order].cumsum(axis=1)[..., None] < _SHARES).sum(axis=1)
    flanks = np.take_along_axis(peaks + widths, np.take_along_axis(order, ranks, 1), 1)
    return np.vstack([peaks @ weights + offsets * (widths @ weights), flanks.T])[..., None]


@dataclass(frozen=True)
class _Deferred(DelegatingMarginal):
    find: Callable[[], Marginal]
    shape: tuple[int, ...]

    @cached_property
    def found(self) -> Marginal:
        return self.find()

    def _apply(self, method: str, x: Floats) -> Array:
        return np.asarray(getattr(self.found, method)(x))

    def entry(self, index: int) -> Marginal:
        return marginal_entry(self.found, self.shape, index)


class _Unknown(DelegatingMarginal):
    def _apply(self, method: str, x: Floats) -> Array:
        return np.full(np.shape(x), np.nan)

    def entry(self, index: int) -> Marginal:
        return self
