"""What a reader is told of each choice, where answers hold several."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.wording import counted, joined, named, percent, quoted
from conjugacy.models.dirichlet_multinomial.presentation import SharePresentation
from conjugacy.models.dirichlet_multinomial.several_choices import choices_among
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.grouped import GroupedModel, ratio
from conjugacy.models.metrics.independent import IndependentPair

_MOST_IN_WORDS = 3


class ChoicePresentation[M: GroupedModel[Any]](SharePresentation[M]):
    parts_choices = True
    metric_hint = "Each choice has its share in fit.whole_table(), and they are not ranked."

    @property
    def plot_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("choices",)

    @cached_property
    def _chosen(self) -> tuple[pd.Index, Array, Array]:
        """The choices, the most common first; how many hold each (G, C); and all answers (G, 1)."""
        (choices, held), counts = choices_among(self.categories), np.atleast_2d(self.counts)
        order = np.argsort(-(counts @ held).sum(axis=0), kind="stable")
        return choices[order], (counts @ held)[:, order], counts.sum(axis=1, keepdims=True)

    @property
    def _betas(self) -> BetaMarginal:
        _, holding, answers = self._chosen
        return BetaMarginal(1 + holding, 1 + np.maximum(answers - holding, 0))

    def whole_table(self, prob: float = 0.95) -> pd.DataFrame:
        (choices, holding, answers), shares, tail = self._chosen, self._betas, (1 - prob) / 2
        columns = {
            "estimate": shares.ppf(0.5),
            "lower": shares.ppf(tail),
            "upper": shares.isf(tail),
        }
        columns |= {"observed": ratio(holding, answers), "answers": answers + 0 * holding}
        labels = {"choice": choices.repeat(len(answers))}
        if self.groups is not None:
            labels["group"] = np.tile(self.groups, len(choices))
        return pd.DataFrame(labels | {name: np.ravel(each.T) for name, each in columns.items()})

    def question(self) -> str:
        return f"How often is each choice of {self.columns.get('outcome', 'answer')} named?"

    def findings(self, prob: float = 0.95) -> list[str]:
        choices, holding, answers = self._chosen
        overall, tail = holding.sum(axis=0), (1 - prob) / 2
        top = BetaMarginal(1 + overall[0], 1 + np.maximum(answers.sum() - overall[0], 0))
        seen = [percent(count / max(answers.sum(), 1)) for count in overall[: 1 + _MOST_IN_WORDS]]
        lines = [
            f"The most common choice is {quoted(choices[0])}, named in {seen[0]} of "
            f"{counted(answers.sum().round(), 'answer')} ({percent(prob, 6)} interval "
            f"{percent(top.ppf(tail))} to {percent(top.isf(tail))})."
        ]
        rest = [f"{quoted(c)} ({share})" for c, share in zip(choices[1:], seen[1:], strict=False)]
        after = f"After it: {joined(rest)}. " if rest else ""
        lines.append(f"{after}An answer may name several, so the shares need not add up to 100%.")
        return lines + (self._of_groups(prob) if len(answers) > 1 else [])

    def _of_groups(self, prob: float) -> list[str]:
        """The choice whose share differs most surely, allowing for all that were compared."""
        assert self.groups is not None
        (choices, holding, answers), shares = self._chosen, self._betas
        by, (low, high) = self.columns.get("by", "group"), (shares.ppf(0.05), shares.isf(0.05))
        k = int((low.max(axis=0) - high.min(axis=0)).argmax())
        one, other = int(low[:, k].argmax()), int(high[:, k].argmin())
        both = [BetaMarginal(shares.a[i, k], shares.b[i, k]) for i in (one, other)]
        doubt = IndependentPair.of(both[0], both[1], np.full(2, np.nan)).p_above(False)
        if doubt * len(choices) * len(answers) * (len(answers) - 1) > 1 - prob:
            return [f"No choice's share differs clearly by {by}."]
        first, second = (
            f"{percent(holding[i, k] / answers[i, 0])} for {named(self.groups[i], by)}"
            for i in (one, other)
        )
        return [f"By {by}, the clearest gap is in {quoted(choices[k])}: {first}, against {second}."]

    def tables(self, prob: float = 0.95) -> list[Panel]:
        table = self.whole_table(prob)
        ends = zip(table.pop("lower"), table.pop("upper"), strict=True)
        shown = table.drop(columns="estimate").rename(columns={"observed": "share"})
        shown["share"], shown["answers"] = shown["share"].map(percent), shown["answers"].round()
        spans = [f"{percent(low)} to {percent(high)}" for low, high in ends]
        shown.insert(len(shown.columns) - 1, f"{percent(prob, 6)} interval", spans)
        return [Panel("The share of answers that name each choice", [shown])]
