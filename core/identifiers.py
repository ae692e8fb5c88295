"""What the name of a column says of it: that it numbers the rows, or names their units."""

import re
from collections.abc import Container, Iterable

_ROW_NUMBER = re.compile(r"(?i:index|idx|row[\W_]?(names?|num(ber)?|no)?|unnamed: ?\d+|#)")
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*)|.*[a-z](Id|ID)")
_UNIT = re.compile(
    r"(?i)(user|visitor|customer|client|account|member|player|patient|subject|participant)"
    r"[\W_]?(id|no|number|key)?|g?uid"
)
_MOST_UNIT_COLUMNS = 2


def is_id_name(name: object) -> bool:
    """Whether a column of this name holds IDs or row numbers, and so no measurement."""
    return bool(_ID.fullmatch(str(name)) or _ROW_NUMBER.fullmatch(str(name)))


def names_people(name: str) -> bool:
    """Whether a column of this name holds users, customers, patients or the like."""
    return bool(_UNIT.fullmatch(name))


def unit_columns(names: Iterable[object], taken: Container[object]) -> list[str]:
    """The few columns, of those that are not `taken`, that most likely say whose a row is."""
    free = [name for name in names if isinstance(name, str) and name not in taken]
    likely = [name for pattern in (_UNIT, _ID) for name in free if pattern.fullmatch(name)]
    return list(dict.fromkeys(likely))[:_MOST_UNIT_COLUMNS]
