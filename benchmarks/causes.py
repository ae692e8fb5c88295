"""Whether the verdict fails a funnel, names the parameter at fault, and knows the usual causes.

python benchmarks/causes.py [funnel] [right] [faults] [causes] [scales]
"""

import logging
import sys
import warnings
from collections import Counter
from functools import cache

import multilevel_models
import numpy as np
import nutpie
import pymc as pm
import verdict_zoo
from scipy import stats

import conjugacy as cj
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.verdict.targets import as_target

# The problem, a shift in sds, and a ratio of sds.
FAULTS = [
    *(("too high", shift, 1) for shift in (0.3, 3)),
    *(("too low", -shift, 1) for shift in (0.3, 1)),
    *(("too wide", 0, ratio) for ratio in (1.25, 2)),
    *(("too narrow", 0, ratio) for ratio in (0.75, 0.4)),
]


def rate(hits, runs):
    interval = stats.binomtest(hits, max(runs, 1)).proportion_ci(method="wilson")
    share, low, high = 100 * np.array([hits / max(runs, 1), *interval])
    return f"{hits} of {runs}: {share:.1f}% ({low:.1f}–{high:.1f})"


def sampler(model, **settings):
    compiled = nutpie.compile_pymc_model(model)

    def run(seed, **more):
        return nutpie.sample(
            compiled, chains=4, draws=1000, seed=seed, progress_bar=False, **settings | more
        )

    return run


def funnel(runs=100):
    model = verdict_zoo.eight_schools(centred=True)
    exact, run = as_target(model), sampler(model)
    below, counts = exact.posterior.marginals()["tau"].cdf, Counter()
    for seed in range(runs):
        draws = run(seed, target_accept=(0.8, 0.9, 0.95)[seed % 3])
        result = cj.compare(draws, exact)
        counts["pass"] += bool(result)
        counts["funnel"] += any(each.cause == "funnel" for each in result.diagnoses)
        if (missed := float(below(draws.posterior["tau"].min().item()))) >= 0.05:
            first = result.findings[0] if result.verdict == "fail" else None
            counts["bad"] += 1
            counts["failed"] += bool(first)
            counts["named"] += (
                bool(first) and first.parameter == "tau" and np.isclose(first.size, missed)
            )
    print(f"Centred eight schools, {runs} runs, of which {counts['pass']} pass")
    print(f"  failed, of those that miss 5% or more: {rate(counts['failed'], counts['bad'])}")
    print(f"  the first finding gives what tau misses: {rate(counts['named'], counts['bad'])}")
    print(f"  called a funnel: {rate(counts['funnel'], runs)}")


def right(runs=56):
    totals = Counter()
    for name, build in multilevel_models.MODELS.items():
        if name == "Gaussian process":  # NUTS takes too long
            continue
        model = build()
        exact, run = as_target(model), sampler(model, target_accept=0.95)
        results = [cj.compare(run(seed), exact) for seed in range(runs)]
        counts = Counter(result.verdict for result in results)
        counts.update(each.cause for result in results for each in result.diagnoses)
        counts["diagnosed"] = sum(bool(result.diagnoses) for result in results)
        totals += counts
        print(f"  {name}: {dict(counts)}", flush=True)
    count = totals["pass"] + totals["fail"] + totals["inconclusive"]
    print(f"NUTS on the multilevel models: fail {rate(totals['fail'], count)}")
    print(f"  pass {rate(totals['pass'], count)}; diagnosed {rate(totals['diagnosed'], count)}")


def with_a_fault(draws, density, shift, ratio, rng):
    """One variable's entry, moved or stretched in the sampler's coordinates."""
    values = {
        name: draws[name].values.reshape(4000, *draws[name].shape[2:])
        for name in density.space.variables
    }
    positions, name = density.positions(values), rng.choice(list(values))
    own = np.flatnonzero(density.owners == name)
    entry = rng.integers(len(own))
    x = positions[:, own[entry]]
    positions[:, own[entry]] = x.mean() + shift * x.std() + ratio * (x - x.mean())
    moved = {n: v.reshape(4, 1000, *v.shape[1:]) for n, v in density.values(positions).items()}
    return moved, density.space.entry_name(name, entry)


def with_a_fault_in_a_scale(draws, density, shift, ratio, rng):
    """A positive number, moved or stretched in its own units. None if that takes it below 0."""
    values = {name: draws[name].values for name in density.space.variables}
    sampled = [each.name for each in density.model.value_vars]
    scales = [name for name, x in values.items() if x.ndim == 2 and f"{name}_log__" in sampled]
    if scales:
        x = values[name := str(rng.choice(scales))]
        if (moved := x.mean() + shift * x.std() + ratio * (x - x.mean())).min() > 0:
            return values | {name: moved}, name
    return None


