"""A mixture's fit as JSON values, and back. No row is saved."""

from dataclasses import asdict

import numpy as np

from conjugacy.core.arrays import frozen
from conjugacy.core.labels import as_labels
from conjugacy.core.saving import restored_array, restored_labels, saved_array, saved_labels
from conjugacy.core.types import Json
from conjugacy.models.gaussian_classes import saving as classes
from conjugacy.models.gaussian_mixture.candidates import Choice, Tried
from conjugacy.models.gaussian_mixture.doubts import Doubts
from conjugacy.models.gaussian_mixture.fitting import Mixture
from conjugacy.models.gaussian_mixture.model import GaussianMixture
from conjugacy.models.gaussian_mixture.predictions import GaussianMixtureFit
from conjugacy.models.gaussian_mixture.presentation import Seen
from conjugacy.models.gaussian_mixture.scaling import Scaling

_COUNTS = ("rows", "labelled", "dropped", "searched")


def save(fit: GaussianMixtureFit) -> dict[str, Json]:
    mixture, scaling, seen = fit.mixture, fit.scaling, fit.seen
    statistics = {key: getattr(seen, key) for key in _COUNTS} | {
        "features": saved_labels(seen.features),
        "missing": seen.missing.tolist(),
        "suspicions": list(seen.suspicions),
        "centre": saved_array(scaling.centre),
        "used": scaling.used.tolist(),
        "unit": scaling.unit.tolist(),
        "fences": saved_array(scaling.fences),
        "components": classes.save(mixture.components),
        "clusters": mixture.clusters.tolist(),
        "voters": list(map(classes.save, mixture.voters)),
        "choice": asdict(mixture.choice),
        "doubts": asdict(mixture.doubts),
    }
    prior = {"components": fit.model.components, "covariance": fit.model.covariance}
    return {"prior": prior, "statistics": statistics}


def restore(prior: Json, data: Json) -> GaussianMixtureFit:
    features = as_labels(restored_labels(data["features"]), "features")
    used = restored_array(data["used"], len(features)) > 0
    fences = frozen(data["fences"]).reshape(2, int(used.sum()))
    scaling = Scaling(
        frozen(data["centre"]).reshape(len(features)),
        used,
        restored_array(data["unit"], int(used.sum())),
        np.where(np.isnan(fences), [[-np.inf], [np.inf]], fences),
    )
    rows, labelled, dropped, searched = (int(data[key]) for key in _COUNTS)
    missing, suspicions = restored_array(data["missing"], len(features)), tuple(data["suspicions"])
    seen = Seen(features, rows, labelled, dropped, searched, missing, suspicions)
    components, *voters = (
        classes.restore(each["prior"], each["statistics"])
        for each in (data["components"], *data["voters"])
    )
    clusters = restored_array(data["clusters"], len(components.classes)).astype(int)
    tried = tuple(Tried(**each) for each in data["choice"]["tried"])
    choice, doubts = Choice(tried, int(data["choice"]["axes"])), Doubts(**data["doubts"])
    mixture = Mixture(components, clusters, choice, doubts, tuple(voters))
    return GaussianMixtureFit(GaussianMixture(**prior), mixture, scaling, seen)
