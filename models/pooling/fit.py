"""The fit of a pooled family: all that follows from its posterior."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.sums import GroupSums
from conjugacy.core.wording import percent, plain
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.pooling import notes
from conjugacy.models.pooling.metric import PooledMetric
from conjugacy.models.pooling.new_group import NewGroup
from conjugacy.models.pooling.presentation import PooledPresentation


class PooledFit[M: GroupedModel[Any], S: GroupSums](PooledPresentation[M, S]):
    """A family inherits this first, and then its likelihood."""

    def mle(self, **values: Array) -> Summary:
        found = super().mle(**values)
        every = {name: values.get(name, np.array(np.nan)) for name in self.posterior.variables}
        return replace(found, values=every, notes=(*found.notes, notes.no_mle(self.noun)))

    @cached_property
    def _new_group(self) -> NewGroup:
        value, moments = self.posterior.unseen()
        shown = percent if self.quantity(self.posterior.variable).is_fraction else plain
        return NewGroup(value.table, value.columns, value.support, moments, self.noun, shown)

    def new_group(self) -> NewGroup:
        """The rate or the mean of a group not yet seen, with SciPy's method names.

        It is the population's distribution, averaged over the posterior of its mean and spread.

        >>> import conjugacy as cj
        >>> fit = cj.PooledRates().fit(successes=[0, 9, 12, 30, 22], trials=[3, 60, 50, 200, 70])
        >>> round(float(fit.new_group().sf(0.3)), 3)
        0.191
        """
        return self._new_group

    def metric(self) -> PooledMetric:
        name = self.posterior.variable
        return PooledMetric(
            **self.describe_metric(name),
            marginal=self.posterior.marginals()[name],
            observed=self.observed_figures(),
            sizes=self.sizes,
            size_noun=self.size_noun,
            count_units=self.count_units,
            posterior=self.posterior,
        )
