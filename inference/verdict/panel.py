"""The normal scores of all draws, side by side, with the names that findings need."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict.autocorrelation import EffectiveSampleSize, effective_sample_size
from conjugacy.models.distributions.distribution import ParameterSpace

BINS = 100


@dataclass(frozen=True)
class Column:
    """What one series of scores stands for. `given` is empty for a parameter on its own."""

    variable: str
    entry: int
    given: str

    def name(self, space: ParameterSpace) -> str:
        return space.entry_name(self.variable, self.entry)


@dataclass(frozen=True, eq=False)
class ScorePanel:
    """`z` has shape (S, chain, draw). For exact draws it is standard normal throughout.

    The first `joint` series are also independent, and together fix the whole posterior. The rest
    are marginal scores, which add power and show a fault where the user would look for it.
    Where chance has a part in the scores, `again` is a second scoring of the same draws.
    """

    z: Array
    columns: list[Column]
    joint: int
    pools: dict[str, Array]
    again: Array | None = None

    @property
    def total(self) -> int:
        """Draws in all chains."""
        return int(self.z[0].size)

    @property
    def planned(self) -> int:
        """The number of series that share the false-alarm rate."""
        return len(self.z)

    def without(self, variables: list[str]) -> "ScorePanel":
        """The series of all other variables."""
        kept = [j for j, column in enumerate(self.columns) if column.variable not in variables]
        if len(kept) == len(self.z):
            return self
        return ScorePanel(self.z[kept], [self.columns[j] for j in kept], len(kept), {})

    @cached_property
    def location_ess(self) -> EffectiveSampleSize:
        return effective_sample_size(self.z)

    @cached_property
    def scale_ess(self) -> EffectiveSampleSize:
        parts = [effective_sample_size(z**2) for z in in_blocks(self.z)]
        return EffectiveSampleSize(*np.hstack([(part.size, part.df) for part in parts]))

    @cached_property
    def fidelity(self) -> tuple[Array, Array]:
        """The part of a shift, and of an error in scale, that chance leaves in each series."""
        if self.again is None:
            return np.ones(len(self.z)), np.ones(len(self.z))
        # Under the posterior these are the correlations between the two scorings.
        location, scale = (
            1 - ((self.z**power - self.again**power) ** 2).mean(axis=(1, 2)) / (2 * power)
            for power in (1, 2)
        )
        return np.clip(location, 0, 1), np.clip(scale, 0, 1)

    @cached_property
    def bins(self) -> Array:
        """Which percentile of the exact posterior each draw falls in."""
        levels = (np.minimum(ndtr(z) * BINS, BINS - 1) for z in in_blocks(self.z))
        return np.concatenate([level.astype(np.uint8) for level in levels])

    @cached_property
    def histograms(self) -> Array:
        """The share of draws in each percentile, shape (S, BINS)."""
        return np.stack([np.bincount(b.ravel(), minlength=BINS) for b in self.bins]) / self.total


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalPanel(ScorePanel):
    """Scores along some of `directions` lines. They are not independent of each other.

    `coordinates` holds the draws' own ranks, as normal scores, and `columns` names those last.
    A series that moves one coordinate alone is independent of all others: `moved` has its number,
    or else −1. Of each chain's draws, one in `stride` was scored.
    """

    coordinates: ScorePanel
    moved: Array
    directions: int
    stride: int

    @property
    def planned(self) -> int:
        return self.directions


def in_blocks(series: Array) -> list[Array]:
    """Views of a few series at a time, so that work on thousands needs no copy of them all."""
    return [series[rows] for rows in blocks(len(series), 500)]


def rank_scores(series: Array) -> Array:
    """The normal scores of the ranks within each row."""
    from scipy.stats import rankdata

    return np.asarray(ndtri((rankdata(series, axis=1) - 0.5) / series.shape[1]))


def tie_breaker(draws: Draws) -> np.random.Generator:
    """Chance only places a draw within a cell. The draws seed it, so that verdicts repeat."""
    first = (np.ascontiguousarray(values[:, :20]) for values in draws.values.values())
    return np.random.default_rng([zlib.crc32(part) for part in first])
