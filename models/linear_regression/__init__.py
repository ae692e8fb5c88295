"""Linear regression, with a Normal-inverse-Gamma posterior."""

import numpy as np

from conjugacy.core.types import Json
from conjugacy.models.family import Example, Family
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.linear_regression.command import COMMAND
from conjugacy.models.linear_regression.model import LinearRegression
from conjugacy.models.linear_regression.statistics import RegressionStatistics
from conjugacy.models.normal_means.prior import NormalInverseGamma

__all__ = ["FAMILY", "LinearRegression"]


def _save(fit: LinearRegressionFit) -> dict[str, Json]:
    prior = fit.model.prior
    saved = prior if isinstance(prior, str) else prior.saved()
    if (by_unit := fit.statistics.sandwich is not None) or fit.model.log:
        # A reader that knows only the plain model fails on this, where it would skip a new key.
        saved = {"log": fit.model.log, "by_unit": by_unit, "coefficients": saved}
    return {"prior": saved, "statistics": fit.statistics.saved()}


def _restore(prior: Json, statistics: Json) -> LinearRegressionFit:
    log = False
    if isinstance(prior, dict) and "coefficients" in prior:
        log, prior = prior["log"], prior["coefficients"]
    model = LinearRegression(
        "ridge" if prior == "ridge" else NormalInverseGamma.restored(prior), log=log
    )
    return model.from_statistics(RegressionStatistics.restored(statistics, log))


def _examples() -> dict[str, Example]:
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(36, 2)) @ [[1, 0.5], [0, 1]]).round(2)
    data = (X, rng.normal(0.5 + X @ [1.5, -1]).round(2))
    proper, wrong = (LinearRegression(NormalInverseGamma(mean, 2, 3, 2)) for mean in (0, 4))
    logged, wrong_logged = (LinearRegression(each.prior, log=True) for each in (proper, wrong))
    return {
        "proper prior": Example(proper, wrong, data),
        "reference prior": Example(LinearRegression(), wrong, data),
        "ridge": Example(LinearRegression("ridge"), wrong, data),
        "log": Example(logged, wrong_logged, (X, np.exp(data[1]))),
    }


FAMILY = Family("linear-regression", LinearRegressionFit, _save, _restore, _examples, COMMAND)
