"""A posterior stated as frozen SciPy distributions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.wording import quoted
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import Variable
from conjugacy.models.distributions.independent import Independent, with_parameters
from conjugacy.models.distributions.normal_factors import Normals
from conjugacy.models.distributions.product import (
    DistributionFactor,
    Factor,
    Product,
    beta_factor,
    dirichlet_factor,
)
from conjugacy.models.distributions.scale_factors import Gammas, Wisharts
from conjugacy.models.distributions.supports import Covariance, Positive, Real, Simplex, Unit
from conjugacy.models.distributions.variable_layout import VariableLayout

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen


def fit_of_distributions(distributions: Mapping[str, object]) -> ExactFit:
    """A fit whose posterior is the product of frozen SciPy distributions, by variable name.

    Each is a continuous distribution, whose parameters may be arrays, or a `dirichlet`,
    `multivariate_normal`, `wishart` or `invwishart`.

    >>> from scipy import stats
    >>> fit_of_distributions({"lam": stats.gamma(3)}).posterior
    lam ~ gamma(3)
    """
    if not distributions:
        raise ValueError("Give a distribution by name, as in {'lam': scipy.stats.gamma(3)}.")
    labels: dict[str, pd.Index] = {}
    variables, factors, start = {}, [], 0
    for name, frozen in distributions.items():
        if not isinstance(name, str):
            raise ValueError(f"Name each distribution after its variable; got the key {name!r}.")
        shape, support, factor = _factor(name, frozen, start)
        dims = tuple(f"{name}_dim_{axis}" for axis in range(len(shape)))
        variables[name] = Variable(dims, support)
        labels |= dict(zip(dims, map(pd.RangeIndex, shape), strict=True))
        factors.append(factor)
        start += factor.indices.size
    return GivenPosterior(Product(VariableLayout(variables, labels), tuple(factors)))


def _factor(name: str, frozen: "rv_frozen", start: int) -> tuple[tuple[int, ...], Real, Factor]:
    """A variable's shape and support, and its distribution on the indices from `start`."""

    def indices(*shape: int) -> Array:
        return start + np.arange(np.prod(shape, dtype=int)).reshape(shape)

    kind = type(frozen).__name__
    if kind == "dirichlet_frozen":
        alpha = np.asarray(frozen.alpha, dtype=float)
        return alpha.shape, Simplex(), dirichlet_factor(indices(1, len(alpha)), alpha[None])
    if kind == "multivariate_normal_frozen":
        if frozen.cov_object.rank < frozen.dim:
            raise ValueError(f"The covariance of {name} is singular. Give its free entries alone.")
        centre, root = frozen.mean[None, :, None], np.linalg.cholesky(frozen.cov)[None]
        return (frozen.dim,), Real(), Normals(indices(1, frozen.dim, 1), centre, root)
    if kind in ("wishart_frozen", "invwishart_frozen"):
        d, power = frozen.dim, 1 if kind == "invwishart_frozen" else -1
        nu, psi = np.array([float(frozen.df)]), np.linalg.matrix_power(frozen.scale, power)[None]
        if d == 1:
            return (), Positive(), Gammas(indices(1, 1, 1), nu, psi, power)
        return (d, d), Covariance(), Wisharts(indices(1, d, d), nu, psi, power)
    return _independent_factor(name, frozen, start)


def _independent_factor(
    name: str, frozen: "rv_frozen", start: int
) -> tuple[tuple[int, ...], Real, Factor]:
    from scipy import stats

    from conjugacy.models.distributions.scipy_variables import as_frozen

    frozen = as_frozen(frozen)
    if not isinstance(getattr(frozen, "dist", None), stats.rv_continuous):
        raise ValueError(
            f"{quoted(name)} needs a frozen continuous SciPy distribution, such as "
            "scipy.stats.gamma(3, scale=2) or scipy.stats.Normal(), or a frozen dirichlet, "
            "multivariate_normal, wishart or invwishart; "
            f"got {type(getattr(frozen, 'dist', frozen)).__name__}."
        )
    shape = np.broadcast(0, *frozen.args, *frozen.kwds.values()).shape
    flat = with_parameters(frozen, lambda values: np.broadcast_to(values, shape).ravel())
    indices = start + np.arange(np.prod(shape, dtype=int))
    entries = Independent(name, flat, pd.RangeIndex(len(indices)))
    if frozen.dist.name == "beta" and isinstance(entries.support, Unit):
        given = dict(zip("ab", flat.args, strict=False)) | flat.kwds
        return shape, Unit(), beta_factor(indices, given["a"] * 1.0, given["b"] * 1.0)
    return shape, entries.support, DistributionFactor(indices, entries)
