"""Each arm against the control within segments, and whether any segment really differs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from conjugacy.core.types import Label
from conjugacy.inference.experiments.design import Design
from conjugacy.inference.experiments.measures import Measure, plain_metric
from conjugacy.inference.experiments.tally import MetricTally, Tally

NO_LABEL = "(missing)"
_FALSE_ALARM = 0.05
# With fewer units in an arm, a difference is too far from Normal to be tested so far out.
_LEAST_TO_TEST = 30
_FIGURES = ("units", "control_value", "value", "difference", "lower", "upper", "p_better")


def by_segment(
    tally: Tally, design: Design, measures: Sequence[Measure], arms: pd.Index
) -> pd.DataFrame:
    """A row for each column, segment, metric and arm. Figures are NaN where data are too few.

    A segment `stands_out` if its difference is further from that of the other segments than
    chance would put any of the table's rows, 19 times in 20 (Bonferroni).
    """
    of_name, rows = {measure.name: measure for measure in measures}, []
    for (column, label, name), counts in sorted(tally.segments.items(), key=_in_order):
        place = {"column": column, "segment": NO_LABEL if label is None else label, "metric": name}
        for arm in range(1, len(arms)) if name in of_name else ():
            figures = _figures(counts, of_name[name], arms[[0, arm]], design.prob)
            rows.append(place | {"arm": arms[arm]} | figures)
    table = pd.DataFrame(rows, columns=["column", "segment", "metric", "arm", *_FIGURES, "weight"])
    weight = table.pop("weight").astype(float).fillna(0)
    alike = [table[key] for key in ("column", "metric", "arm")]
    weighted = (weight * table["difference"].astype(float)).fillna(0)
    rest = weight.groupby(alike).transform("sum") - weight
    elsewhere = (weighted.groupby(alike).transform("sum") - weighted) / rest
    z_scores = (table["difference"].astype(float) - elsewhere) / np.sqrt(1 / weight + 1 / rest)
    tested = (weight > 0) & (rest > 0)
    critical = -special.ndtri(_FALSE_ALARM / 2 / max(tested.sum(), 1))
    return table.assign(stands_out=tested & (z_scores.abs() > critical))


def _in_order(item: tuple[tuple[str, Label, str], MetricTally]) -> tuple[str, bool, bool, Any]:
    column, label, _ = item[0]
    return column, label is None, isinstance(label, str), 0 if label is None else label


def _figures(counts: MetricTally, whole: Measure, both: pd.Index, prob: float) -> dict[str, float]:
    """Of one arm against the control, which is the first of `both`."""
    if (metric := plain_metric(counts, whole.kind, both)) is None:
        return {}
    assert metric.sizes is not None
    pair, sizes, (control, value) = metric.pair(1, 0), metric.sizes, metric.centres
    ends, p_better = pair.difference_interval(prob), pair.p_above(whole.sign > 0)
    figures = (sizes.sum(), control, value, value - control, *ends, p_better)
    weight = (sizes.min() >= _LEAST_TO_TEST) / (metric.spreads**2).sum()
    return dict(zip(_FIGURES, figures, strict=True)) | {"weight": weight}
