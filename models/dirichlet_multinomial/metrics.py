"""One number a group, made from its shares: a sum of some of them, or a mean score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.counts import read_numbers
from conjugacy.core.errors import warn
from conjugacy.core.extremes import Extremes
from conjugacy.core.labels import is_named, position, positions
from conjugacy.core.types import Label, Numbers
from conjugacy.core.wording import listed, quoted
from conjugacy.models.cautions import of_sentinels
from conjugacy.models.dirichlet_multinomial.mean_score import (
    RESOLUTION,
    LogitMeanScores,
    MeanScoreMarginal,
)
from conjugacy.models.distributions.marginals import BetaMarginal, Marginal
from conjugacy.models.grouped import ratio
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Quantity


@dataclass(frozen=True, eq=False)
class Shares:
    """Dirichlet posteriors `alpha` and their `counts`, both (G, K), and what is said of them.

    Merging categories, or leaving some out, gives a Dirichlet again.
    """

    alpha: Array
    counts: Array
    categories: pd.Index
    order: pd.Index | None
    groups: pd.Index | None
    prior: str
    is_weighted: bool
    notes: tuple[str, ...] = ()

    def _mask(self, labels: Label | Iterable[Label]) -> Array:
        given = [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else labels
        names = [name for x in given for name in (x if isinstance(x, list) else [x])]
        indices = [position(name, self.categories, "category") for name in names]
        return np.isin(np.arange(len(self.categories)), indices)

    def without(self, labels: Iterable[Label]) -> "Shares":
        if (kept := ~self._mask(labels)).all():
            return self
        return replace(
            self,
            alpha=self.alpha[:, kept],
            counts=self.counts[:, kept],
            categories=self.categories[kept].infer_objects(),
            notes=(f"This leaves out {listed(self.categories[~kept])}.",),
        )

    def _numbers(self) -> Array | None:
        """The categories as numbers, if they are, though they may have been read as text."""
        parsed = pd.to_numeric(self.categories.astype(object), errors="coerce")
        values = parsed.to_numpy(dtype=float)
        return np.asarray(values) if np.isfinite(values).all() else None

    def ranks(self, otherwise: str) -> Array:
        """1, 2, 3, ... from the lowest category to the highest."""
        if self.order is not None and self.categories.isin(self.order).all():
            return np.arange(1.0, len(self.categories) + 1)
        if (values := self._numbers()) is not None:
            return np.asarray(1.0 + values.argsort().argsort())
        how = worded(python="as an ordered pd.Categorical", command="with --order")
        raise ValueError(
            f"The categories {listed(self.categories)} have no order. Give them {how}, "
            f"or {otherwise}."
        )

    def _metric(self, quantity: Quantity, marginal: Marginal, values: Array) -> IndependentMetric:
        """Σ value × share, given its distribution."""
        sizes = self.counts.sum(axis=1)
        return IndependentMetric(
            quantity=quantity,
            dim="" if self.groups is None else "group",
            labels=pd.RangeIndex(1) if self.groups is None else self.groups,
            marginal=marginal,
            mean=self.alpha @ values / self.alpha.sum(axis=1),
            prior=self.prior,
            observed=ratio(self.counts @ values, sizes),
            sizes=sizes,
            size_noun="effective answer" if self.is_weighted else "answer",
            count_units=False,
            notes=self.notes,
        )

    def sum_of(self, labels: Iterable[Label]) -> IndependentMetric:
        inside = self._mask(labels)
        if inside.all() or not inside.any():
            raise ValueError(
                f"Take some of the categories, not all: {listed(self.categories, 12)}."
            )
        names = list(map(quoted, self.categories[inside]))
        some = " or ".join(names) if len(names) <= 3 else "combined"
        marginal = BetaMarginal(self.alpha @ inside, self.alpha @ ~inside)
        return self._metric(Quantity(f"{some} share", is_fraction=True), marginal, inside)

    def _scores(self, scores: Numbers | None) -> Array:
        if scores is None:
            own = self._numbers()
            return self.ranks("give each a score") if own is None else own
        given, _ = read_numbers(scores, "scores", "category")
        given.refuse_where(~np.isfinite(given.values), "The score", "It must be a finite number.")
        if given.labels is not None and is_named(given.labels):
            indices = positions(self.categories, given.labels)
            if (indices >= 0).all():
                return np.asarray(given.values[indices])
            how = worded(python="without=", command="--leave-out")
            raise ValueError(
                f"There is no score for {listed(self.categories[indices < 0])}. Give one, or "
                f"leave a category out with {how}."
            )
        if given.values.shape != self.categories.shape:
            raise ValueError(f"Give one score for each category: {listed(self.categories, 12)}.")
        return given.values

    def mean_of(self, given: Numbers | None) -> IndependentMetric:
        scores = self._scores(given)
        if len(values := np.unique(scores)) < 2:
            raise ValueError("A mean needs at least two different scores.")
        alpha = self.alpha @ (scores[:, None] == values)
        # With less than one answer off a middle score, the density there is too sharp for floats.
        if (alpha.sum(axis=1) - alpha[:, 1:-1].max(axis=1, initial=0) < 0.999).any():
            raise ValueError(
                "Some group has no answers, or only those of one middle score, and the prior is "
                "too weak for its mean score to be computed. Use a prior count of at least 0.5."
            )
        low, high = float(values[0]), float(values[-1])
        logits = LogitMeanScores(alpha, (values - low) / (high - low), low, high)
        metric = self._metric(Quantity("mean score"), MeanScoreMarginal(logits), scores)
        doubts = self._of_sentinels(scores) if given is None else []
        for doubt in doubts:
            warn(doubt)
        return replace(metric, resolution=RESOLUTION, notes=(*doubts, *metric.notes))

    def _of_sentinels(self, scores: Array) -> list[str]:
        """An answer such as 99 for "does not know" would count as a score."""
        counts = self.counts.sum(axis=0)
        if not (seen := counts > 0).any():
            return []
        return of_sentinels({"the column of answers": Extremes.tallied(scores[seen], counts[seen])})
