"""What users pass as a model, as a `pm.Model`. Neither PyMC nor Bambi is imported to find out."""

from __future__ import annotations

import gc
import sys
import warnings
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.threads import exclusive
from conjugacy.inference.graphs.evaluation import shapes_of

if TYPE_CHECKING:
    import bambi  # type: ignore[import-untyped]
    import pymc as pm
    from pytensor.tensor import TensorVariable

type UserModel = pm.Model | bambi.Model


def _is_instance(given: object, module: str) -> bool:
    return module in sys.modules and isinstance(given, sys.modules[module].Model)


def is_bambi(given: object) -> bool:
    """Whether this is a `bambi.Model`."""
    return _is_instance(given, "bambi.models")


def is_model(given: object) -> bool:
    """Whether `as_model` takes this."""
    return _is_instance(given, "pymc.model.core") or is_bambi(given)


def as_model(given: UserModel) -> pm.Model:
    """A `pm.Model` whose variables mean what they do in the user's draws.

    Bambi samples each intercept at the means of the predictors, and reports it at their zero.
    """
    if not is_model(given):
        raise ValueError(f"model must be a pm.Model or a bambi.Model; got {type(given).__name__}.")
    model = sampled_model(given)
    centres = _centres(given) if is_bambi(given) else {}
    return _uncentred(model, centres) if centres else model


def without_empty_variables(model: pm.Model) -> pm.Model:
    """With a constant for each free variable that has no entries, as when a group has no levels."""
    import pymc as pm

    shapes = zip(model.free_RVs, shapes_of(model.free_RVs), strict=True)
    empty = {rv: np.zeros(shape, rv.type.dtype) for rv, shape in shapes if 0 in shape}
    return pm.do(model, empty) if empty else model


def sampled_model(model: UserModel) -> pm.Model:
    """The PyMC model that Bambi samples, or else the model itself."""
    if not is_bambi(model):
        return model
    if not model.built:
        model.build()
    return model.backend.model


def bambi_owner(model: pm.Model) -> bambi.Model | None:
    """The Bambi model whose `backend.model` this is, if it still exists.

    The graph keeps only the centred predictors, and has no link back to their means. So this looks
    through the live backends, each of which refers to its class.
    """
    if (module := sys.modules.get("bambi.backend.pymc")) is None:
        return None
    for backend in gc.get_referrers(module.PyMCModel):
        if type(backend) is module.PyMCModel and getattr(backend, "model", None) is model:
            # With new priors, or once it is built again, the Bambi model may be another.
            owner = backend.spec
            return owner if owner.built and owner.backend is backend else None
    return None


def lacks_centres(given: object, interface: str) -> bool:
    """Whether Bambi may have moved the draws of a PyMC model by means that are no longer known.

    `interface` signed the draws. If none did, Bambi's name for the rows shows a model of its own.
    """
    model: pm.Model = given
    if not _is_instance(model, "pymc.model.core"):
        return False
    by_bambi = interface == "bambi" if interface else "__obs__" in model.coords
    return by_bambi and not bambi_owner(model) and _is_centred(model)


def moves_intercepts(model: bambi.Model) -> bool:
    """Whether Bambi reports other intercepts than those that it samples."""
    return bool(_centres(model))


def _is_centred(model: pm.Model) -> bool:
    """Whether the likelihood holds a matrix whose columns all have a mean of 0."""
    from pytensor.graph import graph_inputs

    leaves = (getattr(leaf, "data", None) for leaf in graph_inputs(model.observed_RVs))
    matrices = (x for x in leaves if isinstance(x, np.ndarray) and x.ndim == 2 and x.any())
    return any((np.abs(x.mean(axis=0)) <= 1e-5 * x.std(axis=0)).all() for x in matrices)


def _centres(model: bambi.Model) -> dict[str, dict[str, Array]]:
    """For each intercept, the means of each term's columns, where Bambi subtracts them."""
    components = (each.component for each in model.backend.distributional_components.values())
    return {
        component.intercept_term.alias or component.intercept_term.name: {
            term.alias or term.name: np.mean(term.data, axis=0).ravel()
            for term in component.common_terms.values()
        }
        for component in components
        if model.center_predictors and component.intercept_term and component.common_terms
    }


def _uncentred(model: pm.Model, centres: dict[str, dict[str, Array]]) -> pm.Model:
    """The same posterior in a = a′ − x̄·b, where a′ is the centred intercept and keeps its prior."""
    import pytensor.tensor as pt
    from pymc.model.fgraph import fgraph_from_model, model_free_rv, model_from_fgraph

    with exclusive():
        warnings.filterwarnings("ignore", "Detected variables likely created by GP")
        graph, copies = fgraph_from_model(model, inlined_views=True)
    for name, means in centres.items():
        centred = copies[model[name]]
        shift = sum(
            pt.dot(mean, pt.atleast_Nd(copies[model[term]], n=centred.ndim + 1))
            for term, mean in means.items()
        )
        shifted = _less(centred.owner.inputs[0], shift)
        intercept = model_free_rv(shifted, shifted.type(name), None, name, *centred.owner.op.dims)
        graph.remove_output(graph.outputs.index(centred))
        graph.add_output(intercept, import_missing=True)
        graph.replace(centred, intercept + shift, import_missing=True)
    return model_from_fgraph(graph, mutate_fgraph=True)


def _less(prior: TensorVariable, shift: TensorVariable) -> TensorVariable:
    """A random variable less a shift, as a distribution that PyMC can start from."""
    import pymc as pm
    from pymc.distributions.shape_utils import change_dist_size

    def difference(shift: TensorVariable, _size: TensorVariable) -> TensorVariable:
        return change_dist_size(prior, tuple(shift.shape)) - shift

    return pm.CustomDist.dist(shift, dist=difference)
