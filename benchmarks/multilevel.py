"""`solve(integrate=True)` beside nutpie, and its time and memory at 1,000 groups and 100,000 rows.

python benchmarks/multilevel.py [large] [nuts]
"""

import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np
import nutpie
import pymc as pm
from multilevel_models import MODELS
from timing import seconds

import conjugacy as cj

ROWS, GROUPS = 100_000, 1000
LARGE = ("intercepts", "counts", "slopes", "nested", "crossed")


def exact(model):
    fit = cj.solve(model, integrate=True)
    return fit, cj.estimate(fit), cj.interval(fit)


def sampled(model):
    compiled = nutpie.compile_pymc_model(model)
    return nutpie.sample(compiled, chains=4, draws=1000, seed=0, progress_bar=False)


def beside_nuts():
    print("| Model | Outer | Stated error | `solve`, s | And intervals | nutpie | Ratios |")
    for name, build in MODELS.items():
        model = build()
        (fit, *_), _ = exact(model), sampled(model)  # warms the caches
        works = (partial(cj.solve, integrate=True), exact, sampled)
        alone, whole, theirs = seconds(*(partial(work, model) for work in works), rounds=3)
        print(
            f"| {name} | {fit.posterior.outer.dimensions} | {fit.quadrature_error:.0e} |",
            f"{alone:.2f} | {whole:.2f} | {theirs:.1f} |",
            f"{theirs / alone:.1f}; {theirs / whole:.1f} |",
            flush=True,
        )


def large_model(kind):
    rng = np.random.default_rng(0)
    group, x = rng.integers(GROUPS, size=ROWS), rng.normal(size=ROWS)
    second, times = {"slopes": (group, x), "nested": (group // 10, 1)}.get(
        kind, (rng.integers(20, size=ROWS), 1)
    )
    signal = rng.normal(size=GROUPS)[group] + x
    with pm.Model() as model:
        if kind == "counts":
            rate = pm.Gamma(
                "rate", pm.Exponential("a", 0.1), pm.Exponential("b", 0.1), shape=GROUPS
            )
            pm.Poisson("y", rate[group] * np.exp(x / 2), observed=rng.poisson(np.exp(signal / 2)))
            return model
        mean = pm.Normal("a") + pm.Normal("b") * x
        mean += pm.Normal("u", 0, pm.HalfNormal("tau"), shape=GROUPS)[group]
        if kind != "intercepts":
            signal += rng.normal(0, 0.5, GROUPS)[second] * times
            mean += (
                pm.Normal("v", 0, pm.HalfNormal("omega"), shape=int(second.max()) + 1)[second]
                * times
            )
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=signal + rng.normal(size=ROWS))
    return model


def one_large(kind):
    model, started = large_model(kind), time.perf_counter()
    exact(model)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {kind} | {time.perf_counter() - started:.1f} s | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("large", "nuts"):
        if part == "nuts":
            beside_nuts()
        elif part == "large":
            # Each in its own process, which inherits the peak of memory of this one so far.
            for each in LARGE:
                subprocess.run([sys.executable, __file__, each], check=True)
        else:
            one_large(part)
