"""What a regression tells a reader: its answer, its cautions, and why it refuses."""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.display import Panel
from conjugacy.core.labels import is_named
from conjugacy.core.wording import chance, counted, listed, number, percent, plain, quoted
from conjugacy.models import cautions
from conjugacy.models.base import ConjugateFit
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.linear_regression.statistics import OUTCOME
from conjugacy.models.linear_regression.terms import Term, Terms
from conjugacy.models.metrics.metric import Quantity

_MOST_SENTENCES = 4
# The variance inflation at which a slope's interval is five times as wide as it would be alone.
_INFLATED = 25

PROPER_PRIOR = "Give a NormalInverseGamma with positive kappa, alpha and beta."
NO_MLE = (
    "There is no MLE: the rows are too few, or the columns collinear, so many "
    "coefficients fit equally well, or the noise could be 0."
)
NO_ROW_TO_SPARE = "Without one of these rows, too few are left for a fit. Add rows."
NOT_A_PAIR = "The rows of a regression are a pair: give rows=(X, y)."
STRONGEST_RIDGE = (
    "The columns explain no more than chance would, so the ridge shrinks every coefficient "
    "to nearly 0. Their narrow intervals come from the prior: they rule out no effect."
)
WEAKEST_RIDGE = (
    "With so many columns, these rows cannot tell noise from signal. The noise is held at "
    "about 1% of the variation, so the intervals may be too narrow."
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

    plot_names = ("coefficients",)
    metric_hint = "To compare the levels of a text column, pass fit.adjusted_means(column)."

    @property
    def prior_description(self) -> str:
        return self._prior.description

    @property
    def _outcome(self) -> str:
        return self.columns.get("outcome", "the outcome")

    def quantity(self, variable: str) -> Quantity:
        return Quantity({"beta": "coefficient", "sigma2": "noise variance"}.get(variable, variable))

    def prominence(self, sign: int = 1) -> dict[str, Array]:
        clarity = np.abs(self.posterior.weights.loc / self.posterior.weights.scale)[1:]
        ranks = np.argsort(np.argsort(-clarity, kind="stable"))
        return {"intercept": np.zeros(1, int), "beta": ranks, "sigma2": np.zeros(1, int)}

    def question(self) -> str:
        return f"How does {self._outcome} change with each column?"

    def cautions(self) -> list[str]:
        seen, name = self.statistics, self.columns.get("outcome")
        words = {OUTCOME: "the outcome" if name is None else f"column {quoted(name)}"}
        of_rows = cautions.of_columns(seen.extremes, seen.moments, words)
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
            return ["The outcome never varies, so there is nothing for the columns to explain."]
        if self._noise_is_rounding:
            return [
                "The columns give the outcome exactly, so the intervals show only rounding. "
                "Check that no column is the outcome itself, or was computed from it."
            ]
        return list(self._prior.cautions)

    def goodness_of_fit(self) -> str | None:
        """The share of the variance that is not noise: adjusted R², under the reference prior."""
        terms = self._terms
        if terms.count < 2 or terms.is_constant[-1]:
            return None
        noise = self.posterior.scale / self.posterior.alpha
        total = terms.spread[-1] ** 2 * terms.count / (terms.count - 1)
        share = f"about {percent(1 - noise / total, 2)}" if noise < total else "none"
        return (
            f"The columns explain {share} of the variation in {self._outcome} "
            f"over {counted(terms.count, 'row')}, and a typical row is off by "
            f"{plain(np.sqrt(noise), 3)}. The intervals assume straight lines, and independent "
            "rows with equal noise."
        )

    def findings(self, prob: float = 0.95) -> list[str]:
        terms, posterior = self._terms, self.posterior
        lines = _effects(terms, posterior, self._outcome, prob)
        if (tangled := _variance_inflation(terms, posterior) > _INFLATED).any():
            lines.append(
                f"Other columns nearly determine {listed(posterior.features[tangled])}, so "
                "separate effects are hard to tell apart there. Predictions do not suffer from "
                "that."
            )
        several = len(terms.layout.columns) > 1
        fixed = "Each figure holds the other columns fixed. " if several else ""
        return [*lines, f"{fixed}A link in the data need not be a cause."]

    def tables(self, prob: float = 0.95) -> list[Panel]:
        table = _coefficient_table(self.posterior, prob)
        table["chance above 0"] = [chance(p) for p in table.pop("P(above 0)")]
        order = np.append(1 + np.argsort(self.prominence()["beta"]), 0)
        title = f"Coefficients, the clearest first, with {percent(prob, 6)} intervals"
        return [Panel(title, [table.iloc[order]])]

    def as_panel(self) -> Panel:
        title = f"Linear regression of {counted(self._terms.count, 'row')}, with 95% intervals"
        panel = self.panel_of(title, _coefficient_table(self.posterior))
        return replace(panel, notes=[f"Noise sd: {number(self.posterior.noise)}", *panel.notes])


def _coefficient_table(posterior: Coefficients, prob: float = 0.95) -> pd.DataFrame:
    """Each coefficient with its interval, and the probability that it is positive."""
    each, tail = posterior.weights, (1 - prob) / 2
    columns = {"estimate": each.loc, "lower": each.ppf(tail), "upper": each.isf(tail)}
    names = {"coefficient": ["intercept", *posterior.features]}
    return pd.DataFrame(names | columns | {"P(above 0)": each.sf(0.0)})


def _variance_inflation(terms: Terms, posterior: Coefficients) -> Array:
    """Each slope's variance σ² (K⁻¹)ⱼⱼ, over the σ²/(n sⱼ²) that it would have alone."""
    widths = np.linalg.norm(posterior.inverse_root[1:], axis=1)
    return np.asarray(terms.count * (terms.spread[:-1] * widths) ** 2)


def _effects(terms: Terms, posterior: Coefficients, outcome: str, prob: float) -> list[str]:
    """The clearest slopes first, then those whose sign is open."""
    table, level = _coefficient_table(posterior, prob).iloc[1:], percent(prob, 6)
    estimate, lower, upper = (table[name].to_numpy() for name in ("estimate", "lower", "upper"))
    order = np.argsort(-np.abs(estimate) / (upper - lower), kind="stable")
    clear = ((lower > 0) | (upper < 0))[order]
    named = is_named(terms.layout.columns)
    lines = [
        _effect(terms.each[i], named, outcome, level, estimate[i], lower[i], upper[i])
        for i in order[clear][:_MOST_SENTENCES]
    ]
    if len(more := order[clear][_MOST_SENTENCES:]):
        lines.append(f"Also clear, though less so: {listed(posterior.features[more])}.")
    if not clear.any():
        lines.append(f"No column has a clear link with {outcome}: each {level} interval holds 0.")
    elif not clear.all():
        lines.append(f"The direction is unclear for {listed(posterior.features[order[~clear]])}.")
    return lines


def _effect(
    term: Term, named: bool, outcome: str, mass: str, value: float, lower: float, upper: float
) -> str:
    column = term.column if named else f"column {term.column}"
    near, far = sorted((abs(lower), abs(upper)))
    digits = int(np.clip(2 + np.log10(far / max(far - near, 1e-9 * far)), 3, 9))
    size = f"{outcome} is {plain(abs(value), digits)} {'higher' if value > 0 else 'lower'}"
    interval = f"({mass} interval {plain(near, digits)} to {plain(far, digits)})"
    if term.level is None:
        return f"For each 1 more of {column}, {size} {interval}."
    level, baseline = quoted(term.level), quoted(term.baseline)
    return f"Where {column} is {level}, {size} than for {baseline} {interval}."


def ridge_description(penalty: float) -> str:
    return (
        f"a ridge on standardised columns, worth {plain(penalty, 3)} rows, tuned by evidence; "
        "flat in the intercept and in the log variance"
    )


def unknown_prior(name: str) -> str:
    return f"prior must be None, 'ridge' or a NormalInverseGamma; got {name!r}."


def nothing_to_fit(terms: Terms) -> str:
    return (
        f"There are too few data: {counted(terms.count, 'complete row')} and "
        f"{counted(len(terms.each), 'slope')}. Add rows in which the columns vary."
    )


def too_few_rows(terms: Terms, needed: int) -> str:
    return (
        f"There are too few data: the model needs {counted(needed, 'row')} for "
        f"{counted(1 + len(terms.each), 'coefficient')}, and there are {terms.count:,}. Add rows, "
        f"use fewer columns, or {_use_ridge()}."
    )


def collinear(terms: Terms, root: Array, lost: int) -> str:
    """Names the earlier columns that give the slope `lost`, from the slopes' triangular root."""
    name = quoted(terms.features[lost])
    if terms.is_constant[lost]:
        return (
            f"Column {name} never varies, and the model has an intercept already. "
            f"Leave it out, or {_use_ridge()}."
        )
    weights = np.linalg.solve(root[:lost, :lost], root[:lost, lost]) * terms.spread[:lost]
    others = terms.features[:lost][np.abs(weights) > 1e-6 * terms.spread[lost]]
    return (
        f"The columns are collinear: {name} follows exactly from {listed(others)}, so their "
        f"effects cannot be told apart. Leave one out, or {_use_ridge()}."
    )


def _use_ridge() -> str:
    return worded(python="use LinearRegression(prior='ridge')", command="use --ridge")


def unpredicted(rows: int) -> str:
    return (
        f"There is no prediction for {counted(rows, 'row')} on which a "
        "coefficient rests alone, as when a level occurs once."
    )
