"""Events and exposure, from rows of counts, from totals or from waiting times."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from conjugacy.core.arrays import Array
from conjugacy.core.extremes import extremes_by_name
from conjugacy.core.grouped import GroupedRows, count_of, read_grouped, read_totals
from conjugacy.core.inputs import over_rows
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Column, Numbers
from conjugacy.models.base import fitted
from conjugacy.models.grouped import GroupedFit, GroupedModel, require_values

_OF_COUNTS = ("rows", "events", "exposure", "squares", "reciprocals", "constant")
"""Over rows of y events in the exposure t > 0: Σ 1, y, t, y²/t, 1/t and log(t^y / y!)."""
_OF_WAITS = ("rows", "events", "exposure", "squares", "ended")
"""Over waits of length t, with d = 1 if an event ended it: Σ 1, d, t, t² and d t."""
_PRODUCTS = ("products/events", "products/both", "products/exposure")
"""Over rows of either kind: Σ y², y t and t²."""
_NO_EXPOSURE = "Events need some exposure. Correct the exposure, or leave these events out."


class Events(GroupSums):
    """The sums above, as "counts/rows", "waits/rows" and so on. One fit may have both kinds."""

    names = (*(f"counts/{name}" for name in _OF_COUNTS), *(f"waits/{name}" for name in _OF_WAITS))
    optional = _PRODUCTS

    @classmethod
    def of_kind(cls, kind: str, rows: GroupedRows, *terms: Array | None) -> Self:
        own = [name for name in cls.names if name.startswith(kind)]
        y, t = rows.columns
        with np.errstate(over="ignore"):
            products = y * y, y * t, t * t
        found = cls.of(rows, dict(zip([*own, *_PRODUCTS], [*terms, *products], strict=True)))
        zeros = dict.fromkeys(cls.names, np.zeros(count_of(rows.groups)))
        return replace(found, sums={**zeros, **found.sums})

    def total(self, name: str) -> Array:
        """The "rows", "events" or "exposure" of both kinds of data."""
        return np.asarray(self[f"counts/{name}"] + self[f"waits/{name}"])

    def is_close(self, other: Self) -> bool:
        totals = ((self.total(name), other.total(name)) for name in ("events", "exposure"))
        return all(np.allclose(ours, theirs, 1e-12, 0) for ours, theirs in totals)


def read_count_rows(counts: object, groups: object = None, exposure: object = None) -> GroupedRows:
    """Rows whose columns are the events and the exposure, which is 1 unless given."""
    rows = read_grouped(groups, counts=counts, exposure=1.0 if exposure is None else exposure)
    y, t = rows.columns
    require_values(rows, y, "counts", "count", "For waiting times, use times=.")
    require_values(rows, t, "exposure", "non-negative")
    rows.refuse((t == 0) & (y > 0), t, "exposure", _NO_EXPOSURE)
    return rows


def read_wait_rows(times: object, groups: object = None, censored: object = None) -> GroupedRows:
    """Rows whose columns are the events (0 or 1) and the exposure, which is the wait."""
    rows = read_grouped(groups, times=times, censored=False if censored is None else censored)
    t, cut = rows.columns
    rows.refuse(t < 0, t, "times", "A waiting time cannot be negative.")
    remedy = "It must be True or 1 where the wait ended with no event, and else False or 0."
    rows.refuse((cut != 0) & (cut != 1), cut, "censored", remedy)
    return replace(rows, columns=(1 - cut, t))


def read_event_totals(events: Numbers, exposure: Numbers) -> GroupedRows:
    """Each total counts as one row. One exposure may serve all groups."""
    totals = read_totals(("events",), events=events, exposure=exposure)
    y, t = totals.columns
    remedy = "It must be finite, and not negative."
    totals.refuse(~(np.isfinite(t) & (t >= 0)), t, "exposure", remedy)
    totals.refuse((t == 0) & (y > 0), t, "exposure", _NO_EXPOSURE)
    return totals


def sum_counts(rows: GroupedRows) -> Events:
    y, t = rows.columns
    reciprocal = 1 / np.where(t > 0, t, np.inf)
    constant = y * np.log(t + (t == 0)) - _log_factorials(y)
    return Events.of_kind("counts", rows, t > 0, y, t, y * y * reciprocal, reciprocal, constant)


def sum_waits(rows: GroupedRows) -> Events:
    d, t = rows.columns
    return Events.of_kind("waits", rows, None, d, t, t * t, d * t)


def _log_factorials(counts: Array) -> Array:
    """Looked up where that is quicker: most rows of counts hold a few small numbers."""
    if (largest := counts.max(initial=0)) < len(counts):
        return np.asarray(gammaln(np.arange(1, largest + 2))[counts.astype(np.intp)])
    return np.asarray(gammaln(counts + 1))


def _from_counts(counts: object, groups: object, exposure: object) -> Events:
    rows = read_count_rows(counts, groups, exposure)
    y, t = rows.columns
    return replace(sum_counts(rows), extremes=extremes_by_name({"outcome": y, "size": t}))


def _from_waits(times: object, groups: object, censored: object) -> Events:
    rows = read_wait_rows(times, groups, censored)
    return replace(sum_waits(rows), extremes=extremes_by_name({"size": rows.columns[1]}))


class EventModel[F: GroupedFit[Any, Events]](GroupedModel[F]):
    """Reads counts, totals or waiting times."""

    sums_type = Events

    def fit(
        self,
        counts: Column | None = None,
        groups: Column | None = None,
        exposure: Numbers | None = None,
        *,
        events: Numbers | None = None,
        times: Column | None = None,
        censored: Column | None = None,
    ) -> F:
        """The exact posterior, from rows of counts, from totals, or from waiting times.

        `counts` has shape (N,), with each row's `exposure` (1 unless given) and its group. Totals
        are `events` and `exposure`: numbers, or one per group. `times` has shape (N,), and
        `censored` is True where the wait ended with no event. Rows with a missing value are left
        out and counted.

        >>> import conjugacy as cj
        >>> print(cj.GammaPoisson().fit(times=[3, 8, 10], censored=[False, False, True]).posterior)
        Gamma(2.5, 21)
        """
        statistics = self.statistics(
            counts, groups, exposure, events=events, times=times, censored=censored
        )
        outcome = events if counts is None else counts
        size = exposure if times is None else times
        return fitted(self.from_statistics(statistics), outcome=outcome, by=groups, size=size)

    def statistics(
        self,
        counts: Column | None = None,
        groups: Column | None = None,
        exposure: Numbers | None = None,
        *,
        events: Numbers | None = None,
        times: Column | None = None,
        censored: Column | None = None,
    ) -> Events:
        """The statistics of one batch, given as `fit` takes it. Batches add up with `+`."""
        given = [data is not None for data in (counts, events, times, exposure, censored)]
        if not _is_one_form(*given):
            raise ValueError(
                "Give one of: counts, as in fit([3, 0, 2]); totals, as in fit(events=5, "
                "exposure=3); or waiting times, as in fit(times=[1.5, 4], censored=[False, True])."
            )
        if times is not None:
            return over_rows(_from_waits, times=times, groups=groups, censored=censored)
        if events is not None and exposure is not None and groups is None:
            return sum_counts(read_event_totals(events, exposure))
        rows = events if counts is None else counts
        if np.isscalar(exposure):
            return over_rows(partial(_from_counts, exposure=exposure), counts=rows, groups=groups)
        return over_rows(_from_counts, counts=rows, groups=groups, exposure=exposure)


def _is_one_form(counts: bool, events: bool, times: bool, exposure: bool, censored: bool) -> bool:
    """Each says whether that argument was given."""
    if times:
        return not (counts or events or exposure)
    return counts != events and not censored and (exposure or counts)
