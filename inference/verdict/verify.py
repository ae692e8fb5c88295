"""Sampling in rounds, until the verdict has the power that was asked for."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from conjugacy.core.counts import at_least_one
from conjugacy.core.errors import UndefinedError
from conjugacy.core.progress import progress as show_progress
from conjugacy.core.types import DrawsLike, Names
from conjugacy.core.wording import counted, listed, number, percent
from conjugacy.inference.graphs.user_models import is_model
from conjugacy.inference.mcmc.room import values_in_a_draw
from conjugacy.inference.mcmc.sampling import sample, sample_model
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.verdict.compare import verdict_on
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.targets import Posterior, Target, as_drawn, as_target
from conjugacy.models.base import Fit

type Sampler = Callable[[int, int], DrawsLike]
"""From the number of draws in each chain and a seed, to a fresh run."""

# Each round's part of the false-alarm rate. The second is usually the last.
_SHARES = (0.2, 0.4, 0.2, 0.2)
_FIRST_DRAWS, _MOST_GROWTH = 1000, 30
# `detectable_shift` is caught 95 times in 100. With critical values of 3 or more, 1.15 times as
# much is caught 99 times; the rest allows for the error of the effective sample size.
_TO_99_PERCENT = 1.2
# Aiming past the draws that seem needed saves a further round.
_OVERSHOOT = 1.3
_MOST_DRAWS, _MOST_CELLS_A_CHAIN = 500_000, 10_000_000


def verify(
    fit_or_model: Posterior,
    shift: float = 0.05,
    seed: int | None = 0,
    *,
    sampler: Sampler | None = None,
    false_alarm: float = 0.01,
    max_draws: int | None = None,
    names: Names | None = None,
    progress: bool = True,
    **options: object,
) -> Comparison:
    """Sample until `compare` can tell whether any parameter's mean is off by `shift` sds.

    A sampler that far off passes in at most 1% of runs, and a right one fails with probability at
    most `false_alarm`, over all rounds. A large error fails in the first, of 1,000 draws a chain.
    The result is that of the last round, and is inconclusive if chains of `max_draws` are too few.

    By default a fit is sampled by `sample`, and a model by `pm.sample` or Bambi's `fit`. Your own
    `sampler(draws, seed)` returns a fresh run with that many draws in each chain, after warm-up,
    in any form that `compare` takes. Other `options`, such as `target_accept` or `tune`, go to
    whichever samples.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes=437, trials=980)
    >>> def biased(draws, seed):
    ...     return fit.draw(draws, seed=seed) + 0.001
    >>> verify(fit, sampler=biased, progress=False).verdict
    'fail'
    """
    _check_arguments(shift, false_alarm)
    if taken := [name for name in ("draws", "random_seed") if name in options]:
        raise ValueError(f"verify sets {taken[0]} itself. Give max_draws= or seed= instead.")
    target = as_target(fit_or_model)
    run = _default(fit_or_model, target, options) if sampler is None else _own(sampler, options)
    most = (
        _affordable_draws(as_drawn(target))
        if max_draws is None
        else at_least_one(max_draws, "max_draws")
    )
    draws, rounds, rng = min(_FIRST_DRAWS, most), list[Comparison](), np.random.default_rng(seed)
    for share in _SHARES:
        with show_progress(f"Round {len(rounds) + 1}: chains of {draws:,} draws", progress):
            sampled = run(draws, int(rng.integers(2**31)))
            result = verdict_on(sampled, fit_or_model, target, share * float(false_alarm), names)
        rounds.append(result)
        lacking = (_TO_99_PERCENT * result.detectable_shift / shift) ** 2
        if _is_final(result, lacking) or draws == most:
            break
        draws = min(math.ceil(draws * np.clip(_OVERSHOOT * lacking, 2, _MOST_GROWTH)), most)
    return replace(_overall(rounds, float(shift)), false_alarm=float(false_alarm))


def _check_arguments(shift: float, false_alarm: float) -> None:
    if not (isinstance(shift, Real) and 0 < shift < math.inf):
        raise ValueError(f"shift must be a positive number of sds, such as 0.05; got {shift!r}.")
    if not (isinstance(false_alarm, Real) and 1e-5 <= false_alarm <= 0.5):
        raise ValueError(
            f"false_alarm must lie between 1e-5 and 0.5: for 1%, give 0.01. Got {false_alarm!r}."
        )


def _affordable_draws(target: Target) -> int:
    draws = _MOST_CELLS_A_CHAIN // values_in_a_draw(target.space)
    return int(np.clip(draws, _FIRST_DRAWS, _MOST_DRAWS))


def _is_final(result: Comparison, lacking: float) -> bool:
    """Whether longer chains would add nothing. `lacking` is the draws needed over those made."""
    chains, draws = result.draws.size
    if result.verdict == "fail" or np.isnan(lacking):
        return True
    if (result.divergences or 0) > 0.01 * chains * draws:
        return True
    # A short run may have the power for a large shift, and yet be too short to be trusted.
    return lacking <= 1 and (bool(result) or bool(result.divergences) or draws > _FIRST_DRAWS)


def _overall(rounds: list[Comparison], shift: float) -> Comparison:
    """The last round's verdict, less any pass that it has not earned."""
    last, doubts = rounds[-1], _doubts(rounds, shift)
    history = f"The verdict took {counted(len(rounds), 'round')} of sampling."
    if last and not doubts and last.tested:
        history += (
            f" A mean off by {number(shift)} sd would have failed in {percent(0.99)} of runs."
        )
    return replace(
        last,
        verdict="inconclusive" if doubts else last.verdict,
        reasons=(*last.reasons, *doubts),
        caveats=(*last.caveats, history),
    )


