"""The simplest account of a parameter whose draws miss its exact marginal."""

from dataclasses import replace

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, sd
from conjugacy.inference.verdict import checks
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.exact_scores import score_panel
from conjugacy.inference.verdict.findings import Finding, explain, of_repair
from conjugacy.inference.verdict.panel import ScorePanel, rank_scores
from conjugacy.inference.verdict.rounding import Precisions
from conjugacy.models.distributions.marginals import marginal_entry
from conjugacy.models.distributions.supports import Interval, Positive, Real, Unit

_LEVELS = np.linspace(0.02, 0.98, 49)
# Kolmogorov's distance times √n passes this in one right sample of a hundred.
_CHANCE = 1.63


class MarginalFault:
    """Of a result's first finding, which this `series` of marginal scores shows."""

    def __init__(self, result: Comparison, panel: ScorePanel, series: int) -> None:
        assert result.fit is not None
        self._result, self._joint = result, result.fit.posterior
        self._column, self._ess = panel.columns[series], panel.location_ess.size[series]
        variable, entry = self._column.variable, self._column.entry
        every = self._joint.marginals()[variable]
        self._marginal = marginal_entry(every, self._joint.shape(variable), entry)
        self._values = result.draws.flat[variable].reshape(panel.total, -1)[:, entry].astype(float)
        self._quantiles = np.quantile(self._values, _LEVELS)

    def findings(self, precisions: Precisions) -> tuple[Finding, ...]:
        """In the parameter's own units if that tells them better, and without their echoes."""
        found = self._result.findings
        own = [finding for finding in found if finding.parameter == found[0].parameter]
        moved = [_unless_told(finding, own) for finding in self._as_moved(own[0].parameter)]
        if moved and moved != own and self._is_simpler(moved, own):
            found = (*moved, *(finding for finding in found if finding not in own))
        echoes = self._echoes(precisions)
        return tuple(finding for finding in found if finding not in echoes)

    def _as_moved(self, name: str) -> list[Finding]:
        """A shift or a stretch of the values themselves, if it is needed and is all that is wrong.

        Normal scores bend such an error where the marginal is skewed: an sd that is too high by a
        constant seems too narrow as well, or to have lost its lowest part. Against the exact
        quantiles, the sampled ones lie on a straight line.
        """
        cdf, line = self._marginal.cdf, _line(self._marginal.ppf(_LEVELS), self._quantiles)
        if line is None or self._fits(cdf(self._quantiles)):
            return []
        offset, ratio = line
        if not self._fits(cdf((self._quantiles - offset) / ratio)):
            return []
        mended = (self._values - offset) / ratio
        # A heavy tail must not carry off the mean and the sd.
        low, high = np.quantile(mended, [0.16, 0.84])
        centre, spread = np.clip(mended.mean(), low, high), min(sd(mended), high - low)
        medians = float(np.median(self._values)), float(self._marginal.ppf(0.5))
        shift = float((offset + (ratio - 1) * centre) / spread)
        return of_repair(name, shift, ratio, medians, [], link="not")

    def _is_simpler(self, moved: list[Finding], own: list[Finding]) -> bool:
        levels = self._marginal.cdf(self._quantiles)
        if own[0].problem.startswith("tail"):
            low, high = self._marginal.cdf(np.array([self._values.min(), self._values.max()]))
            # Divergences speak for a region that was missed.
            return not (self._result.divergences or self._fits((levels - low) / (high - low)))
        if len(moved) != len(own):
            return len(moved) < len(own)
        line = _line(special.ndtri(_LEVELS), scores := special.ndtri(levels))
        return line is None or not self._fits(special.ndtr((scores - line[0]) / line[1]))

    def _fits(self, levels: Array) -> bool:
        """Whether an account, which puts the sampled quantiles at these levels, could be true."""
        return bool(np.abs(levels - _LEVELS).max() * np.sqrt(self._ess) < _CHANCE)

    def _echoes(self, precisions: Precisions) -> list[Finding]:
        """The findings of dependence that go once each draw is put at the quantile of its rank."""
        result, variable = self._result, self._column.variable
        pairs = [f for f in result.findings[1:] if f.problem == "wrong dependence"]
        support = type(self._joint.variables[variable].support)
        if not pairs or support not in (Real, Positive, Unit, Interval):
            return []
        values = result.draws.values[variable].astype(float, order="C")
        exact = self._marginal.ppf(special.ndtr(rank_scores(self._values[None])[0]))
        values.reshape(len(exact), -1)[:, self._column.entry] = exact
        draws = replace(result.draws, values={**result.draws.values, variable: values})
        panel = score_panel(draws, self._joint, precisions)
        assert panel is not None
        left = explain(checks.rejections(panel, result.false_alarm), panel, draws, self._joint)
        # Other faults may hide a pair's, so a pair is cleared only if nothing is left.
        return [] if left else pairs


def _unless_told(finding: Finding, told: list[Finding]) -> Finding:
    """The test's own finding, if it says much the same: a size changes units only for a gain."""
    for each in told:
        if each.problem == finding.problem and np.isclose(each.size, finding.size, rtol=0.05):
            return each
    return finding


def _line(exact: Array, sampled: Array) -> tuple[float, float] | None:
    """The intercept and a positive slope, with each quantile weighted by its precision."""
    weights = 1 / (np.gradient(exact) * np.sqrt(_LEVELS * (1 - _LEVELS)))
    if not np.isfinite([weights, sampled]).all():
        return None
    line = np.polynomial.Polynomial.fit(exact, sampled, 1, w=weights / weights.max())
    slope = float(line.deriv()(0))
    return (float(line(0)), slope) if slope > 0 else None
