"""What a reader is told of a ratio of sums."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.display import Panel
from conjugacy.core.wording import counted, listed, percent, plain, quoted
from conjugacy.models.distributions.distribution import which
from conjugacy.models.distributions.normal_inverse_wishart.prior import NormalInverseWishart
from conjugacy.models.grouped import GroupedFit, GroupedModel
from conjugacy.models.metrics.metric import MetricFields, Quantity
from conjugacy.models.ratio_of_sums.fieller import MAY_BE_ZERO, Fieller
from conjugacy.models.ratio_of_sums.statistics import PairSums

_FEW_UNITS, _FEW_EVENTS = 8, 10
# Among so many units, one with this share of the variation is no ordinary extreme.
_LEAST_TO_JUDGE, _DRIVING_SHARE = 20, 0.5


def read_prior(prior: object) -> None:
    if not (prior is None or isinstance(prior, NormalInverseWishart)):
        raise ValueError(
            "prior must be a NormalInverseWishart of the numerator and the denominator, or None "
            f"for the reference prior; got {prior!r:.60}. Data go to fit()."
        )


class RatioPresentation[M: GroupedModel[Any]](GroupedFit[M, PairSums]):
    """Among the `columns`, "cluster" names the units, and "measure" the command that asked."""

    title = "Ratios of sums, with 95% intervals"
    size_noun, without_mle = "unit", "there are no units"

    if TYPE_CHECKING:

        @property
        def ratios(self) -> Fieller: ...

        @property
        def borrowed_spread(self) -> Array: ...

        def too_few(self) -> Array: ...

    @property
    def proper_prior(self) -> str:
        return worded(python="a NormalInverseWishart prior", command="such groups a common label")

    @property
    def unit_noun(self) -> str:
        """Another family's rows stay rows."""
        return "row" if "measure" in self.columns and "cluster" not in self.columns else "unit"

    def shortage(self) -> tuple[Array, str]:
        need = "at least two units that differ, and denominators that do not sum to 0"
        return self.too_few().reshape(self.sizes.shape), need

    @property
    def prior_description(self) -> str:
        given = vars(self.model)["prior"]
        reference = "the reference prior (flat in the two means, and |Σ|⁻² for their covariance)"
        return reference if given is None else str(given)

    def quantity(self, variable: str) -> Quantity:
        return Quantity("mean per unit" if variable == "mu" else "covariance")

    def describe_ratio(self, mean: Array) -> MetricFields:
        return {
            "quantity": self.scaled(self._ratio),
            "variable": "ratio",
            "dim": "" if self.groups is None else "group",
            "labels": pd.RangeIndex(1) if self.groups is None else self.groups,
            "mean": mean,
            "prior": self.prior_description,
        }

    @property
    def _ratio(self) -> Quantity:
        size, unit = self.columns.get("size"), self.columns.get("unit", "")
        per = f"per unit of {size}" if size else ""
        return {
            "rates": Quantity("rate", is_fraction=True),
            "means": Quantity("mean", unit=unit, adjective="mean"),
            "amounts": Quantity("mean amount", unit=unit, adjective="mean"),
            "counts": Quantity("rate", unit=per or unit),
        }.get(self.columns.get("measure", ""), Quantity("ratio", unit=per))

    def metric_notes(self) -> tuple[str, ...]:
        if not (heavy := np.isnan(self.ratios.mean())).any():
            return ()
        return (
            f"With so few or such unequal units{which(heavy, self.groups)}, the tails are too "
            "heavy for an expected value or a finite expected loss.",
        )

    def cautions(self) -> list[str]:
        seen, found = self.statistics, super().cautions()
        if (doubtful := self.ratios.unbounded >= MAY_BE_ZERO).any():
            text = (
                f"The mean denominator{which(doubtful, self.groups)} may be 0, as far as so few or "
                "such unequal units can tell, so the ratio could be almost anything. Collect more "
                "units."
            )
            found.append(Caution(text, Gravity.WRONG))
        elif (few := seen["count"] < _FEW_UNITS).any():
            found.append(
                f"There are fewer than {_FEW_UNITS} units{which(few, self.groups)}, so the "
                "interval holds only if units vary as a bell curve does. Collect more units: more "
                "rows of the same ones will not help."
            )
        if (flat := self.borrowed_spread > 0).any():
            found.append(
                f"The units{which(flat, self.groups)} all have the same value, so the interval "
                "there rests on how far units stray elsewhere. Check that it was recorded."
            )
        return found + self._few_events() + self._driving_unit() + self._shared_units()

    def _few_events(self) -> list[str]:
        if (measure := self.columns.get("measure")) not in ("rates", "counts"):
            return []
        events, trials = (self.statistics["count"][:, None] * self.statistics["mean"]).T
        rarer = np.minimum(events, trials - events) if measure == "rates" else events
        if not (few := (rarer > 0.5) & (rarer < _FEW_EVENTS - 0.5)).any():
            return []
        return [
            f"The rarer outcome occurs under {_FEW_EVENTS} times{which(few, self.groups)}, so it "
            "may be commoner there than the interval allows. Collect more units."
        ]

    def _driving_unit(self) -> list[str]:
        seen = self.statistics
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(seen.farthest_residual**2 / seen.residual_squares)
        shares *= (seen["count"] >= _LEAST_TO_JUDGE) & (self.borrowed_spread == 0)
        if shares[worst := int(shares.argmax())] <= _DRIVING_SHARE:
            return []
        numerator, denominator = (
            seen["count"][worst] * seen["mean"][worst] - seen["farthest"][worst]
        )
        if not numerator or denominator <= 0:
            return []
        by, value = self.columns.get("by", "group"), self.scaled(self._ratio).value
        place = "" if self.groups is None else f" in {by} {quoted(self.groups[worst])}"
        return [
            f"One unit of {plain(seen['count'][worst])}{place}, with a total of "
            f"{plain(seen['farthest'][worst, 0])}, holds {percent(shares[worst], 2)} of the "
            f"variation. Without it the figure is {value(numerator / denominator)} instead of "
            f"{value(seen.observed[worst])}. Check it, and see whether the answer holds without it."
        ]

    def _shared_units(self) -> list[str]:
        if not (shared := self.statistics.shared):
            return []
        better = worded(
            python="LinearRegression().fit(X, y, unit=), with the group as a column",
            command="'conjugacy regress' with --unit, and the group among the --features",
        )
        text = (
            f"{counted(shared, 'unit has', 'units have')} rows in several groups, such as "
            f"{listed(self.statistics.shared_examples[:3])}. Each group's own interval allows for "
            "that, but their comparison is most likely too cautious. For a sharper one, use "
            f"{better}."
        )
        return [Caution(text, Gravity.SLIGHT)]

    def goodness_of_fit(self) -> str | None:
        units, rows = (self.statistics[name].sum() for name in ("count", "rows"))
        if rows == units:
            return None
        within = " within each group" if self.statistics.shared else ""
        return (
            f"Rows with the same {self.columns.get('cluster', 'unit')} count as one unit{within}, "
            f"so the intervals rest on {counted(units, 'unit')} and not on {counted(rows, 'row')}."
        )

    def table_columns(self) -> Mapping[str, Array]:
        seen, ratios = self.statistics, self.ratios
        totals = (seen["count"][:, None] * seen["mean"]).T
        sums = {"units": seen["count"], "numerator": totals[0], "denominator": totals[1]}
        return sums | {"ratio": ratios.loc, "lower": ratios.ppf(0.025), "upper": ratios.isf(0.025)}

    def as_panel(self) -> Panel:
        groups = {} if self.groups is None else {"group": self.groups}
        return self.panel_of(self.title, pd.DataFrame(groups | dict(self.table_columns())))
