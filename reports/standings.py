"""The groups of a metric in the reader's words, and the tables that rank them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsFloat

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.results import Result
from conjugacy.core.types import Label
from conjugacy.core.wording import chance, joined, named, plain
from conjugacy.inference.decisions.contrast import contrast
from conjugacy.inference.decisions.narration import NEGLIGIBLE_RISK, relative_loss
from conjugacy.models.metrics.metric import Metric
from conjugacy.reports import wording
from conjugacy.reports.answer import Question

LISTED = 16


@dataclass(frozen=True)
class Standings:
    """Groups are given by position. `columns` are the user's names for the data."""

    metric: Metric
    columns: Mapping[str, str]
    question: Question

    @property
    def what(self) -> str:
        """Such as 'rate of retention_7'."""
        return wording.names_of(self.metric, self.columns)[0]

    @property
    def kind(self) -> str:
        """Such as 'gate'."""
        return wording.names_of(self.metric, self.columns)[1]

    @property
    def extreme(self) -> str:
        """The word for the first place."""
        words = ("highest", "lowest") if self.metric.is_choice else ("largest", "smallest")
        return words[self.question.sign < 0]

    @property
    def opposite(self) -> str:
        """The word for the last place."""
        return "lowest" if self.question.sign > 0 else "highest"

    @property
    def title(self) -> str:
        unit = f" ({self.metric.quantity.unit})" if self.metric.quantity.unit else ""
        return f"The {self.what}{unit}, {self.extreme} first"

    @cached_property
    def labels(self) -> list[Label]:
        return list(self.metric.labels.tolist())

    @cached_property
    def quantiles(self) -> Array:
        """Each interval's lower end, the median and the upper end: shape (3, G)."""
        return self.metric.quantiles(self.question.prob)

    @cached_property
    def order(self) -> Array:
        """By the estimate that is shown, the best first."""
        return np.argsort(-self.question.sign * self.quantiles[1], kind="stable")

    def with_sizes(self, chosen: Array) -> str:
        """The groups of a mask, as in "'C' (2 rows)"."""
        which = np.flatnonzero(chosen).tolist()
        return joined(f"{self.name(i)} ({wording.size_of(self.metric, i)})" for i in which)

    def name(self, i: int) -> str:
        return named(self.labels[i], self.kind)

    def value(self, i: int, unit: bool = True) -> str:
        low, middle, high = self.quantiles[:, i]
        return wording.estimate(self.metric.quantity, low, middle, high, unit)

    def gap(self, first: int, second: int, low: float, high: float) -> str:
        """The size of the gap between two estimates, with the digits that its interval bears."""
        quantity, size = self.metric.quantity, abs(np.subtract(*self.quantiles[1, [first, second]]))
        figure = wording.gap(quantity, size, wording.digits_for(low, high, 2))
        return f"{figure} {wording.gap_unit(quantity)}".rstrip()

    def chance(self, probability: SupportsFloat) -> str:
        known = float(probability)
        return "" if np.isnan(known) else chance(known, self.metric.resolution)

    def contrast(self, first: int, second: int) -> Result:
        return contrast(self.metric, self.labels[first], self.labels[second], self.question.prob)

    def chance_better(self, pair: Result) -> str:
        return self.chance(pair["p_greater" if self.question.sign > 0 else "p_less"])

    def ranking(self, lacking: Array, ranking: Result | None, tolerance: float | None) -> Panel:
        """Both ends of the list, with each group's chance and, given a `tolerance`, its loss."""
        order = self.order[np.argsort(lacking[self.order], kind="stable")]
        metric, (head, tail) = self.metric, wording.ends(order, LISTED)
        rows, notes = [], list(metric.notes)
        for i in (*head, *tail):
            row = self.row(i)
            if ranking is not None:
                row[f"chance of {self.extreme}"] = self.chance(ranking["p_best"][i]) or "set aside"
            if ranking is not None and tolerance is not None:
                row["risk"] = self._risk(float(ranking["expected_loss"][i]), tolerance)
            rows.append(row | self.evidence(i))
        if tolerance is not None:
            unit = wording.gap_unit(metric.quantity) if metric.mean_log is None else ""
            notes.insert(0, f"The risk is what choosing it gives up on average{_in(unit)}.")
        table = wording.with_gap(rows, len(head), len(order) - len(rows))
        title = self.title + (", then what lacks data" if lacking.any() else "")
        return Panel(title, [table.rename(columns={"": self.kind})], notes)

    def row(self, i: int) -> dict[str, str]:
        """The label, under an empty heading, then the estimate and its interval."""
        interval = wording.span(self.metric.quantity, *self.quantiles[::2, i])
        row = {"": str(self.labels[i]), "estimate": self.value(i, unit=False)}
        return row | {f"{wording.level(self.question.prob)} interval": interval}

    def whole_table(self, ranking: Result | None = None) -> pd.DataFrame:
        """Every group in the order of the estimates, as numbers. A fraction is not in percent."""
        metric, scale = self.metric, self.metric.quantity.per or 1
        low, middle, high = scale * self.quantiles
        columns = {"estimate": middle, "lower": low, "upper": high}
        if metric.observed is not None:
            columns["observed"] = scale * metric.observed
        if metric.sizes is not None:
            columns[f"{metric.size_noun}s".replace(" ", "_")] = self._sizes
        if ranking is not None:
            columns[f"p_{self.extreme}"] = ranking["p_best"].to_numpy()
        if ranking is not None and self.question.tolerance is not None:
            in_units = scale if metric.mean_log is None else 1
            columns["expected_loss"] = in_units * ranking["expected_loss"].to_numpy()
        table = pd.DataFrame(columns)
        if metric.dim:
            name = f"{self.kind} (label)" if self.kind in (*columns, "rank") else self.kind
            table.insert(0, name, metric.labels)
        return table.iloc[self.order].reset_index(drop=True)

    def against(self, control: int, order: Array) -> tuple[Panel, dict[Label, Result]]:
        """Each listed group against the control: the table, and the contrasts by label."""
        quantity, others = self.metric.quantity, order[order != control]
        head, tail = wording.ends(others, LISTED)
        pairs = {self.labels[i]: self.contrast(i, control) for i in (*head, *tail)}
        rows = [
            {
                "": str(label),
                f"chance of {self.question.better}": self.chance_better(pair),
                "difference": wording.gap_span(quantity, *pair["difference_interval"].to_numpy()),
                "lift": wording.lift_span(*pair["lift_interval"].to_numpy()),
            }
            for label, pair in pairs.items()
        ]
        table = wording.with_gap(rows, len(head), len(others) - len(rows))
        note = (
            f"The ranges are {wording.level(self.question.prob)} intervals: of the difference"
            f"{_in(wording.gap_unit(quantity))}, and of the lift, which is relative to the control."
        )
        title = f"Against the control, {self.name(control)}"
        return Panel(title, [table.rename(columns={"": self.kind})], [note]), pairs

    def _risk(self, loss: float, tolerance: float) -> str:
        if not np.isfinite(loss):
            return "unlimited" if np.isinf(loss) else ""
        if loss < NEGLIGIBLE_RISK * tolerance:
            return "almost 0"
        if self.metric.mean_log is not None:
            return relative_loss(loss)
        return wording.gap(self.metric.quantity, loss)

    def evidence(self, i: int) -> dict[str, str]:
        """The observed figure, and how much data it is from."""
        metric, cells = self.metric, {}
        if metric.observed is not None:
            seen, digits = metric.observed[i], wording.digits_for(*self.quantiles[::2, i])
            shown = wording.figure(metric.quantity, seen, digits)
            cells["observed"] = "no data" if np.isnan(seen) else shown
        if metric.sizes is not None:
            own = None if metric.count_units else self.columns.get("size")
            heading = f"total {own}" if own else f"{metric.size_noun}s"
            cells[heading] = plain(self._sizes[i])
        return cells

    @cached_property
    def _sizes(self) -> Array:
        """Categories share one total, so each shows its own part of it."""
        metric, sizes = self.metric, np.asarray(self.metric.sizes, dtype=float)
        if metric.is_choice or metric.observed is None:
            return sizes
        return np.asarray(np.round(np.nan_to_num(metric.observed) * sizes, 6))


def _in(unit: str) -> str:
    return f", in {unit}" if unit and not unit.startswith("per ") else f" {unit}".rstrip()
