"""NUTS on a fit's PyMC model."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from conjugacy.core.arrays import Array
from conjugacy.core.compile_cache import compiler_on, ensure_compile_cache
from conjugacy.core.counts import at_least_one
from conjugacy.core.progress import progress as show_progress
from conjugacy.core.threads import exclusive, one_blas_thread
from conjugacy.core.types import DrawsLike, FittedRows
from conjugacy.core.wording import one_of
from conjugacy.inference.graphs.user_models import UserModel, is_bambi
from conjugacy.inference.mcmc.compiling import compiled
from conjugacy.inference.mcmc.groups import density_groups, predictive_groups
from conjugacy.inference.mcmc.room import address_space, require_room
from conjugacy.inference.mcmc.tape import UnrecordableError
from conjugacy.inference.mcmc.targets import Target, double_precision, recorded
from conjugacy.models.base import FORMS, Fit, Form, require_fit, row_arguments

if TYPE_CHECKING:
    import pyarrow as pa
    from nutpie import ChainProgress

_SLOWLY = "Compiling the {} the usual way, which can take a minute the first time"
# nutpie reserves about 14 arrays the size of the draws. It touches few, so only a cap on address
# space notices, and then aborts the process. Under a tight cap, the chains run one at a time.
_RESERVED_PER_VALUE = 14 * 8
_TARGET_ACCEPT = 0.9
_STATISTICS = (
    "diverging", "energy", "logp", "depth", "maxdepth_reached", "n_steps", "step_size",
    "mean_tree_accept",
)  # fmt: skip


def sample(
    fit: Fit,
    seed: int | None = 0,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 300,
    target_accept: float = 0.9,
    rows: FittedRows | None = None,
    progress: bool = True,
    form: Form = "reparameterised",
) -> xr.DataTree:
    """Sample the fit's PyMC model with NUTS. Variables have dimensions (chain, draw, ...).

    The result holds the log prior and log likelihood of each draw, for ArviZ's `psense`. `rows`
    are the fitted data: the flips or labels, (flips, groups), or (X, y). Given them, it also
    holds the observed data, prior and posterior predictive draws and the log likelihood of each
    row, for predictive checks and `loo`. The form "textbook" samples `fit.to_pymc(rows)`, which
    takes longer to compile. Progress goes to standard error.

    >>> import conjugacy as cj
    >>> draws = cj.sample(cj.BetaBernoulli().fit([1, 0, 1]), rows=[1, 0, 1], progress=False)
    >>> draws["posterior"]["theta"].shape, draws["log_likelihood"]["flips"].shape
    ((4, 1000), (4, 1000, 3))
    """
    require_fit(fit, Fit)
    one_of("form", form, FORMS)
    sizes = {"draws": draws, "chains": chains, "tune": tune}
    sizes = {name: at_least_one(size, name) for name, size in sizes.items()}
    if not 0 < target_accept < 1:
        raise ValueError(f"target_accept must lie between 0 and 1; got {target_accept!r}.")
    require_room(fit, sizes["chains"] * sizes["draws"])
    observations = None if rows is None else fit.observations(*row_arguments(rows))
    rng = np.random.default_rng(seed)
    target = _target(fit, form, rows, progress)
    with exclusive():
        started = time.perf_counter()
        with show_progress(f"Sampling {chains} chains of {draws:,} draws", progress) as done:
            settings = {"seed": int(rng.integers(2**63)), "target_accept": target_accept}
            values, statistics = _run(target, sizes | settings, done if progress else None)
        posterior = fit.space.labelled(values, leading=("chain", "draw"))
        posterior.attrs = statistics.attrs | {
            "sampling_time": time.perf_counter() - started,
            "tuning_steps": tune,
            **({} if seed is None else {"seed": str(seed)}),
        }
        groups = {"posterior": posterior, "sample_stats": statistics}
        if observations is not None:
            groups |= predictive_groups(fit, observations, values, rng)
        return xr.DataTree.from_dict(groups | density_groups(fit, observations, values))


def _target(fit: Fit, form: Form, rows: FittedRows | None, shown: bool) -> Target:
    ensure_compile_cache()
    names = tuple(fit.space.variables)
    has_textbook = type(fit).textbook_model is not Fit.textbook_model
    if has_textbook and (form == "textbook" or fit.needs_rows):
        with show_progress(_SLOWLY.format("textbook model"), shown):
            return compiled(partial(fit.to_pymc, rows), names)
    with exclusive(double_precision):
        if (twin := fit.twin()) is not None:
            with suppress(UnrecordableError), show_progress("Compiling the PyMC twin", shown):
                return recorded(twin, names)
    with show_progress(_SLOWLY.format("textbook model" if twin is None else "twin"), shown):
        if twin is None:
            return compiled(fit.to_pymc, names)
        return compiled(twin.model, names, start_at_zero=True)


def _run(
    target: Target, settings: dict[str, Any], done: Callable[[float], None] | None
) -> tuple[dict[str, Array], xr.Dataset]:
    """The draws of the named variables, and the sampler's statistics."""
    import nutpie

    chains, draws = settings["chains"], settings["draws"]
    reserved = _RESERVED_PER_VALUE * chains * (draws + settings["tune"]) * target.model.n_dim
    if reserved < address_space() / 2:
        values, statistics = _chains(target, settings, done)
    else:
        runs = [
            _chains(target, settings | {"chains": 1, "seed": settings["seed"] ^ chain}, None)
            for chain in range(chains)
        ]
        values, statistics = (
            {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
            for parts in zip(*runs, strict=True)
        )
    return values, xr.Dataset(
        {name: (("chain", "draw"), column) for name, column in statistics.items()},
        {"chain": np.arange(chains), "draw": np.arange(draws)},
        {"inference_library": "nutpie", "inference_library_version": nutpie.__version__},
    )


def _chains(
    target: Target, settings: dict[str, Any], done: Callable[[float], None] | None
) -> tuple[dict[str, Array], dict[str, Array]]:
    import nutpie

    def advance(done: Callable[[float], None], states: list[ChainProgress]) -> None:
        done(sum(state.finished_draws / state.total_draws for state in states) / len(states))

    # OpenBLAS's threaded inverse of a large matrix overflows the stack of a chain's thread.
    with one_blas_thread():
        # The raw trace, because nutpie's own conversion obeys the user's settings of ArviZ.
        trace = nutpie.sample(
            target.model,
            **settings,
            save_warmup=False,
            progress_bar=False,
            progress_callback=None if done is None else partial(advance, done),
            return_raw_trace=True,
            blocking=False,
        ).wait()
    points, statistics = trace.get_arrow_trace()
    kept, shapes = settings["draws"], target.model.shapes
    columns = {name: _column(statistics, name, kept, ()) for name in _STATISTICS}
    positions = {name: _column(points, name, kept, shapes[name]) for name in shapes}
    del trace, points, statistics
    return target.variables(positions), columns


def _column(
    chains: Sequence[pa.RecordBatch], name: str, kept: int, shape: tuple[int, ...]
) -> Array:
    """The last `kept` rows of a column of each chain's Arrow table, as (chain, draw, ...)."""
    import pyarrow as pa

    columns = [pa.array(chain.column(name))[-kept:] for chain in chains]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    values = np.stack([column.to_numpy(zero_copy_only=False) for column in flat])
    return values.reshape(len(chains), kept, *shape)


@compiler_on()
def sample_model(model: UserModel, draws: int, seed: int | None, **options: object) -> DrawsLike:
    """A user's own model, sampled quietly by default with the steps that PyMC chooses."""
    import pymc as pm
    from pymc.sampling.mcmc import assign_step_methods

    if is_bambi(model):
        run = partial(model.fit, inference_method="nutpie", target_accept=_TARGET_ACCEPT)
    else:
        # Without a gradient there is no NUTS, and PyMC refuses its settings.
        has_nuts = pm.NUTS in assign_step_methods(model)[1] and not {"step", "nuts"} & {*options}
        settings = {"target_accept": _TARGET_ACCEPT} if has_nuts else {}
        run = partial(pm.sample, model=model, **settings)
    quietly = {"quiet": True, "progressbar": False, "compute_convergence_checks": False}
    sampled: DrawsLike = run(draws, random_seed=seed, **{"chains": 4, **quietly, **options})
    return sampled
