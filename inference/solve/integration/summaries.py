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
from conjugacy.models.hierarchical.hyperposterior import Hyperposterior
from conjugacy.models.hierarchical.mixture import ORDERS, Levels, QuadratureMixture, refined

# A moment is trusted if the nodes this far below the peak give no more than this share of it.
_FAR_DEPTH, _FAR_SHARE = 24.0, 2e-3
_CDF_TOLERANCE, _MOST_NODES, _MOST_TABLES = 2e-5, 60_000, 3000
_MOST_TABULATED = 6
# How far a coarser rule may move a smooth moment, in sds. With three parameters it is very coarse.
_ROUGH = (2e-3, 0.2)


class Summaries:
    """Each variable's entries are flat. What quadrature cannot give is NaN."""

    def __init__(self, model: ConditionalModel, outer: Hyperposterior, each: Quantities) -> None:
        self._model, self._outer, self._quantities = model, outer, each
        self._marginals: dict[str, Marginal] = {}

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
        if self._mixture is None or not (varies := self._varying[name]).any():
            raise QuadratureError
        components, weights = self._mixture[0][name], self._mixture[1]
        table = components.take(varies).blended(weights).mixed(weights)
        return varies, TabulatedMarginal(table, np.arange(varies.sum()), components.support)

    @cached_property
    def _varying(self) -> dict[str, Array]:
        found, _ = self._components(self._outer.gauss_mixture((0,) * self._outer.dimensions))
        return {
            name: ((each.widths > 0) & np.isfinite(each.parameters).all(axis=0)).all(axis=1)
            for name, each in found.items()
        }

    def _components(
        self, mixture: QuadratureMixture, entries: dict[str, Array] | None = None
    ) -> tuple[dict[str, Components], Array]:
        """At some nodes, with their weights."""
        if len(mixture.weights) > _MOST_NODES:
            raise QuadratureError

        def chosen(batch: Batch) -> dict[str, Components]:
            found = self._quantities.components(batch)
            return found if entries is None else {n: found[n].take(entries[n]) for n in entries}

        parts = list(self._model.each(mixture.nodes, chosen, self._quantities.numbers))
        return {
            name: replace(first, parameters=np.dstack([part[name].parameters for part in parts]))
            for name, first in parts[0].items()
        }, mixture.weights

    @cached_property
    def _mixture(self) -> tuple[dict[str, Components], Array] | None:
        """The coarsest that a finer one agrees with, on the entries that differ most."""
        rough, weights = self._components(self._outer.gauss_mixture((1,) * self._outer.dimensions))
        varying = {name: np.flatnonzero(mask) for name, mask in self._varying.items() if mask.any()}
        probes = {
            name: at[_extremes(rough[name].take(at), weights)] for name, at in varying.items()
        }
        points = {name: _across(rough[name].take(at), weights) for name, at in probes.items()}

        def cdfs(mixture: QuadratureMixture) -> Array:
            found, weights = self._components(mixture, probes)
            each = (found[name].blended(weights).cdf(x) @ weights for name, x in points.items())
            return np.concatenate(list(map(np.ravel, each)))

        def gauss(levels: Levels) -> QuadratureMixture:
            # Each node of the earlier parameters needs a table of the last.
            if np.prod([ORDERS[level] for level in levels[:-1]]) > _MOST_TABLES:
                raise QuadratureError
            return self._outer.gauss_mixture(levels)

        grid = self._outer.grid
        with suppress(QuadratureError):
            settled = refined(
                lambda levels: cdfs(gauss(levels)), lambda _: _CDF_TOLERANCE, len(grid.nodes)
            )
            return self._components(gauss(settled.levels))
        # Between two peaks the quantiles leap, which spoils a Gauss rule but not the grid's own.
        with suppress(QuadratureError):
            fine, coarse = (QuadratureMixture.of(g.nodes, g.weights) for g in (grid, grid.halved()))
            if np.abs(cdfs(fine) - cdfs(coarse)).max() < 10 * _CDF_TOLERANCE:
                return self._components(fine)
        return None


def _extremes(components: Components, weights: Array) -> Array:
    """The entries that lie lowest and highest, are narrowest and widest, and that φ moves most."""
    peaks, widths = components.at_score(0.0), components.widths
    moves = np.abs(peaks - (peaks @ weights)[:, None]) / widths
    traits = np.array(
        [peaks, widths, -peaks, -widths, moves, np.abs(np.log(widths / widths[:, :1]))]
    )
    return np.unique((traits @ weights).argmax(axis=1))


def _across(components: Components, weights: Array) -> Array:
    """Points (n, entries, 1) through each mixture, and close to its centre, where it may spike."""
    offsets = np.array([-3, -1.5, -0.5, -0.1, -0.02, 0.05, 0.25, 1, 2, 4])[:, None]
    centre, width = components.at_score(0.0) @ weights, components.widths @ weights
    return np.asarray(centre + offsets * width)[..., None]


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
