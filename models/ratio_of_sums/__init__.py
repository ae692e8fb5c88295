"""Ratios of sums over independent units: clicks per view, or any mean of rows that share users."""

import numpy as np

from conjugacy.models.distributions.normal_inverse_wishart.prior import NormalInverseWishart
from conjugacy.models.family import Example, Family
from conjugacy.models.ratio_of_sums.closed_form import RatioOfSums

__all__ = ["FAMILY", "RatioOfSums"]


def _examples() -> dict[str, Example]:
    rng, groups = np.random.default_rng(0), np.tile(list("ab"), 24)
    views = rng.normal(6, 1.5, 48).round(1)
    clicks = rng.normal(np.tile([0.4, 0.6], 24) * views).round(1)
    proper, wrong = (RatioOfSums(NormalInverseWishart([mean, 6], 2, 4, [2, 3])) for mean in (3, 8))
    return {
        "groups": Example(proper, wrong, (clicks, views, groups)),
        "one ratio": Example(RatioOfSums(), wrong, (clicks, views)),
        "reference prior": Example(RatioOfSums(), wrong, (clicks, views, groups)),
    }


FAMILY = Family.by_group("ratio-of-sums", RatioOfSums, _examples, None)
