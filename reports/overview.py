"""The answer of a model that has no words of its own: where each of its parameters lies."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import xarray as xr

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.wording import joined
from conjugacy.inference.decisions.sampled import sampled_metric
from conjugacy.inference.estimation.sources import Source
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.models.base import ExactFit
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports import wording
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.contest import contest
from conjugacy.reports.parameters import (
    SpaceOfDraws,
    by_variable,
    drawn_parameters,
    in_turn,
    prominent,
)
from conjugacy.reports.standings import LISTED

_IN_WORDS = 3
# Beside a parameter this many times larger, another would be a speck.
_ONE_SCALE = 30


def overview_of_fit(fit: ExactFit, prob: float) -> Answer:
    """From the exact marginals."""
    joint, every = fit.posterior, prominent(fit)
    chosen = by_variable(in_turn(every)[:LISTED], joint)
    quantiles = [p.marginal(joint).ppf(wording.interval_levels(prob)) for p in chosen]
    nouns = [fit.quantity(name).noun for name in joint.variables]
    quantities, names = [fit.quantity(p.variable) for p in chosen], [p.words(fit) for p in chosen]
    return _overview(nouns, names, quantities, np.transpose(quantiles), prob, len(every))


def overview_of_draws(draws: xr.Dataset, question: Question, are_exact: bool = False) -> Answer:
    """From the draws of a user's model. A tolerance or a control asks for a choice."""
    nouns = [str(name) for name in draws]
    if not all(np.isfinite(values).all() for values in draws.values()):
        answer = Answer(_question(nouns), ["There is no answer: some draws are NaN or infinite."])
    elif question.tolerance is not None or question.control is not None:
        answer = contest(None, sampled_metric(Source(draws), [_grouped(draws)], None), question)
    else:
        space = SpaceOfDraws(draws)
        read = Draws({name: draws[name].to_numpy() for name in nouns})
        every = sorted(drawn_parameters(read), key=lambda p: -question.sign * p.series(read).mean())
        chosen = by_variable(in_turn(every)[:LISTED], space)
        levels = wording.interval_levels(question.prob)
        quantiles = np.transpose([np.quantile(p.series(read), levels) for p in chosen])
        names, quantities = [p.name(space) for p in chosen], [Quantity("")] * len(chosen)
        answer = _overview(nouns, names, quantities, quantiles, question.prob, len(every))
    answer.question = question.title or answer.question
    count = f"{draws.sizes['chain'] * draws.sizes['draw']:,}"
    source = (
        f"These figures come from {count} exact draws"
        if are_exact
        else f"No closed form was found, so these figures come from {count} draws"
    )
    answer.data.append(f"{source}, and have their Monte Carlo error.")
    return answer


def _grouped(draws: xr.Dataset) -> str:
    """The variable with a value for each group. Of several, the last is derived from the others."""
    rows = {values.dims[2]: str(name) for name, values in draws.items() if values.ndim == 3}
    if len(rows) != 1 or draws.sizes[next(iter(rows))] < 2:
        raise ValueError(
            "A tolerance or a control needs a model with just one dimension of groups. For any "
            "other, use recommend(draws, tolerance, var_names=...)."
        )
    return next(iter(rows.values()))


def _question(nouns: Sequence[str]) -> str:
    return f"What are the likely values of {joined(dict.fromkeys(nouns))}?"


def _overview(
    nouns: Sequence[str],
    names: Sequence[str],
    quantities: Sequence[Quantity],
    quantiles: Array,
    prob: float,
    total: int,
) -> Answer:
    interval = f"{wording.level(prob)} interval"
    rows = [
        {
            "quantity": name,
            "estimate": wording.estimate(quantity, low, middle, high, unit=True),
            interval: wording.span(quantity, low, high),
        }
        for name, quantity, (low, middle, high) in zip(
            names, quantities, quantiles[::2].T, strict=True
        )
    ]
    lines = (f"{r['quantity']} is about {r['estimate']} ({interval} {r[interval]})." for r in rows)
    answer = Answer(_question(nouns), list(islice(lines, _IN_WORDS)))
    table = wording.with_gap(rows, len(rows), total - len(rows))
    answer.decision.append(Panel("Likely values", [table], ["Each estimate is a median."]))
    sizes = np.abs(quantiles[1:4]).max(axis=0)
    shown = np.flatnonzero(sizes <= _ONE_SCALE * np.median(sizes)).tolist()
    labels, figures = [names[i] for i in shown], [rows[i]["estimate"] for i in shown]
    caption = wording.forest_caption(prob)
    answer.plots.append(Plot.of(caption, "groups.values", labels, quantiles[:, shown], figures))
    return answer
