"""Class densities, Student-t or Gaussian, evaluated on many rows. Every prediction starts here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array, diagonal, inverse_factor, log_determinant
from conjugacy.core.rows import Rows
from conjugacy.core.threads import blocks, in_threads
from conjugacy.core.wording import quoted
from conjugacy.models.distributions.normal_inverse_wishart.parameters import of_features, root_of
from conjugacy.models.distributions.special import HALF_LOG_2PI, log_rising
from conjugacy.models.gaussian_classes import fused

_CELLS_PER_CHUNK = 65_536  # stays in a core's own cache
_CELLS_PER_BLOCK = 131_072


def student_log_constant(df: Array, size: int) -> Array:
    """log Γ((df + p)/2) − log Γ(df/2) − (p/2) log π, for p = size."""
    return np.asarray(log_rising(df / 2, size / 2) - size / 2 * np.log(np.pi))


def by_pattern(cells: Array) -> Iterator[tuple[Array, Array]]:
    """The positions of the rows that lack the same cells, and the mask of the cells present."""
    absent = np.isnan(cells)
    incomplete = absent.any(axis=1)
    if not incomplete.all():
        yield np.flatnonzero(~incomplete), np.ones(cells.shape[1], dtype=bool)
    rows = np.flatnonzero(incomplete)
    if len(rows):
        packed = np.packbits(absent[rows], axis=1)
        order = np.lexsort(packed.T)
        starts = np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1)) + 1
        for alike in np.split(rows[order], starts):
            yield alike, ~absent[alike[0]]


def probabilities(joint: Array) -> Array:
    """The softmax of log p(k, x) of shape (K, n), in place."""
    joint -= joint.max(axis=0)
    np.exp(joint, out=joint)
    joint *= 1 / joint.sum(axis=0)
    return joint


@dataclass(frozen=True, eq=False)
class Densities:
    """One density per class, of q = weight_k (x − location_k)ᵀ matrix⁻¹ (x − location_k).

    It is proportional to exp(−q/2) if `df` is None, and else to (1 + q)^(−(df + p)/2) in each
    block. Shapes: location (K, F, p), matrix (B, F, p, p), weight (K,), df (K,). `root` is the
    Cholesky factor of the matrix, where it is known more precisely than the matrix itself.
    """

    location: Array
    matrix: Array
    weight: Array
    df: Array | None
    root: Array | None = None

    def marginal(self, kept: Array) -> "Densities":
        """The densities of some of the features. A Student-t keeps its degrees of freedom.

        See Kotz and Nadarajah (2004), chapter 1.
        """
        if kept.all():
            return self
        location, matrix = of_features(self.location, self.matrix, kept)
        return replace(self, location=location, matrix=matrix, root=root_of(self.root, kept))

    @property
    def dense(self) -> Array:
        """The matrices whole, shape (B, d, d)."""
        blocks = self.matrix.shape[1]
        return self.matrix[:, 0] if blocks == 1 else self.matrix[..., 0] * np.eye(blocks)

    def projected(self, origin: Array, axes: Array, are_columns: bool) -> "Densities":
        """The densities of (x − origin) @ axes. Independent features stay so only as columns."""
        location = (self.location.reshape(len(self.location), -1) - origin) @ axes
        matrix = axes.T @ self.dense @ axes
        if are_columns and self.location.shape[-1] == 1:
            location, matrix = location[..., None], diagonal(matrix)[..., None, None]
        else:
            location, matrix = location[:, None], matrix[:, None]
        return replace(self, location=location, matrix=matrix, root=None)

    def evaluate(
        self, rows: Rows, used: Array, log_shares: Array, finish: Callable[[Array], Array]
    ) -> Array:
        """finish(log p(k, x) of shape (K, n)) for blocks of n rows, joined on the last axis.

        Only the `used` columns count, and of those only the cells that are not NaN.
        """
        values, whole = rows.values, self.marginal(used)
        classes = len(self.location)
        result = np.empty((*finish(np.zeros((classes, 1))).shape[:-1], len(values)))
        size = max(256, _CELLS_PER_BLOCK // max(classes, values.shape[1] // 2))
        pays = fused.pays_to_predict(len(values), whole.matrix.shape)
        loop = whole.fused(log_shares) if pays else None

        def work(block: slice) -> None:
            cells = values[block] if used.all() else values[block][:, used]
            with np.errstate(all="ignore"):
                if loop is not None and finish is probabilities:
                    if loop(cells, True, result, block.start):
                        return
                elif loop is not None:
                    joint = np.empty((classes, len(cells)))
                    if loop(cells, False, joint, 0):
                        result[..., block] = finish(joint)
                        return
                logs = whole.log_density(cells)
                if not np.isfinite(logs.sum()):
                    rows.refuse_infinite(block)
                    whole.mend_incomplete(cells, logs)
                    _refuse_overflow(logs, rows, block)
                result[..., block] = finish(logs + log_shares[:, None])

        for _ in in_threads(work, blocks(len(values), size if loop is None else 2 * size)):
            pass
        return result

    def fused(self, log_shares: Array) -> Callable[[Array, bool, Array, int], bool]:
        """`log_density` plus the shares as one compiled loop, for rows that are complete."""
        from conjugacy.models.gaussian_classes.fused.densities import GROUP, evaluate

        classes, features, size = self.location.shape
        if size == 1:
            centre, anchors, weight = np.zeros(features), self.location[..., 0], np.ones(classes)
            whiten = np.sqrt(self.weight[:, None] / self.matrix[..., 0, 0])[:, None]
        else:
            (centre, whiten, anchors), weight, pad = self._whitening, self.weight, -size % GROUP
            whiten = np.pad(whiten, ((0, 0), (0, pad), (0, pad)))
            anchors = np.pad(anchors, ((0, 0), (0, pad)))
        exponent = np.full(classes, -0.5) if self.df is None else -(self.df + size) / 2
        terms = np.column_stack([weight, exponent, self._constant + log_shares])
        centre, whiten, anchors, terms = (
            np.require(part, float, ["C", "W"]) for part in (centre, whiten, anchors, terms)
        )
        student = self.df is not None
        return lambda cells, normalise, out, start: evaluate(
            np.asarray(cells, float), centre, whiten, anchors, terms, student, normalise, out, start
        )

    def mend_incomplete(self, cells: Array, logs: Array) -> None:
        for chosen, present in by_pattern(cells):
            if not present.all():
                logs[:, chosen] = self.marginal(present).log_density(cells[chosen][:, present])

    @cached_property
    def _factor(self) -> Array:
        return np.linalg.cholesky(self.matrix) if self.root is None else self.root

    @cached_property
    def _constant(self) -> Array:
        blocks, size = self.location.shape[1:]
        kind = -size * HALF_LOG_2PI if self.df is None else student_log_constant(self.df, size)
        volume = log_determinant(self._factor).sum(axis=-1)
        return np.asarray(blocks * (kind + size / 2 * np.log(self.weight)) - volume / 2)

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        """A centre (d,), matrices L⁻¹ (B, d, d), and the whitened locations (K, d)."""
        # The median, without np.median's overhead, which shows in small calls.
        ordered, middle = np.sort(self.location[:, 0], axis=0), len(self.location) // 2
        centre = (ordered[middle] + ordered[-1 - middle]) / 2
        whiten = inverse_factor(self._factor[:, 0])
        return centre, whiten, np.matvec(whiten, self.location[:, 0] - centre)

    @cached_property
    def _affine(self) -> Array:
        """(K, d, d + 1): takes a centred row and a 1 to each class's whitened offset."""
        _, whiten, anchors = self._whitening
        matrices = np.broadcast_to(whiten, (len(anchors), *whiten.shape[1:]))
        return np.concatenate([-anchors[..., None], matrices], axis=-1)

    def log_density(self, cells: Array) -> Array:
        """Shape (K, n), for complete rows."""
        if not cells.shape[1]:
            return np.zeros((len(self.location), len(cells)))
        size = self.location.shape[-1]
        if size == 1:
            logs = self._independent_terms(cells)
        else:
            logs = self.distances(cells)
            logs *= self.weight[:, None]
            if self.df is not None:
                np.log1p(logs, out=logs)
        logs *= -0.5 if self.df is None else -(self.df[:, None] + size) / 2
        logs += self._constant[:, None]
        return logs

    def log_terms(self, cells: Array) -> Array:
        """The log density of each cell, shape (n, K, F), for independent Student-t features."""
        assert self.df is not None
        precision, df = self.weight[:, None] / self.matrix[..., 0, 0], self.df[:, None]
        q = (cells[:, None] - self.location[..., 0]) ** 2 * precision
        height = student_log_constant(df, 1) + np.log(precision) / 2
        return np.asarray(height - (df + 1) / 2 * np.log1p(q))

    def distances(self, cells: Array) -> Array:
        """Squared Mahalanobis distances, shape (K, n)."""
        centre, whiten, anchors = self._whitening
        classes, width = anchors.shape
        distances = np.empty((classes, len(cells)))
        lengths = np.vecdot(anchors, anchors)[:, None]
        # Expanding the square saves K products, but cancels when classes lie far apart.
        expand = len(whiten) == 1 and lengths.max() < 1e4
        size = max(256, _CELLS_PER_CHUNK // (width * (2 if expand else classes)))
        # Rows run along the last axis, so every loop below is long and contiguous.
        columns = np.ones((width + 1, min(size, len(cells))))
        for block in blocks(len(cells), size):
            chunk = columns[:, : block.stop - block.start]
            np.subtract(cells[block].T, centre[:, None], out=chunk[1:])
            if expand:
                white = whiten[0] @ chunk[1:]
                own = np.einsum("jn,jn->n", white, white)
                distances[:, block] = (own + lengths) - (2 * anchors) @ white
            else:
                white = (self._affine.reshape(-1, width + 1) @ chunk).reshape(classes, width, -1)
                np.einsum("kjn,kjn->kn", white, white, out=distances[:, block])
        return distances

    def _independent_terms(self, cells: Array) -> Array:
        """Σ q or Σ log(1 + q) over features that are each a block of their own: shape (K, n)."""
        inverse_widths = np.sqrt(self.weight[:, None, None] / self.matrix[..., 0])
        terms = np.empty((len(self.location), len(cells)))
        for block in blocks(len(cells), max(256, _CELLS_PER_CHUNK // 2 // cells.shape[1])):
            columns = np.ascontiguousarray(cells[block].T, dtype=float)
            for k, location in enumerate(self.location):
                q = columns - location
                q *= inverse_widths[k]
                q *= q
                terms[k, block] = q.sum(axis=0) if self.df is None else _sum_of_log1p(q, self.df[k])
        return terms


def _sum_of_log1p(q: Array, df: float) -> Array:
    """One logarithm of a product serves all features, where its rounding and range allow."""
    if df < 1e6:
        total = np.log((q + 1).prod(axis=0))
        if not np.isinf(total).any():
            return np.asarray(total)
    return np.asarray(np.log1p(q).sum(axis=0))


def _refuse_overflow(logs: Array, rows: Rows, block: slice) -> None:
    overflowed = ~np.isfinite(logs).all(axis=0)
    if overflowed.any():
        row = overflowed.argmax()
        raise ValueError(
            f"Row {quoted(rows.index[block][row])} lies over 1e150 standard deviations from a "
            "class, which overflows. If a huge number marks a missing value, use NaN."
        )
