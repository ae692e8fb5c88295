"""Whether draws, and the verdict on them, fit in memory. A sampler that runs out aborts."""

import math
import sys

from conjugacy.core.audience import worded
from conjugacy.core.errors import warn
from conjugacy.core.wording import plain
from conjugacy.models.base import Fit
from conjugacy.models.distributions.distribution import ParameterSpace
from conjugacy.models.distributions.supports import Simplex

MOST_BYTES_OF_DRAWS = 2e9
# Of address space: the libraries' own, and the copies that sampling and the verdict make.
_LIBRARIES, _COPIES = 2.8e9, 30


def values_in_a_draw(space: ParameterSpace) -> int:
    """The entries of all variables together."""
    return sum(math.prod(space.shape(name)) for name in space.variables)


def address_space() -> float:
    """The bytes that this process may reserve, as `ulimit -v` sets."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _most_bytes() -> float:
    return min(MOST_BYTES_OF_DRAWS, max((address_space() - _LIBRARIES) / _COPIES, 1e7))


def require_room(fit: Fit, draws: int) -> None:
    """Refuse draws that are too large, before any work."""
    if (needed := 8 * draws * values_in_a_draw(fit.space)) > (most := _most_bytes()):
        fewer = worded(python="Ask for fewer draws, or use", command="Leave out --verify, or use")
        skip = worded(python="mcmc=False", command="--no-mcmc")
        raise ValueError(
            f"{draws:,} draws of {needed // 8 // draws:,} values would take "
            f"{plain(needed / 1e9, 2)} GB, over the limit of {most / 1e9:.2g} GB. {fewer} a "
            "smaller model, such as one with a diagonal covariance. The exact answers need no "
            f"sampling, and nor does a report with {skip}."
        )


def has_room_for_report(fit: Fit, draws: int = 4000) -> bool:
    """A report can do without its check of the computation, and then warns of that."""
    space = fit.space
    if all(
        isinstance(v.support, Simplex) and space.shape(k)[-1] == 1
        for k, v in space.variables.items()
    ):
        warn("MCMC is skipped: a lone category has a share of exactly 1, so nothing can vary.")
        return False
    if (needed := 8 * draws * values_in_a_draw(space)) <= _most_bytes():
        return True
    warn(
        f"MCMC is skipped: the draws of this model would take {plain(needed / 1e9, 2)} GB, "
        "which is too much memory. The answer is exact, and does not need them."
    )
    return False
