"""The distribution of each group's rate: a mixture of Betas over the population."""

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.log_scale import LogitBeta
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.tabulated import Axis, Table
from conjugacy.models.hierarchical.components import outer_logit
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.hierarchical.mixture import Levels, QuadratureMixture, refined
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.pooled_rates.conditional import DistinctCounts, beta_shapes

type RatePopulation = Population[BetaMarginal]

# A normal score beyond which a population carries no weight.
_FAR = 7.5


class BetaMixtures:
    """For each of G pairs of counts, logit θ under Beta(α + s, β + f) mixed over populations."""

    def __init__(self, mixture: QuadratureMixture, successes: Array, failures: Array) -> None:
        self.mixture, self.successes, self.failures = mixture, successes, failures
        self.alpha, self.beta = beta_shapes(mixture.nodes)
        self._at_centre = np.empty((len(successes), len(mixture.weights)))
        parts = blocks(len(successes), 1 + 20_000 // len(mixture.weights))
        low, high, self.centre, self.width = np.hstack(list(in_threads(self._survey, parts)))
        self.axis = Axis.between(low, high, self.centre, 6 * self.width / (1 + 2 * self.width))

    def _betas(self, part: slice) -> LogitBeta:
        s, f = self.successes[part, None], self.failures[part, None]
        return LogitBeta(self.alpha + s, self.beta + f)

    def _survey(self, part: slice) -> Array:
        """The ends, the centre and the width of some mixtures."""
        betas, log_weights = self._betas(part), np.log(self.mixture.weights)
        # The narrowest components need the finest steps, so they have most say in the axis.
        sharpness = self.mixture.weights * betas.curvature
        centre = (sharpness * betas.peak).sum(axis=1) / sharpness.sum(axis=1)
        self._at_centre[part] = betas.log_density(centre[:, None]) + log_weights
        score = np.sqrt(2 * np.maximum(log_weights + 30, 1))
        low, high = (outer_logit(betas.a, betas.b, side * score) for side in (-1, 1))
        width = np.minimum(sharpness.sum(axis=1) ** -0.5, 1.5)
        return np.stack([low.min(axis=1), high.max(axis=1), centre, width])

    def log_density(self, x: Array) -> Array:
        """At logits (n, G). Each Beta's is linear in log θ and log(1 − θ), from the centre."""
        up, down = (_log_ratio(sign * x, sign * self.centre) for sign in (1, -1))
        terms = np.stack([up.T, down.T, (self.successes * up + self.failures * down).T], axis=-1)
        shapes = np.stack([self.alpha, self.beta, np.ones(len(self.alpha))])

        def summed(part: slice) -> Array:
            each = terms[part] @ shapes
            each += self._at_centre[part, None]
            return np.asarray(np.exp(np.maximum(each, -500, out=each), out=each).sum(axis=-1))

        parts = blocks(len(terms), 1 + 100_000 // (len(x) * shapes.shape[1]))
        return np.asarray(np.log(np.concatenate(list(in_threads(summed, parts))).T))

    def cdf(self, x: Array) -> Array:
        below, _ = self._betas(slice(None)).log_tails(x[..., None])
        return np.asarray(np.exp(below) @ self.mixture.weights)

    def table(self) -> Table:
        # The axis of a Beta goes far beyond its mass only where a shape is small.
        axis = self.axis
        if min(self.alpha.min() + self.successes.min(), self.beta.min() + self.failures.min()) < 2:
            axis = axis.trimmed(self.log_density)
        return Table.of(self.log_density, axis, 25)


def _log_ratio(x: Array, start: Array) -> Array:
    """log θ(x) − log θ(start), with its relative precision however close the two are."""
    near = -np.log1p(special.expit(-start) * np.expm1(np.clip(start - x, -1, 1)))
    far = special.log_expit(x) - special.log_expit(start)
    return np.asarray(np.where(np.abs(x - start) < 1, near, far))


def _strength_nodes(population: RatePopulation, trials: float, step: float) -> tuple[Array, Array]:
    """log κ and its weights, for data with this many trials in all.

    As κ grows the Betas narrow without limit, and no grid in log κ could follow them. But a rate's
    distribution is an even function of t = κ^(−½), which is about the groups' sd. So the midpoint
    rule about t = 0 converges geometrically, and needs no κ far beyond the trials N. Its steps are
    even in w = asinh(t √N): even in t near 0, and in log t beyond.
    """
    marks = population.spread_at(np.array([_FAR, 0.5, -0.5, -_FAR]))
    first, below, above, last = np.arcsinh(np.sqrt(trials * np.exp(-marks)))
    h = step * min(0.35, above - below)
    w = h * (np.arange(np.floor(first / h), np.ceil(last / h)) + 0.5)
    v = np.log(trials) - 2 * np.log(np.sinh(w))
    # |dv/dw| = 2 / tanh w.
    return v, special.softmax(population.spread.log_density(v, ONLY) - np.log(np.tanh(w)))


def _blended(population: RatePopulation, trials: float, levels: Levels) -> QuadratureMixture:
    """Populations so close together that their Betas blend into a smooth density."""
    v, weights = _strength_nodes(population, trials + 1, 0.75 ** levels[0])
    # The sd of logit μ given κ, over that of a rate's logit, which is 1/√(κ μ (1 − μ)).
    centres, sds = (population.location_at(v, 0.0, derivative) for derivative in (0, 1))
    ratios = sds * np.exp(v / 2) / (2 * np.cosh(centres / 2))
    # For each κ, even steps in the normal score of μ, no longer than either sd.
    steps = 0.8 ** levels[1] / np.hypot(1, ratios)
    sides = (_FAR // steps).astype(int)
    row = np.repeat(np.arange(len(v)), 2 * sides + 1)
    scores = steps[row] * np.concatenate([np.arange(-side, side + 1) for side in sides])
    nodes = np.array([v[row], population.location_at(v[row], scores)])
    return QuadratureMixture.of(nodes, weights[row] * steps[row] * np.exp(-(scores**2) / 2))


def settled_mixture(population: RatePopulation, counts: DistinctCounts) -> QuadratureMixture:
    """The coarsest that a finer one agrees with, on a new group and on the extreme ones."""
    typical, n = population.from_normal((0.0, 0.0)), counts.trials
    mean, strength = special.expit(typical[1]), np.exp(typical[0])
    residuals = (counts.successes - n * mean) / np.sqrt((n + 1) * (n + strength))
    extremes = np.unique([residuals.argmin(), residuals.argmax(), n.argmax()])
    probes = [np.append(c[extremes], 0) for c in (counts.successes, counts.failures)]

    def of_probes(levels: Levels) -> BetaMixtures:
        return BetaMixtures(_blended(population, counts.total, levels), *probes)

    rough = of_probes((0, 0))
    x = rough.centre + rough.width * np.sinh(np.linspace(-3, 3, 11))[:, None]
    settled = refined(lambda levels: of_probes(levels).cdf(x))
    return _blended(population, counts.total, settled.levels)
