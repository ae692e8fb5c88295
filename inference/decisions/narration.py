"""A `Choice` in words, for `recommend`, for a report's first screen and for an experiment's."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from conjugacy.core.wording import (
    chance,
    counted,
    joined,
    named,
    percent,
    plain,
    rounded,
    rounded_percent,
)
from conjugacy.inference.decisions.choice import Choice
from conjugacy.models.metrics.metric import Metric

NEGLIGIBLE_RISK = 0.01
"""A share of the tolerance, under which a risk is not worth its digits."""
_MOST_NAMED = 6


def relative_loss(log_loss: float) -> str:
    """A loss on the logarithm, which is a percentage only while it is small."""
    if log_loss < 0.1:
        return rounded_percent(log_loss, 2)
    return f"a factor of {rounded(math.exp(min(log_loss, 700)))}"


def leaving_out(names: Iterable[str]) -> str:
    """To follow a headline that is not about every group."""
    return f"That leaves out {joined(names)}, which cannot be judged."


@dataclass(frozen=True)
class Narrator:
    """`kind` is the reader's word for a group, such as 'gate'.

    If the data plainly do not suit the model, the choice `is_unsound`, and none is advised.
    """

    choice: Choice
    metric: Metric
    kind: str
    is_unsound: bool = False

    def name(self, index: int) -> str:
        return named(self.metric.labels[index], self.kind)

    @property
    def opening(self) -> str:
        """The decision, as the start of a sentence."""
        choice = self.choice
        if self.is_unsound:
            return f"Do not decide yet. As the data were read, {self.name(choice.first)} leads"
        if choice.decision == "choose":
            return f"Choose {self.name(choice.first)}"
        if choice.decision == "keep collecting":
            return f"Keep collecting. So far {self.name(choice.first)} leads"
        which = "Either" if len(choice.acceptable) == 2 else f"Any of {len(choice.acceptable):,}"
        return f"{which} will do: {joined(map(self.name, choice.acceptable), word='or')}"

    def headline(self, what: str, values: str) -> str:
        """The decision with the first group's `values` of `what`, and no full stop."""
        if self.choice.ranking.lacking[self.choice.first]:
            return f"Keep collecting: no {self.kind} has the data to be judged"
        if self.choice.decision == "either" and not self.is_unsound:
            return f"{self.opening}. For {self.name(self.choice.first)} the {what} is {values}"
        return f"{self.opening}: its {what} is {values}"

    def risk(self, limit: str, digits: int = 3) -> str:
        """The end of a sentence that sets the first group's loss against the tolerance, `limit`."""
        loss, cost = self._loss, self._cost(digits)
        if loss < NEGLIGIBLE_RISK * self.choice.tolerance:
            cost = "next to nothing"
        elif self.metric.mean_log is not None and np.isfinite(loss):
            cost = relative_loss(loss)
        size = "small enough" if loss <= self.choice.tolerance else "still too large"
        return (
            f"the risk in choosing it now is {size}: {cost} lost on average, against a "
            f"tolerance of {limit}."
        )

    def advice(self, loss_error: float | None) -> str:
        """All of it, for a reader with no table. `loss_error` is any Monte Carlo error."""
        losses, sentences = self.choice.ranking.expected_loss, [self._reason]
        if (ties := int((losses == self._loss).sum())) > 1 and np.isfinite(self._loss):
            sentences.append(f"It is one of {ties:,} that are exactly level.")
        if self.choice.ranking.lacking.any():
            sentences.append(self._lack)
        if self.metric.aside:
            sentences.append(leaving_out(named(label, self.kind) for label in self.metric.aside))
        if loss_error is not None and not abs(self._loss - self.choice.tolerance) > 2 * loss_error:
            sentences.append(
                "That loss is within Monte Carlo error of the tolerance: take more draws."
            )
        return " ".join(sentences)

    @property
    def _loss(self) -> float:
        return float(self.choice.ranking.expected_loss[self.choice.first])

    def _cost(self, digits: int = 3) -> str:
        """That loss in the metric's units, with no digits wasted on a negligible one."""
        if np.isinf(self._loss):
            return "an unlimited amount"
        shown = max(self._loss, self.choice.tolerance / 1000)
        in_units = self.metric.quantity.difference if self.metric.mean_log is None else percent
        return "under " * (shown > self._loss) + in_units(shown, digits)

    @property
    def _reason(self) -> str:
        choice, metric, tolerance = self.choice, self.metric, self.choice.tolerance
        p_best = chance(choice.ranking.p_best[choice.first], metric.resolution)
        odds, cost = f"is best with probability {p_best}", f"gives up {self._cost()} on average"
        amount = plain(metric.quantity.factor * tolerance, 3)
        limit = f"the tolerance of {amount if metric.mean_log is None else percent(tolerance)}"
        if choice.decision == "choose":
            return f"{self.opening}. It {odds}, and choosing it {cost}, within {limit}."
        if choice.decision == "either":
            first = self.name(choice.first)
            return f"{self.opening}. Choosing {first}, which {odds}, {cost}, within {limit}."
        if self._loss <= tolerance:
            return "Keep collecting."
        return f"{self.opening} and {odds}, but choosing it now {cost}, more than {limit}."

    @property
    def _lack(self) -> str:
        ranking, sizes, noun = self.choice.ranking, self.metric.sizes, self.metric.size_noun
        assert sizes is not None
        which = np.flatnonzero(ranking.lacking).tolist()
        each = ", ".join(f"{self.name(i)} ({counted(sizes[i], noun)})" for i in which[:_MOST_NAMED])
        more = f" and {len(which) - _MOST_NAMED:,} more" if len(which) > _MOST_NAMED else ""
        verb, them = ("lacks", "it") if len(which) == 1 else ("lack", "any of them")
        text = f"{each}{more} {verb} the data to be judged"
        if (ranking.expected_loss[which] < self._loss).any():
            text += f": only the prior puts {them} ahead"
        elif ranking.is_out[which].all():
            text += f", and {'is' if len(which) == 1 else 'are'} set aside"
        return text[0].upper() + text[1:] + "."
