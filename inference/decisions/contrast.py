"""Two groups, or two categories, side by side: their difference and the relative lift."""

import numpy as np

from conjugacy.core.results import Result, result
from conjugacy.core.types import Label, Names
from conjugacy.core.wording import percent, quoted
from conjugacy.inference.decisions.ranking import Groups, contenders
from conjugacy.inference.estimation.intervals import BOUNDS, require_probability
from conjugacy.models.metrics.metric import Figures, Metric
from conjugacy.models.metrics.pair import Pair


def pair_of(fit: Groups, first: Label, second: Label) -> Pair:
    """Two groups or categories of a fit, by label."""
    metric = contenders(fit)
    i, j = (metric.position(label, metric.dim) for label in (first, second))
    if i == j:
        raise ValueError(f"Both are {quoted(first)}. Name two different ones.")
    return metric.pair(i, j)


def contrast(
    fit: Groups, first: Label, second: Label, prob: float = 0.95, *, var_names: Names | None = None
) -> Result:
    """`first` against `second`, which are labels of groups or categories, by quadrature.

    Holds `p_greater` = P(θ₁ > θ₂) and `p_less`; the means `difference` = E[θ₁ − θ₂] and `lift` =
    E[θ₁/θ₂ − 1]; and the equal-tailed `difference_interval` and `lift_interval` along `ci_bound`.
    Where a mean does not exist, `difference_median` or `lift_median` is added. `fit` may also be
    draws, as for `rank_groups`.

    >>> import conjugacy as cj
    >>> poll = cj.DirichletMultinomial().fit(counts={"Bush": 727, "Dukakis": 583, "other": 137})
    >>> round(float(cj.contrast(poll, "Bush", "Dukakis")["p_greater"]), 12)
    0.999965660017
    """
    require_probability(prob)
    metric = contenders(fit, var_names)

    def figures(of: Metric) -> Figures:
        pair = pair_of(of, first, second)
        difference, lift = pair.means
        return {
            "p_greater": pair.p_above(True),
            "p_less": pair.p_above(False),
            "difference": difference,
            "lift": lift,
            "difference_interval": pair.difference_interval(prob),
            "lift_interval": pair.lift_interval(prob),
        }

    values, notes, pair = metric.with_errors(figures), [], pair_of(metric, first, second)
    if not np.isfinite(values["difference"]):
        values["difference_median"] = pair.difference_bound(0.5, False)
        notes.append("The difference has no mean. Use its median and its interval.")
    if not pair.has_lift:
        notes.append("There is no lift, because the values may be negative. Use the difference.")
    elif not np.isfinite(values["lift"]):
        values["lift_median"] = pair.lift_bound(0.5, False)
        why = f", because {quoted(second)} may be arbitrarily close to 0"
        notes.append(
            f"The lift has no finite mean{why if np.isinf(values['lift']) else ''}. "
            "Use its median and its interval."
        )
    data = {
        name: ("ci_bound", value) if np.ndim(value) else value for name, value in values.items()
    }
    title = f"{quoted(first)} against {quoted(second)}, with {percent(prob, 6)} intervals"
    return result(data, title, metric.prior, [*notes, *metric.notes], {"ci_bound": BOUNDS})
