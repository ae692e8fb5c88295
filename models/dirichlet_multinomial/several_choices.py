"""Answers that hold several choices in one cell, as "Email, Phone"."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array

# A comma that sets off thousands separates nothing.
_SEPARATOR = re.compile(r"""[\s'"]*(?:[;|\[\]]| / |,(?!\d{3}\b))[\s'"]*""")
_DECIMAL = re.compile(r"[-+]?\d+,\d+")


def with_several_choices(categories: pd.Index) -> list[str]:
    """The categories that are lists of choices.

    A comma alone shows nothing, as in "Yes, often", so some list must have two known choices.
    """
    parts = {c: [part.casefold() for part in _parts(c)] for c in categories if isinstance(c, str)}
    choices = _choices(parts.values())
    lists = [text for text, own in parts.items() if len(set(own)) > 1]
    is_shown = any(len(choices.intersection(parts[text])) > 1 for text in lists)
    return lists if is_shown else []


def choices_among(categories: pd.Index) -> tuple[pd.Index, Array]:
    """The single choices, and which of them each category holds: a mask (category, choice).

    Spellings that differ only in case are one choice. Parts that only ever occur together, side by
    side, are one choice with a comma in it, as "Yes, often".
    """
    answers = [_parts(str(category)) for category in categories]
    folded = [[part.casefold() for part in parts] for parts in answers]
    following: dict[str, set[str | None]] = defaultdict(set)
    preceding: dict[str, set[str | None]] = defaultdict(set)
    for parts in folded:
        for before, part, after in zip([None, *parts], parts, [*parts[1:], None], strict=False):
            preceding[part].add(before)
            following[part].add(after)
    names: dict[str, str] = {}
    held = []
    for parts, keys in zip(answers, folded, strict=True):
        own: list[str] = []
        for before, key, part in zip([None, *keys], keys, parts, strict=False):
            is_joined = before and preceding[key] == {before} and following[before] == {key}
            own.append(f"{own.pop()}, {part}" if is_joined else part)
        held.append({names.setdefault(choice.casefold(), choice) for choice in own})
    choices = sorted(names.values())
    return pd.Index(choices), np.array([[each in own for each in choices] for own in held])


def _parts(text: str) -> list[str]:
    return [text] if _DECIMAL.fullmatch(text) else list(filter(None, _SEPARATOR.split(text)))


def _choices(answers: Iterable[list[str]]) -> set[str]:
    """The parts that are also whole answers, or stand in different places of different answers."""
    places: dict[str, set[int]] = defaultdict(set)
    for parts in answers:
        for place, part in enumerate(dict.fromkeys(parts)):
            places[part] |= {place} if len(parts) > 1 else {-1, 0}
    return {part for part, own in places.items() if len(own) > 1}
