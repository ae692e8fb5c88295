"""Fits as versioned JSON. docs/saved-fits.md describes the format."""

import datetime
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.models import BetaBernoulli, DirichletMultinomial, GaussianClasses
from conjugacy.models.arrays import Array, frozen
from conjugacy.models.bernoulli_statistics import BernoulliStatistics
from conjugacy.models.beta_bernoulli import BetaBernoulliFit
from conjugacy.models.counts import Labelled, read_counts
from conjugacy.models.dirichlet_multinomial import CategoryStatistics, DirichletMultinomialFit
from conjugacy.models.fit import Fit, require_fit
from conjugacy.models.gaussian.classifier import GaussianClassesFit
from conjugacy.models.gaussian.kernel import Kernel
from conjugacy.models.gaussian.normal_inverse_wishart import NormalInverseWishart
from conjugacy.models.gaussian.statistics import GaussianStatistics
from conjugacy.models.gaussian.tuning import Tuning
from conjugacy.models.labels import as_labels, is_named
from conjugacy.reports.files import replacing

FORMAT, VERSION = "conjugacy-fit", 1
_GAUSSIAN = ("mean", "kappa", "nu", "scale")
_AXES = ("features", "classes")


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write the prior and the statistics as JSON. An existing file is replaced atomically.

    >>> import conjugacy as cj
    >>> cj.save(cj.BetaBernoulli().fit([1, 0, 1]), "fit.json")
    """
    require_fit(fit)
    if type(fit) not in _WRITERS:
        raise ValueError(
            f"Only the three built-in families can be saved; got {type(fit).__name__}."
        )
    family, write = _WRITERS[type(fit)]
    content = {"format": FORMAT, "version": VERSION, "family": family, **write(fit)}
    checksum = _checksum(json.dumps(content, allow_nan=False))
    lines = (
        f" {json.dumps(k)}: {json.dumps(v)}" for k, v in (content | {"sha256": checksum}).items()
    )
    with replacing(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a saved fit. It predicts exactly as it did, and `update` takes more data.

    >>> import conjugacy as cj
    >>> cj.save(cj.BetaBernoulli().fit([1, 0, 1]), "fit.json")
    >>> print(cj.load("fit.json").update([1]).posterior)
    Beta(4, 2)
    """
    if not Path(path).is_file():
        raise ValueError(f"{path}: there is no such file. Check the path of the saved fit.")
    damaged = f"{path}: the saved fit is damaged ({{}}). Restore it, or fit and save again."
    try:
        raw = Path(path).read_bytes()
        content = json.loads(raw)
    except (ValueError, RecursionError):
        raise ValueError(damaged.replace("{}", "it is not whole, valid JSON")) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path}: this is not a saved fit. Give a file from save() or --save.")
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{path}: the fit has format version {version}, which is newer than this release "
            f"reads ({VERSION}). Upgrade conjugacy."
        )
    try:
        if version != VERSION or content.get("sha256") != _checksum(raw):
            raise ValueError("its content does not match its checksum")
        return _READERS[content["family"]](content["prior"], content["statistics"])
    except (KeyError, TypeError, ValueError, IndexError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(damaged.replace("{}", cause)) from None


def _checksum(text: str | bytes) -> str:
    """Of the values alone, so that a tool may reformat the file."""
    content = json.loads(text, parse_int=float)
    content.pop("sha256", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _write_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, datetime.date):
        return {"datetime" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    if not isinstance(label, str | int | float):
        raise ValueError(
            f"The label {label!r} cannot be saved. Use text, numbers or dates, as with astype(str)."
        )
    return label


def _read_label(label: Any) -> Any:
    if not isinstance(label, dict):
        return label
    return (
        datetime.date.fromisoformat(label["date"])
        if "date" in label
        else pd.Timestamp(label["datetime"])
    )


def _write_labels(labels: pd.Index | None) -> Any:
    if labels is None:
        return None
    return [_write_label(label) for label in labels] if is_named(labels) else len(labels)


def _read_labels(stored: Any) -> pd.Index | None:
    if stored is None:
        return None
    if isinstance(stored, int):
        return pd.RangeIndex(stored)
    return as_labels([_read_label(label) for label in stored], "labels")


def _write_prior(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {"labels": [_write_label(label) for label in value], "values": list(value.values())}


def _read_prior(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return dict(zip(map(_read_label, stored["labels"]), stored["values"], strict=True))


def _array(stored: Any, *shape: int) -> Array:
    values = frozen(stored)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"an array is not finite with shape {shape}")
    return values


def _counts(stored: Any, labels: pd.Index | None, kind: str) -> Labelled:
    values = _array(stored, *(() if labels is None else (len(labels),)))
    return Labelled(read_counts(values, "a count", kind).values, labels, kind)


def _write_rates(fit: BetaBernoulliFit) -> dict[str, Any]:
    return {
        "prior": {"alpha": _write_prior(fit.model.alpha), "beta": _write_prior(fit.model.beta)},
        "statistics": {
            "groups": _write_labels(fit.groups),
            "successes": fit.successes.tolist(),
            "failures": fit.statistics.failures.values.tolist(),
            "dropped": fit.dropped,
        },
    }


def _read_rates(prior: Any, data: Any) -> Fit:
    groups = _read_labels(data["groups"])
    successes, failures = (_counts(data[key], groups, "group") for key in ("successes", "failures"))
    model = BetaBernoulli(_read_prior(prior["alpha"]), _read_prior(prior["beta"]))
    return model.from_statistics(BernoulliStatistics(successes, failures, int(data["dropped"])))


def _write_shares(fit: DirichletMultinomialFit) -> dict[str, Any]:
    return {
        "prior": {"alpha": _write_prior(fit.model.alpha)},
        "statistics": {
            "categories": _write_labels(fit.categories),
            "counts": fit.counts.tolist(),
            "dropped": fit.dropped,
        },
    }


def _read_shares(prior: Any, data: Any) -> Fit:
    counts = _counts(data["counts"], _read_labels(data["categories"]), "category")
    statistics = CategoryStatistics(counts, int(data["dropped"]))
    return DirichletMultinomial(_read_prior(prior["alpha"])).from_statistics(statistics)


def _write_classes(fit: GaussianClassesFit) -> dict[str, Any]:
    model, data, tuning = fit.model, fit.statistics, fit._tuning
    prior = {"covariance": model.covariance, "alpha": _write_prior(model.alpha)}
    if model.prior is not None:
        prior["given"] = {key: getattr(model.prior, key).tolist() for key in _GAUSSIAN}
        for axis in _AXES:
            names = getattr(model.prior, axis)
            prior["given"][axis] = None if names is None else list(map(_write_label, names))
    if tuning is not None:
        prior["tuned"] = {key: getattr(tuning.prior, key).tolist() for key in _GAUSSIAN} | {
            "shrinkage": tuning.shrinkage,
            "pooling": tuning.pooling,
            "borrowed": tuning.borrowed.tolist(),
            "varying": tuning.varying.tolist(),
        }
    statistics = {key: _write_labels(getattr(data, key)) for key in ("classes", "features")}
    statistics |= {
        key: getattr(data, key).tolist() for key in ("counts", "means", "scatter", "missing")
    }
    return {"prior": prior, "statistics": statistics | {"rows": data.rows, "dropped": data.dropped}}


def _read_classes(prior: Any, data: Any) -> Fit:
    classes, features = (as_labels(_read_labels(data[key]), key) for key in ("classes", "features"))
    count, width, covariance = len(classes), len(features), prior["covariance"]
    blocks = (width, 1) if covariance == "diagonal" else (1, width)
    statistics = GaussianStatistics(
        classes,
        features,
        _array(data["counts"], count),
        _array(data["means"], count, *blocks),
        _array(data["scatter"], count, *blocks, blocks[1]),
        int(data["rows"]),
        int(data["dropped"]),
        _array(data["missing"], width),
    )
    if "given" in prior:
        given = NormalInverseWishart(*(prior["given"][key] for key in _GAUSSIAN))
        names = (prior["given"].get(axis) for axis in _AXES)
        given = given._with_names(*(None if n is None else map(_read_label, n) for n in names))
        model = GaussianClasses(covariance, given, alpha=_read_prior(prior["alpha"]))
        return model.from_statistics(statistics)
    # The tuned prior is read, not tuned again, so a later release predicts the same.
    tuned, matrices = prior["tuned"], 1 if covariance == "shared" else count
    kernel = Kernel(
        _array(tuned["mean"], count, *blocks),
        _array(tuned["kappa"], count),
        _array(tuned["nu"], matrices),
        _array(tuned["scale"], matrices, *blocks, blocks[1]),
    )
    borrowed, varying = _array(tuned["borrowed"], matrices), _array(tuned["varying"], width) > 0
    tuning = Tuning(kernel, tuned["shrinkage"], tuned["pooling"], borrowed, varying)
    return GaussianClasses(covariance, alpha=_read_prior(prior["alpha"]))._fit(statistics, tuning)


_WRITERS: dict[type, tuple[str, Any]] = {
    BetaBernoulliFit: ("beta-bernoulli", _write_rates),
    DirichletMultinomialFit: ("dirichlet-multinomial", _write_shares),
    GaussianClassesFit: ("gaussian-classes", _write_classes),
}
_READERS = {
    "beta-bernoulli": _read_rates,
    "dirichlet-multinomial": _read_shares,
    "gaussian-classes": _read_classes,
}
