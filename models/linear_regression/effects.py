"""The slopes as a reader meets them: for a round step, and on the log scale as relative changes."""

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.linear_regression.terms import Terms


def round_steps(terms: Terms) -> Array:
    """For each slope, the power of ten nearest to its column's sd: at least 1 for whole numbers."""
    mean, spread = terms.mean[:-1], np.where(terms.is_constant, 1, terms.spread)[:-1]
    # The rows are gone, but whole numbers show in a whole sum and a whole sum of squares.
    sums = terms.count * np.array([mean, mean**2 + terms.spread[:-1] ** 2])
    is_whole = np.isclose(sums, sums.round(), 1e-13, 1e-7).all(axis=0) & (sums[1] > 0.5)
    is_level = np.array([term.level is not None for term in terms.each])
    steps = 10 ** np.round(np.log10(spread))
    return np.where(is_level | (is_whole & (steps < 1)), 1.0, steps)


def as_effects(changes: Array, log: bool) -> Array:
    """A change in log y is a relative change of exp(change) − 1 in y."""
    with np.errstate(over="ignore"):
        return np.asarray(np.expm1(changes)) if log else changes


def coefficient_table(posterior: Coefficients, prob: float = 0.95) -> pd.DataFrame:
    """Each coefficient with its interval, and the probability that it is positive."""
    each, tail = posterior.weights, (1 - prob) / 2
    columns = {"estimate": each.loc, "lower": each.ppf(tail), "upper": each.isf(tail)}
    names = {"coefficient": ["intercept", *posterior.features]}
    return pd.DataFrame(names | columns | {"P(above 0)": each.sf(0.0)})


def effect_table(terms: Terms, posterior: Coefficients, log: bool, prob: float) -> pd.DataFrame:
    """A row for each slope: its `effect` for a `step`, with `lower`, `upper` and `p_above_0`.

    `clarity` is its distance from 0 in standard errors, and `is_clear` if the interval lacks 0.
    """
    slopes, steps = coefficient_table(posterior, prob).iloc[1:], round_steps(terms)
    effect, lower, upper = as_effects(
        slopes[["estimate", "lower", "upper"]].to_numpy().T * steps, log
    )
    labels = {
        name: pd.Series([getattr(term, name) for term in terms.each], dtype=object)
        for name in ("column", "level", "baseline")
    }
    numbers = {"step": steps, "effect": effect, "lower": lower, "upper": upper}
    return pd.DataFrame(labels | numbers).assign(
        coefficient=posterior.centre[1:],
        p_above_0=slopes["P(above 0)"].to_numpy(),
        clarity=clarity(posterior),
        is_clear=(lower > 0) | (upper < 0),
    )


def whole_table(terms: Terms, posterior: Coefficients, log: bool, prob: float) -> pd.DataFrame:
    """Every coefficient and reference level in the columns' order, and then the intercept."""
    each = coefficient_table(posterior, prob).drop(columns="coefficient")
    each.columns = pd.Index(["coefficient", "lower", "upper", "p_above_0"])
    each.insert(1, "standard_error", posterior.weights.scale)
    effects = effect_table(terms, posterior, log, prob).set_axis(each.index[1:])
    name, scale = ("percent_change", 100) if log else ("change", 1)
    each["step"] = effects["step"].where(effects["level"].isna())
    each[[name, f"{name}_lower", f"{name}_upper"]] = scale * effects[["effect", "lower", "upper"]]
    intercept, *slopes = each.to_dict("records")
    rows, seen = [], set()
    for term, numbers in zip(terms.each, slopes, strict=True):
        if term.level is not None and term.column not in seen:
            seen.add(term.column)
            rows.append((term.column, term.baseline, True, {"coefficient": 0.0, name: 0.0}))
        rows.append((term.column, term.level, False, numbers))
    columns, levels, references, figures = zip(
        *rows, ("intercept", None, False, intercept), strict=True
    )
    labels = pd.DataFrame({"column": columns, "level": levels}, dtype=object)
    return labels.assign(is_reference=references).join(
        pd.DataFrame(list(figures), columns=each.columns)
    )


def clarity(posterior: Coefficients) -> Array:
    """Each slope's distance from 0, in standard errors."""
    return np.asarray(np.abs(posterior.weights.loc / posterior.weights.scale)[1:])


def by_column(effects: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each of the user's columns, that with the clearest effect first."""
    columns = [rows for _, rows in effects.groupby("column", sort=False)]
    return sorted(columns, key=lambda rows: -rows["clarity"].max())


def variance_inflation(terms: Terms, posterior: Coefficients) -> Array:
    """Each slope's variance σ² (K⁻¹)ⱼⱼ, over the σ²/(n sⱼ²) that it would have alone."""
    widths = np.linalg.norm(posterior.inverse_root[1:], axis=1)
    return np.asarray(terms.count * (terms.spread[:-1] * widths) ** 2)
