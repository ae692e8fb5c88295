"""Rejections, put in the user's terms: which parameter, what is wrong, and by how much."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from conjugacy.core.arrays import Array
from conjugacy.core.wording import counted, joined, number, numbers, percent
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict.checks import Rejection
from conjugacy.inference.verdict.panel import ConditionalPanel, ScorePanel
from conjugacy.inference.verdict.rounding import Precisions, possible
from conjugacy.models.distributions.distribution import Distribution, ParameterSpace
from conjugacy.models.distributions.marginals import LARGEST_SCORE

_MOST_FINDINGS = 200
_DECILES = np.linspace(0.1, 0.9, 9)

_ADVICE = {
    ("too high", "too low"): (
        "Check that the sampler had the same prior and data, and the Jacobian of any transform."
    ),
    ("too narrow", "too wide"): (
        "Check the prior's strength, an sd given for a variance, and data counted twice or left "
        "out. Variational fits are often too narrow."
    ),
    ("tail missing", "tail too heavy"): (
        "For a tail, look for a bound or clipping in the model, and raise target_accept."
    ),
    ("wrong shape",): "Check the families of the prior and the likelihood, and any approximation.",
    ("wrong dependence",): (
        "Check for a mean-field approximation, or variables that were sampled or shuffled apart."
    ),
    ("extreme draw",): "Check that the warm-up was discarded.",
    ("not a number", "outside the support"): (
        "Check that these are the parameters themselves, not their logits, logs or Cholesky "
        "factors, and that every chain finished."
    ),
}


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong. `problem` is a short phrase such as "too narrow".

    `size` is a shift in sds, a ratio of sds, a tail's share of the draws, the mass that they miss,
    a CDF gap, a correlation or a count.
    """

    parameter: str
    problem: str
    size: float
    message: str

    @property
    def advice(self) -> str:
        """What to try."""
        return next(text for problems, text in _ADVICE.items() if self.problem in problems)


def impossible_draws(draws: Draws, space: ParameterSpace, precisions: Precisions) -> list[Finding]:
    """Draws that are NaN, or that the posterior could never give, however they were rounded."""
    findings = []
    for name, values in draws.flat.items():
        support, present = space.variables[name].support, ~draws.absent.get(name, np.False_)
        if (bad := np.isnan(values) & present).any():
            findings.append(impossible(draws, space, name, bad))
            continue
        if name in draws.absent:
            bad = np.isinf(values)
        elif precisions[name].is_coarse or _underflows(space, name, values):
            bad = ~possible(values, precisions[name], support)
        else:
            bad = ~support.contains(values)
        if bad.any():
            findings.append(impossible(draws, space, name, bad, support.requirement))
    return findings


def _underflows(space: ParameterSpace, name: str, values: Array) -> bool:
    """Whether there are zeros, and real mass that even double precision rounds to zero."""
    if not isinstance(space, Distribution) or values.all():
        return False
    return bool(np.any(space.marginals()[name].cdf(np.full(values.shape[1:], 1e-300)) > 1e-9))


def impossible(
    draws: Draws, space: ParameterSpace, name: str, bad: Array, requirement: str | None = None
) -> Finding:
    """The entries `bad` of a variable's flat draws break a requirement or, with none, are NaN."""
    rows = bad.reshape(len(bad), -1)
    first, count = int(rows.any(axis=1).argmax()), int(rows.any(axis=1).sum())
    whole = rows[first].all() and rows.shape[1] > 1
    parameter = name if whole else space.entry_name(name, int(rows[first].argmax()))
    chain, draw = divmod(first, draws.size[1])
    where = f"in {counted(count, 'draw')}, first at chain {chain}, draw {draw}"
    if requirement is None:
        message = f"{parameter} is NaN (not a number) {where}."
        return Finding(parameter, "not a number", count, message)
    shown = numbers(np.ravel(draws.values[name][chain, draw])[rows[first]])
    message = f"{parameter} is outside the support {where}: {shown}. It must be {requirement}."
    return Finding(parameter, "outside the support", count, message)


def explain(
    found: list[Rejection], panel: ScorePanel, draws: Draws, space: ParameterSpace
) -> list[Finding]:
    """The distinct faults behind the rejections: single parameters first, then the strongest."""
    kept = _distinct(found, panel)
    kept = _own_errors(kept, panel)
    if isinstance(panel, ConditionalPanel):
        kept = [_unblurred(rejection, panel) for rejection in kept]
    kept.sort(key=lambda rejection: _precedence(rejection, panel))
    writer = _Writer(panel, draws, space)
    return [writer.finding(rejection) for rejection in kept[:_MOST_FINDINGS]]


