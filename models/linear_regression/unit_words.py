"""What a reader is told of a regression by unit."""

from collections.abc import Mapping

from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.wording import counted, joined, quoted
from conjugacy.models.linear_regression.sandwich import Sandwich
from conjugacy.models.linear_regression.terms import Terms

# With fewer units than these, in all or behind one slope, 95% intervals hold about 90% or less.
_FEW, _FEW_EFFECTIVE = 20, 8
# With fewer than these, they can hold far less.
_HARDLY_ANY = 4

UNCHECKED = "the approximate covariance by unit"
METHOD = (
    "approximate, with the sandwich covariance by unit, which the PyMC model takes as given, so "
    "that a sampler does not check it"
)


def _units(count: int, names: Mapping[str, str]) -> str:
    return (
        f"{count:,} values of {names['cluster']}" if "cluster" in names else counted(count, "unit")
    )


def allowance(sandwich: Sandwich, names: Mapping[str, str]) -> str:
    whose = names.get("cluster", "unit")
    return (
        f"The intervals allow for rows with the same {whose} being alike. They are approximate, "
        f"and rest on {_units(sandwich.units, names)}."
    )


def cautions(sandwich: Sandwich, terms: Terms, names: Mapping[str, str]) -> list[Caution]:
    """The sandwich is too narrow where few units bear on a slope."""
    gravity = Gravity.WRONG if sandwich.effective.min() < _HARDLY_ANY else Gravity.DOUBT
    if sandwich.units < _FEW:
        text = (
            f"There are only {_units(sandwich.units, names)}, so the intervals may be too narrow. "
            f"Treat them as a rough guide, or collect at least {_FEW}."
        )
        return [Caution(text, gravity)]
    thin = [
        quoted(term.column) if term.level is None else f"{term.column} {quoted(term.level)}"
        for term, count in zip(terms.each, sandwich.effective, strict=True)
        if count < _FEW_EFFECTIVE
    ]
    text = (
        f"Just a few of the {_units(sandwich.units, names)} decide the figures for {joined(thin)}, "
        "so those intervals may be much too narrow. Add more such units, merge rare values, or "
        "leave the column out."
    )
    return [Caution(text, gravity)] if thin else []
