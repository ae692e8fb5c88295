"""A check of a PyMC model that needs no sampling, by the identity of Chib (1995)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np
import xarray as xr

from conjugacy.core.arrays import Array
from conjugacy.core.display import Displayed, Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.core.wording import listed, number
from conjugacy.inference.graphs.evaluation import evaluate, magnitude, plain_tensors, summands
from conjugacy.inference.graphs.user_models import UserModel, as_model
from conjugacy.inference.mcmc.draw_names import resolve_names
from conjugacy.inference.mcmc.draws import aligned
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.models.base import ExactFit, require_fit

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.graph import Variable

_POINTS, _ATTEMPTS = 6, 60
# These attempts reach 1 to 2.6 units out, where a cut-off tail would lie.
_FAR_ATTEMPTS = range(8, 32)
# Rounding errors in log density: small enough to stop looking, and too large to use.
_SHARP, _BLURRED = 1e-5, 1e-3

type _Position = dict[Variable, Array]


@dataclass(frozen=True, repr=False)
class ModelCheck(Displayed):
    """`verdict` is "pass", "fail" or "inconclusive". `error` is the largest gap in log density."""

    verdict: Literal["pass", "fail", "inconclusive"]
    error: float
    message: str

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def as_panel(self) -> Panel:
        return Panel(f"{self.verdict.upper()}: {self.message}")


@dataclass(frozen=True)
class _Gap:
    """At one point: log joint − log posterior, and its rounding error.

    `of_priors` are the model's log prior less the fit's: with all Potentials, then with none.
    """

    value: float
    rounding: float
    of_priors: Array
    point: dict[str, Array]


def check_model(
    model: UserModel,
    fit: ExactFit,
    *,
    names: Mapping[str, str] | Sequence[str] | None = None,
    tolerance: float = 1e-8,
) -> ModelCheck:
    """Test a PyMC model by Bayes' identity, at a few random points and with no sampling.

    log p(θ, data) − log p(θ | data) = log p(data) at every θ, where the first term is the model's
    and the others are exact. The Jacobian from the model's coordinates comes from autodiff. Where
    the densities are too large for `tolerance`, their rounding error is allowed on top. `names`
    maps the fit's variables to the model's.

    A likelihood of counts or of sufficient statistics has another constant than that of the
    sequence. It passes if the model has the fit's prior. Under an improper prior there is no
    evidence, so the shape of the density is all that is checked.

    >>> import conjugacy as cj, pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Bernoulli("y", pm.Beta("p", 1, 1), observed=[1, 0, 1])
    >>> cj.check_model(model, cj.BetaBernoulli().fit([1, 0, 1]), names={"theta": "p"}).verdict
    'pass'
    """
    require_fit(fit)
    model, fit = as_model(model), fit.keeping(()) if isinstance(fit, GivenPosterior) else fit
    chosen = _matched_names(model, fit, names)
    if model.discrete_value_vars:
        return ModelCheck("inconclusive", np.nan, "the model has discrete variables. Use compare.")
    probe = _Probe(model, fit, chosen)
    if probe.extra_dimensions:
        return ModelCheck(
            "inconclusive",
            np.nan,
            f"the model has {abs(probe.extra_dimensions)} free parameters "
            f"{'more' if probe.extra_dimensions > 0 else 'fewer'} than the fit, so their densities "
            "do not compare. Sample it, and use compare.",
        )
    with np.errstate(all="ignore"):
        gaps = probe.sharpest_gaps()
        if len(gaps) < _POINTS:
            message = "rounding blurs the densities at nearly every point tried. Use compare."
            return ModelCheck("inconclusive", np.nan, message)
        result = _judged(gaps, fit, tolerance, probe.epsilon)
        if probe.rules_out_values(in_tails=bool(result)):
            message = "the model rules out values that the posterior allows. Check its bounds."
            return ModelCheck("fail", np.inf, message)
    return result


def _matched_names(
    model: pm.Model, fit: ExactFit, names: Mapping[str, str] | Sequence[str] | None
) -> dict[str, str]:
    """The model's name for each of the fit's variables."""
    available = [variable.name for variable in model.unobserved_RVs]
    chosen = resolve_names(names, fit.posterior, available)
    if absent := [name for name in fit.posterior.variables if name not in chosen]:
        raise ValueError(
            f"The model has no variable {listed(absent)}, and the identity needs them all. "
            "Add each as a pm.Deterministic, or map yours with names=."
        )
    return {ours: str(theirs) for ours, theirs in chosen.items()}


def _passed(what: str, error: float, remark: str = "") -> ModelCheck:
    message = f"the model has the exact {what}, to {error:.1e} in log density.{remark}"
    return ModelCheck("pass", float(error), message)


def _is_constant(gaps: Array, allowed: Array) -> bool:
    """Whether one number lies within the allowed error of every gap."""
    return bool(np.isfinite(gaps).all() and (gaps - allowed).max() <= (gaps + allowed).min())


def _has_the_prior(found: list[_Gap], allowed: Array) -> bool:
    """Whether the model's prior is the fit's at every point, with its Potentials or without."""
    return bool((np.abs([gap.of_priors for gap in found]) <= allowed[:, None]).all(axis=0).any())


def _judged(found: list[_Gap], fit: ExactFit, tolerance: float, epsilon: float) -> ModelCheck:
    try:
        evidence = fit.log_evidence
    except UndefinedError:
        evidence = np.nan
    gaps, rounding = np.transpose([(gap.value, gap.rounding) for gap in found])
    allowed = tolerance + rounding + 64 * epsilon * abs(np.nan_to_num(evidence))
    for offset, remark in ((0.0, ""), (fit.log_orderings, ", with the coefficient of counts")):
        errors = np.abs(gaps - evidence - offset)
        if (errors <= allowed).all():
            return _passed(f"posterior and evidence{remark}", errors.max())
    spread = float(np.ptp(gaps)) if np.isfinite(gaps).all() else np.inf
    error = spread if np.isnan(evidence) else float(np.abs(gaps - evidence).max())
    if not _is_constant(gaps, allowed):
        message = (
            "the model has another posterior: the gap between the log densities varies by "
            f"{number(spread, 3)} between points. Check the prior, the data and any Jacobian."
        )
        return ModelCheck("fail", error, message)
    if np.isnan(evidence):
        return _passed("posterior", spread, " The prior is improper, so there is no evidence.")
    constant = number(gaps[0] - evidence)
    if _has_the_prior(found, allowed):
        remark = (
            f" Its log evidence differs by {constant}: a likelihood of counts or of summaries has "
            "another constant than that of the sequence."
        )
        return _passed("prior and posterior", spread, remark)
    message = (
        "the density has the right shape at every point tried, but is off by the constant "
        f"{constant} in logs. A dropped constant is harmless and a truncated "
        "prior is not: sample the model, and use compare."
    )
    return ModelCheck("inconclusive", error, message)


class _Probe:
    """A model's densities beside the fit's, at positions in the model's own coordinates."""

    def __init__(self, model: pm.Model, fit: ExactFit, chosen: dict[str, str]) -> None:
        import pytensor.tensor as pt

        posterior = self._posterior = fit.posterior
        self._model, self._fit = model, fit
        self._rng = np.random.default_rng(0)
        named = model.replace_rvs_by_values([model[name] for name in chosen.values()])
        graphs, self._free = plain_tensors([*named, *model.logp(sum=False)], model.value_vars)
        self._named, factors = graphs[: len(named)], [f.sum() for f in graphs[len(named) :]]
        self._logp = pt.add(0.0, *factors)
        self._summands = summands(self._logp)
        self._priors = factors[: len(model.free_RVs)]
        self._potentials = factors[len(model.basic_RVs) :]
        self.epsilon = max(float(np.finfo(free.dtype).eps) for free in self._free)
        start = model.initial_point(random_seed=0)
        self._start = {
            free: start[value.name]
            for free, value in zip(self._free, model.value_vars, strict=True)
        }
        self._weights = pt.vector(dtype="float64")
        flat = pt.concatenate([variable.ravel() for variable in self._named])
        self._pullback = pt.grad(
            (self._weights * flat).sum(), self._free, disconnected_inputs="ignore"
        )
        # Where each of the fit's entries stands in `flat`, matched by label as draws are.
        self._indices, self._layout, self._size, free = {}, {}, 0, 0
        values = evaluate(self._named, self._start)
        for (name, theirs), value in zip(chosen.items(), values, strict=True):
            indices = self._size + np.arange(np.size(value)).reshape(np.shape(value))
            labelled = _with_labels(indices.astype(float), model, theirs)
            self._indices[name] = np.asarray(aligned(labelled, posterior, name)[0, 0]).astype(int)
            self._layout[model[theirs]] = indices
            self._size += indices.size
            free += int(posterior.variables[name].support.free_entries(self._indices[name]).sum())
        self.extra_dimensions = sum(np.size(value) for value in self._start.values()) - free

    def sharpest_gaps(self) -> list[_Gap]:
        """The gaps at the few points where rounding is least."""
        found = []
        for position in chain(map(self._position, range(_ATTEMPTS)), self._in_tails()):
            if (gap := self._gap(position)) is not None:
                found.append((gap, position))
            if sum(gap.rounding < _SHARP for gap, _ in found) == _POINTS:
                break
        found.sort(key=lambda pair: pair[0].rounding)
        return [self._with_jacobian(*pair) for pair in found[:_POINTS]]

    def rules_out_values(self, in_tails: bool) -> bool:
        """Whether the model's density is 0 where the exact one is plainly not."""
        for position in map(self._position, _FAR_ATTEMPTS):
            if (gap := self._gap(position)) and gap.value == -np.inf and gap.rounding < _SHARP:
                return True
        return in_tails and not all(map(self._is_allowed, self._in_tails()))

    def _position(self, attempt: int) -> _Position:
        """Near the model's initial point or near 0, and further out as attempts fail."""
        distance = 0.5 + attempt / 15
        return {
            free: np.asarray(
                start * (attempt % 2) + distance * self._rng.standard_normal(start.shape),
                free.dtype,
            )
            for free, start in self._start.items()
        }

    def _in_tails(self) -> Iterator[_Position]:
        """Extreme exact draws, if the model's free variables are the fit's own."""
        model, posterior, rng = self._model, self._posterior, self._rng
        if set(model.free_RVs) != set(self._layout):
            return
        draws = posterior.sample(rng, (int(np.clip(1_000_000 // self._size, 50, 20_000)),))
        flat = np.empty((len(next(iter(draws.values()))), self._size))
        for name, indices in self._indices.items():
            flat[:, indices] = draws[name]
        extremes = np.unique([flat.argmin(axis=0), flat.argmax(axis=0)])
        forward, natural = _unconstraining(model)
        for row in flat[[*rng.permutation(extremes)[:24], *range(_POINTS)]]:
            # A draw that rounds to the edge of its support says nothing of the model's bounds.
            if self._exact(row)[1] < _BLURRED and np.abs(row).min() > 1e-30:
                given = {
                    value: np.asarray(row[self._layout[variable]], value.dtype)
                    for variable, value in zip(model.free_RVs, natural, strict=True)
                }
                yield dict(zip(self._free, evaluate(forward, given), strict=True))

    def _is_allowed(self, position: _Position) -> bool:
        try:
            return bool(np.isfinite(evaluate([self._logp], position)[0]))
        except ValueError:
            return False

    def _exact(self, flat: Array) -> tuple[float, float]:
        """The exact log density, and its rounding error."""
        shaken = flat * (1 + self.epsilon * self._rng.choice([-2, 2], (8, len(flat))))
        points = np.vstack([flat, shaken])
        try:
            exact, *nearby = self._posterior.log_density(
                {name: points[:, indices] for name, indices in self._indices.items()}
            )
        except ValueError:
            return np.nan, np.inf
        return exact, 4 * np.abs(nearby - exact).max() + 64 * self.epsilon * abs(exact)

    def _gap(self, position: _Position) -> _Gap | None:
        """The gap before the Jacobian. None where rounding hides it."""
        parts = ([self._logp], self._named, self._summands, self._priors, self._potentials)
        try:
            values = iter(evaluate([graph for part in parts for graph in part], position))
            (logp,), named, terms, priors, potentials = ([next(values) for _ in p] for p in parts)
        except ValueError:
            return None
        flat = np.concatenate([np.ravel(value) for value in named], dtype=float)
        point = {name: np.asarray(flat[indices]) for name, indices in self._indices.items()}
        exact, rounding = self._exact(flat)
        rounding += 16 * self.epsilon * magnitude(terms)
        if not rounding < _BLURRED:
            return None
        of_priors = float(sum(priors)) + np.array([sum(potentials), 0.0])
        return _Gap(float(logp) - exact, rounding, of_priors, point)

    def _with_jacobian(self, gap: _Gap, position: _Position) -> _Gap:
        rows = [
            indices[self._posterior.variables[name].support.free_entries(gap.point[name])]
            for name, indices in self._indices.items()
        ]
        jacobian = self._log_jacobian(position, np.concatenate(rows))
        try:
            prior = float(self._fit.prior.log_density(gap.point))
        except UndefinedError:
            prior = np.nan
        return _Gap(gap.value - jacobian, gap.rounding, gap.of_priors - jacobian - prior, gap.point)

    def _log_jacobian(self, position: _Position, rows: Array) -> float:
        from pytensor.graph.traversal import truncated_graph_inputs

        inputs = truncated_graph_inputs(self._pullback, [self._weights])
        fixed = [variable for variable in inputs if variable is not self._weights]
        known = dict(zip(fixed, evaluate(fixed, position), strict=True))
        jacobian = np.empty((len(rows), len(rows)))
        for i, row in enumerate(rows):
            unit = (np.arange(self._size) == row).astype(float)
            parts = evaluate(self._pullback, known | {self._weights: unit})
            jacobian[i] = np.concatenate([np.ravel(part) for part in parts])
        lengths = np.abs(jacobian).max(axis=1)
        return float(np.linalg.slogdet(jacobian / lengths[:, None])[1] + np.log(lengths).sum())


def _unconstraining(model: pm.Model) -> tuple[list[Variable], list[Variable]]:
    """Graphs of the sampler's coordinates, and their inputs: the free variables' own values."""
    natural = [variable.type() for variable in model.free_RVs]
    forward = [
        value if transform is None else transform.forward(value, *variable.owner.inputs)
        for variable, value in zip(model.free_RVs, natural, strict=True)
        for transform in [model.rvs_to_transforms[variable]]
    ]
    return plain_tensors(forward, natural)


def _with_labels(values: Array, model: pm.Model, name: str) -> Array | xr.DataArray:
    dims = model.named_vars_to_dims.get(name)
    if not dims or None in dims or len(set(dims)) != values.ndim:
        return values[None, None]
    coords = {dim: list(model.coords[dim]) for dim in dims if model.coords.get(dim) is not None}
    return xr.DataArray(values[None, None], coords, ("chain", "draw", *dims))