def _distinct(found: list[Rejection], panel: ScorePanel) -> list[Rejection]:
    """The strongest rejection of each pair, and the causes of those of each parameter."""
    alone: dict[tuple[str, int], list[Rejection]] = defaultdict(list)
    pairs: dict[frozenset[tuple[str, int]], Rejection] = {}
    pools = []
    for rejection in sorted(found, key=lambda r: -r.z_score):
        entries = [(panel.columns[j].variable, panel.columns[j].entry) for j in rejection.series]
        if len(entries) == 1:
            alone[entries[0]].append(rejection)
        elif rejection.family == "dependence":
            pairs.setdefault(frozenset(entries), rejection)
        else:
            pools.append(rejection)
    kept = list(pairs.values())
    for of_entry in alone.values():
        marginal = [r for r in of_entry if not panel.columns[r.series[0]].given]
        kept += _cut_off(marginal, panel) or _causes(marginal or of_entry)
    # Pools only repeat what single parameters and pairs have shown, if they have shown anything.
    return kept or pools[:1]


def _precedence(rejection: Rejection, panel: ScorePanel) -> tuple[bool, bool, float]:
    plain = len(rejection.series) == 1 and not panel.columns[rejection.series[0]].given
    gross = isinstance(panel, ConditionalPanel) and (
        _is_gross_shift(rejection) or _is_far_too_narrow(rejection)
    )
    return not (gross or rejection.family == "gap"), not plain, -rejection.z_score


def _own_errors(found: list[Rejection], panel: ScorePanel) -> list[Rejection]:
    """An error in one parameter also shows in each that is scored given it. Leave those out."""
    marginal = {(c.variable, c.entry) for c in panel.columns if not c.given}
    own = [
        rejection
        for rejection in found
        if not (column := panel.columns[rejection.series[0]]).given
        or (len(rejection.series) == 1 and (column.variable, column.entry) not in marginal)
    ]
    return own if any(not panel.columns[r.series[0]].given for r in own) else found


def _unblurred(rejection: Rejection, panel: ConditionalPanel) -> Rejection:
    """The size of an error in scale, without the spread that chance adds to each score."""
    if rejection.family != "scale" or rejection.size > 1 or panel.again is None:
        return rejection
    (series,) = rejection.series
    shared = np.cov(panel.z[series].ravel(), panel.again[series].ravel())[0, 1]
    kept = max(panel.fidelity[0][series], 0.5)
    return replace(rejection, size=float(np.sqrt(np.clip(shared / kept, 1e-4, 1))))


def _is_gross_shift(rejection: Rejection) -> bool:
    return rejection.family == "location" and abs(rejection.size) > 3


def _is_far_too_narrow(rejection: Rejection) -> bool:
    return rejection.family == "scale" and rejection.size < 0.4


def _cut_off(found: list[Rejection], panel: ScorePanel) -> list[Rejection]:
    """A gap, if the draws are otherwise about what the rest of the posterior would give.

    A shift or a narrow spread leaves a gap too, and is then the better account.
    """
    if len(gaps := _of_family(found, "gap")) != 1:
        return []
    levels = ndtr((1 if gaps[0].detail == "lower" else -1) * panel.z[gaps[0].series[0]])
    within = (levels - gaps[0].size) / (1 - gaps[0].size)
    is_even = np.abs(np.quantile(within, _DECILES) - _DECILES).max() < 0.3
    return gaps if is_even and np.quantile(within, 0.99) > 0.96 else []


def _causes(found: list[Rejection]) -> list[Rejection]:
    """A shift also upsets the tails and the shape. Those count only if they are the stronger."""
    moments = _of_family(found, "location", "scale")
    if any(map(_is_gross_shift, moments)):
        return _of_family(moments, "location")
    if any(map(_is_far_too_narrow, moments)):
        return moments
    bar = 1.1 * max((r.z_score for r in moments), default=0)
    stronger = [r for r in found if r.z_score > bar and not (moments and r.family == "gap")]
    causes = moments + _of_family(stronger, "tail") + _of_family(stronger, "shape")[:1]
    return sorted(causes, key=lambda r: -r.z_score) or found[:1]


def _of_family(found: list[Rejection], *families: str) -> list[Rejection]:
    return [rejection for rejection in found if rejection.family in families]


