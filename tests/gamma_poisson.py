"""A fourth family, built only from `conjugacy.extending`: counts of events at an unknown rate."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special, stats

from conjugacy import extending as ext


@dataclass(frozen=True)
class Gamma(ext.Distribution):
    concentration: float
    exposure: float

    variables = property(lambda self: {"rate": ext.Variable((), ext.Positive())})
    coords = property(lambda self: {})
    law = property(lambda self: stats.gamma(self.concentration, scale=1 / self.exposure))

    def log_density(self, point):
        return self.law.logpdf(point["rate"])

    def sample(self, rng, size):
        return {"rate": self.law.rvs(size, random_state=rng)}

    def mean(self):
        return ext.Summary({"rate": self.law.mean()})

    def variance(self):
        return ext.Summary({"rate": self.law.var()})

    def mode(self):
        return ext.Summary({"rate": np.maximum(self.concentration - 1, 0) / self.exposure})

    def marginals(self):
        return {"rate": self.law}

    def normal_scores(self, draws, rng):
        scores = ext.marginal_scores(self.law, draws["rate"][:, None], rng)
        return [ext.Scores("rate", scores, np.arange(1))]


@dataclass(frozen=True)
class GammaPoisson:
    concentration: float = 1.0
    exposure: float = 1.0

    def statistics(self, counts):
        """Events, periods and Σ log count!, as an array, which adds up."""
        return np.array([np.sum(counts), len(counts), special.gammaln(np.add(counts, 1)).sum()])

    def from_statistics(self, statistics):
        return GammaPoissonFit(self, statistics)

    def fit(self, counts):
        return self.from_statistics(self.statistics(counts))


def build(data):
    import pymc as pm

    a, b, statistics = (pm.Data(name, value) for name, value in data.items())
    events, periods, constant = statistics[0], statistics[1], statistics[2]
    rate = pm.Gamma("rate", a, b)
    pm.Potential("likelihood", events * pm.math.log(rate) - periods * rate - constant)


@dataclass(frozen=True, eq=False, repr=False)
class GammaPoissonFit(ext.Fit):
    model: GammaPoisson
    statistics: np.ndarray

    @property
    def prior(self):
        return Gamma(self.model.concentration, self.model.exposure)

    @property
    def posterior(self):
        events, periods, _ = self.statistics
        return Gamma(self.model.concentration + events, self.model.exposure + periods)

    @property
    def log_evidence(self):
        before, after = (
            special.gammaln(law.concentration) - law.concentration * np.log(law.exposure)
            for law in (self.prior, self.posterior)
        )
        return after - before - self.statistics[2]

    def log_likelihood(self, point):
        events, periods, constant = self.statistics
        return special.xlogy(events, point["rate"]) - periods * point["rate"] - constant

    def maximum_likelihood(self):
        return ext.Summary({"rate": self.statistics[0] / self.statistics[1]})

    def twin(self):
        prior = {"a": self.model.concentration, "b": self.model.exposure}
        return ext.Twin(build, prior | {"statistics": self.statistics}, {})

    def observations(self, *rows):
        events, periods, _ = self.statistics
        return ext.Observations(
            xr.Dataset({"events": events}),
            lambda point, rng: {"events": rng.poisson(point["rate"] * periods)},
        )
