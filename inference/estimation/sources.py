"""Puts one question to every variable of a fit, or of draws."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from conjugacy.core.arrays import Array, sd
from conjugacy.core.errors import warn
from conjugacy.core.inputs import by_label
from conjugacy.core.labels import coordinate
from conjugacy.core.results import Result, announce_undefined, result
from conjugacy.core.types import DrawsLike, Label, Names
from conjugacy.inference.estimation.agreement import disagreement
from conjugacy.inference.estimation.marginals import (
    ExactMarginal,
    MarginalPosterior,
    SampledMarginal,
)
from conjugacy.inference.mcmc.draw_names import is_parameter, require_among
from conjugacy.inference.mcmc.draw_sources import open_draws, with_chains
from conjugacy.inference.mcmc.draws import read_draws
from conjugacy.models.base import ExactFit, Fitted, require_fit
from conjugacy.models.distributions.marginals import marginal_entry
from conjugacy.models.metrics.metric import Metric

_BATCHES = 20

type Posterior = ExactFit | Metric | DrawsLike
type Question = Callable[[MarginalPosterior, xr.DataArray], Array]


class Source:
    """A fit or draws. `templates` are empty arrays that carry each variable's labels.

    `disagreement` is the caution, if the draws come from chains that disagree. `exact` draws are
    independent, and are not checked.
    """

    def __init__(
        self,
        source: Posterior,
        fit: ExactFit | None = None,
        var_names: Names | None = None,
        exact: bool = False,
    ) -> None:
        self.fit = source if isinstance(source, ExactFit) else fit
        self.is_fit = isinstance(source, ExactFit)
        self._metric = source if isinstance(source, Metric) else None
        self.notes: list[str] = []
        self.draws: xr.Dataset | None = None
        if isinstance(source, ExactFit):
            space = source.posterior
            blank = space.labelled({name: np.empty(space.shape(name)) for name in space.variables})
        elif isinstance(source, Metric):
            blank = _means_of(source)
            self.notes += source.notes
        else:
            self.draws = self._read(source, fit)
            blank = self.draws.isel(chain=0, draw=0, drop=True)
        self.templates = _chosen(blank, var_names)
        self.disagreement: str | None = None
        self._is_exact = exact
        if self.draws is not None:
            self.check({name: self.draws[name].to_numpy() for name in self.templates})

    def check(self, draws: Mapping[str, Array]) -> None:
        """Refuse draws that are not finite, and warn once of chains that disagree."""
        for name, values in draws.items():
            if not np.isfinite(values).all():
                raise ValueError(f"Some draws of {name} are NaN or infinite. Check the sampler.")
        if self._is_exact or self.disagreement:
            return
        self.disagreement = disagreement({n: v for n, v in draws.items() if is_parameter(n)})
        if self.disagreement:
            self.notes.append(self.disagreement)
            warn(self.disagreement)

    @staticmethod
    def _read(source: DrawsLike, fit: ExactFit | None) -> xr.Dataset:
        if hasattr(source, "from_statistics") or isinstance(source, Fitted):
            require_fit(source)
        if fit is None:
            return xr.Dataset(
                {name: _labelled(name, v) for name, v in open_draws(source).variables.items()}
            )
        require_fit(fit)
        values = read_draws(source, fit.posterior).values
        return fit.posterior.labelled(values, leading=("chain", "draw"))

    def answer(self, question: Question, needs_marginal: bool = True) -> dict[str, Array]:
        """Each variable's answer, with its Monte Carlo error `<name>_mcse` if it used draws."""
        answers: dict[str, Array] = {}
        if self.draws is not None:
            for name, template in self.templates.items():
                values = self.draws[name].to_numpy().astype(float).reshape(-1, *template.shape)
                answers[name], answers[f"{name}_mcse"] = _from_draws(question, values, template)
            return answers
        if (metric := self._metric) is not None:
            ((name, template),) = self.templates.items()
            marginal = metric.marginal if metric.dim else marginal_entry(metric.marginal, (1,), 0)
            exact = ExactMarginal(marginal, template.to_numpy(), None)
            return {name: np.asarray(question(exact, template))}
        assert self.fit is not None
        joint = self.fit.posterior
        marginals, means, variances = joint.marginals(), joint.mean(), joint.variance()
        for name, template in self.templates.items():
            moments = np.asarray(means.values[name]), np.asarray(variances.values[name])
            answers[name] = np.asarray(question(ExactMarginal(marginals[name], *moments), template))
            lacking = np.isnan(marginals[name].cdf(np.zeros(template.shape)))
            if needs_marginal and lacking.any():
                count = int(np.clip(10_000_000 // template.size, 2000, 20_000))
                values = joint.sample(np.random.default_rng(0), (count,))[name]
                sampled, errors = _from_draws(question, values, template)
                lacking = lacking[..., None] if sampled.ndim > lacking.ndim else lacking
                answers[name] = np.where(lacking, sampled, answers[name])
                answers[f"{name}_mcse"] = np.where(lacking, errors, 0.0)
                self.notes.append(
                    f"Some entries of {name} have no closed form. They come from {count:,} exact "
                    f"draws, with the Monte Carlo error in {name}_mcse."
                )
        return answers

    def lacks_mean(self, name: str) -> Array:
        """Where the posterior is known to have no mean, which no average or integral would show."""
        template = self.templates[name]
        if self._metric is not None:
            return np.asarray(np.isnan(template.to_numpy()))
        if self.fit is not None:
            return np.asarray(np.isnan(self.fit.posterior.mean().values[name]))
        return np.zeros(template.shape, dtype=bool)

    def result(self, answers: Mapping[str, Array], title: str, **extra: ArrayLike) -> Result:
        """Label the answers. `extra` names one more dimension, which comes last."""
        announce_undefined({n: v for n, v in answers.items() if n in self.templates}, self.notes)
        data = {}
        for name, values in answers.items():
            template = self.templates.get(name, self.templates.get(name.removesuffix("_mcse")))
            assert template is not None
            dims = (*template.dims, *extra)
            data[name] = xr.DataArray(values, {**template.coords, **extra}, dims)
        prior = (
            getattr(self._metric, "prior", None) if self.fit is None else self.fit.prior_description
        )
        title += "" if self.draws is None else ", from draws"
        return result(data, title, prior, self.notes)


def _means_of(metric: Metric) -> xr.Dataset:
    """A metric as one labelled variable."""
    values = xr.DataArray(metric.mean, [(metric.dim or "group", coordinate(metric.labels))])
    name = metric.variable or metric.quantity.noun
    return xr.Dataset({name: values if metric.dim else values.squeeze(drop=True)})


def _chosen(variables: xr.Dataset, var_names: Names | None) -> dict[str, xr.DataArray]:
    known = [str(name) for name in variables.data_vars]
    names = [var_names] if isinstance(var_names, str) else list(var_names or known)
    require_among(names, known, "There is no variable")
    return {name: variables[name] for name in names}


def _labelled(name: Label, values: ArrayLike) -> xr.DataArray:
    if isinstance(values, xr.DataArray):
        return with_chains(values)
    array = np.atleast_2d(np.asarray(values, dtype=float))
    own = (f"{name}_dim_{i}" for i in range(array.ndim - 2))
    return xr.DataArray(array, dims=("chain", "draw", *own))


def _from_draws(question: Question, draws: Array, template: xr.DataArray) -> tuple[Array, Array]:
    def ask(values: Array) -> Array:
        return np.asarray(question(SampledMarginal(values), template))

    return ask(draws), batch_error(ask, draws)


def batch_error(figure: Callable[[Array], Array], draws: Array) -> Array:
    """A figure's Monte Carlo error from consecutive batches, which allows for autocorrelation.

    This is the method of batch means: see Flegal and Jones (2010).
    """
    if len(draws) < 2 * _BATCHES:
        return figure(draws) * np.nan
    batches = [figure(batch) for batch in np.array_split(draws, _BATCHES)]
    return np.asarray(sd(np.array(batches), ddof=1) / np.sqrt(_BATCHES))


def values_for(given: object, template: xr.DataArray, what: str) -> Array:
    """A number, array, or dict by label or by variable, as an array of one variable's shape."""
    if isinstance(given, Mapping) and template.name in given:
        given = given[template.name]
    values = by_label(given, {str(dim): template.get_index(dim) for dim in template.dims}, what)
    try:
        values = np.broadcast_to(values, template.shape)
    except ValueError:
        raise ValueError(
            f"{what} must be a number, or have the shape of {template.name}, {template.shape}; "
            f"got {given!r:.60}. With several variables, give a dict by name, or set var_names."
        ) from None
    if np.isnan(values).any():
        raise ValueError(f"{what} is NaN for {template.name}. Give a number.")
    return values
