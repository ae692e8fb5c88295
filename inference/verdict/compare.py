"""The verdict on draws."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.audience import worded
from conjugacy.core.errors import warn
from conjugacy.core.types import DrawsLike, Names
from conjugacy.core.wording import counted, listed
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.graphs.user_models import is_model, lacks_centres
from conjugacy.inference.mcmc.draw_names import left_out, mapping_hint
from conjugacy.inference.mcmc.draw_sources import Opened, open_draws
from conjugacy.inference.mcmc.draws import Draws, Reading, read_all
from conjugacy.inference.verdict import checks, words
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.conditional import PlacedDraws
from conjugacy.inference.verdict.diagnosis import Inquiry
from conjugacy.inference.verdict.exact_scores import score_panel
from conjugacy.inference.verdict.findings import explain, impossible_draws
from conjugacy.inference.verdict.health import Health, examine, too_short
from conjugacy.inference.verdict.panel import ConditionalPanel, ScorePanel
from conjugacy.inference.verdict.restoring import restored
from conjugacy.inference.verdict.rounding import Precisions, precision_of
from conjugacy.inference.verdict.targets import (
    Posterior,
    Target,
    as_drawn,
    as_target,
    as_written,
    conventions,
    variables_in,
)
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import ON_ITS_OWN

if TYPE_CHECKING:
    import pymc as pm

FALSE_ALARM = 0.01
_MOST_ROUNDS = 8


def compare(
    draws: DrawsLike,
    fit: Posterior,
    *,
    false_alarm: float = FALSE_ALARM,
    names: Names | None = None,
) -> Comparison:
    """Test whether draws come from the joint posterior of a fit or of your PyMC or Bambi model.

    Each draw is mapped to scores that must be standard normal: through the exact posterior if
    `solve` finds one, if need be by a quick quadrature, and otherwise through the model's density
    along lines. Correct draws fail with probability at most `false_alarm`. `fit` may also be a dict
    of SciPy distributions.

    `draws` is a DataTree, a Dataset, a frame, a dict of arrays of shape (chain, draw, ...), the
    path of a netCDF file, or a list of CmdStan's CSV files. Labelled coordinates are matched by
    label. `names` maps the posterior's variables to yours, as in {"theta": "p"}, or lists the only
    ones to check.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes=437, trials=980)
    >>> cj.compare(fit.draw(), fit).verdict
    'pass'
    >>> cj.compare(fit.draw() + 0.005, fit).findings[0].problem
    'too high'
    """
    if not (isinstance(false_alarm, float | np.floating) and 1e-6 <= false_alarm <= 0.5):
        raise ValueError(
            f"false_alarm must lie between 1e-6 and 0.5: for 1%, give 0.01. Got {false_alarm!r}."
        )
    return verdict_on(draws, fit, as_target(fit), false_alarm, names)


def verdict_on(
    draws: DrawsLike, given: Posterior, target: Target, false_alarm: float, names: Names | None
) -> Comparison:
    """`compare`, for a caller that already has the `target` of what was `given`."""
    opened, results = open_draws(draws), []
    written = as_written(given)
    for each, caveats in conventions(written, target, opened.interface == "bambi"):
        result = _as_restored(opened, each, _model_of(given, each), false_alarm, names)
        results.append(replace(result, caveats=(*result.caveats, *caveats)))
        if not result.findings:
            return results[-1]
    if lacks_centres(written, opened.interface):
        return _excused(results[0], (words.UNKNOWN_CENTRES,))
    return min(results, key=_largest_shift)


def _model_of(given: Posterior, target: Target) -> pm.Model | None:
    if isinstance(target, ModelDensity):
        return target.model
    return target.to_pymc() if is_model(given) else None


def _largest_shift(result: Comparison) -> float:
    shifts = (abs(f.size) for f in result.findings if f.problem in ("too high", "too low"))
    return max(shifts, default=0.0)


def _excused(result: Comparison, excuses: tuple[str, ...]) -> Comparison:
    """Without the findings, if the way in which the draws were stored could be their cause."""
    if not (excuses and result.findings):
        return result
    cleared = replace(result, verdict="inconclusive", findings=(), diagnoses=())
    return replace(cleared, reasons=(*excuses, *result.reasons))


def _as_restored(
    draws: Opened, target: Target, model: pm.Model | None, false_alarm: float, names: Names | None
) -> Comparison:
    if model is None:
        return _as_read(draws, as_drawn(target, draws, names), None, false_alarm, names)
    free = as_drawn(target).space
    whole = restored(draws, model, free, names)
    # A model's Deterministics are judged only where they must stand in for its free variables.
    is_whole = names is not None or free.variables.keys() <= variables_in(whole.draws)
    target = as_drawn(target, None if is_whole else draws, names)
    if isinstance(target, ExactFit) and _has_only_free_variables(whole.draws, target, model):
        target = ModelDensity(model)
    result = _as_read(whole.draws, target, model, false_alarm, names)
    return _excused(replace(result, caveats=(*result.caveats, *whole.caveats)), whole.excuses)


def _as_read(
    draws: Opened, target: Target, model: pm.Model | None, false_alarm: float, names: Names | None
) -> Comparison:
    reading = read_all(draws, target.space, names)
    doubts = _of_missing(reading, target, left_out(names, target.space))

    def judged(read: Draws) -> Comparison:
        blank = Comparison(
            "inconclusive", float(false_alarm), read, None, space=target.space, model=model
        )
        precisions = {name: precision_of(values) for name, values in read.values.items()}
        if isinstance(target, ExactFit):
            return _by_closed_form(replace(blank, fit=target), target, precisions)
        # Far-off draws overflow the density. That is a finding, and needs no warning.
        with np.errstate(over="ignore"):
            return _by_conditional_scores(blank, target, precisions)

    result = judged(reading.draws)
    if reading.by_position is not None and not result:
        other = judged(reading.by_position)
        if other:
            reason = f"{reading.ambiguity} As positions the draws pass, and as labels they do not."
            return replace(other, verdict="inconclusive", reasons=(reason, *doubts))
        verdict = result.verdict if other.verdict == "fail" else "inconclusive"
        result = replace(result, verdict=verdict, reasons=(*result.reasons, reading.ambiguity))
    if doubts and result.verdict != "fail":
        return replace(result, verdict="inconclusive", reasons=(*doubts, *result.reasons))
    return result


def _has_only_free_variables(draws: Opened, target: ExactFit, model: pm.Model) -> bool:
    """A closed form may be that of a Deterministic, which the draws need not hold."""
    free, solved = {rv.name for rv in model.free_RVs}, set(target.space.variables)
    if solved <= free:
        return False
    given = variables_in(draws)
    return free <= given and not solved <= given


def _of_missing(reading: Reading, target: Target, waived: set[str]) -> list[str]:
    """Warn of variables that the draws lack. Those that may be there unchecked bar a pass."""
    read, space = reading.draws, target.space
    missing = [name for name in space.variables if name not in read.values]
    if isinstance(target, ModelDensity) and (lacking := [*missing, *read.absent]):
        raise ValueError(
            f"The draws lack some or all of {listed(lacking)}. This model has no closed form, so "
            "its density needs every free variable. Keep them all, or map your names with names=."
        )
    missing = [name for name in missing if name not in waived]
    if read.absent:
        warn(f"The draws lack some entries of {listed(read.absent)}, so each is judged on its own.")
    if missing:
        waiver = worded(python=f", or say so with names={list(read.values)}", command="")
        warn(
            f"The draws lack {listed(missing)}, so the verdict covers the rest. Map other names "
            f"with {mapping_hint(missing[0], 'yours')}{waiver}."
        )
    return _unchecked(reading, missing)


def _unchecked(reading: Reading, missing: list[str]) -> list[str]:
    """A doubt for each missing variable that the draws may hold under another name."""
    return [
        f"{name} was not checked, and the draws have {listed(found)}, which could be it. Map it "
        f"with {mapping_hint(name, found[0])}, or leave it out with {mapping_hint(name, None)}."
        for name, found in reading.lookalikes.items()
        if name in missing
    ]


def _by_closed_form(blank: Comparison, fit: ExactFit, precisions: Precisions) -> Comparison:
    draws, posterior = blank.draws, fit.posterior
    if findings := impossible_draws(draws, posterior, precisions):
        return replace(blank, verdict="fail", findings=tuple(findings))
    if reason := too_short(draws):
        return replace(blank, reasons=(reason,))
    try:
        with np.errstate(over="ignore"):
            panel = score_panel(draws, posterior, precisions)
    except np.linalg.LinAlgError:
        others = worded(python=", or list the other variables in names=", command="")
        reason = (
            "Some drawn matrices are singular within rounding, so they cannot be scored. Save "
            f"draws at full precision, or use a stronger prior{others}."
        )
        return replace(blank, reasons=(reason,))
    if panel is None and draws.absent:
        reason = "These entries have no exact distribution without the others."
        return replace(blank, reasons=(reason,))
    if panel is None:
        reason = "No parameter is free to vary, and each has its value."
        return replace(blank, verdict="pass", reasons=(reason,))
    health = examine(panel, posterior, draws, precisions)
    return _decided(_counted(blank, fit, panel), panel, health, precisions)


def _counted(blank: Comparison, fit: ExactFit, panel: ScorePanel) -> Comparison:
    """With the number of parameters tested, and a caveat on those that have no joint scores."""
    draws, joint = blank.draws, panel.columns[: panel.joint]
    scored = {column.variable for column in joint if column.given != ON_ITS_OWN}
    # Beside all the free variables, Deterministics add nothing to the count.
    is_whole = as_drawn(fit).space.variables.keys() <= draws.values.keys()
    lone = [] if is_whole else [n for n in draws.values if n not in {*scored, *draws.absent}]
    apart = Counter(c.variable for c in panel.columns[panel.joint :] if c.variable not in scored)
    tested = sum(column.variable in scored for column in joint)
    tested += sum(apart[name] for name in (*lone, *draws.absent))
    is_several = tested > 1 and any(apart[name] for name in lone)
    caveats = (words.ONE_BY_ONE.format(names=listed(lone)),) * is_several
    return replace(blank, tested=tested, caveats=(*blank.caveats, *caveats))


def _by_conditional_scores(
    blank: Comparison, density: ModelDensity, precisions: Precisions
) -> Comparison:
    draws, space = blank.draws, density.space
    discrete = (
        f"The model has discrete variables, {listed(density.discrete)}, whose draws cannot be "
        "judged, so it cannot pass. Sum them out, as pm.Mixture does, and compare that model."
    )
    if len(density.discrete) == len(space.variables):
        return replace(blank, reasons=(discrete,))
    if findings := impossible_draws(draws, space, precisions):
        return replace(blank, verdict="fail", findings=tuple(findings))
    placed = PlacedDraws(draws, density, precisions)
    if findings := placed.impossible():
        return replace(blank, verdict="fail", findings=tuple(findings))
    if reason := too_short(draws) or placed.on_a_bound():
        return replace(blank, reasons=(reason,))
    result = _by_rounds(blank, placed, density.discrete, precisions)
    if not density.discrete:
        return result
    verdict = "inconclusive" if result else result.verdict
    return replace(result, verdict=verdict, reasons=(discrete, *result.reasons))


def _by_rounds(
    blank: Comparison, placed: PlacedDraws, discrete: list[str], precisions: Precisions
) -> Comparison:
    """The verdict of the first round of scores that finds something, or else of the last."""
    health, count = None, 0
    for scored in islice(placed.rounds(), _MOST_ROUNDS):
        panel, count = scored.panel, count + len(scored.panel.z)
        moving = panel.coordinates.without(discrete)
        health = health or examine(moving, blank.space, blank.draws, precisions)
        health = replace(
            health, faults=scored.faults + health.faults, doubts=scored.doubts + health.doubts
        )
        described = replace(blank, tested=len(moving.z), details=_coverage(panel, count))
        result = _decided(described, panel, health, precisions, placed)
        if result.findings or health.faults:
            break
    if not (scored.waiting and result):
        return result
    doubt = (
        f"The gradient points to {counted(scored.waiting, 'more direction')} than there was "
        "time to score. If the density has bounds or jumps, transform them away."
    )
    return replace(result, verdict="inconclusive", reasons=(doubt, *result.reasons))


def _coverage(panel: ConditionalPanel, scored: int) -> tuple[str, ...]:
    if scored == panel.directions and panel.stride == 1:
        return ()
    draws = f", at {panel.total:,} of the draws" if panel.stride > 1 else ""
    return (
        f"To save time, the gradient screened {counted(panel.directions, 'direction')} at every "
        f"draw, and scores were taken along the most suspect {scored:,}{draws}.",
    )


def _decided(
    blank: Comparison,
    panel: ScorePanel,
    health: Health,
    precisions: Precisions,
    placed: PlacedDraws | None = None,
) -> Comparison:
    found = checks.rejections(panel, blank.false_alarm)
    # The test of gaps alone needs no effective sample size, so poor mixing does not void it.
    gapped = {r.series for r in found if r.family == "gap" and not health.is_misread}
    if health.faults and gapped:
        found = [rejection for rejection in found if rejection.series in gapped]
    findings = explain(found, panel, blank.draws, blank.space)
    shift, scale = checks.detectable(panel, blank.false_alarm)
    void = (health.faults and not gapped) or (health.doubts and not findings)
    result = replace(
        blank,
        verdict="inconclusive" if void else "fail" if findings else "pass",
        findings=tuple(findings),
        reasons=(*health.faults, *health.doubts),
        ess=health.ess,
        r_hat=health.r_hat,
        detectable_shift=shift,
        detectable_scale=scale,
        caveats=(*blank.caveats, *health.caveats),
    )
    return Inquiry(result, panel, found, precisions, placed).concluded(health)
