"""Whether rows vary more than a constant rate allows, which makes every interval too narrow."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtrit

from conjugacy.core.arrays import Array
from conjugacy.models.gamma_poisson.statistics import Events

_FALSE_ALARMS = 0.005
# Below this ratio of variances, a 95% interval still holds over 92%.
_HARMLESS = 1.2


@dataclass(frozen=True)
class Dispersion:
    """Squared residuals of each group, with their mean and variance if its rate is constant."""

    squares: Array
    expected: Array
    variance: Array
    of_waits: bool

    @property
    def ratio(self) -> float:
        """The variance of the rows over the model's, in all groups together."""
        return float(self.squares.sum() / self.expected.sum())

    def excessive(self) -> Array:
        """Whether each group alone is plainly overdispersed and, last, all of them together."""
        if not (self.squares > _HARMLESS * self.expected).any():
            return np.zeros(len(self.squares) + 1, bool)
        squares, expected, variance = (
            np.append(sums, sums.sum()) for sums in (self.squares, self.expected, self.variance)
        )
        with np.errstate(all="ignore"):
            ratio, degrees = squares / expected, 2 * expected**2 / variance
            if self.of_waits:
                # Squared waits have a long tail, which their logarithm lacks.
                chance = ndtr(-np.log(ratio) * np.sqrt(degrees / 2))
            else:
                # A scaled χ² with the same two moments (Satterthwaite 1946).
                chance = chdtrc(degrees, ratio * degrees)
        tests = np.append(np.full(len(self.squares), 5.0 * np.count_nonzero(self.expected)), 1)
        return np.asarray((chance * tests < _FALSE_ALARMS) & (ratio > _HARMLESS))


def dispersions(seen: Events) -> list[Dispersion]:
    """Of the counts and of the waits, where there are enough rows to tell."""
    kinds = {"counts": _of_counts, "waits": _of_waits}
    found = [measure(seen) for kind, measure in kinds.items() if seen[f"{kind}/rows"].max() > 1]
    return [each for each in found if each.expected.any()]


def _of_counts(seen: Events) -> Dispersion:
    """Pearson's statistic. Given their total the counts are multinomial, which sets its moments.

    The variance is that of Haldane (1937).
    """
    n, events, exposure = (seen[f"counts/{name}"] for name in ("rows", "events", "exposure"))
    judged = (n > 1) & (events > 1)
    with np.errstate(all="ignore"):
        pearson = np.maximum(seen["counts/squares"] * exposure / events - events, 0)
        uneven = exposure * seen["counts/reciprocals"] - n**2 - 2 * n + 2
        moments = pearson, n - 1, 2 * (n - 1) + uneven / events
    squares, expected, variance = (np.where(judged, values, 0) for values in moments)
    return Dispersion(squares, expected, variance, of_waits=False)


def _of_waits(seen: Events) -> Dispersion:
    """Σ (d − θ t)². Its mean is the number of events, however the waits are censored."""
    events, exposure = seen["waits/events"], seen["waits/exposure"]
    judged = (events > 2) & (exposure > 0)
    with np.errstate(all="ignore"):
        rate = events / exposure
        total = events - 2 * rate * seen["waits/ended"] + rate**2 * seen["waits/squares"]
    squares, expected = (np.where(judged, values, 0) for values in (total, events))
    return Dispersion(squares, expected, 4 * expected, of_waits=True)


def inflation(seen: Events) -> Array | None:
    """How many times the model's variance each group's rows have, or None if they suit the model.

    It is that of all groups together, or a group's own if that is plainly more. With few degrees
    of freedom it is raised, so that a 95% interval is as wide as Student's.
    """
    if not (
        found := [(each, over) for each in dispersions(seen) if (over := each.excessive()).any()]
    ):
        return None
    factors = [np.ones(len(seen["counts/rows"]))]
    for each, over in found:
        squares, expected = (np.append(v, v.sum()) for v in (each.squares, each.expected))
        degrees = np.maximum(expected, 1)
        ratios = squares / degrees * (stdtrit(degrees, 0.975) / ndtri(0.975)) ** 2
        factors.append(np.maximum(np.where(over, ratios, 1)[:-1], ratios[-1] if over[-1] else 1))
    return np.asarray(np.max(factors, axis=0))
