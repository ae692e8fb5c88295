"""The prior of the strength κ: p(κ) ∝ (scale + κ)^(−3/2), which is improper if the scale is 0.

Then κ^(−½) is half a Student with 2 degrees of freedom. See Gelman (2006).
"""

import numpy as np

from conjugacy.core.arrays import Array


def log_strength_prior(strength: Array, scale: float) -> Array:
    """Without its constant."""
    return np.asarray(-1.5 * np.log(scale + strength))


def log_constant(scale: float) -> float:
    """What makes a proper prior of the strength integrate to 1."""
    return float(np.log(np.sqrt(scale) / 2)) if scale else 0.0
