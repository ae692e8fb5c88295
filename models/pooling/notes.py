"""Why a quantity of pooled groups does not exist, and which data or priors cannot be pooled."""

import numpy as np

from conjugacy.core.audience import worded
from conjugacy.models.command import option

MOST_GROUPS = 100_000
DRAWING_IN = "as the pooling grows stronger and the groups draw together"


def no_mle(noun: str) -> str:
    return (
        f"The population's mean and spread have no MLE: given the {noun}s, the likelihood "
        f"does not depend on them. The MLE of each {noun} is its own figure, with no pooling."
    )


def no_moment(moment: str) -> str:
    return (
        f"The strength has no {moment}: the groups may be almost alike, so its tail is too heavy. "
        "Use its median or an interval."
    )


def no_map(cause: str) -> str:
    return f"There is no MAP: the joint density keeps rising {cause}. Use the mean or median."


def read_setting(value: object, name: str, low: float, high: float, rule: str) -> float:
    """A number of the prior, from `low` to `high`. `rule` says so in words."""
    if not (isinstance(value, int | float | np.number) and low <= float(value) <= high):
        raise ValueError(
            f"{worded(python=name, command=option(name))} must be {rule}; got {value!r}."
        )
    return float(value)


def require_groups(count: int, separate: str) -> None:
    """`separate` says how to fit the groups without pooling."""
    if not 2 <= count <= MOST_GROUPS:
        raise ValueError(
            f"Pooling takes from 2 to {MOST_GROUPS:,} groups; got {count:,}. {separate}"
        )
