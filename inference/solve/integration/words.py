"""What users are told of a model that is integrated, or that cannot be."""

from collections.abc import Sequence

from conjugacy.core.wording import joined, listed, number
from conjugacy.inference.solve.integration.outer import MOST_OUTER

ENDLESS = (
    "the posterior does not fall away along it, so it is improper or too heavy in the tail to "
    "integrate. Give it a proper prior with a scale, such as a half-Normal for an sd"
)
MANY_PEAKS = (
    "the posterior has too many peaks, or peaks too far apart, to be integrated. Give a prior that "
    "picks one out"
)
CUT_OFF = (
    "the density is 0 or cannot be computed in places where it has mass. Check the data, and state "
    "any bound as a fixed one in the prior"
)
NON_CENTRED = (
    ". If a group sd may be under 1e-13 of the other scales, write its effects non-centred"
)
UNSETTLED = (
    "the quadrature did not settle, as happens where the density jumps or follows a thin curved "
    "ridge. Smooth any switch on a parameter, or give stronger priors"
)
PERHAPS_IMPROPER = (
    "the posterior may well be improper, so try a proper prior for {names} first. As it stands, "
    "{reason}"
)
TOO_COSTLY = "the model is too large to be integrated over those in reasonable time"
UNCONFIRMED = "the model's own density differs from the one that was read from its graph"

NO_MOMENT = (
    "The {moment} of {entries} does not exist, or lies too far out in a heavy tail to be computed. "
    "The median and intervals do exist."
)
DRAWN = (
    "The {moment} of {names} is beyond the quadrature, and comes from {draws:,} exact draws. A "
    "mean is then good to about 0.003 sd."
)
NO_MODE = (
    "There is no unique MAP: the joint density is flat or unbounded, as it is when a group sd "
    "and its effects shrink to 0 together. Use the mean or the median."
)
NO_MLE = (
    "The MLE does not exist: the data alone do not fix every variable. Use the mean or the median."
)
FAR_MODE = (
    "The MAP is the joint mode, and puts {names} beyond nearly all of the posterior, as that of a "
    "multilevel model often does. Use the mean or the median."
)
LEFT_OUT = (
    "Left out, as long, constant or made by an unusual operation: {names}. To draw them, pass "
    "fit.draw() to pm.compute_deterministics."
)

_OBSTACLES = {
    "terms": "the density is that of no Normal, Gamma, Beta or Dirichlet",
    "bounds": "no conjugate family has such bounds",
    "Mul": "the log density multiplies them by other variables",
    "Switch": "the density is cut off, or changes its formula, within the support",
}


def _obstacle(kind: str) -> str:
    return _OBSTACLES.get(kind, f"the log density applies {kind} to them, as no conjugate one does")


def in_the_way(kind: str, are_shares: bool) -> str:
    if are_shares:
        return (
            f"{_obstacle(kind)}, and shares that sum to 1 cannot be integrated over. If there are "
            "two, write them as p and 1 - p, for a Beta p"
        )
    return f"{_obstacle(kind)}, and at most {MOST_OUTER} single numbers can be integrated over"


def not_conjugate_given(named: Sequence[str], kind: str) -> str:
    return f"given {listed(named)}, {_obstacle(kind)}. Name more, or pass integrate=True"


def too_many_outer(count: float) -> str:
    what = f"those are {count:.0f} numbers" if count < float("inf") else "their entries are tied"
    return (
        f"they would all have to be integrated over, but {what}, and at most {MOST_OUTER} single "
        "numbers can be"
    )


def suggestion(outer: Sequence[str]) -> str:
    return f"Try solve(model, integrate=True) to integrate over {listed(outer)}."


def description(outer: Sequence[str], inner: Sequence[str]) -> str:
    rest = f"; {joined(inner)} in closed form given {'it' if len(outer) == 1 else 'those'}"
    return f"{joined(outer)} by quadrature{rest if inner else ''}"


def given(names: Sequence[str], others: bool = False) -> str:
    if not names:
        return ""
    return f"given {joined([*names, 'the entries before it'] if others else names, 5)}"


def error(size: float, nodes: int) -> str:
    return f"Quadrature error: at most {number(size, 1)} in the log evidence, from {nodes:,} nodes"
