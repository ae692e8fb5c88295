"""What a fit says, in words and tables. The report and the command line both show this."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.inference.contrast import contrast
from conjugacy.inference.decisions import confusion, decide, read_loss
from conjugacy.inference.estimates import closed_form
from conjugacy.inference.intervals import probability
from conjugacy.inference.ranking import MOST_GROUPS, contenders, rank_groups
from conjugacy.inference.recommendation import default_tolerance, prior_sensitivity, recommend
from conjugacy.inference.results import Result, tables_of
from conjugacy.inference.roc import roc
from conjugacy.models.beta_bernoulli import BetaBernoulliFit
from conjugacy.models.dirichlet_multinomial import DirichletMultinomialFit
from conjugacy.models.display import Panel
from conjugacy.models.fit import Fit
from conjugacy.models.gaussian.classifier import GaussianClassesFit
from conjugacy.models.gaussian.rows import as_pair
from conjugacy.models.wording import chance, counted, listed, number, percent, quoted
from conjugacy.reports.parameters import prominent, telling_features, with_marginals

SHOWN = 24


@dataclass(frozen=True)
class Question:
    """What the user wants decided, and the rows if they are at hand."""

    tolerance: float | None = None
    better: str = "higher"
    threshold: float | None = None
    loss: Any = None
    rows: Any = None


@dataclass
class Story:
    """`answer` is in plain words. `results` are the Datasets behind it, by name."""

    answer: list[str]
    decision: list[Panel] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    held_out: tuple[Any, pd.DataFrame] | None = None


def estimates_table(fit: Fit) -> pd.DataFrame:
    """The four estimates and the 95% interval of each parameter that has an exact marginal."""
    marginals = fit.posterior.marginals()
    columns = {name: closed_form(fit, name.lower()).values for name in ("MLE", "MAP", "mean")}
    for name, level in (("median", 0.5), ("lower", 0.025)):
        columns[name] = {key: marginal.ppf(level) for key, marginal in marginals.items()}
    columns["upper"] = {key: marginal.isf(0.025) for key, marginal in marginals.items()}
    parameters = with_marginals(fit)
    return pd.DataFrame(
        {"parameter": [parameter.name(fit) for parameter in parameters]}
        | {name: [p.of(values) for p in parameters] for name, values in columns.items()},
        pd.Index(parameters, dtype=object),
    )


def estimates_panel(fit: Fit, table: pd.DataFrame, count: int = SHOWN, sign: int = 1) -> Panel:
    """The most prominent rows of `estimates_table`, with why any estimate is undefined."""
    notes = [note for kind in ("mle", "map", "mean") for note in closed_form(fit, kind).notes]
    if isinstance(fit, DirichletMultinomialFit | GaussianClassesFit):
        notes.append("The medians of shares are taken one at a time, and need not sum to 1.")
    if len(table) > count:
        notes.append(f"These are the {count} of {len(table):,} parameters that matter most.")
    shown = table.loc[prominent(fit, count, sign)]
    return Panel("Estimates, with 95% intervals", [shown], notes)


def story(fit: Fit, question: Question) -> Story:
    """The answer to the question that this kind of fit is made for."""
    if isinstance(fit, GaussianClassesFit):
        return _classes(fit, question)
    if question.loss is not None:
        raise ValueError("A loss matrix is for a classifier. For rates, give a tolerance.")
    if isinstance(fit, BetaBernoulliFit) and fit.trials.size == 1:
        return _one_rate(fit, question)
    if question.threshold is not None:
        raise ValueError("A threshold is for a single rate. For groups, give a tolerance.")
    if (
        isinstance(fit, BetaBernoulliFit | DirichletMultinomialFit)
        and 1 < fit.posterior.alpha.size <= MOST_GROUPS
    ):
        return _contest(fit, question)
    parameter = prominent(fit, 1)[0]
    middle, low, high = map(number, parameter.marginal(fit.posterior).ppf([0.5, 0.025, 0.975]))
    return Story([f"{parameter.name(fit)} is about {middle} (95% interval {low} to {high})."])


def _span(bounds: Any, signed: bool = False) -> str:
    """An interval in percent, with the digits that keep its ends apart."""
    low, high = bounds
    digits = next((d for d in range(3, 15) if percent(low, d - 1) != percent(high, d - 1)), 3)
    ends = (("+" if signed and x > 0 else "") + percent(x, digits) for x in (low, high))
    return "between " + " and ".join(ends)


def _one_rate(fit: BetaBernoulliFit, question: Question) -> Story:
    middle, low, high = np.ravel(fit.posterior.marginals()["theta"].ppf([[0.5], [0.025], [0.975]]))
    seen = f"{number(fit.successes.sum())} of {counted(fit.trials.sum(), 'trial')}"
    told = Story(
        [
            f"The rate is about {percent(middle)}, from {seen}. "
            f"With 95% probability it lies {_span((low, high))}."
        ]
    )
    if (threshold := question.threshold) is not None:
        if not 0 < threshold < 1:
            raise ValueError(
                f"threshold must lie between 0 and 1: for 5%, give 0.05. Got {threshold}."
            )
        sides = {
            side: probability(fit, **{side: threshold})["theta"].item()
            for side in ("above", "below")
        }
        side = max(sides, key=sides.__getitem__)
        told.answer.append(
            f"It is {side} {percent(threshold, 6)} with probability {chance(sides[side])}."
        )
        told.results["probability"] = sides
    _add_sensitivity(told, prior_sensitivity(fit, threshold=threshold), ["mean", "interval"])
    return told


def _contest(fit: BetaBernoulliFit | DirichletMultinomialFit, question: Question) -> Story:
    _, dim, labels = contenders(fit)
    ranking, tolerance = rank_groups(fit, question.better), question.tolerance
    order = np.argsort(ranking["expected_loss"].to_numpy(), kind="stable")
    first, second = labels[order[:2]].tolist()
    if isinstance(fit, BetaBernoulliFit):
        tolerance = default_tolerance(fit, question.better) if tolerance is None else tolerance
        advice = recommend(fit, tolerance, question.better)
        told = Story([advice.message])
        told.results["recommendation"] = {
            "choice": advice.choice,
            "leader": first,
            "tolerance": tolerance,
        }
        noun = "rate"
    else:
        leader, extreme = (
            ranking.isel({dim: order[0]}),
            "largest" if question.better == "higher" else "smallest",
        )
        told = Story(
            [
                f"{quoted(first)} has the {extreme} share with probability "
                f"{chance(leader['p_best'].item())}. "
                f"That share is about {percent(leader['mean'].item())}."
            ]
        )
        noun = "share"
    pair = contrast(fit, first, second)
    told.answer.append(
        f"Its {noun} is above that of {quoted(second)}, the runner-up, with probability "
        f"{chance(pair['p_greater'].item())}. With 95% probability the relative difference is "
        f"{_span(pair['lift_interval'].to_numpy(), signed=True)}."
    )
    notes = [f"The best {SHOWN} of {len(labels):,} are shown."] if len(labels) > SHOWN else []
    if isinstance(fit, BetaBernoulliFit) and question.tolerance is None:
        notes.append("No tolerance was given, so it is a hundredth of the leading rate.")
    best_first = tables_of(ranking.isel({dim: order[:SHOWN]}))
    told.decision = [Panel(ranking.attrs["title"], best_first, notes), _without_prior(pair)]
    told.results |= {"ranking": ranking, "contrast": pair.assign(first=first, second=second)}
    sensitivity = prior_sensitivity(fit, tolerance, question.better)
    _add_sensitivity(told, sensitivity.isel({dim: order[:1]}), ["mean", "p_best", "expected_loss"])
    return told


def _add_sensitivity(told: Story, sensitivity: Result, shown: list[str]) -> None:
    (table,) = tables_of(sensitivity[shown])
    if "decision" in sensitivity:
        table["decision"] = sensitivity["decision"].to_numpy()
        if sensitivity["decision_changes"]:
            told.answer.append(sensitivity.attrs["notes"])
    told.decision.append(replace(_without_prior(sensitivity), tables=[table]))
    told.results["prior_sensitivity"] = sensitivity


def _without_prior(result: Result) -> Panel:
    return Panel(result.attrs["title"], tables_of(result), result.attrs["notes"].splitlines())


def _classes(fit: GaussianClassesFit, question: Question) -> Story:
    told = Story([])
    if len(fit.features) > 1 and len(fit.classes) > 1:
        told.answer.append(
            "The feature that best separates them is "
            f"{quoted(fit.features[telling_features(fit)[0]])}."
        )
    loss = None if question.loss is None else read_loss(question.loss, fit.classes)
    if loss is not None:
        table = loss.add_prefix("loss of ").rename_axis("truth").reset_index()
        told.decision.append(Panel("The cost of each action", [table]))
    sizes = f"{counted(len(fit.classes), 'class', 'classes')} ({listed(fit.classes)})"
    learned = f"The model learned {sizes} from {counted(fit.counts.sum(), 'row')}."
    if question.rows is None:
        told.answer = [
            learned,
            *told.answer,
            "Its accuracy was not measured, as that needs the rows.",
        ]
        return told
    X, y = as_pair(question.rows)
    _, blocks, size = fit.statistics.means.shape
    affordable = fit.counts.sum() * blocks * size**3 <= 4e9
    probabilities = fit.leave_one_out(X, y, retune=fit._prior_remembers_rows and affordable)
    _, codes, kept = fit._own_rows(X, y)
    truth, held_out = fit.classes[codes[kept]].to_numpy(), probabilities[kept]
    right = int((held_out.to_numpy().argmax(axis=1) == codes[kept]).sum())
    told.held_out = truth, held_out
    told.answer = [
        f"{learned} Predicting each row from the others, it gets {right:,} of {len(truth):,} right "
        f"({percent(right / len(truth))}).",
        *told.answer,
    ]
    mistakes = pd.DataFrame(1 - np.eye(len(fit.classes)), fit.classes, fit.classes)
    counts = confusion(truth, decide(held_out, mistakes if loss is None else loss), loss)
    told.results["leave_one_out"] = counts.assign(accuracy=right / len(truth))
    if loss is not None:
        told.answer.append(
            f"Taking the action of least expected loss costs {number(counts['mean_cost'].item())} "
            "per row."
        )
    if counts["count"].size <= 400:
        table = (
            counts["count"]
            .to_pandas()
            .add_prefix("→ ")
            .rename_axis("truth")
            .rename_axis(None, axis=1)
        )
        told.decision.append(
            Panel(
                "Leave-one-out confusion matrix",
                [table.reset_index()],
                [probabilities.attrs["note"]],
            )
        )
    if len(fit.classes) == len(set(truth)) == 2:
        auc = roc(truth, held_out)["auc"].item()
        told.results["leave_one_out"]["auc"] = auc
        told.answer.append(f"The area under the ROC curve is {number(auc)}.")
    return told
