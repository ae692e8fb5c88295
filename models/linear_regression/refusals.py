"""Why a regression gives no answer, and what to do about it."""

from collections.abc import Sequence

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.wording import counted, joined, listed, quoted
from conjugacy.models.linear_regression.terms import Term, Terms

PROPER_PRIOR = "Give a NormalInverseGamma with positive kappa, alpha and beta."
NO_MLE = (
    "There is no MLE: the rows are too few, or the columns collinear, so many "
    "coefficients fit equally well, or the noise could be 0."
)
NO_ROW_TO_SPARE = "Without one of these rows, too few are left for a fit. Add rows."
NOT_A_PAIR = "The rows of a regression are a pair: give rows=(X, y)."
NO_EVIDENCE_BY_UNIT = (
    "A fit by unit has no evidence, because it has no likelihood of the rows. Judge by intervals."
)
NO_ROW_ALONE = (
    "In a fit by unit, a row that is left out would leave the rest of its unit in, and seem too "
    "easy to predict. Fit some of the units, and predict the others."
)
NO_MODEL_OF_ROWS = "A fit by unit has no model of single rows. Leave out rows=."


def unknown_prior(name: str) -> str:
    return f"prior must be None, 'ridge' or a NormalInverseGamma; got {name!r}."


def nothing_to_fit(terms: Terms) -> str:
    return (
        f"There are too few data: {counted(terms.count, 'complete row')} and "
        f"{counted(len(terms.each), 'slope')}. Add rows in which the columns vary."
    )


def too_few_rows(terms: Terms, needed: int) -> str:
    return (
        f"There are too few data: the model needs {counted(needed, 'row')} for "
        f"{counted(1 + len(terms.each), 'coefficient')}, and there are {terms.count:,}. Add rows, "
        f"use fewer columns, or {_use_ridge()}."
    )


def collinear(terms: Terms, root: Array, lost: int) -> str:
    """Names the earlier columns that give the slope `lost`, from the slopes' triangular root."""
    name = quoted(terms.features[lost])
    if terms.is_constant[lost]:
        return (
            f"Column {name} never varies, and the model has an intercept already. "
            f"Leave it out, or {_use_ridge()}."
        )
    weights = np.linalg.solve(root[:lost, :lost], root[:lost, lost]) * terms.spread[:lost]
    others = terms.features[:lost][np.abs(weights) > 1e-6 * terms.spread[lost]]
    return (
        f"The columns are collinear: {name} follows exactly from {listed(others)}, so their "
        f"effects cannot be told apart. Leave one out, or {_use_ridge()}."
    )


def _use_ridge() -> str:
    return worded(python="use LinearRegression(prior='ridge')", command="use --ridge")


def unpredicted(rows: int) -> str:
    return (
        f"There is no prediction for {counted(rows, 'row')} on which a "
        "coefficient rests alone, as when a level occurs once."
    )


def _unit_option() -> str:
    return worded(python="unit=", command="--unit")


def prior_by_unit() -> str:
    prior = worded(python="the prior", command="--ridge")
    return (
        f"{_unit_option()} gives the intervals of least squares, which do not hold for "
        f"coefficients that a prior has shrunk. Leave out {prior} or {_unit_option()}."
    )


def exact_by_unit() -> str:
    return (
        "The columns give the outcome exactly, so there is no noise for the units to share. Check "
        f"that no column was computed from it, or leave out {_unit_option()}."
    )


def other_rows(seen: int, fitted: int) -> str:
    return (
        f"{_unit_option()} reads every row twice, but found {seen:,} of the fit's "
        f"{counted(fitted, 'row')}. Give data that stay the same while they are read."
    )


def too_few_units(units: int, coefficients: int) -> str:
    return (
        f"There are too few units: {counted(coefficients, 'coefficient')} need at least "
        f"{coefficients + 1:,}, and the data have {units:,}. Use fewer columns, leave out any that "
        "names the units, or add units."
    )


def one_unit_apart(slopes: Sequence[Term]) -> str:
    """If a column's reference is the level at fault, all its other levels are among the slopes."""
    columns = dict.fromkeys(quoted(term.column) for term in slopes)
    levels = [term.level for term in slopes if term.level is not None]
    where = f" (between {listed([slopes[0].baseline, *levels])})" * (
        len(columns) == 1 and bool(levels)
    )
    return (
        f"The units cannot show how sure the effect of {joined(columns)} is{where}: some value "
        "occurs in one unit only, or its rows are fitted exactly. Merge rare values, or leave "
        "the column out."
    )
