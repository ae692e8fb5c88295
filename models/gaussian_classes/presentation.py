"""What a fit of Gaussian classes tells a reader: its display, its cautions, and its notes."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.display import Panel
from conjugacy.core.types import ByLabel
from conjugacy.core.wording import counted, listed, number, quoted
from conjugacy.models import cautions
from conjugacy.models.base import ConjugateFit, Model
from conjugacy.models.distributions.distribution import which
from conjugacy.models.distributions.normal_inverse_wishart.prior import NormalInverseWishart
from conjugacy.models.gaussian_classes.default_prior import Tuning
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics
from conjugacy.models.metrics.metric import Quantity

_LEVEL = 0.01
# A far row widens only its own class, so it must hold more than in a regression to matter.
_DECIDING_SHARE = 0.9
_FLATTERED = "With so few rows for the features, that flatters the result."
_LEFT_OUT = "Leave-one-out: each row is predicted from the others, with the"

NO_ROWS = "There are no rows to fit. Give at least one complete, labelled row."
RETUNED = f"{_LEFT_OUT} prior tuned again without it."
SETTINGS_SAW_ROWS = (
    f"The prior's tuned settings have seen each row. {_FLATTERED} Pass retune=True to avoid it."
)
ROW_HOLDS_THE_SPREAD = (
    "One row holds nearly all of its class's spread in some direction, so taking it "
    "out would lose every digit. Use a prior with a larger scale, or refit without it."
)


class GaussianModel(Model, Protocol):
    """What a fit needs of `GaussianClasses`, which is what makes it."""

    @property
    def covariance(self) -> str: ...
    @property
    def prior(self) -> NormalInverseWishart | None: ...
    @property
    def alpha(self) -> ByLabel: ...


class GaussianPresentation(ConjugateFit):
    """The members of a fit of Gaussian classes that address a reader."""

    if TYPE_CHECKING:
        tuning: Tuning | None

        @property
        def model(self) -> GaussianModel: ...
        @property
        def statistics(self) -> GaussianStatistics: ...
        @property
        def prior(self) -> ClassesDistribution: ...
        @property
        def posterior(self) -> ClassesDistribution: ...
        def telling_features(self) -> Array: ...

    plot_names = ("decision_regions",)

    @property
    def prior_description(self) -> str:
        if (tuning := self.tuning) is None:
            return f"{self.prior.shares} × {self.model.prior}"
        pooling = "" if tuning.pooling is None else f", pooling {number(tuning.pooling, 3)}"
        return (
            f"{self.prior.shares} × Normal-inverse-Wishart tuned by evidence (kappa "
            f"{number(tuning.prior.kappa[0], 3)}, shrinkage {number(tuning.shrinkage, 3)}{pooling})"
        )

    def quantity(self, variable: str) -> Quantity:
        nouns = {"pi": "share", "mu": "mean", "Sigma": "covariance"}
        return Quantity(nouns[variable], is_fraction=variable == "pi")

    def prominence(self, sign: int = 1) -> dict[str, Array]:
        """The most telling features first, in the largest classes."""
        by_feature = np.argsort(self.telling_features())
        by_class = np.argsort(np.argsort(-self.statistics.counts, kind="stable"))
        steps = {"feature": by_feature, "class": by_class // 4 + by_class / len(by_class)}
        ranks: dict[str, Array] = {}
        for name, variable in self.posterior.variables.items():
            shape = self.posterior.shape(name)
            ranks[name] = np.zeros(shape)
            for dim, at in zip(variable.dims, np.indices(shape, sparse=True), strict=True):
                ranks[name] = ranks[name] + (steps[dim][at] if dim in steps else 0)
        return ranks

    def as_panel(self) -> Panel:
        data, posterior = self.statistics, self.posterior
        counts = {"class": data.classes, "rows": data.counts}
        shares = pd.DataFrame(counts | {"share": posterior.shares.mean().values["pi"]})
        means = posterior.means_of(posterior.parameters.mean)[:, :8]
        names = [f"mean {feature}" for feature in data.features[:8]]
        table = pd.concat([shares, pd.DataFrame(means, columns=names)], axis=1)
        panel = self.panel_of(f"Gaussian classes fit, {posterior.covariance} covariance", table)
        notes = [*panel.notes, "The shares and means are those of the posterior."]
        if len(data.features) > 8:
            end = worded(python="; see fit.means.", command=".")
            notes.append(f"The table shows 8 of {len(data.features):,} features{end}")
        if self.tuning is not None and not self.tuning.varying.all():
            constant = listed(data.features[~self.tuning.varying])
            notes.append(f"Constant, and so ignored in class probabilities: {constant}")
        return Panel(panel.title, panel.tables, notes)

    def cautions(self) -> list[str]:
        seen, bias = self.statistics, _dropped_unevenly(self.statistics)
        (emptied,) = np.nonzero((seen.counts == 0) & (seen.lost > 0))
        lost = [f"class {quoted(seen.classes[k])}" for k in emptied]
        return [
            *cautions.of_columns(seen.extremes, seen.moments, {}, _DECIDING_SHARE),
            *cautions.of_lost_labels(lost, seen.dropped),
            *([] if bias is None else [f"{bias} {self.better_model()}".strip()]),
        ]

    def better_model(self) -> str:
        # The command line gives the whole command, once.
        advice = "Try TableClassifier, which also takes text, gaps and skewed numbers."
        return worded(python=advice, command="")


def _dropped_unevenly(statistics: GaussianStatistics) -> str | None:
    """A sentence on the class whose share of the dropped rows chance explains least, if any."""
    lost, kept = statistics.lost, statistics.counts
    if not lost.any() or not kept.any() or len(kept) < 2:
        return None
    # In rows, whatever the weights. Were gaps blind to class, each class's loss would be binomial.
    gone = max(1, min(statistics.dropped, round(lost.sum() * statistics.rows / kept.sum())))
    shares, counts = (lost + kept) / (lost + kept).sum(), np.round(gone * lost / lost.sum())
    tails = np.minimum(bdtr(counts, gone, shares), bdtrc(counts - 1, gone, shares))
    if 2 * tails.min() * (len(kept) if len(kept) > 2 else 1) > _LEVEL:
        return None
    before, after = lost / lost.sum(), kept / kept.sum()
    k = np.argmax(before - after) if len(kept) == 2 else tails.argmin()
    return (
        f"The {counted(statistics.dropped, 'row')} left out for missing values are not like the "
        f"rest: {before[k]:.0%} of them are {quoted(statistics.classes[k])}, against "
        f"{after[k]:.0%} of those kept, so the probabilities are biased."
    )


def mostly_incomplete(statistics: GaussianStatistics) -> str:
    missing = statistics.missing
    worst = [j for j in np.argsort(-missing, kind="stable")[:6] if missing[j]]
    columns = [f"{quoted(statistics.features[j])} ({missing[j]:,.0f})" for j in worst]
    if missing.sum() < statistics.dropped:
        columns.append("the label")
    return (
        f"{statistics.dropped:,} of {counted(statistics.dropped + statistics.rows, 'row')} are "
        f"incomplete, which is over half. Values are missing in {', '.join(columns)}. "
        "Leave those columns out, fill them in, or use "
        + worded(python="TableClassifier.", command="--model table.")
    )


def extreme_weights(total: float) -> str:
    return (
        f"The weights sum to {total:.3g}, but a weight counts rows, and the default prior "
        "cannot be tuned on that many. Scale the weights so that they average about 1."
    )


def missing_mle(statistics: GaussianStatistics, shared: bool, singular: Array) -> list[str]:
    """Which covariances and means have no MLE, and why."""
    notes = []
    if singular.any():
        subject = worded(python="Sigma", command="The covariance")
        notes.append(f"{subject} has no MLE. {_singular(statistics, shared, singular)}")
    if (empty := statistics.counts == 0).any():
        subject = worded(python="mu", command="The mean")
        notes.append(f"{subject} has no MLE{which(empty, statistics.classes)}: there are no rows.")
    return notes


def no_plug_in(statistics: GaussianStatistics, shared: bool, singular: Array) -> str:
    return (
        f"{_singular(statistics, shared, singular)} "
        "Use the Bayesian default, predictive='bayes', which needs no inverse of it."
    )


def _singular(statistics: GaussianStatistics, shared: bool, singular: Array) -> str:
    """Which sample covariances have no inverse."""
    whose = "shared by the classes " if shared else "of class "
    classes = statistics.classes if shared else statistics.classes[singular]
    return (
        f"The sample covariance {whose}{listed(classes)} is singular: "
        "there are too few rows, or a column is constant or collinear."
    )


def held_fixed(tuned: bool, flattered: bool) -> str:
    """How leave-one-out predictions were found, if the prior was not tuned again."""
    subject = "prior's tuned settings" if tuned else "prior"
    return f"{_LEFT_OUT} {subject} held fixed." + (f" {_FLATTERED}" if flattered else "")
