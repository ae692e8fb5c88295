"""The Dirichlet-multinomial family: the shares of named categories, overall or by group.

See Gelman and others (2013), section 3.4.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from conjugacy.core.arrays import Array, read_only
from conjugacy.core.counts import at_least_one, read_numbers, read_pseudo_counts
from conjugacy.core.labels import widened
from conjugacy.core.priors import prior_over
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import ByLabel, Label, Numbers
from conjugacy.models.dirichlet_multinomial.choice_presentation import ChoicePresentation
from conjugacy.models.dirichlet_multinomial.counting import AnswerModel
from conjugacy.models.dirichlet_multinomial.metrics import Shares
from conjugacy.models.dirichlet_multinomial.presentation import (
    SharePresentation,
    read_mean_and_strength,
)
from conjugacy.models.dirichlet_multinomial.statistics import Answers
from conjugacy.models.distributions.count_predictives import DirichletMultinomialCounts, read_trials
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.special import log_sequence_probability, sum_of_others
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.shares import ShareMetric
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm


class DirichletMultinomialFit(SharePresentation["DirichletMultinomial"]):
    """The exact posterior of `theta`, of shape (category,) or (group, category)."""

    @cached_property
    def prior(self) -> Dirichlet:
        alpha = read_numbers(self.model.alpha, "alpha", "category")[0].values
        alpha = np.broadcast_to(alpha, self.counts.shape)
        return Dirichlet(alpha, self.categories, groups=self.groups)

    @cached_property
    def posterior(self) -> Dirichlet:
        return replace(self.prior, alpha=read_only(self.prior.alpha + self.counts))

    @property
    def log_evidence(self) -> float:
        # B(alpha + counts) / B(alpha), for the multivariate Beta function.
        return float(log_sequence_probability(self.prior.alpha, self.counts).sum())

    @property
    def log_factor_of_groups(self) -> float:
        """The evidence for each group having its own shares, over that for all having the same."""
        same = log_sequence_probability(self.prior.alpha[0], self.counts.sum(axis=0))
        return self.log_evidence - float(same)

    def predictive(self, trials: int = 1) -> DirichletMultinomialCounts:
        """The counts in future rows of each group, which are Dirichlet-multinomial.

        >>> DirichletMultinomial().fit(counts=[2, 0]).predictive(trials=4).mean()
        array([3., 1.])
        """
        return DirichletMultinomialCounts(
            self.posterior.alpha, read_trials(trials), self.categories
        )

    def share(self, *categories: Label) -> Metric:
        """Each group's share of these categories together, for `rank_groups`, `interval` and so on.

        >>> DirichletMultinomial().fit(counts={"x": [3, 1, 3], "y": [0, 2, 5]}).share(1, 2).mean
        array([0.6, 0.9])
        """
        return self._shares().sum_of(categories)

    def top_share(self, count: int = 2, *, without: Iterable[Label] = ()) -> Metric:
        """The `share` of the `count` highest categories, which are ordered or are numbers.

        It is a share of the answers that are not in `without`, such as "don't know".

        >>> fit = DirichletMultinomial().fit([1, 2, 3, 3, 3, 4], groups=list("xxxyyy"))
        >>> fit.top_share(2).mean.round(2)
        array([0.43, 0.71])
        """
        shares = self._shares().without(without)
        rising = shares.categories[np.argsort(shares.ranks("name the categories to add up"))]
        return shares.sum_of(list(rising[-at_least_one(count, "count") :]))

    def mean_score(self, scores: Numbers | None = None, *, without: Iterable[Label] = ()) -> Metric:
        """Each group's Σ score × share, such as its mean rating, for `rank_groups` and so on.

        `scores` has a number for each category not in `without`, by name or in order. By default
        numbers are their own scores, and ordered categories score 1, 2, 3, ...

        >>> fit = DirichletMultinomial().fit([1, 2, 3, 3, 3, 4], groups=list("xxxyyy"))
        >>> fit.mean_score().mean.round(2)
        array([2.29, 2.86])
        """
        return self._shares().without(without).mean_of(scores)

    def _shares(self) -> Shares:
        alpha, counts = np.atleast_2d(self.posterior.alpha, self.counts)
        order, prior = self.statistics.categories.order, self.prior_description
        return Shares(alpha, counts, self.categories, order, self.groups, prior, self.weighted)

    def judged_by(self, metric_of: Callable[[Self], Metric]) -> Self:
        """The same fit, whose report and rankings are about this metric. That is not saved.

        >>> fit = DirichletMultinomial().fit([1, 2, 3, 3], list("xxyy"))
        >>> fit.judged_by(lambda fit: fit.mean_score()).metric().mean
        array([1.8, 2.4])
        """
        metric_of(self)
        judged = copy.copy(self)
        object.__setattr__(judged, "_metric_of", metric_of)
        return judged

    def each_choice(self) -> "EachChoiceFit":
        """The same fit, whose report gives each choice's share where a cell holds several.

        The share of the answers that hold a choice is Beta(1 + those, 1 + the others). The shares
        need not sum to 1. That is not saved.

        >>> fit = DirichletMultinomial().fit(["Email", "Email, Phone", "Phone; Post"]).each_choice()
        >>> fit.whole_table()[["choice", "observed"]].round(2).to_numpy().tolist()
        [['Email', 0.67], ['Phone', 0.67], ['Post', 0.33]]
        """
        return EachChoiceFit(self.model, self.statistics).with_columns(**self.columns)

    def metric(self) -> Metric | None:
        if self._metric_of is not None:
            return self._metric_of(self)
        if self.groups is not None:
            return None
        alpha = self.posterior.alpha
        return ShareMetric(
            **self.describe_metric("theta"),
            observed=self.maximum_likelihood().values["theta"],
            sizes=np.full(len(alpha), self.counts.sum()),
            size_noun="effective answer" if self.weighted else "row",
            count_units=not self.weighted,
            marginal=BetaMarginal(alpha, np.maximum(sum_of_others(alpha), 1e-300)),
        )

    def reference_models(self) -> dict[str, "DirichletMultinomial"]:
        return {"uniform": DirichletMultinomial(1), "Jeffreys": DirichletMultinomial(0.5)}

    def reference_fits(self) -> dict[str, Self]:
        fits, judge = super().reference_fits(), self._metric_of
        return fits if judge is None else {name: fit.judged_by(judge) for name, fit in fits.items()}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.dirichlet_multinomial import pymc_model

        build = pymc_model.dirichlet_weighted if self.weighted else pymc_model.dirichlet_multinomial
        return build(self.counts, self.prior.alpha, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.dirichlet_multinomial.pymc_model import dirichlet_categorical

        return dirichlet_categorical(columns[0], groups, self.prior.alpha, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.dirichlet_multinomial.reparameterised import shares_twin

        return shares_twin(self.prior, self.counts)


class EachChoiceFit(ChoicePresentation["DirichletMultinomial"], DirichletMultinomialFit):
    """Its parameters are still the shares of whole answers."""

    def metric(self) -> None:
        return None


@dataclass(frozen=True, init=False)
class DirichletMultinomial(AnswerModel[DirichletMultinomialFit]):
    """θ ~ Dirichlet(alpha), and each row falls in category k with probability θ_k.

    After counts n, θ ~ Dirichlet(alpha + n). `alpha` is one number for every category, or a
    list, dict or Series with one each. A category that only the prior names is kept. Groups
    are independent, and each has this prior.

    >>> print(DirichletMultinomial(alpha=1).fit(counts={"a": 727, "b": 583}).posterior)
    Dirichlet([728, 584])
    """

    alpha: ByLabel

    fit_type = DirichletMultinomialFit

    def __init__(self, alpha: Numbers = 1.0) -> None:
        object.__setattr__(self, "alpha", read_pseudo_counts(alpha, "alpha", "category").plain())

    @classmethod
    def from_mean(cls, mean: Numbers, strength: float) -> Self:
        """The prior with these mean shares that weighs as much as `strength` rows.

        alpha = mean × strength.

        >>> DirichletMultinomial.from_mean({"a": 0.75, "b": 0.25}, strength=8)
        DirichletMultinomial(alpha={'a': 6.0, 'b': 2.0})
        """
        shares, strength = read_mean_and_strength(mean, strength)
        return cls(replace(shares, values=shares.values * strength).plain())

    def from_statistics(self, statistics: GroupSums) -> DirichletMultinomialFit:
        assert isinstance(statistics, Answers)
        alpha = read_pseudo_counts(self.alpha, "alpha", "category")
        if alpha.labels is None:
            return super().from_statistics(statistics)
        labels = widened(alpha.labels, statistics.categories.labels, "category")
        categories = replace(statistics.categories, labels=labels).sorted()
        model = type(self)(prior_over(alpha, categories.labels, "alpha").plain())
        return AnswerModel.from_statistics(model, statistics.across(categories))
