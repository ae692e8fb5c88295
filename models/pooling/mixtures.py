"""The distribution of each group's value: a mixture of Betas or of Gammas over the population."""

from dataclasses import replace

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.tabulated import Axis, Table
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.hierarchical.mixture import Levels, QuadratureMixture, refined
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.pooling.distinct import Conjugates, DistinctGroups

# A normal score beyond which a population carries no weight.
_FAR = 7.5


class GroupMixtures:
    """For each of G pairs of counts, x given the population, mixed over populations.

    The pairs are of the same kind as `counts`, but need not be among them.
    """

    def __init__(
        self, counts: DistinctGroups, mixture: QuadratureMixture, first: Array, second: Array
    ) -> None:
        self.kind, self.mixture, self.first, self.second = counts.kind, mixture, first, second
        self.alpha, self.beta = counts.shapes(mixture.nodes)
        self._at_centre = np.empty((len(first), len(mixture.weights)))
        parts = blocks(len(first), 1 + 20_000 // len(mixture.weights))
        surveys = np.hstack(list(in_threads(self._survey, parts)))
        low, high, self.centre, self.width, self._least_curvature = surveys
        self.axis = Axis.between(low, high, self.centre, 6 * self.width / (1 + 2 * self.width))

    def _components(self, part: slice) -> Conjugates:
        return self.kind(self.alpha + self.first[part, None], self.beta + self.second[part, None])

    def _survey(self, part: slice) -> Array:
        """The ends, the centre, the width and the least curvature of some mixtures."""
        each, log_weights = self._components(part), np.log(self.mixture.weights)
        # The narrowest components need the finest steps, so they have most say in the axis.
        sharpness = self.mixture.weights * each.curvature
        centre = (sharpness * each.peak).sum(axis=1) / sharpness.sum(axis=1)
        self._at_centre[part] = each.log_density(centre[:, None]) + log_weights
        score = np.sqrt(2 * np.maximum(log_weights + 30, 1))
        low, high = each.at_score(-score).min(axis=1), each.at_score(score).max(axis=1)
        width = np.minimum(sharpness.sum(axis=1) ** -0.5, 1.5)
        return np.stack([low, high, centre, width, each.curvature.min(axis=1)])

    def log_density(self, x: Array) -> Array:
        """At points (n, G). Each component's is linear in its two parameters, from the centre."""
        up, down = self.kind.log_terms(x, self.centre)
        terms = np.stack([up.T, down.T, (self.first * up + self.second * down).T], axis=-1)
        shapes = np.stack([self.alpha, self.beta, np.ones(len(self.alpha))])

        def summed(part: slice) -> Array:
            each = terms[part] @ shapes
            each += self._at_centre[part, None]
            return np.asarray(np.exp(np.maximum(each, -500, out=each), out=each).sum(axis=-1))

        parts = blocks(len(terms), 1 + 100_000 // (len(x) * shapes.shape[1]))
        return np.asarray(np.log(np.concatenate(list(in_threads(summed, parts))).T))

    def cdf(self, x: Array) -> Array:
        below, _ = self._components(slice(None)).log_tails(x[..., None])
        return np.asarray(np.exp(below) @ self.mixture.weights)

    def table(self) -> Table:
        # An axis goes far beyond the mass only where a shape is small.
        is_long = self._least_curvature.min() < 2
        axis = self.axis.trimmed(self.log_density) if is_long else self.axis
        return Table.of(self.log_density, axis, 25)


def gauss_populations(
    population: Population[Marginal], counts: DistinctGroups, levels: Levels
) -> QuadratureMixture:
    """For a smooth function of the population, such as a ranking or the CDF of a difference."""
    mixture, most = population.gauss_mixture(levels), [[counts.most_log_strength], [np.inf]]
    return replace(mixture, nodes=np.minimum(mixture.nodes, most))


def _strength_nodes(
    population: Population[Marginal], total: float, step: float
) -> tuple[Array, Array]:
    """log κ and its weights, for data that are worth this `total` strength N.

    As κ grows the components narrow without limit, and no grid in log κ could follow them. But a
    group's distribution is an even function of t = κ^(−½), which is about the groups' sd. So the
    midpoint rule about t = 0 converges geometrically, and needs no κ far beyond N. Its steps are
    even in w = asinh(t √N): even in t near 0, and in log t beyond.
    """
    marks = population.spread_at(np.array([_FAR, 0.5, -0.5, -_FAR]))
    first, below, above, last = np.arcsinh(np.sqrt(total * np.exp(-marks)))
    h = step * min(0.35, above - below)
    w = h * (np.arange(np.floor(first / h), np.ceil(last / h)) + 0.5)
    v = np.log(total) - 2 * np.log(np.sinh(w))
    # |dv/dw| = 2 / tanh w.
    return v, special.softmax(population.spread.log_density(v, ONLY) - np.log(np.tanh(w)))


def _blended(
    population: Population[Marginal], counts: DistinctGroups, levels: Levels
) -> QuadratureMixture:
    """Populations so close together that their components blend into a smooth density."""
    v, weights = _strength_nodes(population, counts.total + 1, 0.75 ** levels[0])
    # The sd of the population's mean given κ, over that of a new group.
    centres, sds = (population.location_at(v, 0.0, derivative) for derivative in (0, 1))
    ratios = sds * np.sqrt(counts.kind(*counts.shapes(Outer(v, centres))).curvature)
    # For each κ, even steps in the normal score of the mean, no longer than either sd.
    steps = 0.8 ** levels[1] / np.hypot(1, ratios)
    sides = (_FAR // steps).astype(int)
    row = np.repeat(np.arange(len(v)), 2 * sides + 1)
    scores = steps[row] * np.concatenate([np.arange(-side, side + 1) for side in sides])
    nodes = np.array([v[row], population.location_at(v[row], scores)])
    return QuadratureMixture.of(nodes, weights[row] * steps[row] * np.exp(-(scores**2) / 2))


def settled_mixture(population: Population[Marginal], counts: DistinctGroups) -> QuadratureMixture:
    """The coarsest that a finer one agrees with, on a new group and on the extreme ones."""
    gaps, precisions = counts.residuals(Outer(*population.from_normal((0.0, 0.0))))
    scores = gaps * np.sqrt(precisions)
    extremes = np.unique([scores.argmin(), scores.argmax(), counts.sizes.argmax()])
    probes = [np.append(each[extremes], 0) for each in (counts.first, counts.second)]

    def of_probes(levels: Levels) -> GroupMixtures:
        return GroupMixtures(counts, _blended(population, counts, levels), *probes)

    rough = of_probes((0, 0))
    x = rough.centre + rough.width * np.sinh(np.linspace(-3, 3, 11))[:, None]
    settled = refined(lambda levels: of_probes(levels).cdf(x))
    return _blended(population, counts, settled.levels)
