"""Groups that nobody is choosing between, described: which is higher, by how much, how sure."""

import numpy as np
from scipy.special import chdtrc, ndtri

from conjugacy.core.arrays import Array
from conjugacy.core.results import Result
from conjugacy.core.wording import plural, rounded_percent
from conjugacy.inference.decisions.choice import CLEARLY_BEST, Ranking
from conjugacy.reports import wording
from conjugacy.reports.standings import Standings

NO_CAUSE = (
    "This describes the data, and does not show a cause: unless the groups were formed at random, "
    "they may differ in other ways too."
)


def description(groups: Standings, ranking: Ranking, pair: Result, rival: int) -> list[str]:
    """The headline, and the leader's gap to its `rival`, with which `pair` contrasts it."""
    first, judged = int(ranking.order[0]), groups.order[~ranking.lacking[groups.order]]
    if ranking.lacking[first]:
        return [f"No {groups.kind} has the data to be judged."]
    if ranking.lacking[rival]:
        return [
            f"The {groups.what} is {groups.value(first)} for {groups.name(first)}, but "
            f"{groups.name(rival)} has too few data to be compared with it."
        ]
    if len(judged) == 2 or groups.question.control is not None:
        headline, after = _of_two(groups, pair, first, rival), ""
    else:
        headline = _of_many(groups, ranking, pair, rival, judged)
        after = f" The chance that it is really {groups.question.better} is "
        after += f"{groups.chance_better(pair)}."
        # Two chances that all but agree would only puzzle a reader.
        odds = float(pair["p_greater" if groups.question.sign > 0 else "p_less"])
        after *= bool(groups.question.option or odds > ranking.p_best[first] + 0.01)
    return [headline, _gap(groups, pair, first, rival) + after]


def _of_two(groups: Standings, pair: Result, first: int, second: int) -> str:
    low, high = pair["difference_interval"].to_numpy()
    one, other, better = groups.name(first), groups.name(second), groups.question.better
    values = f"{groups.value(first)}, against {groups.value(second, False)}"
    odds = f"the chance that {one} is really {better} is {groups.chance_better(pair)}"
    size = groups.gap(first, second, low, high)
    finding = f"The {groups.what} is {size} {better} for {one} than for {other}: {values}."
    if low > 0 or high < 0:
        return finding if groups.question.option else f"{finding} That is clear: {odds}."
    return (
        f"There is no clear difference in the {groups.what}. It is {size} {better} for {one} than "
        f"for {other} ({values}), but that could be luck: {odds}, where 50% is a toss-up."
    )


def _of_many(groups: Standings, ranking: Ranking, pair: Result, second: int, judged: Array) -> str:
    first = int(ranking.order[0])
    one, last, count = groups.name(first), int(judged[-1]), len(judged)
    last = int(judged[-2]) if last == first else last
    ends = (
        f"{groups.extreme} for {one}, at {groups.value(first)}, and {groups.opposite} for "
        f"{groups.name(last)}, at {groups.value(last, False)}"
    )
    odds = f"the chance that {one} is really the {groups.extreme} is "
    odds += groups.chance(ranking.p_best[first])
    is_clear = ranking.p_best[first] >= CLEARLY_BEST
    if not (is_clear or _differ(groups, judged)):
        return (
            f"There is no clear difference in the {groups.what} between the {count:,} "
            f"{plural(groups.kind)}. It is {ends}, but that could be luck: {odds}."
        )
    finding = f"The {groups.what} is {ends}."
    if groups.question.option:
        return finding
    size = groups.gap(first, second, *pair["difference_interval"].to_numpy())
    side = "lower" if groups.question.sign > 0 else "higher"
    rival = f"{groups.name(second)}, at {groups.value(second, False)}, which is {size} {side}"
    if is_clear:
        return f"{finding} The first place is clear: {odds}. Next comes {rival}."
    return (
        f"{finding} Some do differ, but the first place is not settled: {odds}. Next comes {rival}."
    )


def _differ(groups: Standings, judged: Array) -> bool:
    """Whether no one value suits them all: the two ends of a long list lie apart by chance alone.

    It is Cochran's (1954) Q of normal scores, which need no symmetry.
    """
    from scipy.optimize import minimize_scalar

    low, high = np.sort(groups.quantiles[1, judged])[[0, -1]]

    def squares(share: float) -> float:
        below = groups.metric.marginal.cdf(np.array([[low + share * (high - low)]]))[0, judged]
        return float((ndtri(np.clip(below, 1e-15, 1 - 1e-15)) ** 2).sum())

    least = minimize_scalar(squares, bounds=(0, 1), options={"xatol": 1e-7}).fun
    return bool(chdtrc(len(judged) - 1, least) < 1 - groups.question.prob)


def _gap(groups: Standings, pair: Result, first: int, second: int) -> str:
    quantity, both = groups.metric.quantity, groups.metric.pair(first, second)
    low, high = pair["difference_interval"].to_numpy()
    digits, unit = wording.digits_for(low, high, 2), f" {wording.gap_unit(quantity)}".rstrip()
    below, above = (wording.gap(quantity, abs(end), digits) for end in (low, high))
    if low < 0 < high:
        span = f"anywhere from {below}{unit} lower to {above} higher"
    else:
        span = f"{below} to {above}{unit} higher" if low >= 0 else f"{above} to {below}{unit} lower"
    text = (
        f"{'Taking the data as they were read, with' if groups.question.option else 'With'} "
        f"{wording.level(groups.question.prob)} probability, {groups.name(first)} is really "
        f"{span} than {groups.name(second)}."
    )
    if both.has_lift and abs(lift := both.lift_bound(0.5, False)) < 100:
        text += f" In relative terms that gap is about {rounded_percent(lift, 2, signed=True)}."
    return text
