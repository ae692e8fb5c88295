"""Which group is best, by quadrature."""

import numpy as np
import pandas as pd

from conjugacy.inference.quadrature import integrate
from conjugacy.inference.results import Result, result
from conjugacy.models.arrays import Array
from conjugacy.models.beta import Beta
from conjugacy.models.dirichlet import Dirichlet
from conjugacy.models.fit import Fit, require_fit
from conjugacy.models.labels import coordinate
from conjugacy.models.log_scale import LogGamma, LogitBeta, LogScaleLaw
from conjugacy.models.wording import one_of

MOST_GROUPS = 10_000

# The natural value changes on these scales, however wide the laws are.
_BENDS = np.array([-700.0, -128, -32, -8, -2, 2, 8, 32, 128, 700])


def contenders(fit: Fit) -> tuple[Beta | Dirichlet, str, pd.Index]:
    """The posterior of a fit with groups or categories, their dimension and their labels."""
    require_fit(fit)
    law = fit.posterior
    if not isinstance(law, Beta | Dirichlet) or not law.coords or law.alpha.size < 2:
        raise ValueError(
            "This needs rates of two or more groups, or shares of two or more categories, as from "
            "BetaBernoulli().fit(successes=[80, 66], trials=[1500, 1000])."
        )
    ((dim, labels),) = law.coords.items()
    return law, dim, labels


def rank_groups(fit: Fit, better: str = "higher") -> Result:
    """Each group's `p_best`, `expected_loss` and `mean`, exactly. `better` may be "lower".

    p_best_i = ∫ f_i Π_{j≠i} F_j, and expected_loss_i = E[max_j θ_j − θ_i]: the rate given up, on
    average, by choosing group i. For shares, p_best is the probability of being the largest.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli(0.5, 0.5).fit(successes=[80, 80, 66], trials=[1500, 1200, 1000])
    >>> cj.rank_groups(fit)["p_best"].values.round(8)
    array([0.02159919, 0.5122739 , 0.46612691])
    """
    law, dim, labels = contenders(fit)
    one_of("better", better, ("higher", "lower"))
    if len(labels) > MOST_GROUPS:
        raise ValueError(f"Ranking takes up to {MOST_GROUPS:,} groups; got {len(labels):,}.")
    sign = 1 if better == "higher" else -1
    # Equal groups are integrated once, which also makes their results exactly equal.
    keys = law.alpha + 1j * (law.beta if isinstance(law, Beta) else 0)
    distinct, which, copies = np.unique(keys, return_inverse=True, return_counts=True)
    a, b = distinct.real, distinct.imag
    if isinstance(law, Beta):
        leader, unit = int(np.argmax(sign * a / b)), 1.0
        # Cross-multiplied, so that two means near 1 keep their difference.
        behind = sign * (a[leader] * b - a * b[leader]) / ((a + b) * (a + b)[leader])
    else:
        leader, unit = int(np.argmax(sign * a)), float(law.alpha.sum())
        behind = sign * (a[leader] - a) / unit

    def laws(kept: Array | slice) -> LogScaleLaw:
        return LogitBeta(a[kept], b[kept]) if isinstance(law, Beta) else LogGamma(a[kept])

    everyone = laws(slice(None))
    rungs = (sign * everyone.ladder())[::sign]
    # Below the floor some group is certainly better, so a group that ends there cannot win.
    floor = rungs[0].max()
    live = (rungs[-1] > floor) | (np.arange(len(a)) == leader)
    edges = np.sort(sign * _edges(rungs[:, live], rungs[:, leader], floor))
    chances, shortfall = _integrals(
        everyone if live.all() else laws(live), copies[live], int(live[:leader].sum()), edges, sign
    )
    p_best = np.zeros(len(a))
    p_best[live] = chances
    if p_best[favourite := p_best.argmax()] > 0.9:
        # Near 1, the others' small chances are the more precise.
        p_best[favourite] = 1 - np.delete(p_best * copies, favourite).sum()
    values = {
        "p_best": p_best[which],
        "expected_loss": (shortfall / unit + np.maximum(behind, 0))[which],
        "mean": law.mean().values["theta"],
    }
    notes = [] if p_best.all() else ["A p_best of 0 is too small for a float: under 1e-300."]
    return result(
        {name: (dim, value) for name, value in values.items()},
        f"Chance of being best, where {better} is better",
        fit.prior_description,
        notes,
        {dim: coordinate(labels)},
    )


def _edges(rungs: Array, of_leader: Array, floor: float) -> Array:
    """Panel edges that resolve every law, without those that a neighbour makes needless."""
    gaps = np.diff(rungs, axis=0)
    spacing = np.minimum(np.vstack([gaps[:1], gaps]), np.vstack([gaps, gaps[-1:]]))
    start, end = of_leader[0], rungs.max()
    leading = rungs == of_leader[:, None]
    wanted = (rungs >= floor) | leading
    points = np.concatenate([rungs[wanted], _BENDS])
    needs = np.concatenate([spacing[wanted], np.abs(_BENDS)]) / 2
    edges, order = [start], np.argsort(points)
    for point, need in zip(points[order].tolist(), needs[order].tolist(), strict=True):
        if point - edges[-1] > need and point < end:
            edges.append(point)
    return np.array([*edges, end])


def _integrals(
    laws: LogScaleLaw, copies: Array, leader: int, edges: Array, sign: int
) -> tuple[Array, float]:
    """Each law's probability of being best, and the leader's expected loss."""
    rivals = copies - (np.arange(len(copies)) == leader)

    def integrand(x: Array) -> Array:
        beaten = np.maximum(laws.log_tails(x[:, None])[sign < 0], -800)
        chances = np.exp(laws.log_density(x[:, None]) + (beaten @ copies)[:, None] - beaten)
        # The loss is the stretch of values that the leader is below and some rival is above.
        log_stretch = np.minimum(beaten[:, leader] + laws.log_slope(x), 700)
        return np.column_stack([chances, -np.exp(log_stretch) * np.expm1(beaten @ rivals)])

    totals = integrate(integrand, edges, relative=1e-8, absolute=1e-290, width=len(copies) + 1)
    return totals[:-1], float(totals[-1])