def faults(planted=with_a_fault):
    """The multilevel models get exact draws, and the others those of NUTS."""
    builds = (
        multilevel_models.MODELS
        | verdict_zoo.MODELS
        | {"centred schools": lambda: verdict_zoo.eight_schools(True)}
    )
    totals, rng = (
        {"as compare chooses": Counter(), "conditional scores": Counter()},
        np.random.default_rng(0),
    )
    for name, build in builds.items():
        model = build()
        target, density = as_target(model), ModelDensity(model)
        run = None if hasattr(target, "draw") else sampler(model, target_accept=0.95)
        for seed, (problem, shift, ratio) in enumerate(FAULTS):
            draws = run(seed).posterior if run else target.draw(seed=seed)
            if not (case := planted(draws, density, shift, ratio, rng)):
                continue
            wrong, parameter = case
            judged = cache(lambda given, wrong=wrong: cj.compare(wrong, given))
            for counts, given in zip(
                totals.values(), (density if run else target, density), strict=True
            ):
                first = next(iter(judged(given).findings), None)
                is_named = bool(first) and first.parameter == parameter
                is_told = is_named and first.problem == problem
                counts.update(
                    runs=1,
                    named=is_named,
                    told=is_told,
                    sized=int(is_told and abs(first.size / (shift or ratio) - 1) < 0.25),
                )
                if not is_told:
                    print(
                        f"  {name}: {parameter} {problem} ({shift or ratio}), but",
                        first and first.message,
                        flush=True,
                    )
    for how, counts in totals.items():
        print(f"One fault, {how}: named first in {rate(counts['named'], counts['runs'])}")
        print(f"  with the right problem in {rate(counts['told'], counts['runs'])}")
        print(f"  and a size within a quarter in {rate(counts['sized'], counts['runs'])}")


def mixture(extra=0):
    """Old Faithful's eruptions. With more parameters than can be integrated, if `extra`."""
    lengths = multilevel_models.data("datasets", "faithful")["eruptions"]
    with pm.Model() as model:
        weights = pm.Dirichlet("w", [2, 2]) if extra else [0.5, 0.5]
        pm.NormalMixture(
            "y",
            weights,
            pm.Normal("mu", 3, 2, shape=2),
            pm.HalfNormal("sd", 1) if extra else 0.4,
            observed=lengths,
        )
    return model


def two_roots():
    with pm.Model() as model:
        mean = pm.Normal("root", 0.5, 2) ** 2 + pm.Normal("b", shape=3).sum() / 20
        pm.StudentT("y", 5, mu=mean, sigma=0.5, observed=[3.6, 4.4, 4.1, 3.8, 4.3])
    return model


def stuck(model):
    """One of four chains starts far out, and none is tuned."""
    tuned = sampler(model)

    def run(seed):
        draws = tuned(seed).posterior.to_dataset()
        with model:
            step = pm.Metropolis(scaling=1e-3 if seed % 2 else 300.0, tune=False)
            last = pm.sample(1000, tune=0, chains=1, step=step, random_seed=seed, quiet=True)
        return {
            name: np.vstack([draws[name][:3], values]) for name, values in last.posterior.items()
        }

    return run


def without_jacobian(model):
    compiled = nutpie.compile_pymc_model(model).with_data(jacobian=0.0)
    return lambda seed: nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False)


def variational(model):
    fitted = pm.fit(
        20_000,
        model=model,
        random_seed=0,
        progressbar=False,
        obj_optimizer=pm.adam(learning_rate=0.003),
    )
    return lambda seed: fitted.sample(4000, random_seed=seed)


def causes(runs=10):
    zoo = verdict_zoo.MODELS
    cases = [
        (
            "stuck chain",
            stuck,
            {name: zoo[name] for name in ("logistic regression", "eight schools")},
        ),
        ("separate modes", sampler, {"two roots": two_roots}),
        (
            "switched labels",
            sampler,
            {"two means": mixture, "whole mixture": lambda: mixture(extra=1)},
        ),
        (
            "missing Jacobian",
            without_jacobian,
            {
                n: zoo[n]
                for n in (
                    "robust regression",
                    "rat tumours",
                    "varying intercepts",
                    "negative binomial",
                )
            },
        ),
        (
            "narrow fit",
            variational,
            {n: zoo[n] for n in (*verdict_zoo.CORRELATED, "eight schools", "varying intercepts")},
        ),
    ]
    for cause, way, builds in cases:
        counts = Counter()
        for name, build in builds.items():
            model = build()
            run, target = way(model), as_target(model)
            results = [cj.compare(run(seed), target) for seed in range(runs)]
            told = Counter(
                result.diagnoses[0].cause if result.diagnoses else result.verdict
                for result in results
            )
            print(f"  {name}: {dict(told)}", flush=True)
            counts += told
        print(f"{cause}: {rate(counts[cause], counts.total() - counts['pass'])} of non-passes")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parts = {"funnel": funnel, "right": right, "faults": faults, "causes": causes}
    parts["scales"] = lambda: faults(with_a_fault_in_a_scale)
    for part in sys.argv[1:] or parts:
        parts[part]()
