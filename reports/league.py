"""A league table: which groups differ from the rest, and both ends of the list."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.wording import joined, plural
from conjugacy.models.metrics.league import League
from conjugacy.reports import wording
from conjugacy.reports.standings import LISTED, Standings

_MOST_NAMED = 5


@dataclass(frozen=True)
class LeagueTable:
    """Every list is in the order of the estimates."""

    groups: Standings
    league: League

    @cached_property
    def sides(self) -> Array:
        return self.league.sides(self.groups.question.prob)

    @cached_property
    def _centre(self) -> Array:
        tail = (1 - self.groups.question.prob) / 2
        return np.ravel(self.league.centre.ppf(np.array([tail, 0.5, 1 - tail])))

    @property
    def _average(self) -> str:
        low, middle, high = self._centre
        return wording.estimate(self.groups.metric.quantity, low, middle, high, unit=True)

    @property
    def _count(self) -> str:
        return f"{len(self.sides):,} {plural(self.groups.kind)}"

    @property
    def question(self) -> str:
        if self.league.centre_is_finding:
            return f"What do the {self._count} show together?"
        return f"Which {plural(self.groups.kind)} differ from the rest in the {self.groups.what}?"

    @property
    def lines(self) -> list[str]:
        """The finding comes first."""
        if self.league.centre_is_finding:
            apart = [f"{self._standing_out} {self._ends}", *self._named]
            return [self._overall, *(apart if self.sides.any() else [self._ends])]
        return [f"{self._standing_out} {self._ends}", *self._named, self._the_rest]

    @property
    def _overall(self) -> str:
        groups, (low, middle, high) = self.groups, self._centre
        side, odds = (
            ("above", self.league.centre.sf) if middle > 0 else ("below", self.league.centre.cdf)
        )
        verdict = "That is clearly" if low > 0 or high < 0 else "That is not clearly"
        return (
            f"Taken together, the {self._count} put the {groups.what} at {self._average} "
            f"({wording.level(groups.question.prob)} interval "
            f"{wording.span(groups.metric.quantity, low, high)}). {verdict} {side} 0: the chance "
            f"is {groups.chance(np.ravel(odds(0.0))[0])}."
        )

    @property
    def _standing_out(self) -> str:
        topic, average = f"In the {self.groups.what},", f"the average of {self._average}"
        above, below = (int((self.sides == side).sum()) for side in (1, -1))
        if not self.sides.any():
            none = "neither" if len(self.sides) == 2 else "none"
            return f"{topic} {none} of the {self._count} differs clearly from {average}."
        return (
            f"{topic} {f'{above:,}' if above else 'none'} of the {self._count} "
            f"{'is' if above <= 1 else 'are'} clearly above {average}, and "
            f"{f'{below:,}' if below else 'none'} clearly below."
        )

    @property
    def _ends(self) -> str:
        groups, (first, last) = self.groups, self.groups.order[[0, -1]]
        return (
            f"The {groups.extreme} estimate is {groups.value(first, False)}, for "
            f"{groups.name(first)}, and the {groups.opposite} {groups.value(last, False)}, for "
            f"{groups.name(last)}."
        )

    @property
    def _named(self) -> list[str]:
        groups, lines = self.groups, []
        for side in (groups.question.sign, -groups.question.sign):
            farthest_first = groups.order[:: side * groups.question.sign]
            which = farthest_first[self.sides[farthest_first] == side].tolist()
            shown = [f"{groups.name(i)} ({groups.value(i, False)})" for i in which[:_MOST_NAMED]]
            each = joined([*shown, *[""] * (len(which) - len(shown))], _MOST_NAMED)
            lines += [f"Clearly {_SIDES[side]}: {each}."] if which else []
        return [" ".join(lines)] if lines else []

    @property
    def _the_rest(self) -> str:
        rest, sure = (
            int((self.sides == 0).sum()),
            wording.level((1 + self.groups.question.prob) / 2),
        )
        subject = f"The other {rest:,}" if self.sides.any() else "They"
        lines = [f"'Clearly' means a chance of at least {sure}."] * bool(self.sides.any())
        low, middle, high = self._centre
        ends = self.groups.quantiles[::2, self.sides == 0]
        # Such a group's interval would seem to contradict the verdict on it.
        if ((ends[0] > middle) | (ends[1] < middle)).sum() > rest / 10:
            span = wording.span(self.groups.metric.quantity, low, high)
            lines.append(f"The average is that of all groups like these, so it is unsure: {span}.")
        elif rest > 1:
            lines.append(f"{subject} could lie on either side, so read little into their order.")
        return " ".join([*lines, "This describes the data, and does not show why they differ."])

    @property
    def panel(self) -> Panel:
        groups, order = self.groups, self.groups.order
        ends = wording.ends(np.arange(len(order)), LISTED, tail=LISTED // 2)
        rows = [
            {" rank": f"{place + 1:,}"}
            | groups.row(i := order[place])
            | {"against the average": _SIDES[self.sides[i]]}
            | groups.evidence(i)
            for place in np.concatenate(ends).tolist()
        ]
        table = wording.with_gap(rows, len(ends[0]), len(order) - len(rows))
        return Panel(groups.title, [table.rename(columns={"": groups.kind, " rank": "rank"})])

    def whole(self, table: pd.DataFrame) -> pd.DataFrame:
        """`Standings.whole_table`, with each group's place against the average."""
        order = self.groups.order
        added = {
            "rank": np.arange(1, len(order) + 1),
            "p_above_average": self.league.p_above[order],
            "differs": [_SIDES[side] for side in self.sides[order].tolist()],
        }
        return pd.concat([table, pd.DataFrame(added)], axis=1)


_SIDES = {1: "above", -1: "below", 0: ""}
