"""The usual causes of wrong draws, each known by its own signs.

A cause is a likely story and no test. It is sought only if draws do not pass, and never changes
a verdict.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, sd
from conjugacy.core.wording import joined, number
from conjugacy.inference.mcmc.draws import Draws
from conjugacy.inference.verdict import words
from conjugacy.inference.verdict.autocorrelation import effective_sample_size
from conjugacy.inference.verdict.findings import Finding
from conjugacy.inference.verdict.panel import ScorePanel, rank_scores
from conjugacy.models.distributions.distribution import Distribution, ParameterSpace
from conjugacy.models.distributions.marginals import marginal_entry
from conjugacy.models.distributions.supports import Interval, Positive, Real, Unit

_MOST_ENTRIES, _MOST_SCALES = 300, 20
_SETTLED, _WELL_MIXED, _ENOUGH = 20, 100, 400
_NECK_CORRELATION, _NECK_RATIO = 0.6, 3.0


@dataclass(frozen=True)
class Diagnosis:
    """A likely `cause`, such as "funnel", with what shows it and what to do."""

    cause: str
    parameter: str
    message: str

    @property
    def is_sure(self) -> bool:
        """Other mistakes can give draws that are just like those of the two that are not."""
        return self.cause not in ("missing Jacobian", "narrow fit")

    @property
    def remedy(self) -> str:
        return words.REMEDIES[self.cause]


@dataclass(frozen=True, eq=False)
class Signs:
    """`stays` is each chain's longest run of one value, where that is too long.

    `supports` are those of the variables that a sampler transforms entry by entry. `narrow` has the
    ratio of sds of each parameter that is too narrow, if the draws are those of a normal fit.
    """

    draws: Draws
    space: ParameterSpace
    panel: ScorePanel
    findings: tuple[Finding, ...]
    stays: Mapping[int, int]
    supports: Mapping[str, Real]
    narrow: Mapping[str, float]

    def diagnoses(self) -> tuple[Diagnosis, ...]:
        apart = next(self._switched_labels(), None) or next(self._separate_modes(), None)
        of_the_model = self._narrow_fit() or next(self._lost_jacobian(), None)
        found = [apart or self._missed_mode(), None if apart or self.narrow else self._funnel()]
        found += [self._stuck_chain(), None if any(found) or self._stuck else of_the_model]
        return tuple(each for each in found if each)

    @cached_property
    def _entries(self) -> dict[str, Array]:
        """The draws (chain, draw) of each entry that moves, by name, from every variable."""
        found: dict[str, Array] = {}
        for name, values in self.draws.values.items():
            flat = values.reshape(*self.draws.size, -1).astype(float)
            moving = np.flatnonzero(np.ptp(flat, axis=(0, 1)) > 0)
            if any(column.variable == name for column in self.panel.columns):
                step = 1 + len(moving) // _MOST_ENTRIES
                found |= {self.space.entry_name(name, int(j)): flat[..., j] for j in moving[::step]}
        return found

    @cached_property
    def _series(self) -> Array:
        return np.reshape(list(self._entries.values()), (-1, *self.draws.size))

    @cached_property
    def _ess_within(self) -> Array:
        """Shape (entries, chain). A chain that keeps one value has 0."""
        each = self._series.reshape(-1, self.draws.size[1])
        sizes = effective_sample_size(rank_scores(each)[:, None]).size * (np.ptp(each, axis=1) > 0)
        return np.reshape(sizes, self._series.shape[:2])

    @cached_property
    def _stuck(self) -> dict[int, str]:
        """Each chain that stands still, or that crawls while the others mix, and how it shows."""
        found = {
            chain: words.stay(count, self.draws.size[1]) for chain, count in self.stays.items()
        }
        if len(self._series):
            typical = np.median(self._ess_within, axis=0)
            for chain in np.flatnonzero(typical < _SETTLED / 2).tolist():
                if typical.max() > max(2 * _SETTLED, 10 * typical[chain]):
                    found.setdefault(chain, words.CRAWLS)
        return dict(sorted(found.items()))

    def _stuck_chain(self) -> Diagnosis | None:
        if not self._stuck:
            return None
        return Diagnosis("stuck chain", "", words.stuck(self._stuck, self.draws.size[0]))

    def _separate_modes(self) -> Iterator[Diagnosis]:
        """Two chains that each mix well, and do not overlap. The widest gap comes first."""
        if not len(self._series):
            return
        low, middle, high = np.quantile(self._series, [0.02, 0.5, 0.98], axis=2)
        settled = self._ess_within > _SETTLED
        top, bottom = np.where(settled, low, -np.inf), np.where(settled, high, np.inf)
        with np.errstate(all="ignore"):
            gaps = (top.max(axis=1) - bottom.min(axis=1)) / (high - low).max(axis=1)
        for j in np.argsort(-gaps)[: np.count_nonzero(gaps > 0)]:
            name, chains = list(self._entries)[j], (int(bottom[j].argmin()), int(top[j].argmax()))
            yield Diagnosis("separate modes", name, words.modes(name, chains, middle[j, [*chains]]))

    def _switched_labels(self) -> Iterator[Diagnosis]:
        """Entries that hardly mix as they stand, and mix well once each draw is sorted."""
        groups = {name: values for name, values in self.draws.values.items() if values.ndim > 2}
        scalars = [name for name, values in self.draws.values.items() if values.ndim == 2]
        slow = [name for name in scalars if _least_ess(self.draws.values[name]) < _WELL_MIXED]
        if len(slow) > 1:
            groups[joined(slow)] = np.stack([self.draws.values[name] for name in slow], axis=-1)
        for name, values in groups.items():
            if values[0, 0].size > _MOST_ENTRIES or (ess := _least_ess(values)) > _WELL_MIXED:
                continue
            of_sorted = (_least_ess(np.sort(values, axis)) for axis in range(2, values.ndim))
            if max(of_sorted) > max(_WELL_MIXED, 5 * ess):
                yield Diagnosis("switched labels", name, words.LABELS.format(name=name))

    def _missed_mode(self) -> Diagnosis | None:
        """Beyond the draws, the exact density falls into a valley and rises again."""
        if not (self.findings and isinstance(self.space, Distribution)):
            return None
        name, columns = self.findings[0].parameter, self.panel.columns
        column = next((c for c in columns if not c.given and c.name(self.space) == name), None)
        if column is None or name not in self._entries:
            return None
        every, shape = self.space.marginals()[column.variable], self.space.shape(column.variable)
        marginal, own = marginal_entry(every, shape, column.entry), self._entries[name]
        quantiles = marginal.ppf(np.linspace(0.01, 0.99, 99))
        for end, beyond in ((own.min(), quantiles < own.min()), (own.max(), quantiles > own.max())):
            inside = marginal.logpdf(np.median(own))
            if beyond.any() and marginal.logpdf(end) + 2 < min(
                marginal.logpdf(quantiles[beyond]).max(), inside
            ):
                medians = np.reshape([every.ppf(q) for q in (0.2, 0.8)], (2, -1))
                alike = np.abs(medians - medians[:, [column.entry]]).max(axis=0) < 0.05 * sd(
                    own.ravel()
                )
                if alike.sum() > 1:
                    message = words.ONE_LABELLING.format(name=column.variable)
                    return Diagnosis("switched labels", column.variable, message)
                return Diagnosis("missed mode", name, words.missed_mode(name, beyond.mean()))
        return None

    def _funnel(self) -> Diagnosis | None:
        """A scale that the sampler has trouble with, and effects whose spread follows it."""
        # A stuck chain sets its own values of everything apart from those of the others.
        chains = [c for c in range(self.draws.size[0]) if c not in self._stuck] or slice(None)
        scales = {
            name: variable
            for variable, values in self.draws.values.items()
            for j in range(values[0, 0].size if values[0, 0].size <= 3 else 0)
            if (name := self.space.entry_name(variable, j)) in self._entries
        }
        troubled = [name for name in list(scales)[:_MOST_SCALES] if self._is_troubled(name)]
        necks = [
            (correlation, scale, variable)
            for variable, values in (self.draws.values.items() if troubled else ())
            for scale in troubled
            if scales[scale] != variable
            and (correlation := _squeeze(self._entries[scale][chains], values[chains]))
        ]
        if not necks:
            return None
        correlation, scale, variable = max(necks, key=lambda neck: abs(neck[0]))
        return Diagnosis("funnel", scale, words.funnel(scale, variable, correlation > 0))

    def _is_troubled(self, name: str) -> bool:
        is_missed = any(f.parameter == name and f.problem == "tail missing" for f in self.findings)
        is_slow = _least_ess(self._entries[name]) < min(_ENOUGH, self._entries[name].size / 5)
        return is_missed or is_slow or bool(self.draws.divergences)

    def _narrow_fit(self) -> Diagnosis | None:
        if not (self.narrow and self.findings):
            return None
        name = min(self.narrow, key=lambda name: self.narrow[name])
        return Diagnosis(
            "narrow fit",
            name,
            words.NARROW_FIT.format(name=name, ratio=number(self.narrow[name], 2)),
        )

    def _lost_jacobian(self) -> Iterator[Diagnosis]:
        """Weighting the draws by a transform's Jacobian, with nothing tuned, mends their scores."""
        z, named = self.panel.z, [finding.parameter for finding in self.findings[:4]]
        stride = -(-self.draws.size[1] // z.shape[2])
        logs = {
            name: support.log_derivative(
                support.unconstrain(self.draws.values[name][:, ::stride].astype(float))
            )
            for name, support in self.supports.items()
            if type(support) in (Positive, Unit, Interval) and name in self.draws.values
        }
        scalars = sum(each for each in logs.values() if each.ndim == 2)
        for j, column in enumerate(self.panel.columns[: len(z)]):
            if column.variable not in logs or (name := column.name(self.space)) not in named:
                continue
            own = logs[column.variable].reshape(*z.shape[1:], -1)[..., column.entry]
            ess = min(self.panel.location_ess.size[j], self.panel.scale_ess.size[j])
            for power, weights in (
                (1, own),
                (1, scalars + own * (logs[column.variable].ndim > 2)),
                (-1, -own),
            ):
                if own.shape == z[j].shape and _mends(
                    z[j].ravel(), special.softmax(np.ravel(weights)), ess
                ):
                    yield Diagnosis("missing Jacobian", name, words.jacobian(name, power > 0))


def _least_ess(values: Array) -> float:
    """Of the entries of draws (chain, draw, ...) that move."""
    flat = values.reshape(*values.shape[:2], -1)
    moving = flat[..., np.ptp(flat, axis=(0, 1)) > 0].reshape(values.shape[0] * values.shape[1], -1)
    if not moving.size:
        return np.inf
    return float(
        effective_sample_size(rank_scores(moving.T).reshape(-1, *values.shape[:2])).size.min()
    )


def _squeeze(scale: Array, effects: Array) -> float:
    """The correlation of a scale with the spread of some effects, if it makes a neck, or else 0."""
    values = effects.reshape(scale.size, -1).astype(float)
    offsets = values - np.median(values, axis=0)
    if values.shape[1] > 3:
        # In the neck they gather at one point, which may be their mean or their own medians.
        spreads = np.minimum(offsets.std(axis=1), values.std(axis=1))
    else:
        spreads = np.abs(offsets).mean(axis=1)
    along, across = rank_scores(np.array([scale.ravel(), spreads]))
    if not ((along > 1).any() and (along < -1).any()):
        return 0.0
    narrow, wide = sorted(np.median(spreads[side * along > 1]) for side in (-1, 1))
    correlation = float(np.mean(along * across))
    return correlation * bool(abs(correlation) > _NECK_CORRELATION and wide > _NECK_RATIO * narrow)


def _mends(scores: Array, weights: Array, ess: float) -> bool:
    """Whether weights take nearly all the error from the mean and the spread of normal scores."""
    moments = np.array([scores, (scores**2 - 1) / np.sqrt(2)])
    before, after = (
        float(np.sum((moments @ w) ** 2)) for w in (np.full(len(scores), 1 / len(scores)), weights)
    )
    chance = 6 * len(scores) * float(weights @ weights) / ess
    return after < min(max(0.05 * before, chance), 0.4 * before) and before * ess > 12


def is_normal_fit(coordinates: Array) -> bool:
    """Whether series (S, chain, draw) are independent and normal, as a variational fit's are."""
    flat, count = coordinates.reshape(len(coordinates), -1), coordinates[0].size
    if not (np.isfinite(flat).all() and np.ptp(flat, axis=1).all()):
        return False
    z = (flat - flat.mean(axis=1, keepdims=True)) / sd(flat.T)[:, None]
    signs = [
        (z[:, 1:] * z[:, :-1]).mean(axis=1),
        (z**3).mean(axis=1) / 6**0.5,
        ((z**4).mean(axis=1) - 3) / 24**0.5,
    ]
    return bool(np.abs(signs).max() * np.sqrt(count) < 3 + np.sqrt(2 * np.log(3 * len(z))))
