"""The recipe: which parts are fitted to which views, and how far each is trusted at first.

Its constants are the same for every table. benchmarks/table_classifier.py measures them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from operator import add

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.models.gaussian_classes.model import Covariance, GaussianClasses
from conjugacy.models.gaussian_classes.statistics import summarise
from conjugacy.models.table_classifier.columns import learn_column, read_cells
from conjugacy.models.table_classifier.parts import CountPart, GaussianPart, Parts
from conjugacy.models.table_classifier.stacking import L2Penalty, choose_weights, softened
from conjugacy.models.table_classifier.views import View, ViewLayout, Views

GAUSSIAN_PARTS: dict[tuple[View, Covariance], L2Penalty] = {
    ("scores and levels", "shared"): L2Penalty(0.12, 18),
    ("numbers and levels", "shared"): L2Penalty(0.15, 28),
    ("curves", "shared"): L2Penalty(0.08, 10),
    ("pairs", "shared"): L2Penalty(-0.02, 14),
    ("numbers", "full"): L2Penalty(0.06, 18),
    ("scores", "full"): L2Penalty(-0.05, 14),
    ("scores", "diagonal"): L2Penalty(0.06, 14),
}
ONE_NUMBER, ONE_FACTOR, ONE_BINNED = L2Penalty(0.01, 5), L2Penalty(0.03, 10), L2Penalty(-0.04, 10)

_ROWS_FOR_DETAIL, _PAIRED_COLUMNS, _TRUSTED_COLUMNS = 200, 8, 20
# A view wider than this, or with more entries in its classes' scatter, is not worth its cost.
_WIDEST_VIEW, _MOST_SCATTER = 400, 5_000_000
_MOST_WEIGHING_ROWS, _MOST_LOG_LIKELIHOODS, _CELLS_PER_BLOCK = 20_000, 20_000_000, 2_000_000


@dataclass(frozen=True, eq=False)
class Combination:
    """log p(k | x) = offset_k + Σ_m weight_m × softened log-likelihood_km(x), less a constant."""

    layout: ViewLayout
    parts: Parts
    weights: Array
    offsets: Array

    def log_probabilities(self, cells: Array, known: Array) -> Array:
        """Shape (N, K), from cells (N, d) and a mask of those to use, of shape (d,) or (N, d)."""
        logits = np.empty((len(cells), len(self.offsets)))
        known = np.broadcast_to(known, cells.shape)
        each = len(self.offsets) * (len(self.weights) + len(self.layout.sources) + 1)
        for block in blocks(len(cells), 1 + _CELLS_PER_BLOCK // each):
            views = Views(self.layout, cells[block], known[block])
            terms = softened(self.parts.log_likelihoods(views))
            logits[block] = terms @ self.weights + self.offsets
        return np.asarray(log_softmax(logits, axis=1))


def combine(frame: pd.DataFrame, codes: Array, classes: pd.Index) -> Combination:
    """Fit the parts to rows whose classes are `codes`, and weigh them."""
    rows, columns = len(frame), tuple(learn_column(column) for _, column in frame.items())
    bends = (0.5,) if rows < _ROWS_FOR_DETAIL else (0.25, 0.5, 0.75, 0.9)
    layout = ViewLayout(frame.columns, columns, int(np.clip(np.cbrt(rows), 3, 8)), bends)
    training = _Training(read_cells(columns, frame), codes, classes)
    # The more columns there are, the less each is trusted at first.
    share = min(1, _TRUSTED_COLUMNS / len(columns))
    one_number, one_factor = (
        L2Penalty(p.centre * share, p.strength) for p in (ONE_NUMBER, ONE_FACTOR)
    )
    gaussian: list[GaussianPart] = []
    penalties: list[L2Penalty] = []
    for (view, covariance), penalty in GAUSSIAN_PARTS.items():
        if view == "pairs" and gaussian and rows >= _ROWS_FOR_DETAIL:
            layout = replace(layout, pairs=_telling_pairs(gaussian[0], layout))
        if _is_worth_fitting(layout, view, covariance, len(classes)):
            gaussian.append(training.gaussian_part(layout, view, covariance))
            penalties += [penalty, *[one_number] * len(layout.numbers) * gaussian[-1].by_column]
    parts = Parts(tuple(gaussian), training.count_parts(layout), len(classes))
    penalties += [one_factor] * len(layout.factors) + [ONE_BINNED] * len(layout.numbers)
    # A few thousand rows settle the weights, so that step costs no more for a longer table.
    most = min(_MOST_WEIGHING_ROWS, _MOST_LOG_LIKELIHOODS // (len(classes) * (len(penalties) + 1)))
    chosen = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    held_out = softened(parts.log_likelihoods(training.views(layout, chosen), codes[chosen]))
    counts = np.bincount(codes, minlength=len(classes))
    log_shares = np.log((counts + 1) / (counts + 1).sum())
    weights, offsets = choose_weights(held_out, codes[chosen], log_shares, penalties)
    return Combination(layout, parts, weights, offsets)


def _is_worth_fitting(layout: ViewLayout, view: View, covariance: Covariance, classes: int) -> bool:
    width = len(layout.names(view))
    if not width or (view == "pairs" and not layout.pairs):
        return False
    if covariance == "diagonal":
        return True
    if view == "scores and levels":
        return width <= 2.5 * _WIDEST_VIEW and classes * width**2 <= 10 * _MOST_SCATTER
    return width <= _WIDEST_VIEW and classes * width**2 <= _MOST_SCATTER


def _telling_pairs(part: GaussianPart, layout: ViewLayout) -> tuple[tuple[int, int], ...]:
    """Pairs among the columns that best separate the classes, where interactions are likeliest."""
    best = sorted(part.fit.telling_features()[:_PAIRED_COLUMNS].tolist())
    return tuple((a, b) for a, b in combinations(best, 2) if layout.sources[a] != layout.sources[b])


@dataclass(frozen=True, eq=False)
class _Training:
    """The training rows, seen a block at a time, since a view may be many times wider."""

    cells: Array
    codes: Array
    classes: pd.Index

    def views(self, layout: ViewLayout, rows: Array | slice) -> Views:
        return Views(layout, self.cells[rows], np.ones(len(layout.columns), bool), training=True)

    def _blocks(self, layout: ViewLayout) -> Iterator[tuple[Views, Array]]:
        size = 1 + _CELLS_PER_BLOCK // (len(layout.sources) + 1) // 4
        for block in blocks(len(self.cells), size):
            yield self.views(layout, block), self.codes[block]

    def gaussian_part(self, layout: ViewLayout, view: View, covariance: Covariance) -> GaussianPart:
        batches = (
            summarise(views[view], codes, None, covariance == "diagonal", screened=False)
            for views, codes in self._blocks(layout)
        )
        total = reduce(add, batches).over(pd.RangeIndex(len(self.classes)))
        total = replace(total, classes=self.classes, features=layout.names(view))
        if covariance == "shared":
            # A class's own scatter would give away its only row of some level. Just the sum counts.
            scatter = all_in_first(total.scatter.sum(axis=0), len(self.classes))
            total = replace(total, scatter=scatter)
        return GaussianPart(view, GaussianClasses(covariance).from_statistics(total))

    def count_parts(self, layout: ViewLayout) -> tuple[CountPart, ...]:
        sizes = [*map(len, layout.factors.values()), *[layout.bins] * len(layout.numbers)]
        tables = [np.zeros((size + 1, len(self.classes))) for size in sizes]
        for views, codes in self._blocks(layout):
            for table, levels in zip(tables, [*views.levels, *views.bins], strict=True):
                np.add.at(table, (levels, codes), 1)
        return tuple(CountPart(table[:-1]) for table in tables)


def all_in_first(scatter: Array, classes: int) -> Array:
    """The classes' scatter matrices, if the first is given their sum."""
    spread = np.zeros((classes, *np.shape(scatter)))
    spread[0] = scatter
    return spread
