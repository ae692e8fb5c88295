"""Statistics, priors, posteriors, predictives and PyMC twins of the three model families."""

from conjugacy.models.beta_bernoulli import BetaBernoulli
from conjugacy.models.dirichlet_multinomial import DirichletMultinomial
from conjugacy.models.gaussian.classes import GaussianClasses
from conjugacy.models.gaussian.normal_inverse_wishart import NormalInverseWishart

__all__ = ["BetaBernoulli", "DirichletMultinomial", "GaussianClasses", "NormalInverseWishart"]
