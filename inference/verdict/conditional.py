"""Draws scored by a model's log density alone, within a budget of work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array, sd
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict import words
from conjugacy.inference.verdict.conditional_directions import Direction, Directions
from conjugacy.inference.verdict.conditional_scores import (
    POINTS,
    LineMasses,
    line_masses,
    step_along,
)
from conjugacy.inference.verdict.findings import Finding, impossible
from conjugacy.inference.verdict.health import LEAST_DRAWS
from conjugacy.inference.verdict.panel import (
    Column,
    ConditionalPanel,
    ScorePanel,
    rank_scores,
    tie_breaker,
)
from conjugacy.inference.verdict.rounding import Precisions

# In the rough nanoseconds of `ModelDensity.cost`: the work allowed for each draw, and the
# bookkeeping for each evaluation.
_BUDGET, _OVERHEAD = 250_000.0, 150.0
_LEAST_SCORED = 1000
_GIVEN = "given the other parameters"
# Rounding of up to this many steps, as a root mean square, changes no test.
_HARMLESS_ROUNDING = 0.15


@dataclass(frozen=True)
class Scored:
    """A panel, with what stands against trusting it: `faults` void it, and `doubts` bar a pass.

    `waiting` counts the suspect directions that later rounds would score.
    """

    panel: ConditionalPanel
    faults: list[str]
    doubts: list[str]
    waiting: int


class PlacedDraws:
    """Draws of every free variable, as positions in a model's unconstrained coordinates."""

    def __init__(self, draws: Draws, density: ModelDensity, precisions: Precisions) -> None:
        self._draws, self.density = draws, density
        self._flat = {name: values.astype(float) for name, values in draws.flat.items()}
        self._widths = {
            name: precisions[name].width(np.abs(values)) * (name not in density.discrete)
            for name, values in self._flat.items()
        }
        self.positions = density.positions(self._flat)
        self._heights = density.log_density(self.positions)
        self._unusable = ~(np.isfinite(self.positions).all(axis=1) & np.isfinite(self._heights))
        # Each draw, moved by its rounding towards the middle of the draws.
        self._inward = density.positions(
            {
                name: values + self._widths[name] * np.sign((values / len(values)).sum(0) - values)
                for name, values in self._flat.items()
            }
        )

    def impossible(self) -> list[Finding]:
        """Draws that the model rules out, by more than their rounding."""
        density, findings = self.density, []
        returned = density.values(self.positions)
        for name, values in self._flat.items():
            own = density.owners == name
            lost = ~(np.isfinite(self.positions[:, own]) | np.isfinite(self._inward[:, own]))
            # A transform also hides a broken constraint, such as shares that do not sum to 1.
            slack = 1e-5 * np.abs(values) + 1e-5 * sd(values) + self._slack(name)
            with np.errstate(invalid="ignore"):
                bad = (np.abs(returned[name] - values) > slack) & (name not in density.circular)
            bad[self._unusable] = False
            if lost.shape[1] == values[0].size:
                bad |= lost.reshape(values.shape)
            else:
                bad[lost.any(axis=1)] = True
            if bad.any():
                requirement = "a value that the model allows"
                findings.append(impossible(self._draws, density.space, name, bad, requirement))
        ruled_out = np.flatnonzero((self._heights == -np.inf) & np.isfinite(self.positions).all(1))
        if not findings and len(ruled_out):
            ruled_out = ruled_out[density.log_density(self._inward[ruled_out]) == -np.inf]
            findings += [self._of_zero_density(ruled_out)] if len(ruled_out) else []
        return findings

    def _slack(self, name: str) -> Array:
        widths = self._widths[name]
        return np.asarray(widths.sum(axis=tuple(range(1, widths.ndim)), keepdims=True))

    def _of_zero_density(self, rows: Array) -> Finding:
        """Blame the first variable whose value from a possible draw would mend the draw."""
        density, usable = self.density, np.flatnonzero(~self._unusable)
        names = list(self._flat)
        if len(usable):
            own = density.owners == np.array(names)[:, None]
            mended = np.where(own, self.positions[usable[0]], self.positions[rows[0]])
            names = [names[int(density.log_density(mended).argmax())]]
        bad = np.zeros(self._flat[names[0]].shape, dtype=bool)
        bad[rows] = True
        requirement = "where the model's density is not 0"
        return impossible(self._draws, density.space, names[0], bad, requirement)

    def on_a_bound(self) -> str | None:
        """Why no draw can be scored, if some are possible only within their rounding."""
        if not self._unusable.any():
            return None
        lost = ~np.isfinite(self.positions).all(axis=0)
        which = f" of {self.density.owners[lost.argmax()]}" if lost.any() else ""
        return words.ON_A_BOUND.format(count=self._unusable.sum(), which=which)

    def rounds(self) -> Iterator[Scored]:
        """Scores of every direction if that is cheap. Otherwise the most suspect, a few a round."""
        density, size, rng = self.density, self._draws.size, tie_breaker(self._draws)
        signs, coordinates = self.signs, self._ranks()
        ranks, movable = coordinates.columns, ~np.isin(density.owners, density.discrete)
        directions = Directions(self.positions.reshape(*size, -1), movable)
        for chosen, stride, waiting in self._plan(directions):
            rows = np.arange(len(self.positions)).reshape(size)[:, ::stride]
            z, columns = np.empty((2, len(chosen), rows.size)), []
            faults, doubts = [], []
            for i, direction in enumerate(chosen):
                j = direction.coordinate
                guess = directions.vectors(direction)[rows.ravel()] * signs[j]
                masses, blur = self._along(guess, rows.ravel(), j, rng)
                z[:, i] = masses.scores(rng), masses.scores(rng)
                conditional = direction.alone and density.size > 1
                columns.append(ranks[j] if conditional else replace(ranks[j], given=""))
                if blur > _HARMLESS_ROUNDING:
                    faults.append(words.BLURRED.format(name=ranks[j].name(density.space)))
                if _hardly_falls(masses, z[0, i]):
                    doubts.append(words.FLAT.format(name=ranks[j].name(density.space)))
            first, second = z.reshape(2, len(chosen), *rows.shape)
            panel = ConditionalPanel(
                first,
                columns + ranks,
                0,
                # Scores that were chosen for looking wrong would look wrong together.
                _pools(columns) if len(chosen) == len(directions.all) else {},
                second,
                coordinates=coordinates,
                moved=np.array([d.coordinate if d.alone else -1 for d in chosen]),
                directions=len(directions.all),
                stride=stride,
            )
            yield Scored(panel, faults[:1], doubts[:1], waiting)

    @property
    def columns(self) -> list[Column]:
        """What each coordinate stands for."""
        pairs = zip(self.density.owners, self._entries[0], strict=True)
        return [Column(str(owner), entry, _GIVEN) for owner, entry in pairs]

    @property
    def signs(self) -> Array:
        """−1 for a coordinate whose entry falls as it rises."""
        return self._entries[1]

    def medians(self, coordinate: int, mended: float) -> tuple[float, float]:
        """Of a coordinate's entry: as it is, and with the coordinate's median moved to `mended`."""
        points, column = (
            np.tile(np.median(self.positions, axis=0), (2, 1)),
            self.columns[coordinate],
        )
        points[1, coordinate] = mended
        found, wanted = self.density.values(points)[column.variable].reshape(2, -1)[:, column.entry]
        return float(found), float(wanted)

    def _ranks(self) -> ScorePanel:
        """The normal scores of each coordinate's ranks among the draws."""
        scores = rank_scores((self.positions * self.signs).T).reshape(-1, *self._draws.size)
        return ScorePanel(scores, self.columns, len(scores), {})

    def _along(
        self, guess: Array, rows: Array, coordinate: int, rng: np.random.Generator
    ) -> tuple[LineMasses, float]:
        """The masses on the lines through some draws, and the draws' rounding error in steps."""
        at = (self.density.log_density, self.positions[rows], self._heights[rows])
        step = step_along(*at, guess)
        widths = (self._inward - self.positions)[rows, coordinate] / step[:, coordinate]
        return line_masses(*at, step, rng), float(np.sqrt(np.nanmean(widths**2) / 12))

    def _plan(self, directions: Directions) -> Iterator[tuple[list[Direction], int, int]]:
        """For each round: its directions, the stride between its draws, and the suspects left.

        All directions share the false-alarm rate, so scoring only some can add no false alarm.
        """
        affordable = _BUDGET / (POINTS * (self.density.cost + _OVERHEAD))
        if affordable >= len(directions.all):
            yield directions.all, 1, 0
            return
        suspicion = directions.suspicion(self.density.gradient(self.positions))
        order, count = np.argsort(-suspicion, kind="stable"), max(int(affordable), 1)
        by_chance = np.sqrt(2 * np.log(6 * len(order))) + 1.2
        suspects = int((suspicion > by_chance).sum())
        longest = min(
            len(self.positions) // _LEAST_SCORED,
            self._draws.size[1] // LEAST_DRAWS,
            int(np.ceil(1 / affordable)),
        )
        for start in range(0, max(suspects, 1), count):
            chosen = order[start : start + count]
            # A plain fault shows in fewer draws, and where none is suspected a few will do.
            stride = (suspicion[chosen].min() / (by_chance + 3.5)) ** 2 if suspects else longest
            waiting = max(suspects - start - count, 0)
            yield [directions.all[i] for i in chosen], int(max(min(stride, longest), 1)), waiting

    @cached_property
    def _entries(self) -> tuple[list[int], Array]:
        """The entry of its variable that each coordinate stands for, and the sign of its effect."""
        density, entries, signs = self.density, list[int](), list[int]()
        middle = np.median(self.positions, axis=0)
        nudges = 1e-3 * sd(self.positions)
        for name, values in self._flat.items():
            own = np.flatnonzero(density.owners == name)
            one_to_one = len(own) == values[0].size
            points = np.tile(middle, (2 if one_to_one else 1 + len(own), 1))
            points[1 if one_to_one else 1 + np.arange(len(own)), own] += nudges[own]
            moved = density.values(points)[name].reshape(len(points), -1)
            rises = (moved[1:] - moved[0]) / (sd(values).ravel() + 1e-300)
            entries += range(len(own)) if one_to_one else rises.argmax(axis=1).tolist()
            signs += np.where(rises[0] < 0, -1, 1).tolist() if one_to_one else [1] * len(own)
        return entries, np.array(signs)


def _hardly_falls(masses: LineMasses, scores: Array) -> bool:
    """Whether draws in the midst of their lines hold too little mass for a proper density."""
    return bool(np.median(masses.own) < 0.02 and np.median(np.abs(scores)) < 2)


def _pools(columns: list[Column]) -> dict[str, Array]:
    """The scores of each variable, and of all. Small errors that agree add up there."""
    owners = np.array([column.variable if column.given else "" for column in columns])
    pools = {f"The entries of {n}": np.flatnonzero(owners == n) for n in dict.fromkeys(owners) if n}
    if len(pools) > 1:
        pools["All parameters"] = np.flatnonzero(owners != "")
    return {name: series for name, series in pools.items() if len(series) > 1}
