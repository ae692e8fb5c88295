"""What is said of draws that do not pass: the parameter at fault first, and any usual cause."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.inference.solve.recognition.transforms import support_of
from conjugacy.inference.verdict.blame import MOST_SUSPECTS, Blame, blame, spreads_over_the_models
from conjugacy.inference.verdict.causes import Signs, is_normal_fit
from conjugacy.inference.verdict.checks import Rejection
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.conditional import PlacedDraws
from conjugacy.inference.verdict.findings import Finding, of_repair, of_spread
from conjugacy.inference.verdict.health import Health
from conjugacy.inference.verdict.marginal_fault import MarginalFault
from conjugacy.inference.verdict.panel import ScorePanel
from conjugacy.inference.verdict.rounding import Precisions
from conjugacy.inference.verdict.targets import as_drawn
from conjugacy.models.distributions.supports import Interval, Positive, Real, Unit

_NARROW = 0.9


class Inquiry:
    """Into a result, from its panel and rejections. Conditional scores come with `placed` draws."""

    def __init__(
        self,
        result: Comparison,
        panel: ScorePanel,
        found: list[Rejection],
        precisions: Precisions,
        placed: PlacedDraws | None,
    ) -> None:
        self._result, self._panel, self._found = result, panel, found
        self._precisions, self._given = precisions, placed

    def concluded(self, health: Health) -> Comparison:
        result = self._result
        if result or health.is_misread:
            return result
        with np.errstate(all="ignore"):
            findings = (
                self._findings() if result.findings and not health.faults else result.findings
            )
            signs = Signs(
                self._sampled,
                result.space,
                self._panel,
                findings,
                health.stays,
                self._supports,
                self._narrow,
            )
            diagnoses = signs.diagnoses()
        # Each symptom has advice of its own, such as longer chains, which would not cure the cause.
        explained = health.symptoms if any(each.is_sure for each in diagnoses) else []
        details = (*result.details, *explained)
        return replace(result, findings=findings, diagnoses=diagnoses, details=details)

    def _findings(self) -> tuple[Finding, ...]:
        findings = self._result.findings
        if self._given is not None and self._narrow:
            ratios = sorted(self._narrow.items(), key=lambda pair: pair[1])
            # Scores given the others call such draws too wide, which is true only along a line.
            kept = (f for f in findings if f.problem not in ("too wide", "too narrow"))
            return (*(of_spread(*pair) for pair in ratios), *kept)
        if (series := self._marginal_behind(findings[0])) is not None:
            return MarginalFault(self._result, self._panel, series).findings(self._precisions)
        if (placed := self._placed) is None:
            return findings
        suspects = self._suspects(placed)
        found = suspects and blame(placed.density, placed.positions, suspects, self._result.ess)
        return self._blamed(found, placed) if found else findings

    def _marginal_behind(self, finding: Finding) -> int | None:
        """The series of an exact marginal that shows it, in which no other parameter has a part."""
        columns, space = self._panel.columns, self._result.space
        alone = (r.series[0] for r in self._found if len(r.series) == 1 and self._given is None)
        plain = (j for j in alone if not columns[j].given)
        return next((j for j in plain if columns[j].name(space) == finding.parameter), None)

    @cached_property
    def _placed(self) -> PlacedDraws | None:
        result = self._result
        if self._given is not None or result.model is None or result.draws.absent:
            return self._given
        if {rv.name for rv in result.model.free_RVs} != set(result.draws.values):
            return None
        # The closed form may hold the axes of `pymc.dims` in another order.
        density = ModelDensity(result.model)
        ours, theirs = density.space.variables, result.space.variables
        if any(ours[name].dims != theirs[name].dims for name in ours):
            return None
        placed = PlacedDraws(result.draws, density, self._precisions)
        return None if placed.on_a_bound() else placed

    def _suspects(self, placed: PlacedDraws) -> list[int]:
        """The coordinates in the strongest rejections of one or two series."""
        at = {(column.variable, column.entry): j for j, column in enumerate(placed.columns)}
        few = sorted((r for r in self._found if len(r.series) < 3), key=lambda r: -r.z_score)
        columns = (self._panel.columns[series] for r in few for series in r.series)
        keys = dict.fromkeys(
            (c.variable, c.entry) for c in columns if c.variable not in placed.density.discrete
        )
        # The many entries of one variable may all echo an error in another, so each has a turn.
        known = [key for key in keys if key in at]
        leaders = {variable: (variable, entry) for variable, entry in reversed(known)}.values()
        known[2:] = sorted(known[2:], key=lambda key: key not in leaders)
        return [at[key] for key in known[:MOST_SUSPECTS]]

    def _blamed(self, found: Blame, placed: PlacedDraws) -> tuple[Finding, ...]:
        findings, j = self._result.findings, found.best.coordinate
        name, *rivals = (
            placed.columns[r.coordinate].name(placed.density.space)
            for r in (found.best, *found.rivals)
        )
        own = [f for f in findings if f.parameter == name]
        if findings[0] in own and findings[0].problem.startswith("tail"):
            # A missing tail also moves the mean, and says more.
            first = own
        elif not found.complete and findings[0].problem == "wrong dependence":
            return findings
        else:
            shift = found.best.shift * placed.signs[j]
            first = of_repair(
                name, shift, found.best.ratio, placed.medians(j, found.best.median), rivals
            )
        return (*first, *(f for f in findings if not found.complete and f.parameter != name))

    @cached_property
    def _sampled(self) -> Draws:
        """The draws without any Deterministics, which say nothing of the sampler's own space."""
        draws, fit = self._result.draws, self._result.fit
        free = draws.values if fit is None else as_drawn(fit).space.variables
        kept = {name: values for name, values in draws.values.items() if name in free}
        return replace(draws, values=kept or draws.values)

    @cached_property
    def _supports(self) -> dict[str, Real]:
        space, model = self._result.space, self._result.model
        if self._given is None or model is None:
            return {name: variable.support for name, variable in space.variables.items()}
        found = {}
        for rv in model.free_RVs:
            with suppress(NoClosedFormError):
                found[rv.name] = support_of(model, rv, space.shape(rv.name))
        return found

    @cached_property
    def _narrow(self) -> dict[str, float]:
        """Each parameter that is too narrow and its ratio, if the draws are a normal fit's."""
        result, placed = self._result, self._given
        if (
            not result.findings
            or result.divergences is not None
            or not is_normal_fit(self._coordinates())
        ):
            return {}
        if placed is None:
            columns = self._panel.columns
            ratios = np.where(
                [bool(c.given) for c in columns], np.inf, self._panel.z.std(axis=(1, 2))
            )
        else:
            columns, ratios = (
                placed.columns,
                spreads_over_the_models(placed.density, placed.positions),
            )
        least = min(_NARROW, 1 - 3.5 / np.sqrt(2 * np.prod(result.draws.size)))
        return {
            columns[j].name(result.space): float(ratios[j]) for j in np.flatnonzero(ratios < least)
        }

    def _coordinates(self) -> Array:
        """The draws as a sampler sees them, of shape (S, chain, draw)."""
        draws = self._sampled
        if self._given is not None:
            return self._given.positions.T.reshape(-1, *draws.size)
        parts = [
            support.unconstrain(values.astype(float)).reshape(len(values), -1)
            for name, values in draws.flat.items()
            if type(support := self._supports[name]) in (Real, Positive, Unit, Interval)
        ]
        return np.hstack(parts or [np.zeros((np.prod(draws.size), 1))]).T.reshape(-1, *draws.size)
