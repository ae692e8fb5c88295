"""Single parameters of a fit: their laws, and which of them a reader should see first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugacy.inference.beliefs import Exact
from conjugacy.inference.estimates import closed_form
from conjugacy.models.arrays import Array, diagonal
from conjugacy.models.distribution import Distribution
from conjugacy.models.fit import Fit
from conjugacy.models.gaussian.classifier import GaussianClassesFit
from conjugacy.models.labels import position
from conjugacy.models.marginals import BetaMarginal, Marginal
from conjugacy.models.wording import listed, nearest, quoted


@dataclass(frozen=True)
class _OneEntry:
    """One entry of a marginal law of any family."""

    law: Marginal
    shape: tuple[int, ...]
    entry: int

    def __getattr__(self, method: str) -> Any:
        def call(x: Any) -> Array:
            values = getattr(self.law, method)(np.reshape(x, np.shape(x) + (1,) * len(self.shape)))
            return np.asarray(np.reshape(values, (*np.shape(x), -1))[..., self.entry])

        return call


@dataclass(frozen=True)
class Parameter:
    """A variable's name and the flat index of one of its entries."""

    variable: str
    entry: int

    def name(self, fit: Fit) -> str:
        return fit.posterior.entry_name(self.variable, self.entry)

    def of(self, values: Any) -> float:
        """This entry of a dict of variables."""
        return float(np.ravel(values[self.variable])[self.entry])

    def marginal(self, law: Distribution) -> Marginal:
        whole = law.marginals()[self.variable]
        if isinstance(whole, BetaMarginal):
            return BetaMarginal(*(np.ravel(v)[self.entry] for v in (whole.a, whole.b)))
        return _OneEntry(whole, law.shape(self.variable), self.entry)

    def belief(self, law: Distribution) -> Exact:
        moments = (np.asarray(self.of(summary.values)) for summary in (law.mean(), law.variance()))
        return Exact(self.marginal(law), *moments)

    def estimates(self, fit: Fit) -> dict[str, float]:
        """The four point estimates, as NaN where they do not exist."""
        kinds = {"MLE": "mle", "MAP": "map", "mean": "mean"}
        found = {name: self.of(closed_form(fit, kind).values) for name, kind in kinds.items()}
        return found | {"median": float(self.marginal(fit.posterior).ppf(0.5))}


def with_marginals(fit: Fit) -> list[Parameter]:
    """Every parameter whose marginal has a closed form, in the fit's order."""
    law = fit.posterior
    return [
        Parameter(name, int(entry))
        for name, marginal in law.marginals().items()
        for entry in np.flatnonzero(~np.isnan(marginal.cdf(np.zeros(law.shape(name)))))
    ]


def find(fit: Fit, label: Any) -> Parameter:
    """A parameter by its group or category, or by a name such as 'mu[a, x]'."""
    law, candidates = fit.posterior, with_marginals(fit)
    if label is None:
        if len(candidates) == 1:
            return candidates[0]
        examples = listed((parameter.name(fit) for parameter in candidates), 3)
        raise ValueError(f"The fit has several parameters. Name one, such as {examples}.")
    names = {parameter.name(fit): parameter for parameter in candidates}
    if label in names:
        return names[label]
    if len(law.variables) == 1 and len(law.coords) == 1:
        ((dim, labels),) = law.coords.items()
        return Parameter(next(iter(law.variables)), position(label, labels, dim))
    raise ValueError(f"No parameter {quoted(label)} has an exact marginal. {nearest(label, names)}")


def telling_features(fit: GaussianClassesFit) -> Array:
    """The positions of the features, those that best separate the classes first."""
    law = fit.posterior
    means, shares = law.means_of(law.kernel.mean), law.shares.mean().values["pi"]
    within = law.means_of(diagonal(law.kernel.scale)).sum(axis=0)
    return np.argsort(-(shares @ (means - shares @ means) ** 2) / within, kind="stable")


def prominent(fit: Fit, count: int, sign: int = 1) -> list[Parameter]:
    """The parameters that matter most: leading rates and shares, or the most telling features'."""
    law, every = fit.posterior, with_marginals(fit)
    if len(every) <= count:
        return every
    if not isinstance(fit, GaussianClassesFit):
        means = law.mean().values
        return sorted(every, key=lambda parameter: -sign * parameter.of(means))[:count]
    feature_rank = np.argsort(telling_features(fit))
    class_rank = np.argsort(np.argsort(-fit.counts, kind="stable"))

    def rank(parameter: Parameter) -> tuple[int, int]:
        dims = law.variables[parameter.variable].dims
        at = dict(
            zip(dims, np.unravel_index(parameter.entry, law.shape(parameter.variable)), strict=True)
        )
        of_class = int(class_rank[at["class"]]) if "class" in at else 0
        of_feature = int(feature_rank[at["feature"]]) if "feature" in at else 0
        return of_feature + of_class // max(3, count // 6), of_class

    chosen = set(sorted(every, key=rank)[:count])
    return [parameter for parameter in every if parameter in chosen]
