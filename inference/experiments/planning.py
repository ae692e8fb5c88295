"""How many units a decision will take, by running the rule on Normal approximations."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.counts import at_least_one
from conjugacy.core.results import Result, result
from conjugacy.core.wording import percent, plain
from conjugacy.inference.decisions.choice import CLEARLY_BEST, FAILED, will_do
from conjugacy.inference.experiments.design import DEFAULT_TOLERANCE, Amount, as_number, in_units
from conjugacy.inference.experiments.measures import Measure
from conjugacy.inference.experiments.rows import MOST_ARMS

_FUTURES = 4096
_MOST_GROWTH = 1e9
_NEARLY_NORMAL = 100


def _futures(*shape: int) -> Array:
    """Standard normal scores of shape (futures, *shape), spread evenly (Sobol 1967) and fixed."""
    from scipy.stats import qmc

    points = qmc.Sobol(int(np.prod(shape)), rng=0).random(_FUTURES)
    return np.asarray(special.ndtri(np.clip(points, 1e-9, 1 - 1e-9)).reshape(_FUTURES, *shape))


def _successes(scores: Array, trials: float, rates: Array) -> Array:
    """The binomial quantiles at these normal scores."""
    variance = trials * rates * (1 - rates)
    if variance.min() < _NEARLY_NORMAL:
        from scipy.stats import binom

        return np.asarray(binom.ppf(special.ndtr(scores), trials, rates))
    # The exact search slows with the count. One term (Cornish and Fisher 1938) does as well.
    skew = (1 - 2 * rates) * (scores**2 - 1) / 6
    return np.asarray(np.round(trials * rates + np.sqrt(variance) * scores + skew))


def _leads(means: Array, sds: Array) -> tuple[Array, Array]:
    """p_best and the expected loss of independent Normal arms, of shape (futures, arm)."""
    best = means.max(axis=1, keepdims=True)
    # The best value lies above every arm's lower end, and below the highest upper end.
    low, high = (means - 5 * sds).max(axis=1), (means + 5 * sds).max(axis=1)
    x = np.linspace(low, high, 48, axis=1)
    below = special.ndtr((x[:, :, None] - means[:, None]) / sds[:, None])
    all_below = below.prod(axis=2)
    top = high - np.trapezoid(all_below, x, axis=1)
    others_below = all_below[:, :, None] / np.maximum(below, 1e-300)
    p_best = (np.diff(below, axis=1) * (others_below[:, 1:] + others_below[:, :-1]) / 2).sum(axis=1)
    return p_best, np.maximum(top[:, None], best) - means


def _least(chance: Callable[[float], float], wanted: float, start: float, most: float) -> float:
    """The least size, to a hundredth, at which a rising chance is reached; or infinity.

    A share of the futures rises in steps, so it is halved and not searched for a root.
    """
    low, high = start, start
    while chance(high) < wanted:
        if (high := 4 * (low := high)) > most:
            return np.inf
    while high > 1.01 * low:
        middle = np.sqrt(low * high)
        low, high = (middle, high) if chance(middle) < wanted else (low, middle)
    return high


def more_units(
    measures: Sequence[Measure],
    tolerance: float,
    units: float,
    chances: Sequence[float],
    lacking: Array,
) -> list[float]:
    """The further units, in all arms together, that give a decision with each of the `chances`.

    The future is drawn from the posterior predictive, with the arms and the gaps in the same
    shares as so far, and the metrics independent of each other. Arms that are set aside as
    `lacking` stay out.
    """
    scores = _futures(len(measures), len(measures[0].values))
    sds = [measure.metric.spreads for measure in measures]

    def after(index: int, growth: float) -> tuple[Array, Array]:
        measure, sd = measures[index], sds[index]
        # The posterior variance falls to 1/growth of itself, and the rest is that of its mean.
        means = measure.values + sd * np.sqrt(1 - 1 / growth) * scores[:, index]
        change = np.ones(means.shape)
        if measure.regressions is None:
            variance, sizes = measure.treated_as.variance, np.asarray(measure.metric.sizes)
            change = variance(means, growth * sizes) / variance(measure.values, np.inf)
        return measure.sign * means, sd * np.sqrt(change / growth)

    def chance(more: float) -> float:
        (means, sd), *guards = (after(i, 1 + more / units) for i in range(len(measures)))
        safety = np.ones(means.shape)
        for guard, (values, spread) in zip(measures[1:], guards, strict=True):
            gaps = values[:, 1:] - values[:, :1] + guard.margin
            safe = special.ndtr(gaps / np.hypot(spread[:, 1:], spread[:, :1]))
            safety[:, 1:] = np.minimum(safety[:, 1:], np.where(guard.saw_no_harm[1:], 1, safe))
        safety[:, lacking] = 0
        out = means.min(axis=1, keepdims=True) - 20 * sd.max(axis=1, keepdims=True)
        _, losses = _leads(np.where(safety < FAILED, out, means), sd)
        return float(will_do(losses, tolerance, safety).any(axis=1).mean())

    start = max(1.0, units / 1000)
    return [float(np.ceil(_least(chance, each, start, _MOST_GROWTH * units))) for each in chances]


def plan(
    baseline: Amount,
    lift: Amount,
    *,
    sd: float | None = None,
    arms: int = 2,
    power: Amount = 0.8,
    tolerance: Amount = DEFAULT_TOLERANCE,
) -> Result:
    """The `units_per_arm`, and `units` in all, that an experiment needs to find a relative `lift`.

    `baseline` is the control's rate or, given the `sd` of one unit, its mean. `lift` is the least
    worth finding: 0.05 is 5% more, and −0.05 is 5% less where lower is better. One of the equal
    `arms` has it. With probability `power`, `experiment` then chooses that arm on one look, and
    gives it at least a 95% chance of being best. A fraction may also be text, such as "5%".

    >>> import conjugacy as cj
    >>> round(cj.plan(baseline=0.19, lift=0.05)["units_per_arm"].item(), -3)
    22000
    """
    if not 0.5 <= as_number(power) <= 0.99:
        raise ValueError(f"The power must lie between 0.5 and 0.99, such as 0.8. Got {power!r}.")
    baseline, lift, power = map(as_number, (baseline, lift, power))
    sd = None if sd is None else as_number(sd)
    truth = _true_values(baseline, lift, sd, at_least_one(arms, "arms"))
    limit, scores = in_units(tolerance, baseline, "tolerance"), _futures(arms)
    sign = np.sign(truth[1] - truth[0])

    def chance(size: float) -> float:
        if sd is None:
            trials = np.ceil(size)
            means = (_successes(scores, trials, truth) + 1) / (trials + 2)
            sds = np.sqrt(means * (1 - means) / (size + 3))
        else:
            sds = np.full(scores.shape, sd / np.sqrt(size))
            # Student's tails ask for a little more while the arms are small.
            means, sds = truth + sds * scores, sds * np.sqrt((size - 1) / (size - 3))
        p_best, losses = _leads(sign * means, sds)
        return float(((p_best >= CLEARLY_BEST) & will_do(losses, limit, 1.0))[:, 1].mean())

    # With a lift of under one standard error, no arm is clearly best: the search starts there.
    variance = (truth * (1 - truth)).min() if sd is None else sd**2
    steps = np.clip(np.log(variance / 5 / (truth[1] - truth[0]) ** 2) // np.log(4), 0, 23)
    if np.isinf(size := np.ceil(_least(chance, power, 5 * 4**steps, 1e15))):
        raise ValueError("No experiment can find so small a lift. Plan for a larger one.")
    what = percent(baseline, 6) if sd is None else f"{plain(baseline, 6)} (sd {plain(sd, 6)})"
    note = (
        f"If one arm differs by {percent(lift, 6)} from a baseline of {what}, this many units "
        f"find it {percent(power, 6)} of the time. Guards may need more."
    )
    values = {"units_per_arm": int(size), "units": int(size) * arms}
    return result(values, f"The size of an experiment with {arms} arms", None, [note])


def _true_values(baseline: float, lift: float, sd: float | None, arms: int) -> Array:
    if not 2 <= arms <= MOST_ARMS:
        raise ValueError(f"An experiment has 2 to {MOST_ARMS} arms, the control included.")
    truth = np.full(arms, float(baseline))
    truth[1] *= 1 + lift
    if not np.isfinite(truth).all() or truth[1] == truth[0]:
        raise ValueError("The baseline and the lift must be numbers other than 0: 5% is 0.05.")
    if sd is None and not ((truth > 0) & (truth < 1)).all():
        option = worded(python="sd=", command="--sd")
        raise ValueError(
            f"The rates would be {plain(truth[0])} and {plain(truth[1])}, but must lie between 0 "
            f"and 1: 5% is 0.05. For a mean, give the standard deviation of one unit with {option}."
        )
    if sd is not None and not 0 < sd < np.inf:
        raise ValueError(f"The standard deviation must be a positive number. Got {sd!r}.")
    return truth
