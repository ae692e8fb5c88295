"""Whether the chains are fit to be judged at all."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from conjugacy.core.arrays import Array
from conjugacy.core.wording import counted, percent
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict import words
from conjugacy.inference.verdict.autocorrelation import effective_sample_size, split_r_hat
from conjugacy.inference.verdict.panel import ScorePanel, in_blocks
from conjugacy.inference.verdict.rounding import Precisions
from conjugacy.models.distributions.distribution import ParameterSpace
from conjugacy.models.distributions.marginals import LARGEST_SCORE

LEAST_DRAWS = 50
_LEAST_ESS_TO_FAIL, _LEAST_ESS_TO_PASS = 100, 400
_LONGEST_STAY = 50
# How often each test of the chains' agreement may hold back a pass from right draws.
_BY_CHANCE = 0.001
_MOST_INTERLEAVED, _MOST_PRINTED = 64, 1000


@dataclass(frozen=True)
class Health:
    """`faults` void the tests. `doubts` still allow a failure, but no pass.

    `caveats` only lower the power. `stays` has the longest run of one value, of each chain that is
    stuck. Draws are misread if their order is not that in which they were made. `symptoms` are
    the faults and doubts that come of poor mixing.
    """

    faults: list[str]
    doubts: list[str]
    ess: float
    r_hat: float
    caveats: list[str]
    stays: dict[int, int]
    is_misread: bool
    symptoms: list[str]


def too_short(draws: Draws) -> str | None:
    """Why the chains cannot be judged, if they are too short."""
    chains, length = draws.size
    if length >= LEAST_DRAWS:
        return None
    hint = "Are the chain and draw axes swapped?" if chains > length else "Run longer chains."
    return f"Chains of {counted(length, 'draw')} are too short to judge. {hint}"


def examine(
    panel: ScorePanel, space: ParameterSpace, draws: Draws, precisions: Precisions
) -> Health:
    """Look for stuck, copied, slow, disagreeing, divergent and coarsely rounded chains."""
    health = _Examination(panel, space)
    stays, is_misread = health.of_movement(draws)
    ess, r_hat = health.of_mixing(), health.of_agreement()
    health.of_divergences(draws.divergences)
    symptoms = [*health.faults, *health.doubts]
    health.of_rounding(precisions)
    return Health(
        health.faults, health.doubts, ess, r_hat, health.caveats, stays, is_misread, symptoms
    )


class _Examination:
    """Each method looks for one kind of trouble, and adds what it finds to the lists."""

    def __init__(self, panel: ScorePanel, space: ParameterSpace) -> None:
        self._panel, self._space = panel, space
        self._sizes = np.minimum(panel.location_ess.size, panel.scale_ess.size)
        self.faults, self.doubts, self.caveats = list[str](), list[str](), list[str]()

    def _name(self, series: np.integer) -> str:
        return self._panel.columns[int(series)].name(self._space)

    def of_movement(self, draws: Draws) -> tuple[dict[int, int], bool]:
        panel, stays = self._panel, _longest_stays(self._panel)
        misread = _copied_chains(panel.z) or _repeats(panel, draws) or _interleaved(panel.z)
        # A Metropolis chain rests by chance for a few times its usual wait.
        rates = np.array([np.count_nonzero(np.diff(z)) / z.size for z in panel.z])[:, None]
        is_odd = (stays * rates > 0.8 * _LONGEST_STAY) | (stays > draws.size[1] / 10)
        longest = np.where(is_odd & (stays >= _LONGEST_STAY), stays, 0).max(axis=0)
        stuck = {chain: int(stay) for chain, stay in enumerate(longest) if stay}
        if stays.max() >= _LONGEST_STAY:
            name = self._name(stays.max(axis=1).argmax())
            self.faults.append(words.STUCK.format(name=name, draws=stays.max()))
        elif misread:
            self.faults.append(misread)
        return stuck, bool(misread)

    def of_mixing(self) -> float:
        """The least effective sample size. Vehtari and others (2021) ask for 400."""
        if (ess := float(self._sizes.min())) < _LEAST_ESS_TO_PASS:
            name = self._name(self._sizes.argmin())
            (self.faults if ess < _LEAST_ESS_TO_FAIL else self.doubts).append(
                words.SLOW.format(name=name, ess=int(ess), needed=_LEAST_ESS_TO_PASS)
            )
        return ess

    def of_agreement(self) -> float:
        """The largest R-hat, of the scores and of their squares."""
        chance = _BY_CHANCE / len(self._panel.z)
        parts = [
            np.maximum(_disagreement(z, chance), _disagreement(z**2, chance, skewed=True))
            for z in in_blocks(self._panel.z)
        ]
        r_hat, excess = np.hstack(parts)
        if (excess > 1).any():
            name, worst = self._name(excess.argmax()), min(r_hat[excess.argmax()], 99)
            self.doubts.append(words.DISAGREEING.format(name=name, r_hat=worst))
        return float(r_hat.max())

    def of_divergences(self, count: int | None) -> None:
        if count:
            (self.faults if count > 0.01 * self._panel.total else self.doubts).append(
                words.DIVERGENT.format(divergences=counted(count, "divergence"))
            )

    def of_rounding(self, precisions: Precisions) -> None:
        kept = np.minimum(*self._panel.fidelity) ** 2
        if kept.min() < 0.9:
            name = self._name(kept.argmin())
            precision = precisions[self._panel.columns[kept.argmin()].variable]
            coarse = any(each.is_coarse for each in precisions.values())
            if coarse and (self._sizes * kept).min() < _LEAST_ESS_TO_PASS:
                self.doubts.append(words.TOO_ROUNDED.format(name=name, precision=precision))
            else:
                lost = percent(min(1 - kept.min(), 0.99), 2)
                self.caveats.append(words.ROUNDED.format(name=name, precision=precision, lost=lost))


def _disagreement(series: Array, level: float, skewed: bool = False) -> Array:
    """R-hat, and how far the chains differ, where over 1 is more than chance allows.

    Chance is measured within the half-chains. Measured across them, it would grow with the very
    difference that it is meant to judge.
    """
    count, chains, length = series.shape
    r_hat = split_r_hat(series)
    halves = series[..., : length // 2 * 2].reshape(count, 2 * chains, -1)
    within = halves - halves.mean(axis=2, keepdims=True)
    # Centring short halves hides a part of their autocorrelation: about one draw's worth in each.
    sizes = np.maximum(effective_sample_size(within).size / (2 * chains) - 3, 1)
    chance = chdtri(2 * chains - 1, level) / (2 * chains - 1) / sizes
    excess = (r_hat - 1) / (np.clip(np.sqrt(1 + chance), 1.01, 1.05) - 1)
    if chains > 1 and not skewed:
        # One chain apart from the rest hardly moves R-hat.
        means = series.mean(axis=2)
        gaps = np.abs(means - means.mean(axis=1, keepdims=True)).max(axis=1)
        errors = within.std(axis=(1, 2)) * np.sqrt((1 - 1 / chains) / (2 * sizes)) + 1e-300
        excess = np.maximum(excess, gaps / errors / -ndtri(level / (4 * chains)))
    return np.stack([r_hat, excess])


def _longest_stays(panel: ScorePanel) -> Array:
    """Shape (S, chain)."""
    z, slack = panel.z, np.zeros((len(panel.z), 1, 1))
    if panel.again is not None:
        slack = np.minimum(8 * np.abs(z - panel.again).mean(axis=(1, 2), keepdims=True), 0.01)
    # Scores at the cut-off are equal although the draws moved.
    same = np.concatenate(
        [
            (np.abs(np.diff(part)) <= allowed)
            & ~np.isin(np.abs(part[..., 1:]), (LARGEST_SCORE, 1e6))
            for part, allowed in zip(in_blocks(z), in_blocks(slack), strict=True)
        ]
    )
    stays = np.ones(z.shape[:2], dtype=int)
    for j, chain in np.argwhere(same.sum(axis=2) >= _LONGEST_STAY - 1):
        stays[j, chain] = np.diff(np.flatnonzero(~np.pad(same[j, chain], 1))).max()
    return stays


def _copied_chains(z: Array) -> str | None:
    """Copies look like independent evidence, and would turn noise into a false failure."""
    chains = z.shape[1]
    # Differences of chains that move together are alike, even if they mix slowly.
    steps = np.diff(np.clip(z[:64], -4, 4), axis=2).swapaxes(0, 1).reshape(chains, -1)
    steps = steps[np.count_nonzero(steps, axis=1) >= LEAST_DRAWS - 1][:512]
    if len(steps) > 1:
        likeness = np.triu(np.abs(np.corrcoef(steps)), 1)
        if likeness.max() > max(0.5, 8 / np.sqrt(steps.shape[1])):
            return words.COPIED
    return None


def _repeats(panel: ScorePanel, draws: Draws) -> str | None:
    """Whole draws that come back later, more often than their rounding explains."""
    fingerprints = np.zeros(draws.size, dtype=np.uint64)
    for values in draws.values.values():
        bits = np.array(values.reshape(*draws.size, -1)[..., :_MOST_PRINTED], float).view(np.uint64)
        weights = np.random.default_rng(0).integers(2**63, size=bits.shape[-1], dtype=np.uint64)
        fingerprints = 31 * fingerprints + ((bits ^ bits >> 32) * (2 * weights + 1)).sum(axis=-1)
    judged = np.pad(np.diff(fingerprints) != 0, ((0, 0), (1, 0)), constant_values=True)
    judged &= (np.abs(panel.z[:_MOST_PRINTED]) < LARGEST_SCORE).any(axis=0)
    if panel.again is not None:
        # Two scorings differ by about the mass of the draw's cell.
        masses = np.minimum(np.abs(panel.z - panel.again)[: panel.joint or None], 1).prod(axis=0)
        judged &= masses * panel.total < 0.05
    visits = fingerprints[judged]
    repeats = len(visits) - len(np.unique(visits))
    if repeats > 0.1 * len(visits) and repeats > 0.01 * panel.total:
        return words.REPEATED.format(share=percent(repeats / len(visits), 2))
    return None


def _interleaved(z: Array) -> str | None:
    """Chains flattened draw by draw hide their autocorrelation at the lag of their number."""
    if z.shape[1] > 1:
        return None
    series = np.clip(z[:64, 0], -4, 4)
    series = np.concatenate([series, series**2])
    series = series - series.mean(axis=1, keepdims=True)
    lags = range(min(_MOST_INTERLEAVED, z.shape[2] // 10) + 1)
    products = np.array([(series[:, k:] * series[:, : z.shape[2] - k]).sum(axis=1) for k in lags])
    sizes = np.abs(products[1:] / np.maximum(products[0], 1e-300))
    jumps = (sizes[2:] - np.maximum.accumulate(sizes)[1:-1]).max(axis=1)
    if jumps.max() > 6 / np.sqrt(z.shape[2]):
        return words.INTERLEAVED.format(chains=jumps.argmax() + 3)
    return None
