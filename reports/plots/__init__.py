"""Plots. Each takes an optional matplotlib `ax`, and returns the axes that it drew on."""

from conjugacy.reports.plots.checks import cdf_difference, draws_density
from conjugacy.reports.plots.columns import explanation, importance
from conjugacy.reports.plots.components import clusters
from conjugacy.reports.plots.decisions import calibration, confusion, roc
from conjugacy.reports.plots.densities import posterior, updating
from conjugacy.reports.plots.groups import intervals, lift, shrinkage
from conjugacy.reports.plots.league import funnel
from conjugacy.reports.plots.losses import expected_loss
from conjugacy.reports.plots.regions import decision_regions
from conjugacy.reports.plots.regression import coefficients
from conjugacy.reports.plots.shares import crosstab, simplex

__all__ = [
    "calibration",
    "cdf_difference",
    "clusters",
    "coefficients",
    "confusion",
    "crosstab",
    "decision_regions",
    "draws_density",
    "expected_loss",
    "explanation",
    "funnel",
    "importance",
    "intervals",
    "lift",
    "posterior",
    "roc",
    "shrinkage",
    "simplex",
    "updating",
]
