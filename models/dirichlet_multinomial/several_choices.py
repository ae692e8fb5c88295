"""Answers that hold several choices in one cell, as "Email, Phone"."""

import re
from collections import defaultdict

import pandas as pd

# A comma that sets off thousands separates nothing.
_SEPARATOR = re.compile(r"""[\s'"]*(?:[;|\[\]]| / |,(?!\d{3}\b))[\s'"]*""")
_DECIMAL = re.compile(r"[-+]?\d+,\d+")


def with_several_choices(categories: pd.Index) -> list[str]:
    """The categories that are lists of choices.

    A comma alone shows nothing, as in "Yes, often". A part is a choice if it is also a whole
    answer, or stands in different places of different answers. Some list must have two such.
    """
    texts = [c for c in categories if isinstance(c, str) and not _DECIMAL.fullmatch(c)]
    parts = {text: list(filter(None, _SEPARATOR.split(text.casefold()))) for text in texts}
    places: dict[str, set[int]] = defaultdict(set)
    for own in parts.values():
        for place, part in enumerate(dict.fromkeys(own)):
            places[part] |= {place} if len(own) > 1 else {-1, 0}
    lists = [text for text, own in parts.items() if len(set(own)) > 1]
    is_shown = any(sum(len(places[p]) > 1 for p in set(parts[text])) > 1 for text in lists)
    return lists if is_shown else []
