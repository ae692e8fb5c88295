"""What a regression tells a reader: its answer and its cautions."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.display import Panel
from conjugacy.core.labels import is_named
from conjugacy.core.wording import counted, joined, number, percent, plain, quoted
from conjugacy.models import cautions
from conjugacy.models.base import ConjugateFit
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.linear_regression import effects
from conjugacy.models.linear_regression.findings import Findings, PlottedEffects, amount
from conjugacy.models.linear_regression.statistics import OUTCOME
from conjugacy.models.linear_regression.terms import Terms
from conjugacy.models.metrics.metric import Quantity

# The variance inflation at which a slope's interval is five times as wide as it would be alone.
_INFLATED = 25
# The log scale is suggested if it gains this much log likelihood in all, and this much a row.
_PLAINLY, _MATERIALLY = 15, 0.05

STRONGEST_RIDGE = (
    "The columns explain no more than chance would, so the ridge shrinks every coefficient "
    "to nearly 0. Their narrow intervals come from the prior: they rule out no effect. "
    "Add rows, or use fewer columns and no ridge."
)
WEAKEST_RIDGE = (
    "With so many columns, these rows cannot tell noise from signal. The noise is held at "
    "about 1% of the variation, so the intervals may be too narrow. Add rows, or use fewer "
    "columns."
)


class _DescribedPrior(Protocol):
    @property
    def description(self) -> str: ...
    @property
    def cautions(self) -> tuple[str, ...]: ...


class RegressionPresentation(ConjugateFit):
    """The members of a regression's fit that address a reader."""

    if TYPE_CHECKING:

        @property
        def posterior(self) -> Coefficients: ...
        @property
        def _terms(self) -> Terms: ...
        @property
        def _prior(self) -> _DescribedPrior: ...
        @property
        def _noise_is_rounding(self) -> bool: ...
        @property
        def _posterior(self) -> Coefficients: ...
        @property
        def _gain_of_log(self) -> float: ...

    _is_approximate = False
    _assumed = "independent rows with equal noise"

    plot_names = ("coefficients",)
    metric_hint = "To compare the levels of a text column, pass fit.adjusted_means(column)."

    @property
    def prior_description(self) -> str:
        return self._prior.description

    @property
    def _outcome(self) -> str:
        return self.columns.get("outcome", "the outcome")

    def quantity(self, variable: str) -> Quantity:
        noun = {"beta": "coefficient", "sigma2": "noise variance"}.get(variable, variable)
        return Quantity(f"log-scale {noun}" if self.statistics.log else noun)

    def prominence(self, sign: int = 1) -> dict[str, Array]:
        ranks = np.argsort(np.argsort(-effects.clarity(self.posterior), kind="stable"))
        return {"intercept": np.zeros(1, int), "beta": ranks, "sigma2": np.zeros(1, int)}

    def question(self) -> str:
        return f"How does {self._outcome} change with each column?"

    def cautions(self) -> list[str]:
        seen, name = self.statistics, self.columns.get("outcome")
        words = {OUTCOME: "the outcome" if name is None else f"column {quoted(name)}"}
        # The outcome's extremes are in its own units, which moments of its logarithm do not suit.
        moments = {key: m for key, m in seen.moments.items() if key is not OUTCOME or not seen.log}
        of_rows = cautions.of_columns(seen.extremes, moments, words)
        return of_rows + cautions.of_lost_labels(self._lost_levels(), self.dropped) + self._doubts()

    def _lost_levels(self) -> list[str]:
        given, fitted = self.statistics.layout, self._terms.layout
        return [
            f"{column} {quoted(level)}"
            for column, levels, seen in zip(given.columns, given.levels, fitted.levels, strict=True)
            if levels is not None
            for level in levels.difference(seen, sort=False)
        ]

    def _doubts(self) -> list[str]:
        if self._terms.count > 1 and self._terms.is_constant[-1]:
            return [
                "The outcome never varies, so there is nothing for the columns to explain. "
                "Check that it is the column that you meant."
            ]
        if self._noise_is_rounding:
            return [
                "The columns give the outcome exactly, so the intervals show only rounding. "
                "Check that no column is the outcome itself, or was computed from it."
            ]
        return [*self._of_scale(), *self._prior.cautions]

    def _of_scale(self) -> list[Caution]:
        ends = self.statistics.extremes.get(OUTCOME)
        # A code such as 999 is tamed by the logarithm too, but has a remedy of its own.
        if ends is not None and ends.sentinels().any():
            return []
        if self._gain_of_log < max(_PLAINLY, _MATERIALLY * self._terms.count):
            return []
        option = worded(python="log=True", command="--log")
        text = (
            f"Percentage changes describe {self._outcome} much better than fixed amounts do, so "
            f"these figures and their intervals may mislead. Fit again with {option}."
        )
        return [
            Caution(
                text, Gravity.WRONG, option=f"Percentages suit these data better: use {option}."
            )
        ]

    def goodness_of_fit(self) -> str | None:
        """The share of the variance that is not noise: adjusted R², under the reference prior."""
        terms, log, error = self._terms, self.statistics.log, self.posterior.noise
        if terms.count < 2 or terms.is_constant[-1]:
            return None
        total = terms.spread[-1] ** 2 * terms.count / (terms.count - 1)
        share = f"about {percent(1 - error**2 / total, 2)}" if error**2 < total else "none"
        if log:
            factor = 1 + effects.as_effects(np.asarray(error), log)
            size = f"{plain(error, 3)} on that scale, which is a factor of {plain(factor, 3)}"
        else:
            size = amount(error, self._outcome, self.columns)
        return (
            f"The columns explain {share} of the variation in {'the logarithm of ' * log}"
            f"{self._outcome} over {counted(terms.count, 'row')}. The root mean square error is "
            f"{size}. The intervals assume straight lines, and {self._assumed}."
        )

    def _findings(self, prob: float) -> Findings:
        terms, log = self._terms, self.statistics.log
        table = effects.effect_table(terms, self.posterior, log, prob)
        has_names = is_named(terms.layout.columns)
        return Findings(table, self.columns, prob, log, has_names, self._is_approximate)

    def findings(self, prob: float = 0.95) -> list[str]:
        words = self._findings(prob)
        lines, table = words.sentences(), words.effects
        # A level's variance is inflated whenever its reference is rare, and that tangles nothing.
        inflated = effects.variance_inflation(self._terms, self._posterior) > _INFLATED
        if len(tangled := table["column"][inflated & table["level"].isna()]):
            lines.append(
                f"Other columns nearly determine {joined(map(words.name, tangled))}, so separate "
                "effects are hard to tell apart there. Predictions do not suffer from that."
            )
        several = len(self._terms.layout.columns) > 1
        fixed = "Each figure holds the other columns fixed. " if several else ""
        return [*lines, *words.references(), f"{fixed}A link in the data need not be a cause."]

    def tables(self, prob: float = 0.95) -> list[Panel]:
        return [self._findings(prob).table()]

    def whole_table(self, prob: float = 0.95) -> pd.DataFrame:
        return effects.whole_table(self._terms, self.posterior, self.statistics.log, prob)

    def plotted_effects(self, levels: Array) -> PlottedEffects:
        """What `plots.coefficients` draws: each effect's quantiles at these levels."""
        terms, log, steps = self._terms, self.statistics.log, effects.round_steps(self._terms)
        names = [
            (str(term.column), f" +{plain(step)}" if term.level is None else f": {term.level}")
            for term, step in zip(terms.each, steps, strict=True)
        ]
        slopes = self.posterior.weights.ppf(levels[:, None])[:, 1:]
        return PlottedEffects(
            names,
            effects.as_effects(slopes * steps, log),
            np.abs(self.posterior.centre[1:]) * terms.spread[:-1],
            is_relative=log,
            baselines=[term.baseline for term in terms.each],
        )

    def as_panel(self) -> Panel:
        scale = " on the log scale" * self.statistics.log
        rows, kind = counted(self._terms.count, "row"), "approximate " * self._is_approximate
        title = f"Linear regression of {rows}{scale}, with {kind}95% intervals"
        panel = self.panel_of(title, effects.coefficient_table(self.posterior))
        notes = [*self._findings(0.95).references(), f"Noise sd: {number(self.posterior.noise)}"]
        return replace(panel, notes=[*notes, *panel.notes])


def ridge_description(penalty: float) -> str:
    return (
        f"a ridge on standardised columns, worth {plain(penalty, 3)} rows, tuned by evidence; "
        "flat in the intercept and in the log variance"
    )
