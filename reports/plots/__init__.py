"""Plots. Each takes an optional matplotlib `ax`, and returns the axes that it drew on."""

from conjugacy.reports.plots.checks import cdf_difference, draws_density
from conjugacy.reports.plots.decisions import calibration, confusion, roc
from conjugacy.reports.plots.rates import expected_loss, intervals, lift, posterior, updating
from conjugacy.reports.plots.regions import decision_regions
from conjugacy.reports.plots.shares import simplex

__all__ = [
    "calibration",
    "cdf_difference",
    "confusion",
    "decision_regions",
    "draws_density",
    "expected_loss",
    "intervals",
    "lift",
    "posterior",
    "roc",
    "simplex",
    "updating",
]
