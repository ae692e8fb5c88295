"""PyMC models that state each family's prior and likelihood, and never its posterior.

The data enter twice: in the likelihood, and in the choice of the sampler's coordinates. A change
of coordinates carries its Jacobian, so a poor one could slow the sampler but not bias it.
"""
