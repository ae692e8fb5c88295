"""A caution is a sentence with its remedy. It may also say how grave it is."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Self


class Gravity(IntEnum):
    """In the order of telling. Plain text counts as `DOUBT`."""

    WRONG = 0
    """The answer is probably wrong."""
    DOUBT = 1
    """The answer could change."""
    MENDED = 2
    """The answer allows for it already."""
    SLIGHT = 3
    """Worth knowing, but it hardly moves the answer."""


class Caution(str):
    """`option` is a short sentence for the headline, which names the way to a sound answer.

    `mended` is told in its place when the headline is that of the fit's `fallback`.
    """

    gravity: Gravity
    option: str
    mended: str

    def __new__(
        cls, text: str, gravity: Gravity = Gravity.DOUBT, *, option: str = "", mended: str = ""
    ) -> Self:
        caution = super().__new__(cls, text)
        caution.gravity, caution.option, caution.mended = gravity, option, mended
        return caution

    def about(self, subject: str) -> Self:
        """The same, after a name and a colon."""
        return type(self)(f"{subject}: {self}", self.gravity, option=self.option)


def as_caution(text: str) -> Caution:
    return text if isinstance(text, Caution) else Caution(text)


def gravest_first(cautions: Iterable[str]) -> list[Caution]:
    """Each once. Those that are equally grave keep their order."""
    return sorted(map(as_caution, dict.fromkeys(cautions)), key=lambda each: each.gravity)


def option_among(cautions: Iterable[str]) -> str:
    """The gravest one's sentence for the headline, if any has one."""
    return next((each.option for each in gravest_first(cautions) if each.option), "")
