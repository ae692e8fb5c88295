"""A whole family by group: how often an attempt succeeds, from the failures before each success.

    prior        θ ~ Beta(α, β)
    likelihood   P(y failures, then a success) = θ (1 − θ)^y
    posterior    θ ~ Beta(α + n, β + Σ y), after n rows

As a script it is the command line: python retries.py retries calls.csv --by team --value missed
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from conjugacy import extending as ext


class RetriesFit(ext.GroupedFit):
    """The exact posterior of `theta`: shape (), or (group,)."""

    def beta_after(self, successes, failures):
        alpha, beta = self.parameter("alpha") + successes, self.parameter("beta") + failures
        return ext.Independent("theta", stats.beta(alpha, beta), self.groups)

    @cached_property
    def prior(self):
        return self.beta_after(0, 0)

    @cached_property
    def posterior(self):
        return self.beta_after(self.total("rows"), self.total("failures"))

    @property
    def log_evidence(self):
        alpha, beta = self.parameter("alpha"), self.parameter("beta")
        after = special.betaln(alpha + self.total("rows"), beta + self.total("failures"))
        return float(np.sum(after - special.betaln(alpha, beta)))

    def log_likelihood(self, point):
        theta, rows, failures = point["theta"], self.total("rows"), self.total("failures")
        return self.over_groups(special.xlogy(rows, theta) + special.xlog1py(failures, -theta))

    def maximum_likelihood(self):
        rows, failures = self.total("rows"), self.total("failures")
        return self.mle(theta=rows / np.where(rows > 0, rows + failures, np.nan))

    def model_of_sums(self):
        """The failures before n successes are negative binomial."""
        import pymc as pm

        dims = tuple(self.coords)
        with pm.Model(coords=self.coords, model=None) as model:
            theta = pm.Beta("theta", self.parameter("alpha"), self.parameter("beta"), dims=dims)
            rows, failures = self.total("rows"), self.total("failures")
            pm.NegativeBinomial("failures", n=rows, p=theta, observed=failures, dims=dims)
        return model

    # The rest is optional: single rows, for simulate() and predictive checks, and a reader's words.

    def model_of_rows(self, columns, groups):
        import pymc as pm

        dims = tuple(self.coords)
        with pm.Model(coords=self.coords, model=None) as model:
            theta = pm.Beta("theta", self.parameter("alpha"), self.parameter("beta"), dims=dims)
            chance = theta if groups is None else theta[groups]
            pm.NegativeBinomial("y", n=1, p=chance, observed=columns[0])
        return model

    def draw_rows(self, point, rng):
        return rng.geometric(point["theta"]) - 1

    def log_likelihood_of_rows(self, point, values):
        return np.log(point["theta"]) + special.xlog1py(values, -point["theta"])

    def quantity(self, variable):
        return ext.Quantity("chance of success", is_fraction=True)

    def cautions(self):
        rows, failures = self.total("rows"), self.total("failures")
        mean = failures / np.maximum(rows, 1)
        # One chance for all rows gives them the variance mean × (1 + mean).
        seen, implied = self.total("squares") - mean * failures, failures * (1 + mean)
        if np.any((failures >= 30) & (seen > 2 * implied)):
            too_wide = "The rows vary more than one chance allows, so the intervals are too narrow."
            return [*super().cautions(), too_wide]
        return super().cautions()


@dataclass(frozen=True)
class Retries(ext.GroupedModel):
    """Each row is the number of failed attempts before a success."""

    alpha: float = 1.0
    beta: float = 1.0

    fit_type = RetriesFit
    holds = "count"

    def terms(self, values):
        return {"failures": values, "squares": values**2}


ext.register(Retries, "retries", "estimate the chance of success, from failures before each one")

if __name__ == "__main__":
    raise SystemExit(ext.main())
