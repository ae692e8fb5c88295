"""The Gaussian mixture: Gaussian classes whose labels are hidden, for all rows or for some.

sample.py and scaling.py read the table, variational.py fits one mixture, search.py fits many,
candidates.py chooses among them, and fitting.py holds the recipe. Arrays are in the block layout of
the Gaussian classes.
"""

import numpy as np

from conjugacy.models.family import Example, Family
from conjugacy.models.gaussian_mixture.model import GaussianMixture
from conjugacy.models.gaussian_mixture.predictions import GaussianMixtureFit
from conjugacy.models.gaussian_mixture.saving import restore, save

__all__ = ["FAMILY", "GaussianMixture"]


def _examples() -> dict[str, Example]:
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = np.array([[5.0, 3.4], [7.0, 1.8]])[y] + rng.normal(0, 0.3, (len(y), 2))
    # It has no prior to get wrong.
    return {"unlabelled": Example(GaussianMixture(), None, (X,))}


FAMILY = Family("gaussian-mixture", GaussianMixtureFit, save, restore, _examples)
