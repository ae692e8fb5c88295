"""The sentences of an experiment's first screen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.caution import option_among
from conjugacy.core.wording import chance, counted, joined, named, number, rounded_percent
from conjugacy.inference.decisions.choice import CLEARED
from conjugacy.inference.decisions.narration import Narrator, leaving_out
from conjugacy.inference.experiments.analysis import EVEN, LIKELY, Analysis
from conjugacy.inference.experiments.kinds import KINDS
from conjugacy.inference.experiments.split import gaps_differ
from conjugacy.models.cautions import of_repeats
from conjugacy.reports import wording

# So few units in several arms move no figure by much.
FEW_UNITS = 0.01
_UNEVEN = 0.03


@dataclass(frozen=True)
class Words:
    """Arms and metrics are positions: the control and the deciding metric are 0."""

    analysis: Analysis

    @property
    def narrator(self) -> Narrator:
        analysis = self.analysis
        metric, by = analysis.measures[0].metric, analysis.design.by
        return Narrator(analysis.outcome, metric, by, is_unsound=bool(self.option))

    @cached_property
    def repeats(self) -> list[str]:
        return of_repeats(self.analysis.repeats)

    @cached_property
    def option(self) -> str:
        """What to run instead, if the deciding metric's figures cannot be trusted."""
        uneven = "The arms lost rows unevenly: fill those in, or find out why, and run it again."
        return (
            option_among([*self.repeats, *self.analysis.measures[0].fit.cautions()])
            or uneven * self._lost_rows_unevenly
        )

    def metric_name(self, metric: int) -> str:
        """Such as 'clicks/views', or 'spend per user'."""
        design, name = self.analysis.design, self.analysis.measures[metric].name
        size = design.denominator_of(name)
        return name if size is None else f"{name}{' per ' if size == design.unit else '/'}{size}"

    def arm(self, index: int) -> str:
        return named(self.analysis.measures[0].metric.labels[index], self.analysis.design.by)

    def value(self, metric: int, arm: int) -> str:
        """With the digits that tell the arms apart."""
        measure = self.analysis.measures[metric]
        low, high = self.figure(metric, max(arm, 1), "difference_interval")
        digits = wording.digits_for(measure.values[0], measure.values[0] + (high - low))
        # Centred data have a mean of 0 but for rounding.
        value = measure.values[arm] if abs(measure.values[arm]) > 1e-9 * (high - low) else 0.0
        return wording.figure(measure.metric.quantity, value, digits)

    def figure(self, metric: int, arm: int, name: str) -> Array:
        row = self.analysis.design.metrics.index(self.analysis.measures[metric].name)
        return np.asarray(self.analysis.effects[name].to_numpy()[row, arm - 1])

    def gap(self, metric: int, size: float) -> str:
        quantity = self.analysis.measures[metric].metric.quantity
        return f"{wording.gap(quantity, size)} {wording.gap_unit(quantity)}".strip()

    def difference(self, metric: int, arm: int) -> str:
        quantity = self.analysis.measures[metric].metric.quantity
        low, high = self.figure(metric, arm, "difference_interval")
        middle = float(self.figure(metric, arm, "difference"))
        return wording.gap_with_span(quantity, middle, low, high)

    def lift(self, metric: int, arm: int) -> str:
        figures = [self.figure(metric, arm, "lift"), *self.figure(metric, arm, "lift_interval")]
        if not np.isfinite(figures).all():
            return "undefined"
        middle, low, high = (rounded_percent(x, 2, signed=True) for x in figures)
        return f"{middle} ({low} to {high})"

    @property
    def question(self) -> str:
        primary, *guards = self.analysis.measures
        better = "higher" if primary.sign > 0 else "lower"
        better = better if len(self.analysis.arms) == 2 else better.replace("er", "est")
        safely = f", without harm to {joined((g.name for g in guards), word='or')}"
        by = self.analysis.design.by
        return f"Which {by} gives the {better} {self.metric_name(0)}{safely if guards else ''}?"

    @property
    def split(self) -> str:
        split, by = self.analysis.split, self.analysis.design.by
        counting = f", in values of {unit}" if (unit := self.analysis.design.unit) else ""
        pairs = zip(split.arms, split.units, strict=True)
        sizes = joined((f"{number(n)} for {named(arm, by)}" for arm, n in pairs), 6) + counting
        shares = joined((rounded_percent(x) for x in split.intended), 6)
        meant = "equal arms" if np.ptp(split.intended) == 0 else f"a split of {shares}"
        if not split.is_suspect:
            return f"The arms' sizes ({sizes}) are in line with {meant}."
        absent = joined(named(arm, by) for arm in split.arms[split.units == 0])
        return (
            f"The arms' sizes ({sizes}) do not match {meant}. "
            f"Chance gives so large a gap with probability {chance(split.p_value)}. "
            "If units were lost or steered when they were assigned, every figure may be biased. "
            + (f"No row has {absent}: check its spelling too. " if absent else "")
            + "If unequal arms were meant, give their shares as the split."
        )

    @property
    def rival(self) -> tuple[int, int]:
        """The arm that the headline is about, and the one that it is set against."""
        outcome, primary = self.analysis.outcome, self.analysis.measures[0]
        first = outcome.first
        if len(outcome.acceptable) > 1:
            return first, outcome.acceptable[1]
        others = 1 + int(np.argmax(primary.sign * primary.values[1:]))
        return first, 0 if first else others

    @property
    def headline(self) -> str:
        outcome, (first, second) = self.analysis.outcome, self.rival
        primary = self.analysis.measures[0]
        what = KINDS[primary.kind].prefix + self.metric_name(0)
        against = f"{self.value(0, first)}, against {self.value(0, second)} for {self.arm(second)}"
        headline = self.narrator.headline(what, against + " (lower is better)" * (primary.sign < 0))
        if not outcome.cleared[first]:
            guards = self.analysis.measures[1:]
            harmed = joined(g.name for g in guards if g.safety[first] < CLEARED)
            return f"{headline}, but harm to {harmed} is not ruled out."
        is_behind = primary.sign * (primary.values[second] - primary.values[first]) > 0
        if outcome.decision == "choose" and is_behind and not self.option:
            state = "fails" if outcome.failed[second] else "has not cleared"
            reason = "lacks data" if outcome.ranking.lacking[second] else f"{state} a guard"
            return f"{self.narrator.opening}. Its {what} is {against}, but that arm {reason}."
        return f"{headline}."

    @property
    def reservation(self) -> str:
        analysis, primary = self.analysis, self.analysis.measures[0]
        if self.option:
            return self.option
        if analysis.split.is_suspect:
            return "That holds only if the split is sound."
        if unchecked := [name for name in analysis.unjudged if name not in analysis.comparable]:
            return f"But harm to {joined(unchecked)} could not be checked."
        is_imbalanced = primary.adjustment is not None and primary.adjustment.is_imbalanced
        is_blurred = any(
            each.count > FEW_UNITS * each.total for each in analysis.crossings.values()
        )
        lacks_an_arm = len(analysis.arms) + len(analysis.strays) < len(analysis.units)
        doubts = (primary.fit.cautions(), is_imbalanced, is_blurred, lacks_an_arm)
        return wording.RESERVATION if any(doubts) else ""

    @property
    def evidence(self) -> str:
        """How sure the lead is, and what the choice risks."""
        analysis, (first, second) = self.analysis, self.rival
        primary, arm = analysis.measures[0], first or second
        ahead = primary.metric.pair(first, second).p_above(primary.sign > 0)
        lift = self.lift(0, arm)
        text = (
            f"{'As the data were read, the' if self.option else 'The'} chance that "
            f"{self.arm(first)} beats {self.arm(second)} is {chance(ahead)}. "
            f"Against {self.arm(0)}, the control, {self.arm(arm)} changes "
            f"{self.metric_name(0)} by {self.difference(0, arm)}"
            + ("" if lift == "undefined" else f", or by {lift} in relative terms")
            + f", with {wording.level(analysis.design.prob)} intervals."
        )
        if analysis.outcome.failed[1:].all() or self.option:
            return text
        risk = self.narrator.risk(self.gap(0, analysis.tolerance), digits=2)
        return f"{text} For {self.arm(first)}, {risk}"

    @property
    def guards(self) -> list[str]:
        """What the guards say of each arm that the decision turns on."""
        lines: list[str] = []
        guards = self.analysis.measures[1:]
        if not (names := [guard.name for guard in guards if not guard.saw_no_harm.all()]):
            return lines
        for arm in range(1, len(self.analysis.arms)):
            lines += self._guards_of(arm, joined(names), has_room=len(lines) < 2)
        if not lines and self.analysis.outcome.acceptable == [0]:
            any_of = joined(names, word="or")
            lines.append(f"Staying with the control changes nothing, so it cannot harm {any_of}.")
        return lines

    def _guards_of(self, arm: int, names: str, has_room: bool) -> list[str]:
        outcome = self.analysis.outcome
        if outcome.failed[arm] and (arm in self.rival or has_room):
            return [f"A guard rules out {self.arm(arm)}: {self._harm(arm)}"]
        if arm == outcome.leader and not outcome.cleared[arm]:
            return [f"A guard is still open for {self.arm(arm)}: {self._harm(arm)}"]
        if arm == outcome.leader or arm in outcome.acceptable:
            return [f"On {names}, {self.arm(arm)} is very likely within the margin."]
        return []

    def _harm(self, arm: int) -> str:
        """On the arm's weakest guard."""
        measures = self.analysis.measures
        weakest = 1 + int(np.argmin([guard.safety[arm] for guard in measures[1:]]))
        guard = measures[weakest]
        return (
            f"its {guard.name} is {self.value(weakest, arm)} against {self.value(weakest, 0)}, "
            f"and worse by more than {self.gap(weakest, guard.margin)} with probability "
            f"{chance(1 - guard.p_no_worse[arm])}."
        )

    def lost_unevenly(self, lost: pd.Series, kept: pd.Series) -> str:
        """Of rows by arm, or nothing. A unit's rows go together, so a slight gap is no sign."""
        gone, left = (each.loc[self.analysis.arms].to_numpy() for each in (lost, kept))
        shares = gone / (gone + left)
        if np.ptp(shares) < _UNEVEN or not gaps_differ(gone, left):
            return ""
        return (
            f"That is {self.shares_by_arm(shares)}, which differs between the arms and may bias "
            "the answer: find out why."
        )

    @property
    def _lost_rows_unevenly(self) -> bool:
        if (found := self.analysis.tally.grouping) is None:
            return False
        blank = found.blank[self.analysis.measures[0].name]
        pairs = (found.anonymous, found.rows), (blank, found.rows - blank)
        return any(self.lost_unevenly(*each) for each in pairs)

    def shares_by_arm(self, shares: Array) -> str:
        """Such as "2.0% of 'a' and 50% of 'b'"."""
        each = (f"{rounded_percent(x, 2)} of {self.arm(i)}" for i, x in enumerate(shares))
        return joined(each)

    @property
    def next_step(self) -> list[str]:
        analysis, lines = self.analysis, []
        ranking = analysis.outcome.ranking
        if (aside := np.flatnonzero(ranking.lacking & ranking.is_out)).size:
            lines.append(leaving_out(map(self.arm, aside.tolist())))
        if (lacking := np.flatnonzero(ranking.lacking & ~ranking.is_out)).size:
            arms = joined(map(self.arm, lacking.tolist()))
            lines.append(f"Only the prior puts {arms} ahead, which needs more data to be judged.")
        if self.option or not (forecast := analysis.forecast):
            return lines
        if np.isinf(forecast[LIKELY]):
            return [*lines, "No number of units is likely to settle it: widen the tolerance."]
        likely, even = (number(float(f"{forecast[key]:.2g}")) for key in (LIKELY, EVEN))
        return [
            *lines,
            f"About {likely} more units, beyond the {number(analysis.split.units.sum())} so far, "
            f"should settle it four times in five; {even} more give an even chance.",
        ]

    @property
    def segment_finding(self) -> str:
        table = self.analysis.segments
        standing = table[table["stands_out"]]
        allowing = f"Allowing for {counted(table['difference'].count(), 'comparison')}"
        if not len(standing):
            return f"{allowing}, no segment differs from the rest: use the overall result."
        names = dict.fromkeys(f"on {r.metric} by {r.column}" for r in standing.itertuples())
        return (
            f"{allowing} between segments, the effect does differ {joined(names)}. "
            "Confirm that in a new experiment before you act on it."
        )

    @property
    def segment_caution(self) -> str:
        count, prob = self.analysis.segments["difference"].count(), self.analysis.design.prob
        odds = chance(round(1 - prob**count, 2), 0.01)
        return (
            f"Among {counted(count, 'comparison')}, the chance that some interval excludes 0 by "
            f"luck alone is {odds}. {self.segment_finding}"
        )
