"""Whether an answer depends on the prior."""

import numpy as np
import xarray as xr

from conjugacy.core.labels import coordinate
from conjugacy.core.results import Result, result
from conjugacy.core.wording import listed, plain, quoted
from conjugacy.inference.decisions.ranking import Better
from conjugacy.inference.decisions.recommendation import (
    Recommendation,
    default_tolerance,
    recommend,
)
from conjugacy.inference.estimation.intervals import BOUNDS, interval
from conjugacy.models.base import ExactFit, require_fit
from conjugacy.models.metrics.metric import Metric


def prior_sensitivity(
    fit: ExactFit,
    tolerance: float | None = None,
    better: Better = "higher",
    *,
    threshold: float | None = None,
) -> Result:
    """The answer under your prior and under the family's usual ones, along the dimension `prior`.

    For rates they are the uniform prior, Jeffreys', and one centred on the other groups. Holds
    each `mean` and 95% `interval`, and for groups or shares `p_best` and `expected_loss`. The
    `decision` is the leader or, given a `tolerance`, that of `recommend`. For a single value it is
    the side of `threshold` that the interval lies on. `decision_changes` flags disagreement.
    A fit with no one such number, as a regression, gives each variable's mean and interval.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli(alpha=1, beta=50).fit(successes=[1, 30], trials=[2, 100])
    >>> bool(cj.prior_sensitivity(fit)["decision_changes"])
    True
    """
    require_fit(fit)
    others = list(fit.reference_fits().items())
    if not others:
        raise ValueError(
            "Prior sensitivity needs a fit that names other priors to try, such as one of rates "
            "or of shares. Refit this one under each of your own."
        )
    # Yours stands third, where programs that count the priors expect it.
    fits = dict([*others[:2], ("yours", fit), *others[2:]])
    metrics = [metric for each in fits.values() if (metric := each.metric()) is not None]
    answers = [_answer(metric, tolerance, better, threshold) for metric in metrics]
    if not metrics:
        if tolerance is not None or threshold is not None:
            raise ValueError("This fit has no one number to decide on. Leave out the limits.")
        answers = [_variables(each) for each in fits.values()]
    data = xr.concat(answers, "prior").assign_coords(prior=list(fits))
    notes = []
    if "decision" in data:
        decisions = dict(zip(fits, data["decision"].to_numpy().tolist(), strict=True))
        data["decision_changes"] = len(set(decisions.values())) > 1
        notes.append(_agreement(decisions))
    return result(data, f"The answer under {len(fits)} priors", fit.prior_description, notes)


def _agreement(decisions: dict[str, str]) -> str:
    if len(set(decisions.values())) == 1:
        return f"The decision is the same under each prior tried: {', '.join(decisions)}."
    each = "; ".join(f"{prior}: {decision}" for prior, decision in decisions.items())
    return f"The decision CHANGES with the prior ({each})."


def _variables(fit: ExactFit) -> xr.Dataset:
    ends = interval(fit)
    means = fit.posterior.labelled(fit.posterior.mean().values)
    return means.assign({f"{name}_interval": ends[name] for name in means})


def _answer(
    metric: Metric, tolerance: float | None, better: Better, threshold: float | None
) -> xr.Dataset:
    dim = metric.dim or "group"
    ends = np.stack([metric.marginal.ppf(0.025), metric.marginal.isf(0.025)], axis=-1)
    answer = xr.Dataset(
        {"mean": (dim, metric.mean), "interval": ((dim, "ci_bound"), ends)},
        {dim: coordinate(metric.labels), "ci_bound": BOUNDS},
    )
    if len(ends) == 1:
        if threshold is not None:
            answer["decision"] = _side(ends[0, 0], ends[0, 1], threshold)
        return answer if metric.dim else answer.squeeze(dim, drop=True)
    if threshold is not None:
        raise ValueError("threshold is for a single value. For groups or shares, give tolerance.")
    limit = default_tolerance(metric, better) if tolerance is None else tolerance
    advice = recommend(metric, limit, better)
    answer["decision"] = _decision(advice, metric, by_leader=tolerance is None)
    return answer.assign({name: advice.ranking[name] for name in ("p_best", "expected_loss")})


def _side(low: float, high: float, threshold: float) -> str:
    side = "above" if low > threshold else "below" if high < threshold else "either side of"
    return f"{side} {plain(threshold)}"


def _decision(advice: Recommendation, metric: Metric, by_leader: bool) -> str:
    """In words that are the same whenever the decision is."""
    ahead = metric.labels[int(np.nanargmin(advice.outcome.ranking.expected_loss))]
    if ahead in advice.lacking:
        return f"keep collecting, as {quoted(ahead)} leads only through the prior"
    if by_leader or advice.decision == "choose":
        return f"choose {quoted(advice.leader)}"
    if advice.decision == "either":
        return f"any of {listed(metric.labels[sorted(advice.outcome.acceptable)])}"
    return "keep collecting"