class _Writer:
    def __init__(self, panel: ScorePanel, draws: Draws, space: ParameterSpace) -> None:
        self._columns, self._flat, self._space, self._z = panel.columns, draws.flat, space, panel.z
        self._marginal = {
            (c.variable, c.entry): j for j, c in enumerate(panel.columns) if not c.given
        }
        self._medians: dict[str, Array] = {}

    def finding(self, rejection: Rejection) -> Finding:
        found = self._describe(rejection)
        if not self._only_jointly(rejection):
            return found
        message = f"{found.message} The marginals look right, so this is wrong dependence."
        return Finding(found.parameter, "wrong dependence", found.size, message)

    def _only_jointly(self, rejection: Rejection) -> bool:
        """Whether the marginals show little of an error in conditional location or scale."""
        columns = [self._columns[series] for series in rejection.series]
        keys = [(c.variable, c.entry) for c in columns if c.given]
        marginal = self._z[[self._marginal[key] for key in keys if key in self._marginal]]
        if not marginal.size or not rejection.family.endswith(("location", "scale")):
            return False
        if rejection.family.endswith("location"):
            return bool(abs(marginal.mean()) < 0.3 * abs(rejection.size))
        return bool(abs(np.sqrt((marginal**2).mean()) - 1) < 0.3 * abs(rejection.size - 1))

    def _describe(self, rejection: Rejection) -> Finding:
        size = float(rejection.size)
        if rejection.family == "dependence":
            pair = " and ".join(self._columns[j].name(self._space) for j in rejection.series)
            what = "a correlation" if rejection.detail == "linear" else "a correlation of spreads"
            text = f"have the wrong dependence: {what} of {size:+.2f} beyond the exact posterior's"
            return Finding(pair, "wrong dependence", size, f"{pair} {text}.")
        if rejection.family.startswith("pooled"):
            problem, text = _of_pool(rejection.family, size)
            return Finding(rejection.detail, problem, size, f"{rejection.detail} {text}.")
        (series,) = rejection.series
        column = self._columns[series]
        name = column.name(self._space)
        problem, text = _of_parameter(rejection.family, size, rejection.detail)
        if rejection.family == "gap":
            values = self._flat[column.variable].reshape(self._z[0].size, -1)[:, column.entry]
            side, edge = (
                ("below", values.min()) if rejection.detail == "lower" else ("above", values.max())
            )
            text += f": no draw lies {side} {number(edge, _digits(edge, np.ptp(values), 3))}"
        is_plain_shift = rejection.family == "location" and not column.given
        if is_plain_shift and isinstance(self._space, Distribution):
            if column.variable not in self._medians:
                self._medians[column.variable] = self._space.marginals()[column.variable].ppf(0.5)
            values = self._flat[column.variable]
            sampled = np.median(values.reshape(len(values), -1)[:, column.entry])
            exact = np.ravel(self._medians[column.variable])[column.entry]
            text += _medians(sampled, exact, "not")
        subject = f"{name}, {column.given}," if column.given else name
        return Finding(name, problem, size, f"{subject} {text}.")


def _digits(value: float, difference: float, least: int) -> int:
    """Enough of a value to show such a difference."""
    return int(np.clip(np.log10(abs(value) / max(abs(difference), 1e-300) + 1) + 3, least, 15))


def _medians(sampled: float, exact: float, link: str) -> str:
    digits = _digits(exact, sampled - exact, 4)
    return f": its median is {number(sampled, digits)}, {link} {number(exact, digits)}"


def of_spread(name: str, ratio: float) -> Finding:
    problem, text = _of_parameter("scale", ratio, "")
    return Finding(name, problem, ratio, f"{name} {text}.")


def of_repair(
    name: str,
    shift: float,
    ratio: float,
    medians: tuple[float, float],
    rivals: list[str],
    link: str = "and should be about",
) -> list[Finding]:
    """The larger of a parameter's errors in location and in scale, and the other if it is near."""
    problem, text = _of_parameter("location", shift, "")
    moved = Finding(name, problem, shift, f"{name} {text}{_medians(*medians, link)}.")
    # Each one's part in the divergence between two normals.
    parts = {moved: shift**2 / 2, of_spread(name, ratio): (ratio**2 - 1) / 2 - np.log(ratio)}
    first, *rest = sorted(
        (found for found, part in parts.items() if part >= max(parts.values()) / 4),
        key=lambda found: -parts[found],
    )
    tie = f" An error in {joined(rivals, word='or')} would explain the draws about as well."
    return [replace(first, message=first.message + tie * bool(rivals)), *rest]


def _sds(size: float) -> str:
    # Unlike a probability, a shift may be rounded to 1.
    shown = number(round(abs(size), 2) if abs(size) > 0.9 else abs(size), 2)
    return f"{'at least ' if np.isclose(abs(size), LARGEST_SCORE) else ''}{shown} sd"


def _of_parameter(family: str, size: float, side: str) -> tuple[str, str]:
    match family:
        case "location":
            problem = "too high" if size > 0 else "too low"
            return problem, f"is {problem} by {_sds(size)}"
        case "scale":
            problem = "too wide" if size > 1 else "too narrow"
            return problem, f"is {problem}: its spread is {number(size, 3)} times the exact one"
        case "tail":
            problem = "tail too heavy" if size > 0.01 else "tail missing"
            share = f"{percent(size, 2)} of the draws lie where 1% should"
            return problem, f"has its {side} {problem}: {share}"
        case "gap":
            end = "lowest" if side == "lower" else "highest"
            return "tail missing", f"is missing the {end} {percent(size, 2)} of its mass"
        case "shape":
            return "wrong shape", f"has the wrong shape: its CDF is off by up to {size:.3f}"
    return "extreme draw", f"has an extreme draw, {_sds(size)} from the median"


def _of_pool(family: str, size: float) -> tuple[str, str]:
    if family == "pooled location":
        problem = "too high" if size > 0 else "too low"
        return problem, f"are together {problem}, by {_sds(size)} on average"
    if family == "pooled scale":
        problem = "too wide" if size > 1 else "too narrow"
        return problem, f"are together {problem}: {number(size, 3)} times the exact joint spread"
    text = f"jointly they vary {number(size, 3)} times as much as they should"
    return "wrong dependence", f"have the wrong dependence: {text}"
