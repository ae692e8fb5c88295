"""Answers that hold several choices in one cell, as "Email, Phone"."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

# A comma that sets off thousands separates nothing.
_SEPARATOR = re.compile(r"""[\s'"]*(?:[;|\[\]]| / |,(?!\d{3}\b))[\s'"]*""")
_DECIMAL = re.compile(r"[-+]?\d+,\d+")


def with_several_choices(categories: pd.Index) -> list[str]:
    """The categories that are lists of choices.

    A comma alone shows nothing, as in "Yes, often", so some list must have two known choices.
    """
    texts = [c for c in categories if isinstance(c, str) and not _DECIMAL.fullmatch(c)]
    parts = {text: list(filter(None, _SEPARATOR.split(text.casefold()))) for text in texts}
    choices = _choices(parts.values())
    lists = [text for text, own in parts.items() if len(set(own)) > 1]
    is_shown = any(len(choices.intersection(parts[text])) > 1 for text in lists)
    return lists if is_shown else []


def _choices(answers: Iterable[list[str]]) -> set[str]:
    """The parts that are also whole answers, or stand in different places of different answers."""
    places: dict[str, set[int]] = defaultdict(set)
    for parts in answers:
        for place, part in enumerate(dict.fromkeys(parts)):
            places[part] |= {place} if len(parts) > 1 else {-1, 0}
    return {part for part, own in places.items() if len(own) > 1}
