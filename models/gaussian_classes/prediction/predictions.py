"""What a fitted Gaussian model says about new rows."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from conjugacy.core.arrays import Array, inverse_factor
from conjugacy.core.counts import Labelled, matched, read_numbers
from conjugacy.core.errors import UndefinedError, warn
from conjugacy.core.labels import position
from conjugacy.core.rows import read_rows
from conjugacy.core.types import Column, Label, Numbers, Table
from conjugacy.core.wording import one_of, quoted
from conjugacy.models.classification.classifier import UNUSUAL_TAIL, Classifier, flags
from conjugacy.models.classification.held_out import HeldOut, rows_to_score
from conjugacy.models.gaussian_classes import presentation
from conjugacy.models.gaussian_classes.closed_form import GaussianFit
from conjugacy.models.gaussian_classes.prediction.densities import (
    Densities,
    by_pattern,
    probabilities,
)
from conjugacy.models.gaussian_classes.prediction.discriminants import discriminant_axes
from conjugacy.models.gaussian_classes.prediction.leave_one_out import held_out_terms
from conjugacy.models.gaussian_classes.prediction.plug_in import (
    Boundary,
    boundary_coefficients,
    sample_densities,
)
from conjugacy.models.gaussian_classes.prediction.tails import odd_columns

type Predictive = Literal["bayes", "map", "mle", "unbiased"]
PREDICTIVES = ("bayes", "map", "mle", "unbiased")


class GaussianClassesFit(GaussianFit, Classifier):
    """The exact posterior of `pi` (class), `mu` (class, feature) and `Sigma`, and its predictions.

    `Sigma` has dimensions (class, feature, feature_2) if full, (feature, feature_2) if shared,
    and (class, feature) if diagonal.

    Methods take X of shape (N, d), matched by column name where both sides have names. NaN cells
    are marginalised exactly. `predictive` is "bayes" for the Student-t posterior predictive, or a
    Gaussian at a point estimate: "map", "mle" (scikit-learn's divisor n) or "unbiased" (the
    textbooks' n − 1 and n − K). `class_priors` replaces the fitted class shares.
    """

    def predict_proba(
        self, X: Table, predictive: Predictive = "bayes", class_priors: Numbers | None = None
    ) -> pd.DataFrame:
        """p(k | x) ∝ p(k) p(x | k), with one column per class and the index of X.

        >>> import conjugacy as cj
        >>> fit = cj.GaussianClasses().fit(*cj.datasets.penguins())
        >>> fit.predict_proba([[39.0, 18.0, 185.0, 3700.0]]).round(2)
           Adelie  Chinstrap  Gentoo
        0     1.0        0.0     0.0
        """
        return self._table_of(*self._scores(X, predictive, class_priors, probabilities))

    def predict_log_proba(
        self, X: Table, predictive: Predictive = "bayes", class_priors: Numbers | None = None
    ) -> pd.DataFrame:
        """log p(k | x), which stays finite where `predict_proba` rounds to 0.

        >>> import conjugacy as cj
        >>> cj.GaussianClasses().fit([0, 1, 5, 6], list("aabb")).predict_log_proba([1e6]).shape
        (1, 2)
        """
        normalised = partial(log_softmax, axis=0)
        return self._table_of(*self._scores(X, predictive, class_priors, normalised))

    def predict(
        self, X: Table, predictive: Predictive = "bayes", class_priors: Numbers | None = None
    ) -> Array:
        """The most probable class of each row, shape (N,). For unequal costs, use `decide`.

        >>> import conjugacy as cj
        >>> cj.GaussianClasses().fit([0, 1, 5, 6], list("aabb")).predict([0.5, 5.5]).tolist()
        ['a', 'b']
        """
        best, _ = self._scores(X, predictive, class_priors, lambda joint: joint.argmax(axis=0))
        return np.asarray(self.classes.to_numpy()[best.astype(np.intp)])

    def log_odds(
        self,
        X: Table,
        first: Label,
        second: Label,
        predictive: Predictive = "bayes",
        class_priors: Numbers | None = None,
    ) -> Array:
        """J(x) = log p(first | x) − log p(second | x), shape (N,).

        >>> import conjugacy as cj
        >>> fit = cj.GaussianClasses().fit([0, 1, 5, 6], list("aabb"))
        >>> (fit.log_odds([2.0, 4.0], "a", "b") > 0).tolist()
        [True, False]
        """
        a, b = self._pair(first, second)
        return self._scores(X, predictive, class_priors, lambda joint: joint[a] - joint[b])[0]

    def log_density(self, X: Table, predictive: Predictive = "bayes") -> Array:
        """log Σ_k p(k) p(x | k), shape (N,). A low value marks a row that belongs to no class.

        Rows compare only if the same cells are missing.

        >>> import conjugacy as cj
        >>> near, far = cj.GaussianClasses().fit([0, 1, 5, 6], list("aabb")).log_density([1, 90])
        >>> bool(near > far)
        True
        """
        every_column = np.ones(len(self.features), dtype=bool)
        return self._scores(X, predictive, None, np.logaddexp.reduce, every_column)[0]

    def boundary(
        self,
        first: Label,
        second: Label,
        predictive: Predictive = "map",
        class_priors: Numbers | None = None,
    ) -> Boundary:
        """The coefficients of the plug-in log odds J(x) = xᵀQx + w·x + c. J = 0 is the boundary.

        Q = (Σ₂⁻¹ − Σ₁⁻¹)/2, w = Σ₁⁻¹μ₁ − Σ₂⁻¹μ₂, and c holds the shares and the determinants.

        >>> import conjugacy as cj
        >>> line = cj.GaussianClasses("shared").fit([0, 1, 5, 6], list("aabb")).boundary("a", "b")
        >>> round(float(-line.constant / line.linear[0]), 6)
        3.0
        """
        one_of("The predictive of a plug-in boundary", predictive, PREDICTIVES[1:])
        pair, used = list(self._pair(first, second)), self._used(predictive)
        densities, width = self.densities(predictive), len(self.features)
        covariances = np.broadcast_to(densities.dense, (len(self.classes), width, width))[pair]
        quadratic, linear = np.zeros((width, width)), np.zeros(width)
        quadratic[np.ix_(used, used)], linear[used], constant = boundary_coefficients(
            self.posterior.means_of(densities.location)[pair][:, used],
            covariances[:, used][:, :, used],
            self.log_shares(predictive, class_priors)[pair],
        )
        return Boundary(first, second, self.features, quadratic, linear, constant)

    def linear_rule(
        self, predictive: Predictive, class_priors: Numbers | None
    ) -> tuple[Array, Array]:
        """Slopes (K, d) and constants (K,) of the classes' scores, under a shared covariance."""
        densities, used = self.densities(predictive), self._used(predictive)
        covariance = densities.matrix[0, 0][np.ix_(used, used)]
        if densities.df is not None:
            covariance = covariance / self.posterior.parameters.marginal(used).nu
        means = densities.location[:, 0, used]
        log_shares = self.log_shares(predictive, class_priors)
        centre, whiten = np.exp(log_shares) @ means, inverse_factor(np.linalg.cholesky(covariance))
        slopes = np.zeros((len(means), len(used)))
        slopes[:, used] = (means - centre) @ whiten.T @ whiten
        return slopes, log_shares - np.vecdot(slopes[:, used], (means + centre) / 2)

    def leave_one_out(self, X: Table, y: Column, *, retune: bool = False) -> pd.DataFrame:
        """Each fitted row's class probabilities given all other rows: exact, without refitting.

        X and y are the fitted data. The prior is held fixed; for the default prior that means its
        tuned settings, while the row does leave the covariance that other classes borrow. A row
        that the fit left out is predicted as a new one.

        With very few rows for the features, the tuned settings remember each row, and a warning
        says so. `retune=True` tunes the default prior again without each row, which costs N fits.

        >>> import conjugacy as cj
        >>> X, y = [0, 1, 2, 5, 6, 7], list("aaabbb")
        >>> cj.GaussianClasses().fit(X, y).leave_one_out(X, y).idxmax(axis=1).tolist()
        ['a', 'a', 'a', 'b', 'b', 'b']
        """
        rows, codes, kept = self.fitted_rows(X, y)
        result = np.empty((len(kept), len(self.classes)))
        result[~kept] = self.predict_proba(rows.values[~kept])
        logs, note = self._left_out(rows.values[kept], codes[kept], retune)
        result[kept] = np.exp(logs)
        if self.prior_remembers_rows and not retune:
            warn(presentation.SETTINGS_SAW_ROWS)
        table = self._table_of(result.T, rows.index)
        table.attrs["note"] = note
        return table

    def held_out(self, X: Table, y: Column) -> HeldOut:
        """`leave_one_out` of the complete rows, with its `score` beside the base rate's.

        The prior is tuned again for each row where that matters, unless it would take minutes.

        >>> import conjugacy as cj
        >>> X, y = cj.datasets.penguins()
        >>> score = cj.GaussianClasses().fit(X, y).held_out(X, y).score
        >>> round(score.accuracy, 2), round(score.base_accuracy, 2)
        (0.99, 0.44)
        """
        rows, codes, complete = self.fitted_rows(X, y)
        kept, sampled = rows_to_score(np.flatnonzero(complete), len(self.classes))
        values, codes = rows.values[kept], codes[kept]
        _, count, size = self.statistics.means.shape
        retune = self.prior_remembers_rows and len(values) * count * size**3 <= 4e9
        logs, note = self._left_out(values, codes, retune)

        def given(chosen: Array, known: Array) -> Array:
            return self._downdated(values[chosen], codes[chosen], known & self._used("bayes"))

        table = self._table_of(logs.T, rows.index[kept])
        return HeldOut(table, codes, self.counts, self.features, note + sampled, given)

    @property
    def prior_remembers_rows(self) -> bool:
        """On pure noise, fixed settings begin to beat chance at about this many features."""
        rows = self.counts.sum()
        return bool(self.prior_is_tuned and 1 < rows**2 < 10 * self._used("bayes").sum())

    def _left_out(self, values: Array, codes: Array, retune: bool) -> tuple[Array, str]:
        """Each row's log probabilities given the others, and a note on how they were found."""
        if retune and self.prior_is_tuned and len(values) > 1:
            return self._refitted(values, self.classes[codes]), presentation.RETUNED
        note = presentation.held_fixed(self.prior_is_tuned, self.prior_remembers_rows)
        return self._downdated(values, codes, self._used("bayes")), note

    def _downdated(self, values: Array, codes: Array, used: Array) -> Array:
        """Log probabilities (N, K) from the `used` columns, each row taken out of the posterior."""
        posterior = self.posterior
        joint = np.log(posterior.shares.alpha - (codes[:, None] == np.arange(len(self.classes))))
        if used.any():
            borrowed = np.zeros(1) if self.tuning is None else self.tuning.borrowed
            parameters = posterior.parameters.marginal(used)
            joint += held_out_terms(parameters, borrowed, values[:, used], codes).sum(axis=-1)
        return np.asarray(log_softmax(joint, axis=1))

    def _refitted(self, values: Array, labels: pd.Index) -> Array:
        result = np.empty((len(values), len(self.classes)))
        for i, row in enumerate(values):
            others = self.model.statistics(np.delete(values, i, axis=0), labels.delete(i))
            fit = self.model.from_statistics(others.over(self.classes))
            result[i] = fit.predict_log_proba(row[None]).iloc[0]
        return result

    def unusual(self, X: Table) -> pd.DataFrame:
        """Which rows are `unusual`, and the `column` that stands out. Distrust their probabilities.

        Every class's predictive gives under one chance in a million to a row so far out.

        >>> import conjugacy as cj
        >>> fit = cj.GaussianClasses().fit(*cj.datasets.penguins())
        >>> fit.unusual([[39, 18, 185, 3700], [39, 18, 185, 37000]])
           unusual       column
        0    False         None
        1     True  body_mass_g
        """
        rows, used = read_rows(X, self.features), self._used("bayes")
        rows.refuse_infinite(slice(None))
        cells = rows.values if used.all() else np.where(used, rows.values, np.nan)
        culprits = odd_columns(self.densities("bayes"), cells, UNUSUAL_TAIL)
        return flags(culprits, self.features, rows.index)

    @property
    def missing(self) -> Array:
        return self.statistics.missing

    @property
    def covariance_kind(self) -> str:
        return self.model.covariance

    def transform(self, X: Table) -> pd.DataFrame:
        """Fisher's discriminant coordinates, shape (N, min(K − 1, d)), best separating first.

        They have variance 1 within classes, under the posterior's pooled covariance. A missing
        cell takes its expected value given the row's other cells.

        >>> import conjugacy as cj
        >>> X, y = cj.datasets.penguins()
        >>> list(cj.GaussianClasses().fit(X, y).transform(X))
        ['discriminant 1', 'discriminant 2']
        """
        rows = read_rows(X, self.features)
        rows.refuse_infinite(slice(None))
        centre, axes, overall = self.discriminants()
        offsets = rows.values - centre
        for alike, known in by_pattern(offsets):
            if not known.all():
                # E[absent | known] is their regression on the known cells.
                slopes = np.linalg.solve(overall[known][:, known], overall[known][:, ~known])
                offsets[np.ix_(alike, ~known)] = offsets[np.ix_(alike, known)] @ slopes
        names = [f"discriminant {i + 1}" for i in range(axes.shape[1])]
        return pd.DataFrame(offsets @ axes, rows.index, names)

    def discriminants(self) -> tuple[Array, Array, Array]:
        """The centre and the axes of Fisher's coordinates, and the covariance of all rows."""
        posterior, niw = self.posterior, self.posterior.parameters
        shares, means = posterior.shares.mean().values["pi"], posterior.means_of(niw.mean)
        # A constant column adds one to each nu, and nothing to the other columns' scale.
        unused = np.count_nonzero(~self._used("bayes")) * (posterior.covariance != "diagonal")
        within = posterior.dense(niw.scale).sum(axis=0) / (niw.nu - unused).sum()
        centre, axes = discriminant_axes(means, within, shares)
        return centre, axes, within + (means - centre).T * shares @ (means - centre)

    def _pair(self, first: Label, second: Label) -> tuple[int, int]:
        if first == second:
            raise ValueError(f"Both classes are {quoted(first)}. Name two different classes.")
        return position(first, self.classes, "class"), position(second, self.classes, "class")

    def _used(self, predictive: Predictive) -> Array:
        """A constant column has no units of its own, so the default prior ignores it."""
        if self.tuning is None or predictive in ("mle", "unbiased"):
            return np.ones(len(self.features), dtype=bool)
        return self.tuning.varying

    def densities(self, predictive: Predictive) -> Densities:
        one_of("predictive", predictive, PREDICTIVES)
        niw = self.posterior.parameters
        if predictive == "bayes":
            df = np.broadcast_to(niw.df, niw.kappa.shape)
            return Densities(niw.mean, niw.scale, niw.kappa / (niw.kappa + 1), df, niw.root)
        if predictive == "map":
            return Densities(niw.mean, niw.modal_covariance, np.ones(len(niw.kappa)), None)
        return sample_densities(self.statistics, self._shared, predictive == "unbiased")

    def log_shares(self, predictive: Predictive, class_priors: Numbers | None) -> Array:
        if class_priors is not None:
            shares = _read_class_priors(class_priors, self.classes)
        elif predictive == "bayes":
            shares = self.posterior.shares.alpha
        elif predictive == "map":
            mode = self.posterior.shares.mode()
            if np.isnan(shares := mode.values["pi"]).any():
                raise UndefinedError(" ".join(mode.notes))
        else:
            shares = self.counts
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(shares / shares.sum()))

    def _scores(
        self,
        X: Table,
        predictive: Predictive,
        class_priors: Numbers | None,
        finish: Callable[[Array], Array],
        used: Array | None = None,
    ) -> tuple[Array, pd.Index]:
        """finish(log p(k, x) of shape (K, n)) over all rows, and the rows' index."""
        densities = self.densities(predictive)
        log_shares = self.log_shares(predictive, class_priors)
        rows = read_rows(X, self.features)
        used = self._used(predictive) if used is None else used
        return densities.evaluate(rows, used, log_shares, finish), rows.index

    def _table_of(self, by_class: Array, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(by_class.T, index, self.classes, copy=False)


def _read_class_priors(class_priors: Numbers | None, classes: pd.Index) -> Array:
    given, _ = read_numbers(class_priors, "class_priors", "class")
    ours = Labelled(np.zeros(len(classes)), classes, "class")
    shares = matched(given, ours, "class_priors", "the fit").values
    if shares.ndim != 1 or not (shares.min() >= 0 and abs(shares.sum() - 1) < 1e-6):
        raise ValueError(
            "class_priors must give each class a share of at least 0, and sum to 1; "
            f"got {class_priors!r:.60}."
        )
    return shares
