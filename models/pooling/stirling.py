"""Stirling's error as a PyTensor graph, with which a vast strength cancels in a prior."""

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable


def stirling_error(x: TensorVariable) -> TensorVariable:
    """log Γ(x) − [(x − ½) log x − x + ½ log 2π], to 1e-14, from its series at x + 10."""
    steps = x + np.arange(10.0)
    r = 1 / (x + 10) ** 2
    series = 1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))
    # softplus(−log y) is log(1 + 1/y), with all its digits.
    return series / (x + 10) + ((steps + 0.5) * pt.softplus(-pt.log(steps)) - 1).sum()
