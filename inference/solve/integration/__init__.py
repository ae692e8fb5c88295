"""The exact posterior of a model that is conjugate once a few outer parameters φ are fixed.

Its log density is expanded once, as Σ weight × coefficient(φ) × statistic(θ). The rows of the data
go into the weights, so the posterior of θ at each φ then costs no more than the model has entries.
Lai and others (2023) sum out conjugate variables in a like way, for a sampler.
"""