def _doubts(rounds: list[Comparison], shift: float) -> list[str]:
    """What bars a pass: too little power, or divergences in any round."""
    last, doubts = rounds[-1], []
    reached = _TO_99_PERCENT * last.detectable_shift
    if last.verdict != "fail" and reached > shift and not last.divergences:
        doubts.append(
            f"These draws would catch a shift of {number(reached, 2)} sd, and not yet one of "
            f"{number(shift)}. Raise max_draws, or use a sampler that mixes better."
        )
    if last and (earlier := sum(result.divergences or 0 for result in rounds)):
        doubts.append(
            f"An earlier round had {counted(earlier, 'divergence')}, so the sampler may miss a "
            "region. Raise target_accept, or reparameterise."
        )
    return doubts


def _own(sampler: Callable[..., DrawsLike], options: dict[str, Any]) -> Sampler:
    """By name if it can be, so that `lambda seed, draws` and `fit.draw` both work."""
    usage = "sampler must be a function of (draws, seed) that returns draws"
    if not callable(sampler):
        raise ValueError(f"{usage}; got {type(sampler).__name__}. For draws, use compare.")
    signature = inspect.signature(sampler)
    by_name = {"draws", "seed"} <= signature.parameters.keys()
    try:
        if by_name:
            signature.bind_partial(**options)
        else:
            signature.bind(0, 0, **options)
    except TypeError:
        also = f", and takes {listed(options)}" if options else ""
        raise ValueError(f"{usage}{also}; yours takes {signature}.") from None
    if by_name:
        return lambda draws, seed: sampler(draws=draws, seed=seed, **options)
    return lambda draws, seed: sampler(draws, seed, **options)


def _default(given: Posterior, target: Target, options: dict[str, Any]) -> Sampler:
    if isinstance(given, Fit) and not isinstance(given, GivenPosterior):
        return lambda draws, seed: sample(given, seed, draws=draws, progress=False, **options)
    if is_model(given):
        return partial(sample_model, given, **options)
    try:
        model = target.to_pymc() if isinstance(target, Fit) else target.model
        return partial(sample_model, model, **options)
    except UndefinedError:
        raise ValueError(
            "Distributions alone have no model to sample. Give your own sampler=."
        ) from None
