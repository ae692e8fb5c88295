"""The directions along which draws are scored, and which of them the gradient finds suspect.

Each parameter moves alone. One that is correlated also moves with the others following it, as
their regression on it says: under a normal posterior that gives its marginal score.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from conjugacy.core.arrays import Array, sd

_DRAWS_PER_PARAMETER, _MOST_PAIRED = 8, 2000
_LEAST_EXPLAINED = 0.15
_BATCH = 20


@dataclass(frozen=True)
class Direction:
    """A coordinate that moves `alone`, or with the others following."""

    coordinate: int
    alone: bool


class Directions:
    """Those of positions with shape (chain, draw, size), in which the `movable` ones may move."""

    def __init__(self, positions: Array, movable: Array) -> None:
        self._movable, self._size = np.flatnonzero(movable), positions.shape[-1]
        self._chains = positions.shape[0]
        flat = positions.reshape(-1, self._size)[:, movable]
        spread = sd(flat)
        self._spread = np.where(spread > 0, spread, 1.0)
        self._standard = (flat - flat.mean(axis=0)) / self._spread
        count, self._alone = flat.shape[1], self._standard
        self._tightness, self._correlation = np.ones(count), np.empty((0, count))
        self._followed = np.array([], dtype=int)
        if 1 < count <= min(len(flat) / _DRAWS_PER_PARAMETER, _MOST_PAIRED):
            self._correlation = self._standard.T @ self._standard / len(flat)
            precision = np.linalg.inv(self._correlation + 1e-12 * np.eye(count))
            self._tightness = np.sqrt(np.abs(np.diagonal(precision)))
            self._alone = self._standard @ precision / self._tightness
            explained = 1 - self._tightness**-2
            self._followed = np.flatnonzero(explained > _LEAST_EXPLAINED + count / len(flat))
        self.all = [Direction(int(j), True) for j in self._movable]
        self.all += [Direction(int(j), False) for j in self._movable[self._followed]]

    def vectors(self, direction: Direction) -> Array:
        """For each draw, a vector of about one conditional sd. Shape (draws, size).

        A direction fitted to the very draws that it scores would make them look too wide, so each
        half of a chain takes its direction from the other halves.
        """
        j = int(np.searchsorted(self._movable, direction.coordinate))
        vectors = np.zeros((len(self._standard), self._size))
        if direction.alone:
            vectors[:, direction.coordinate] = self._spread[j] / self._tightness[j]
            return vectors
        length = len(vectors) // self._chains
        early = np.arange(len(vectors)) % length < length // 2
        for scored in (early, ~early):
            others = self._standard[~scored] - self._standard[~scored].mean(axis=0)
            slopes = others.T @ others[:, j] / max(others[:, j] @ others[:, j], 1e-300)
            slopes[j] = 1  # even if the draws never move
            vectors[np.ix_(scored, self._movable)] = slopes * self._spread
        return vectors

    def suspicion(self, gradients: Array) -> Array:
        """For each direction, the largest t statistic of Stein's identity, E[f′ + f·(log p)′] = 0.

        It only ranks the directions: heavy tails and jumps in a density upset it. Gorham and
        Mackey (2015) use the identity in the same way, to measure the quality of a sample.
        """
        scaled = np.nan_to_num(gradients[:, self._movable] * self._spread, posinf=0, neginf=0)
        scaled = np.clip(scaled, -1e100, 1e100)
        x = np.concatenate([self._alone, self._standard[:, self._followed]], axis=1)
        along = [scaled / self._tightness, scaled @ self._correlation[self._followed].T]
        g = np.concatenate(along, axis=1)
        found = np.maximum(_t(g), _t(1 + x * g))
        for side in (-1, 1):
            tail = expit(3 * (side * x - 2))
            found = np.maximum(found, _t(3 * side * tail * (1 - tail) + tail * g))
        for phase in (0, np.pi / 2):
            found = np.maximum(found, _t(2 * np.cos(2 * x + phase) + np.sin(2 * x + phase) * g))
        if (count := scaled.shape[1]) <= _MOST_PAIRED:
            others = np.clip(self._standard, -3, 3)
            pairs = scaled.T @ others / np.sqrt((scaled**2).T @ others**2 + 1e-300)
            np.fill_diagonal(pairs, 0)
            # There are many pairs, and their statistics make no allowance for autocorrelation.
            found[:count] = np.maximum(found[:count], np.abs(pairs).max(axis=1) / 1.5)
        return np.asarray(found)


def _t(terms: Array) -> Array:
    """|mean| / its error, from batches of consecutive draws, for each column."""
    size = min(_BATCH, len(terms) // _BATCH)
    batches = terms[: len(terms) // size * size].reshape(-1, size, terms.shape[1]).mean(axis=1)
    return np.asarray(
        np.abs(batches.mean(axis=0)) * np.sqrt(len(batches)) / (batches.std(axis=0) + 1e-150)
    )
