"""Credible intervals, tail probabilities and Bayes factors."""

from typing import Literal, Protocol, runtime_checkable

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.errors import UndefinedError
from conjugacy.core.results import Result, result
from conjugacy.core.types import Names, Numbers
from conjugacy.core.wording import listed, number, numbers, one_of, percent
from conjugacy.inference.estimation.sources import Posterior, Source, values_for
from conjugacy.models.base import ConjugateFit, ExactFit, Model, require_fit

BOUNDS = ["lower", "upper"]


@runtime_checkable
class _Observing(Protocol):
    """A fit that can show which data its evidence is that of."""

    @property
    def observed(self) -> Array: ...

    @property
    def potentials(self) -> tuple[str, ...]: ...


def require_probability(prob: object) -> None:
    """Check the mass of an interval."""
    if not (isinstance(prob, float | np.floating) and 0 < prob < 1):
        raise ValueError(f"prob must lie between 0 and 1: for 95%, give 0.95. Got {prob!r}.")


def interval(
    source: Posterior,
    prob: float = 0.95,
    kind: Literal["eti", "hdi"] = "eti",
    *,
    var_names: Names | None = None,
) -> Result:
    """Each entry's credible interval, from a fit or draws, with a last dimension `ci_bound`.

    "eti" leaves (1 − prob)/2 in each tail. "hdi" is the region of highest density, which is
    undefined where the density is flat or U-shaped.

    >>> import conjugacy as cj
    >>> cj.interval(cj.BetaBernoulli().fit(successes=437, trials=980))["theta"].values.round(4)
    array([0.4151, 0.4772])
    """
    require_probability(prob)
    one_of("kind", kind, ("eti", "hdi"))
    posterior = Source(source, None, var_names)
    if kind == "eti":
        answers = posterior.answer(lambda marginal, _: marginal.equal_tailed(prob))
    else:
        answers = posterior.answer(lambda marginal, _: marginal.highest_density(prob))
    if any(np.isnan(answers[name]).any() for name in posterior.templates):
        posterior.notes.append(
            "A flat or U-shaped density has no single highest-density interval. Use kind='eti'."
        )
    name = "equal-tailed" if kind == "eti" else "highest-density"
    return posterior.result(answers, f"{percent(prob, 6)} {name} interval", ci_bound=BOUNDS)


def probability(
    source: Posterior,
    *,
    above: Numbers | None = None,
    below: Numbers | None = None,
    var_names: Names | None = None,
) -> Result:
    """P(above < θ < below | data) for each entry. Give either bound, or both.

    From a fit, tiny probabilities keep their digits down to 1e-300.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes=0, trials=99)
    >>> f"{float(cj.probability(fit, above=0.6)['theta']):.4g}"
    '1.607e-40'
    """
    if above is None and below is None:
        raise ValueError("Give a bound: above=, below=, or both.")
    posterior = Source(source, None, var_names)
    bounds = _bounds(posterior, above, below)
    answers = posterior.answer(
        lambda marginal, template: marginal.between(*bounds[str(template.name)])
    )
    if any((answers[name] == 0).any() for name in posterior.templates):
        floor = (
            "too small for a float, under 1e-308"
            if posterior.draws is None
            else "that no draw fell there"
        )
        posterior.notes.append(f"A 0 means impossible, or else {floor}.")
    sides = zip(("above", "below"), next(iter(bounds.values())), (above, below), strict=True)
    title = " and ".join(f"{word} {numbers(v)}" for word, v, given in sides if given is not None)
    return posterior.result(answers, f"Probability of lying {title}")


def _bounds(
    posterior: Source, above: Numbers | None, below: Numbers | None
) -> dict[str, tuple[Array, Array]]:
    """Each variable's lower and upper bound, in its own shape."""
    bounds = {
        name: (
            values_for(-np.inf if above is None else above, template, "above"),
            values_for(np.inf if below is None else below, template, "below"),
        )
        for name, template in posterior.templates.items()
    }
    if any((low > high).any() for low, high in bounds.values()):
        raise ValueError("above exceeds below, so nothing lies between them. Swap the two.")
    return bounds


def bayes_factor(fit: ExactFit, against: Model | ExactFit | Numbers) -> Result:
    """p(data | the fit's prior) / p(data | `against`). Over 1, the data favour the fit's prior.

    `against` is a model with another prior, or a point: a number, or values by label or by
    variable. For a fit from `solve`, it may also be that of another model of the same data. With
    groups, the factor is that of all groups together. See Kass and Raftery
    (1995).

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes=80, trials=100)
    >>> f"{float(cj.bayes_factor(fit, against=0.5)['bayes_factor']):.6g}"
    '2.34168e+07'
    """
    require_fit(fit)
    rival, log_rival, rival_is_tuned = _rival(fit, against)
    tuned = fit.prior_is_tuned or rival_is_tuned
    log_factor = fit.log_evidence - log_rival
    if np.isnan(log_factor):
        raise UndefinedError("The likelihood is undefined at that point.")
    notes = ["A prior tuned on these data makes its own evidence optimistic."] if tuned else []
    if (
        isinstance(fit, _Observing)
        and isinstance(against, _Observing)
        and (names := dict.fromkeys([*fit.potentials, *against.potentials]))
    ):
        notes.append(
            f"A Potential counts as written, and cannot be checked: {listed(names)}. The factor "
            "holds only if each is a normalised density, of the same data in both models."
        )
    if 700 < abs(log_factor) < np.inf:
        notes.append(
            f"The factor is 10^{number(log_factor / np.log(10), 6)}: use log_bayes_factor."
        )
    with np.errstate(over="ignore"):
        values = {"bayes_factor": np.exp(log_factor), "log_bayes_factor": log_factor}
    return result(values, f"Bayes factor against {rival}", fit.prior_description, notes)


def _rival(fit: ExactFit, against: Model | ExactFit | Numbers) -> tuple[str, float, bool]:
    """Its description, log p(data | against), and whether it was tuned on the data."""
    if hasattr(against, "from_statistics"):
        if not isinstance(fit, ConjugateFit):
            raise ValueError("This fit keeps no statistics to refit. Compare the log evidences.")
        if type(against) is not type(fit.model):
            raise ValueError(
                f"against must be a {type(fit.model).__name__}, as the fit's model is."
            )
        other = against.from_statistics(fit.statistics)
        return other.prior_description, other.log_evidence, other.prior_is_tuned
    if (
        isinstance(against, ExactFit)
        and isinstance(fit, _Observing)
        and isinstance(against, _Observing)
    ):
        if not np.array_equal(fit.observed, against.observed):
            raise ValueError(
                "The two models observe different data, so their evidences cannot be compared. "
                "Give both the same rows, on the same scale."
            )
        return "the other model", against.log_evidence, False
    if isinstance(against, ExactFit):
        raise ValueError("against is a fit. Pass its model, so that both see the same data.")
    point = {n: values_for(against, t, "against") for n, t in Source(fit).templates.items()}
    fit.space.require_within(point)
    description = ", ".join(f"{name} = {numbers(value)}" for name, value in point.items())
    return description, float(fit.log_likelihood(point)), False
