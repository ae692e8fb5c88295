"""Each cluster in a sentence: its size, and the columns that set it apart, in their own units."""

import math

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import is_named
from conjugacy.core.wording import counted, joined, plain, quoted, rounded_percent
from conjugacy.models.gaussian_mixture.profiles import Profiles

# In sds of the whole column, and as a share of the way from the lowest cluster to the highest.
_MIDDLING, _CLEAR_LEAD = 0.25, 0.1


def figure(value: float, sd: float) -> str:
    """To a hundredth or so of its column's sd, below which digits are only rounding."""
    if not (math.isfinite(value) and sd > 0):
        return plain(value)
    decimals = 1 - math.floor(math.log10(sd / 3))
    return f"{value:z,.{max(decimals, 0)}f}" if abs(decimals) < 12 else plain(value, 6)


def described(profiles: Profiles, k: int, name: str, features: pd.Index) -> str:
    """The cluster at position k."""
    if k not in profiles.held:
        return f"{name} is empty."
    share, others = rounded_percent(profiles.rows[k] / profiles.rows.sum(), 2), profiles.others(k)
    size = f"{name} has about {counted(round(profiles.rows[k]), 'row')} ({share})"
    if not len(others):
        return f"{size}."

    def height(j: int, values: Array) -> str:
        middle = np.average(values[profiles.held, j], weights=profiles.rows[profiles.held])
        return _height(values[k, j], values[others, j], float(middle), profiles.overall_sds[j])

    def trait(j: int, values: Array, of: str = "", kind: str = "") -> str:
        own, rest = values[k, j], values[others, j]
        first, *span = (figure(v, profiles.overall_sds[j]) for v in (own, rest.min(), rest.max()))
        column = quoted(features[j]) if is_named(features) else f"column {features[j]}"
        against = " to ".join(dict.fromkeys(span))
        return f"{height(j, values)} {of}{column} ({first}{kind}, against {against})"

    if columns := profiles.telling_columns(k):
        means = profiles.means
        first, *more = sorted(columns, key=lambda j: height(j, means) == "middling")
        traits = [trait(first, means, kind=" on average"), *(trait(j, means) for j in more)]
        return f"{size}, with {joined(traits)}."
    if (j := profiles.column_of_other_spread(k)) is not None:
        return f"{size}, with {trait(j, profiles.sds, 'standard deviation of ')}."
    return f"{size}. No one column sets it apart, only their combination."


def _height(own: float, others: Array, middle: float, sd: float) -> str:
    """The whole column has this `middle` and `sd`."""
    if len(others) == 1:
        return "higher" if own > others[0] else "lower"
    lead = _CLEAR_LEAD * np.ptp([own, *others])
    if own > others.max() + lead or own < others.min() - lead:
        return "the highest" if own > others.max() else "the lowest"
    return "middling" if abs(own - middle) < _MIDDLING * sd else "high" if own > middle else "low"
