"""The list of families: the one registration."""

from conjugacy.models import (
    beta_bernoulli,
    delta_log_normal,
    dirichlet_multinomial,
    gamma_poisson,
    gaussian_classes,
    gaussian_mixture,
    linear_regression,
    normal_means,
    pooled_counts,
    pooled_means,
    pooled_rates,
    ratio_of_sums,
    table_classifier,
)
from conjugacy.models.base import Fitted
from conjugacy.models.beta_bernoulli import BetaBernoulli
from conjugacy.models.delta_log_normal import DeltaLogNormal
from conjugacy.models.dirichlet_multinomial import DirichletMultinomial
from conjugacy.models.family import Family
from conjugacy.models.gamma_poisson import GammaPoisson
from conjugacy.models.gaussian_classes import GaussianClasses, NormalInverseWishart
from conjugacy.models.gaussian_mixture import GaussianMixture
from conjugacy.models.linear_regression import LinearRegression
from conjugacy.models.normal_means import NormalInverseGamma, NormalMeans
from conjugacy.models.pooled_counts import PooledCounts
from conjugacy.models.pooled_means import PooledMeans
from conjugacy.models.pooled_rates import PooledRates
from conjugacy.models.ratio_of_sums import RatioOfSums
from conjugacy.models.table_classifier import TableClassifier

__all__ = [
    "BetaBernoulli",
    "DeltaLogNormal",
    "DirichletMultinomial",
    "GammaPoisson",
    "GaussianClasses",
    "GaussianMixture",
    "LinearRegression",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "NormalMeans",
    "PooledCounts",
    "PooledMeans",
    "PooledRates",
    "RatioOfSums",
    "TableClassifier",
]

FAMILIES = [
    beta_bernoulli.FAMILY,
    dirichlet_multinomial.FAMILY,
    gaussian_classes.FAMILY,
    pooled_rates.FAMILY,
    pooled_means.FAMILY,
    pooled_counts.FAMILY,
    normal_means.FAMILY,
    gamma_poisson.FAMILY,
    linear_regression.FAMILY,
    table_classifier.FAMILY,
    delta_log_normal.FAMILY,
    ratio_of_sums.FAMILY,
    gaussian_mixture.FAMILY,
]
BUILT_IN = tuple(FAMILIES)


def add_family(family: Family) -> None:
    """Register one from outside. Defined again, as in a notebook, it replaces its earlier self."""
    if any(family.name == other.name for other in BUILT_IN):
        raise ValueError(f"The name {family.name!r} is conjugacy's own. Choose another.")
    FAMILIES[:] = [*(other for other in FAMILIES if other.name != family.name), family]


def family_of(fit: Fitted) -> Family | None:
    """The registration of a fit's family, or None if it has none."""
    return next((family for family in FAMILIES if isinstance(fit, family.fit_type)), None)
