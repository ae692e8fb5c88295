"""p(φ | y) p(θ | y, φ), as one distribution of a model's variables and Deterministics."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.core.threads import blocks
from conjugacy.core.wording import listed
from conjugacy.inference.solve.integration import words
from conjugacy.inference.solve.integration.conditional import Batch, ConditionalModel
from conjugacy.inference.solve.integration.optimum import highest_point
from conjugacy.inference.solve.integration.quantities import Quantities
from conjugacy.inference.solve.integration.summaries import Summaries
from conjugacy.models.distributions.distribution import ON_ITS_OWN, Scores, Summary
from conjugacy.models.distributions.marginals import Marginal, marginal_scores
from conjugacy.models.distributions.product import LaidOutDistribution
from conjugacy.models.distributions.variable_layout import VariableLayout
from conjugacy.models.hierarchical.hyperposterior import Hyperposterior

_DRAWS, _NUMBERS_AT_ONCE = 100_000, 2_000_000
# One draw with more of a sum than this shows a tail too heavy for the average to be trusted.
_MOST_OF_A_SUM = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class IntegratedDistribution(LaidOutDistribution):
    """`layout` holds the model's variables, then any of the `quantities` derived from them."""

    layout: VariableLayout
    model: ConditionalModel
    outer: Hyperposterior
    quantities: Quantities
    summaries: Summaries

    def __repr__(self) -> str:
        return words.description(self.model.outer.names, self._inner)

    @property
    def _inner(self) -> list[str]:
        return [name for name in self.model.layout.variables if name not in self.model.outer.names]

    @property
    def derived(self) -> list[str]:
        return [name for name in self.variables if name not in self.model.layout.variables]

    def keeping(self, derived: Collection[str]) -> "IntegratedDistribution":
        """Without the other Deterministics."""
        kept = {n: v for n, v in self.variables.items() if n in derived or n not in self.derived}
        return replace(self, layout=VariableLayout(kept, self.coords))

    def scale_variables(self) -> set[str]:
        return set(self.model.outer.names if self._inner else ())

    def has_independent_entries(self, name: str) -> bool:
        return self.layout.indices[name].size == 1

    def log_density(self, point: Point) -> Array:
        """Of the model's own variables, which fix the Deterministics."""
        model, layout = self.model, self.model.layout
        flat = layout.joined({name: point[name] for name in layout.variables}).astype(float)
        rows = flat.reshape(-1, layout.size)

        def of_batch(batch: Batch) -> Array:
            own = batch.log_density - model.outer.log_jacobian(batch.outer)
            each = (g.log_density(rows[batch.rows, b.indices].T) for b, g in batch.given.items())
            return sum(each, own)

        values = layout.split(rows)
        found = np.concatenate(list(model.each(model.outer.coordinates(values), of_batch)))
        for name, variable in layout.variables.items():
            found[
                ~variable.support.contains(values[name]).reshape(len(rows), -1).all(axis=1)
            ] = -np.inf
        return np.reshape(found - self.outer.grid.log_mass, flat.shape[:-1])

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        outer = self.outer.from_normal(
            list(rng.standard_normal((self.outer.dimensions, np.prod(size, dtype=int))))
        )
        seed = int(rng.integers(2**63))

        def drawn(batch: Batch) -> dict[str, Array]:
            # Each batch has its own stream, as threads take them in any order.
            own = np.random.default_rng([seed, batch.rows.start])
            return self.model.whole(batch, lambda given: given.sample(own))

        parts = list(self.model.each(outer, drawn))
        values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        values = self.quantities.derived(list(self.variables), values)
        return {name: each.reshape((*size, *self.shape(name))) for name, each in values.items()}

    def mean(self) -> Summary:
        return self._moment("mean", 0)

    def variance(self) -> Summary:
        return self._moment("variance", 1)

    def _moment(self, what: str, which: int) -> Summary:
        found = self.summaries.moments | self._drawn_moments
        flat = np.concatenate([found[name][which] for name in self.variables])
        lacking = ~np.isfinite(flat)
        named = listed(self.layout.entry_names(islice(np.flatnonzero(lacking), 7)))
        notes = [words.NO_MOMENT.format(moment=what, entries=named)] if lacking.any() else []
        if drawn := list(self._drawn_moments):
            notes.append(words.DRAWN.format(moment=what, names=listed(drawn), draws=_DRAWS))
        return Summary(self.layout.split(np.where(lacking, np.nan, flat)), tuple(notes))

    @cached_property
    def _drawn_moments(self) -> dict[str, tuple[Array, Array]]:
        names = [name for name in self.variables if name not in self.summaries.moments]
        if not names:
            return {}
        rng, layout = (
            np.random.default_rng(0),
            VariableLayout({n: self.variables[n] for n in names}, self.coords),
        )
        origin = np.median(layout.joined(self.sample(rng, (99,))), axis=0)
        total, sums, largest = 0.0, np.zeros((2, layout.size)), np.zeros((2, layout.size))
        with np.errstate(all="ignore"):
            for part in blocks(_DRAWS, 1 + _NUMBERS_AT_ONCE // self.layout.size):
                offsets = layout.joined(self.sample(rng, (part.stop - part.start,))) - origin
                sizes, total = np.array([np.abs(offsets), offsets**2]), total + offsets.sum(axis=0)
                sums, largest = sums + sizes.sum(axis=1), np.maximum(largest, sizes.max(axis=1))
            moments = np.array([origin + total / _DRAWS, sums[1] / _DRAWS - (total / _DRAWS) ** 2])
            # Without a variance, the error of an average is not known.
            moments[:, ~(largest[1] <= _MOST_OF_A_SUM * sums[1])] = np.nan
        return {name: (*moments[:, at.ravel()],) for name, at in layout.indices.items()}

    def mode(self) -> Summary:
        return self._mode

    @cached_property
    def _mode(self) -> Summary:
        found = self.optimum_of(self.model, words.NO_MODE)
        usual = self.model.outer.values(self._some_outer(400)) if self._inner else {}
        ends = {name: np.quantile(each, [0.01, 0.99], axis=0) for name, each in usual.items()}
        far = [
            name
            for name, (low, high) in ends.items()
            if np.any((found.values[name] < low) | (found.values[name] > high))
        ]
        return Summary(found.values, (words.FAR_MODE.format(names=listed(far)),)) if far else found

    def _some_outer(self, count: int) -> Array:
        """Coordinates (d, count) spread over the mass, the same each time."""
        scores = np.random.default_rng(0).standard_normal((self.outer.dimensions, count))
        return self.outer.from_normal(list(scores))

    def optimum_of(self, model: ConditionalModel, lacking: str) -> Summary:
        """The highest point of a density in the same variables, or else NaN with that note."""
        found = highest_point(model, self._some_outer(40))
        if found is None:
            return Summary(self.layout.split(np.full(self.layout.size, np.nan)), (lacking,))
        values = self.quantities.derived(list(self.variables), found)
        return Summary({name: each[0, ...] for name, each in values.items()})

    def marginals(self) -> dict[str, Marginal]:
        return {name: self.summaries.marginal(name, self.shape(name)) for name in self.variables}

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        """The outer parameters, each given those before it. Then the inner ones, given those.

        Whatever lacks what it would be given has no independent score, and is judged on its own.
        """
        model, count = self.model, len(next(iter(draws.values())))
        outer = (
            model.outer.coordinates(draws)
            if {*draws} & {*model.outer.names}
            else np.zeros((0, count))
        )
        known = int(np.cumprod(~np.isnan(outer[:, 0])).sum())
        found = list(self._outer_scores(outer[:known])) if known else []
        if known == self.outer.dimensions:
            found += self._inner_scores(outer, model.layout.joined(draws).astype(float), rng)
        alone = [name for name in draws if name not in {scores.variable for scores in found}]
        if not found:
            first = marginal_scores(self.marginals()[alone[0]], draws[alone[0]], rng).reshape(
                count, -1
            )
            entries = np.flatnonzero(~np.isnan(first[0]))[:1]
            found.append(Scores(alone.pop(0), first[:, entries], entries, ON_ITS_OWN))
        return found + [Scores(n, np.zeros((count, 0)), np.arange(0), ON_ITS_OWN) for n in alone]

    def _outer_scores(self, outer: Array) -> Iterator[Scores]:
        layout = self.model.outer.layout
        for k, scores in enumerate(self.outer.to_normal(outer)):
            name = str(layout.owners[k])
            given = words.given(layout.entry_names(range(k)))
            yield Scores(name, scores[:, None], k - layout.indices[name].ravel()[:1], given)

    def _inner_scores(
        self, outer: Array, flat: Array, rng: np.random.Generator
    ) -> Iterator[Scores]:
        layout, seed = self.model.layout, int(rng.bit_generator.seed_seq.generate_state(1)[0])
        present = [
            block for block in self.model.blocks if not np.isnan(flat[0, block.indices]).any()
        ]
        if not present:
            return

        def scored(batch: Batch) -> Array:
            own = np.random.default_rng([seed, batch.rows.start])
            return np.vstack(
                [batch.given[b].scores(flat[batch.rows, b.indices].T, own) for b in present]
            )

        # Outer parameters so far out that nothing can be computed have shown up already.
        scores = np.nan_to_num(np.hstack(list(self.model.each(outer, scored))).T, nan=1e6)
        indices = np.concatenate([block.scored for block in present])
        given = words.given(self.model.outer.names, others=True)
        for name in layout.names_at(indices):
            own = layout.owners[indices] == name
            yield Scores(name, scores[:, own], indices[own] - layout.indices[name].flat[0], given)
