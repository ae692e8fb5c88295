"""Numbers, names and lists as they appear in messages."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

_MOST_DIGITS = 30


def quoted(label: object) -> str:
    """A label as the user would type it."""
    return repr(str(label)) if isinstance(label, str) else str(label)


def listed(labels: Iterable[object], most: int = 6) -> str:
    """Labels for a message, cut short when there are many."""
    first = [quoted(label) for label in islice(labels, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """'1 row', '2,000 rows'."""
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def plural(noun: str) -> str:
    """Of a column's name, as 'hospitals' or 'counties'. If that is no plain word, 'groups'."""
    if not re.fullmatch("(?=.*[aeiou])[A-Za-z][a-z]{3,}", noun) or re.search(
        "(s|[^e]ed|ing)$", noun
    ):
        return "groups"
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("x", "ch", "sh")) else "s")


def nearest(name: object, choices: Iterable[object]) -> str:
    """A hint for a mistyped name: the closest choice, or else the choices."""
    known = {str(choice).casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).casefold(), known, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {quoted(known[close[0]])}?"
    return f"Choose from {listed(known.values(), 12)}."


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not among its choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}; got {value!r}.")


def number(value: SupportsFloat, digits: int = 4) -> str:
    """A number for people: never rounded to a false 0 or 1, and NaN spelled out."""
    value = float(value)
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite" if value > 0 else "-infinite"
    if abs(value) < 1e15 and (value.is_integer() or abs(value) >= 10**digits):
        return f"{value:,.0f}"
    if 1 - 1e-12 < value < 1:
        return ">0.999999999999"
    if 0.99 < value < 1:
        digits = min(16, max(digits, 2 - math.floor(math.log10(1 - value))))
    return f"{value:.{digits}g}"


def plain(value: SupportsFloat, digits: int = 4) -> str:
    """`number` without an exponent, for prose, unless that would take a line of zeros."""
    text = number(value, digits)
    return f"{Decimal(text):,f}" if "e" in text and 1e-15 <= abs(float(value)) < 1e21 else text


def percent(value: SupportsFloat, digits: int = 3) -> str:
    """A fraction as a percentage, never rounded to a false 0% or 100%."""
    value = float(value)
    if not math.isfinite(value):
        return number(value)
    if 0.99 < value < 1:
        digits = min(15, max(digits, 1 - math.floor(math.log10(1 - value))))
    elif 0.0099 < value < 0.01:
        # Unlike 1, 1% is no edge to keep clear of.
        value = float(f"{value:.{digits}g}")
        return f"{100 * value:.{digits}g}%"
    return plain(100 * value, digits) + "%"


def chance(probability: SupportsFloat, resolution: float = 0.0) -> str:
    """A probability in prose, where no amount of data, or of draws, makes it certain."""
    probability, least = float(probability), max(1e-6, resolution)
    if probability > 1 - least:
        return f"over {percent(1 - least)}" if least > 1e-6 else "over 99.9999%"
    if probability > 0.99:
        return plain(100 * probability, max(3, -math.floor(math.log10(1 - probability)))) + "%"
    return f"under {percent(least)}" if probability < least else percent(probability)


def numbers(values: ArrayLike, most: int = 5) -> str:
    """One number if all are equal, or else the first few."""
    flat = np.ravel(values)
    if (flat == flat[0]).all():
        return plain(flat[0])
    shown = ", ".join(plain(value) for value in flat[:most])
    return f"[{shown}{', ...' if len(flat) > most else ''}]"


def rounded(value: SupportsFloat, digits: int = 3, signed: bool = False) -> str:
    """So many significant digits, last zeros included: '19.0', '0.0000548' or '44,700'."""
    value = float(value)
    if not math.isfinite(value) or value == 0:
        return number(value)
    if abs(value) < 10.0**-_MOST_DIGITS:
        return "almost 0"
    if abs(value) >= 10.0**_MOST_DIGITS:
        return "beyond measure" if value > 0 else "beyond measure, below 0"
    if abs(value) >= 1e15:
        return f"{Decimal(f'{value:.{digits}g}'):{'+' if signed else ''},f}"
    decimals = digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:{'+' if signed else ''},.{max(decimals, 0)}f}"


def rounded_percent(value: SupportsFloat, digits: int = 3, signed: bool = False) -> str:
    """A fraction in percent, never rounded to a false 100%."""
    value = float(value)
    if 0.99 < abs(value) < 1:
        digits = min(15, max(digits, 1 - math.floor(math.log10(1 - abs(value)))))
    text = rounded(100 * value, digits, signed)
    return text + "%" if text[-1].isdigit() else text


def named(label: object, kind: str) -> str:
    """A label in a sentence. A number needs its kind, as in 'gate 30', and so do yes and no."""
    if isinstance(label, str) and label.casefold() in ("yes", "no", "true", "false"):
        return f"{kind} {quoted(label)}"
    return quoted(label) if is_word(label) else f"{kind} {label}"


def is_word(label: object) -> bool:
    """Whether a label can stand alone in a sentence."""
    return isinstance(label, str) and any(character.isalpha() for character in label)


def joined(names: Iterable[str], most: int = 4, word: str = "and") -> str:
    """'a, b and c', cut short when there are many."""
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
