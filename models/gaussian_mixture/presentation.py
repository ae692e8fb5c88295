"""What a mixture tells a reader: how many clusters, how surely, and what each is like."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.wording import counted, joined, listed, number, quoted, rounded_percent
from conjugacy.models.base import Fit
from conjugacy.models.classification.classifier import Labeller
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_mixture import cautions
from conjugacy.models.gaussian_mixture.descriptions import described, figure
from conjugacy.models.gaussian_mixture.doubts import SURE
from conjugacy.models.gaussian_mixture.fitting import Mixture
from conjugacy.models.gaussian_mixture.profiles import Profiles
from conjugacy.models.gaussian_mixture.sample import Sample
from conjugacy.models.gaussian_mixture.scaling import Scaling

_CLUSTERS_IN_WORDS, _COLUMNS_SHOWN, _CANDIDATES_SHOWN = 12, 8, 12
_FEW_ROWS = 50
_SLICES = "No clear gap parts the nearest of them, so those may be slices of one group."
_WEIGHTED = "Rows count by their probabilities, so a count of each row's likeliest will differ."
NEEDS_ROWS = (
    "A mixture's PyMC model needs every row, and this fit does not hold them all. In Python, "
    "pass rows=X, or rows=(X, y) if some were labelled."
)


class MixtureModel(Protocol):
    """What a fit needs of `GaussianMixture`, which is what makes it."""

    @property
    def components(self) -> int | None: ...
    @property
    def covariance(self) -> Covariance | None: ...


@dataclass(frozen=True, eq=False)
class Seen:
    """What a fit keeps of its `Sample`, of which it `searched` so many rows.

    `suspicions` are what those showed of their columns, in words.
    """

    features: pd.Index
    rows: int
    labelled: int
    dropped: int
    searched: int
    missing: Array
    suspicions: tuple[str, ...]

    @classmethod
    def of(cls, sample: Sample, scaling: Scaling, mixture: Mixture) -> Self:
        far = sample.rows - round(mixture.components.counts.sum())
        counts = sample.rows, sample.labelled, sample.dropped, len(sample.values)
        return cls(
            sample.features, *counts, sample.missing, cautions.of_sample(sample, scaling, far)
        )


class MixturePresentation(Labeller, Fit):
    """The members of a mixture's fit that address a reader."""

    if TYPE_CHECKING:
        model: MixtureModel
        mixture: Mixture
        scaling: Scaling
        seen: Seen

        @property
        def parts(self) -> GaussianClassesFit: ...
        @property
        def profiles(self) -> Profiles: ...
        @property
        def candidates(self) -> pd.DataFrame: ...
        @property
        def components(self) -> int: ...
        @property
        def covariance(self) -> str: ...

    plot_names = ("clusters",)

    @property
    def label_name(self) -> str:
        return "predicted" if self.seen.labelled else "cluster"

    @property
    def _noun(self) -> str:
        return "class" if self.seen.labelled else "cluster"

    @property
    def dropped(self) -> int:
        return self.seen.dropped

    @property
    def prior_description(self) -> str:
        niw = self.parts.prior.parameters
        return (
            f"{self.parts.prior.shares} × Normal-inverse-Wishart on the table's own "
            f"scale (kappa {number(niw.kappa[0], 3)}, nu {number(niw.nu[0])})"
        )

    def question(self) -> str:
        if self.seen.labelled:
            return f"What is the {self.columns.get('outcome', 'class')} of the unlabelled rows?"
        return "Do the rows fall into clusters, and what sets them apart?"

    def findings(self, prob: float = 0.95) -> list[str]:
        if len(self.profiles.held) == 1:
            return [self._headline()]
        each = self.describe()
        more = len(each) - _CLUSTERS_IN_WORDS
        rest = [f"The table has {more:,} more."] if more > 0 else []
        return [self._headline(), self._sureness(), *each[:_CLUSTERS_IN_WORDS], *rest]

    def _headline(self) -> str:
        rows, count = counted(round(self.counts.sum()), "row"), len(self.profiles.held)
        if self.seen.labelled:
            return (
                f"The model learned {counted(count, 'class', 'classes')} from {rows}, of which "
                f"{self.seen.labelled:,} had a label."
            )
        if self.model.components is not None:
            found = f"With the number given, the {rows} make {counted(count, 'cluster')}."
            return f"{found} {_SLICES}" if self.mixture.doubts.has_overlap else found
        if count > 1:
            return self._of_several(rows, count)
        few = " With so few rows, only a wide gap would show." * (self.seen.rows < _FEW_ROWS)
        doubt = "" if self.mixture.doubts.one_skewed else f" {self._rivals()}".rstrip()
        return f"There is only one cluster: no separate groups show in the {rows}.{doubt}{few}"

    def _of_several(self, rows: str, count: int) -> str:
        doubts = self.mixture.doubts
        if doubts.one_skewed:
            return (
                f"The {rows} can be cut into {count} clusters. That is not settled: one skewed "
                "group fits them at least as well."
            )
        if doubts.has_overlap:
            return (
                f"The {rows} can be cut into {count} clusters. {_SLICES} {self._rivals()}".strip()
            )
        if deciding := listed(self.parts.features[list(doubts.deciding)], 3):
            found = f"The {rows} fall into {count} clusters, partly by column {deciding} alone."
            return f"{found} {self._rivals()}".strip()
        clear = "That is clear: no other number fits nearly as well."
        return f"The {rows} fall into {count} clusters. {self._rivals() or clear}"

    def _rivals(self) -> str:
        choice = self.mixture.choice
        if (finer := choice.finer) is not None:
            return (
                f"That number is not settled: {finer} would fit better, but each further cluster "
                "adds little."
            )
        if choice.is_at_limit:
            return "That number is not settled: no more were tried."
        if not (rivals := choice.rivals):
            return ""
        numbers = joined(map(str, rivals), word="or")
        return f"That number is not settled: {numbers} would fit nearly as well."

    def _sureness(self) -> str:
        if self.seen.labelled:
            return (
                "Its accuracy was not measured. For that, predict rows whose labels you withheld."
            )
        share = rounded_percent(self.mixture.doubts.sure, 2)
        return (
            f"Under this model, {share} of the rows are at least {SURE:.0%} sure of their cluster."
        )

    def describe(self) -> list[str]:
        """A sentence on each cluster: its size, and the columns that set it apart.

        >>> import conjugacy as cj
        >>> cj.GaussianMixture().fit(cj.datasets.penguins()[0]).describe()[1][:79]
        "Cluster 1 has about 123 rows (36%), with the highest 'flipper_length_mm' (217.2"
        """
        return [
            described(
                self.profiles, k, f"{self._noun.capitalize()} {quoted(name)}", self.parts.features
            )
            for k, name in enumerate(self.classes)
        ]

    def cautions(self) -> list[str]:
        held = len(self.classes) if self.seen.labelled else len(self.profiles.held)
        return [
            *self.seen.suspicions,
            *cautions.of_empty_components(held, len(self.classes)),
            *cautions.of_doubts(self.mixture.doubts, self.parts.features),
        ]

    def notes(self) -> list[str]:
        choice, seen, kind = self.mixture.choice, self.seen, self.covariance
        covariance = f"{'one' if kind == 'shared' else 'a'} {kind} covariance"
        found = [
            f"The model is a mixture of {counted(self.components, 'Normal')}, with {covariance}. "
            "It has no closed form, so the fit is a variational approximation."
        ]
        if self.components > len(self.classes):
            found.append("Normals that overlap count as one cluster, which may then be skewed.")
        if not self.scaling.used.all():
            unused = listed(self.features[~self.scaling.used], 40)
            nearly = "" if seen.searched == seen.rows else ", or nearly so"
            found.append(f"Not used, being constant or empty{nearly}: {unused}.")
        if (gappy := (seen.missing > 0) & self.scaling.used).any():
            found.append(
                f"Rows that lack a value in {listed(self.features[gappy], 40)} count by their "
                "other values."
            )
        if choice.axes:
            found.append(
                f"With so many columns, clusters were sought along {choice.axes} principal axes."
            )
        if seen.searched < seen.rows:
            found.append(f"It was chosen on {seen.searched:,} of the rows, and then fitted to all.")
        return found

    def whole_table(self, prob: float = 0.95) -> pd.DataFrame:
        rows, names = self.profiles.rows, [f"mean {name}" for name in self.parts.features]
        sizes = {self._noun: self.classes, "rows": rows.round(), "share": rows / rows.sum()}
        return pd.concat(
            [pd.DataFrame(sizes), pd.DataFrame(self.profiles.means, columns=names)], axis=1
        )

    def tables(self, prob: float = 0.95) -> list[Panel]:
        whole, order = self.whole_table(), self.parts.telling_features()
        table = whole.iloc[:, :3].assign(share=[rounded_percent(p, 2) for p in whole["share"]])
        for j in np.sort(order[:_COLUMNS_SHOWN]):
            sd = self.profiles.overall_sds[j]
            table[whole.columns[3 + j]] = [figure(mean, sd) for mean in self.profiles.means[:, j]]
        notes = [_WEIGHTED] if len(self.classes) > 1 else []
        if len(order) > _COLUMNS_SHOWN:
            notes.append(
                f"The table shows the {_COLUMNS_SHOWN} most telling of {len(order):,} columns."
            )
        return [Panel(f"Each {self._noun}", [table], notes)]

    def technical_tables(self) -> list[Panel]:
        note = (
            "The bound is that on the log evidence, of standardised columns. The choice charges "
            "each component a share of the whole gain, so it need not have the highest."
        )
        table = self.candidates.head(_CANDIDATES_SHOWN)
        table = table.assign(bound=[f"{bound:,.1f}" for bound in table["bound"]])
        return [Panel("The mixtures that were tried, best bound first", [table], [note])]

    def as_panel(self) -> Panel:
        (each,) = self.tables()
        panel = self.panel_of("Gaussian mixture fit", each.tables[0])
        notes = [*each.notes, *self.notes(), *panel.notes]
        return Panel(panel.title, panel.tables, notes, self.findings()[:2])
