"""The Gaussian class-conditional model: from labelled rows to a fit."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from conjugacy.core.arrays import read_only
from conjugacy.core.counts import Labelled, read_pseudo_counts
from conjugacy.core.inputs import over_rows
from conjugacy.core.labels import is_named, united
from conjugacy.core.priors import prior_over
from conjugacy.core.types import ByLabel, Column, Numbers, Table
from conjugacy.core.wording import one_of
from conjugacy.models.base import fitted
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.distributions.normal_inverse_wishart.prior import NormalInverseWishart
from conjugacy.models.gaussian_classes import presentation
from conjugacy.models.gaussian_classes.default_prior import Tuning, tune
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics, summarise

type Covariance = Literal["full", "shared", "diagonal"]
COVARIANCES: tuple[Covariance, ...] = ("full", "shared", "diagonal")


@dataclass(frozen=True, init=False)
class GaussianClasses:
    """A row's class is k with probability pi_k, and then x ~ Normal(mu_k, Sigma_k).

    `covariance` is "full" (as in QDA), "shared" (LDA) or "diagonal" (naive Bayes). `prior` is a
    `NormalInverseWishart` for (mu, Sigma), or None for one tuned by evidence that does not depend
    on the columns' units. pi ~ Dirichlet(alpha), with one number for all classes or one each.

    >>> X, y = [[1.0, 2.0], [1.2, 1.9], [3.0, 0.1], [3.3, 0.2]], ["a", "a", "b", "b"]
    >>> GaussianClasses(covariance="shared").fit(X, y).predict([[1.1, 2.2], [3.0, 0.0]]).tolist()
    ['a', 'b']
    """

    covariance: Covariance
    prior: NormalInverseWishart | None
    alpha: ByLabel

    def __init__(
        self,
        covariance: Covariance = "full",
        prior: NormalInverseWishart | None = None,
        *,
        alpha: Numbers = 1.0,
    ) -> None:
        one_of("covariance", covariance, COVARIANCES)
        if prior is not None and not isinstance(prior, NormalInverseWishart):
            raise ValueError(
                "prior must be a NormalInverseWishart, such as fit.prior.gaussians, or None for "
                f"the default; got {prior!r:.60}. For the class shares, use alpha."
            )
        object.__setattr__(self, "covariance", covariance)
        object.__setattr__(self, "prior", prior)
        object.__setattr__(self, "alpha", read_pseudo_counts(alpha, "alpha", "class").plain())

    def fit(self, X: Table, y: Column, weights: Column | None = None) -> GaussianClassesFit:
        """The exact posterior, from X of shape (N, d) and labels y of shape (N,).

        A weight of 2 counts a row twice. Rows with a missing cell or label are left out and
        counted, unless they are over half of all. X and y may be Dask collections.

        >>> GaussianClasses().fit([[0.1], [0.3], [2.0]], ["a", "a", "b"]).counts
        array([2., 1.])
        """
        statistics = self.statistics(X, y, weights)
        return fitted(self.from_statistics(statistics), outcome=y)

    def statistics(self, X: Table, y: Column, weights: Column | None = None) -> GaussianStatistics:
        """The statistics of one batch, given as `fit` takes it. Batches add up with `+`."""
        of_batch = partial(summarise, diagonal=self.covariance == "diagonal")
        return over_rows(of_batch, X=X, y=y, weights=weights)

    def from_statistics(self, statistics: GaussianStatistics) -> GaussianClassesFit:
        """The fit of summed statistics."""
        return self.from_tuning(statistics, None)

    def from_tuning(
        self, statistics: GaussianStatistics, tuning: Tuning | None
    ) -> GaussianClassesFit:
        """The fit under a default prior that is already tuned, as that of a saved fit is."""
        if statistics.dropped > statistics.rows:
            raise ValueError(presentation.mostly_incomplete(statistics))
        alpha = read_pseudo_counts(self.alpha, "alpha", "class")
        if alpha.labels is not None and is_named(alpha.labels):
            named = alpha.labels.sort_values()
            statistics = statistics.over(united(statistics.classes, named, "classes"))
        classes, features = statistics.classes, statistics.features
        self._require_rows(statistics)
        shares = _prior_of_shares(alpha, classes)
        if self.prior is None:
            tuning = tuning or tune(statistics, shared=self.covariance == "shared")
            parameters = tuning.prior
        else:
            parameters = self.prior.in_blocks(classes, features, self.covariance)
        prior = ClassesDistribution(shares, parameters, features, self.covariance)
        return GaussianClassesFit(self, statistics, prior, tuning)

    def _require_rows(self, statistics: GaussianStatistics) -> None:
        """A given prior needs only classes. The default one is tuned on rows."""
        if not len(statistics.classes) or (self.prior is None and not statistics.counts.any()):
            raise ValueError(presentation.NO_ROWS)
        if self.prior is None and not 1e-100 < (total := statistics.counts.sum()) < 1e150:
            raise ValueError(presentation.extreme_weights(total))


def _prior_of_shares(alpha: Labelled, classes: pd.Index) -> Dirichlet:
    """From one pseudo-count for all classes, or one each: by name, or by position."""
    if alpha.labels is None or is_named(alpha.labels):
        alpha = prior_over(alpha, classes, "alpha")
    elif len(alpha.labels) != len(classes):
        raise ValueError(
            f"alpha has {len(alpha.labels)} values for {len(classes)} classes. "
            "Give one per class, or name them in a dict."
        )
    return Dirichlet(read_only(np.full(len(classes), alpha.values)), classes, "pi", "class")
