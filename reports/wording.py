"""Numbers and names for the person who must decide: in their units, with no e-notation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.caution import Gravity, as_caution, option_among
from conjugacy.core.display import cell, digits_needed
from conjugacy.core.wording import percent, plain, rounded, rounded_percent
from conjugacy.models.metrics.metric import Metric, Quantity

# Beside the largest figure of its range or its table, one this small is not worth its zeros.
_NEGLIGIBLE = 1e-10

# Many readers stop at the headline, so it must not sound surer than the cautions allow.
RESERVATION = "But read the caution before you act."


def reservation(cautions: Sequence[str]) -> str:
    """The end of a headline: the option that gives a sound answer, or else a word of doubt."""
    is_doubtful = any(as_caution(each).gravity <= Gravity.DOUBT for each in cautions)
    return option_among(cautions) or (RESERVATION if is_doubtful else "")


def level(prob: float) -> str:
    """The mass of an interval, or any other fraction that the user typed."""
    return percent(prob, 10)


def interval_levels(prob: float) -> Array:
    """The quantiles that a row of a forest plot shows."""
    return np.array([(1 - prob) / 2, 0.25, 0.5, 0.75, (1 + prob) / 2])


def forest_caption(prob: float) -> str:
    """How to read such a row."""
    return (
        f"A dot is the estimate. The true value lies on its thin line with {level(prob)} "
        "probability, and on the thick one with 50%."
    )


def digits_for(low: float, high: float, least: int = 3) -> int:
    """Significant digits that keep the ends of an interval apart."""
    size, width = max(abs(low), abs(high)), (high - low) / 2
    if not (0 < width < math.inf):
        return least
    return min(max(least, math.floor(math.log10(size)) - math.floor(math.log10(width)) + 1), 15)


def figure(quantity: Quantity, value: float, digits: int = 3) -> str:
    """A value without its unit, for a table or the first end of a range."""
    if quantity.is_percent or quantity.unit == "%":
        return rounded_percent(value if quantity.is_percent else value / 100, digits)
    return rounded(quantity.factor * value, digits)


def amount(quantity: Quantity, value: float, digits: int = 3) -> str:
    """A value with its unit."""
    return quantity.with_unit(figure(quantity, value, digits))


def estimate(quantity: Quantity, low: float, middle: float, high: float, unit: bool = False) -> str:
    """A value with no more digits than its interval can bear."""
    digits = digits_for(low, high)
    if abs(middle) < (high - low) / 5:
        digits -= 1
    return (amount if unit else figure)(quantity, middle, digits)


def typed(quantity: Quantity, value: float) -> str:
    """A value that the user gave, with the digits that they gave."""
    return level(value) if quantity.is_percent else quantity.value(value, 10)


def span(quantity: Quantity, low: float, high: float) -> str:
    """An interval of values, without the unit."""
    start, end = (figure(quantity, value, digits_for(low, high)) for value in (low, high))
    return f"{'almost 0' if 0 < low < _NEGLIGIBLE * min(high, 1) else start} to {end}"


def gap(quantity: Quantity, value: float, digits: int = 2, signed: bool = False) -> str:
    """A difference of two values, without `gap_unit`."""
    # A bell curve can reach further than two rates can lie apart.
    value = float(np.clip(value, -1, 1)) if quantity.is_fraction else value
    return rounded(quantity.factor * value, digits, signed)


def gap_span(quantity: Quantity, low: float, high: float) -> str:
    """An interval of a difference, without `gap_unit`."""
    return " to ".join(gap(quantity, end, digits_for(low, high, 2), True) for end in (low, high))


def gap_with_span(quantity: Quantity, middle: float, low: float, high: float) -> str:
    """Such as '+1.2 points (+0.40 to +2.0)'."""
    centre, start, end = (gap(quantity, value, 2, signed=True) for value in (middle, low, high))
    return f"{centre}{' points' if quantity.is_percent else ''} ({start} to {end})"


def lift_span(low: float, high: float) -> str:
    """An interval of a relative change."""
    if math.isnan(low) or math.isnan(high):
        return "undefined"
    return " to ".join(rounded_percent(end, digits_for(low, high, 2), True) for end in (low, high))


def gap_unit(quantity: Quantity) -> str:
    """Words that keep a difference from being taken for a relative change."""
    return "percentage points" if quantity.is_percent or quantity.unit == "%" else quantity.unit


def size_of(metric: Metric, group: int) -> str:
    """Such as '980 trials'."""
    assert metric.sizes is not None
    size = metric.sizes[group]
    return f"{plain(size)} {metric.size_noun}{'' if size == 1 else 's'}"


def names_of(metric: Metric, columns: Mapping[str, str]) -> tuple[str, str]:
    """What is compared, and what the groups are. If no choice, they are the outcome's values."""
    if not metric.is_choice:
        return metric.quantity.noun, columns.get("outcome", metric.dim)
    return metric.quantity.of(columns.get("outcome")), columns.get("by", metric.dim)


def ends(order: Array, most: int, tail: int | None = None) -> tuple[Array, Array]:
    """The head and the tail of a ranking, which together have at most `most` places."""
    tail = (tail or most // 4) if len(order) > most else 0
    return order[: most - tail], order[len(order) - tail :]


def with_gap(rows: Sequence[Mapping[str, str]], head: int, hidden: int) -> pd.DataFrame:
    """A table of text, with a row after the first `head` that counts those left out."""
    if hidden:
        blank = dict.fromkeys(rows[0], "") | {next(iter(rows[0])): f"({hidden:,} more)"}
        rows = [*rows[:head], blank, *rows[head:]]
    return pd.DataFrame(rows)


def without_exponents(table: pd.DataFrame) -> pd.DataFrame:
    """A table with its floats as text, written out in full."""
    digits = digits_needed(table) if len(table) else 4

    def text(value: object, largest: float) -> str:
        shown = cell(value, digits)
        if not (isinstance(value, float | np.floating) and math.isfinite(value) and "e" in shown):
            return shown
        is_negligible = abs(float(value)) < _NEGLIGIBLE * min(largest, 1)
        return "almost 0" if is_negligible else rounded(value, digits)

    sizes = table.select_dtypes("float").abs().to_numpy()
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    written = table.astype(object).map(text, largest=largest)
    return written.rename(columns={"lower": "from", "upper": "to"})
