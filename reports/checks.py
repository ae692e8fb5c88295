"""The verdict on the draws, told so that a pass is not taken for praise of the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from conjugacy.inference.verdict.comparison import Comparison

_WORST_FIRST = ("fail", "inconclusive", "pass")
_SCOPE = "This checks the computation only, and not whether the model suits the data."


@dataclass(frozen=True)
class Check:
    """`verdict` is that of `compare`, or "skipped". `lines` explain the `headline`.

    A pass has only its `brief` line beside the answer.
    """

    verdict: str
    headline: str
    lines: Sequence[str] = ()
    brief: str = ""
    unchecked: str = ""

    @property
    def line(self) -> str:
        """All that a terminal says of a pass."""
        line = "MCMC check: PASS. A sampler confirmed the computation, not the choice of model."
        return line + self.unchecked

    @property
    def is_alarm(self) -> bool:
        """Whether it belongs above the answer."""
        return self.verdict in ("fail", "inconclusive")


def computation_check(
    comparisons: Sequence[Comparison], own_draws: bool = False, from_draws: bool = False
) -> Check:
    """The worst of the verdicts."""
    if not comparisons:
        return Check("skipped", "MCMC was skipped, so no sampler was checked against the answer.")
    worst = min(comparisons, key=lambda comparison: _WORST_FIRST.index(comparison.verdict))
    source = (
        "These are the draws that you supplied."
        if own_draws
        else "They are NUTS draws from the PyMC model."
    )
    if worst:
        others = [comparison.headline for comparison in comparisons if comparison is not worst]
        lines = [f"{source} {_SCOPE}", *worst.explanation, *others]
        what = (
            "The draws follow the model as written"
            if from_draws
            else "A sampler confirmed the computation"
        )
        brief = f"{what}. That does not show that the model suits the data."
        unchecked = f" It did not check {given}." if (given := worst.taken_as_given) else ""
        return Check("pass", worst.headline, lines, brief + unchecked, unchecked)
    if from_draws:
        meaning = "The answer below is made from them, so do not rely on it."
    elif own_draws:
        meaning = "Do not rely on them. The answer below is exact, and does not use them."
    elif worst.verdict == "fail":
        meaning = (
            "The answer below was worked out without them, but one of the two computations is "
            "wrong. Have a statistician look before you act on it."
        )
    else:
        meaning = "The answer below was worked out without them, and they could not confirm it."
    return Check(worst.verdict, worst.headline, [f"{source} {meaning}", *worst.explanation])
