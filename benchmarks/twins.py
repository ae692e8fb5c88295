"""The twin beside a textbook PyMC model, the time to a first verdict, and the cost of compare."""

import os
import subprocess
import sys
import tempfile
import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from sklearn.datasets import load_iris

import conjugacy as cj

FIRST_VERDICT = """
import sys, numpy as np, conjugacy as cj
table = np.load(sys.argv[1])
fit = cj.GaussianClasses().fit(table[:, :4], table[:, 4])
print(cj.compare(cj.sample(fit), fit).verdict)
"""


def timed(work, *args, **kwargs):
    started = time.perf_counter()
    return work(*args, **kwargs), time.perf_counter() - started


def least_ess(draws, names):
    return min(float(values.min()) for values in az.ess(draws, var_names=names).data_vars.values())


def textbook(X, y):
    """LKJCholeskyCov and a row-wise MvNormal for each class."""
    with pm.Model() as model:
        pm.Multinomial("y", 150, pm.Dirichlet("pi", np.ones(3)), observed=np.bincount(y))
        for k in range(3):
            spread = pm.Exponential.dist(1, shape=4)
            chol = pm.LKJCholeskyCov(f"chol{k}", n=4, eta=2, sd_dist=spread, compute_corr=False)
            mu = pm.Normal(f"mu{k}", X.mean(axis=0), 5)
            rows = pm.Data(f"rows{k}", X[y == k])
            pm.MvNormal(f"x{k}", mu, chol=pm.math.expand_packed_triangular(4, chol), observed=rows)
    return nutpie.compile_pymc_model(model, freeze_model=False)


def efficiency(X, y):
    print("| Rows | Twin, ESS/s | Textbook, ESS/s | Ratio |\n|---|---|---|---|")
    compiled, names = (
        textbook(X, y),
        ["pi", *(f"{name}{k}" for name in ("mu", "chol") for k in range(3))],
    )
    iris = cj.GaussianClasses().fit(X, y)
    cj.sample(iris, progress=False)
    for rows, labels, runs in ((X, y, 7), (*iris.simulate(15_000), 1)):
        rows, rates = np.asarray(rows), []
        fit = cj.GaussianClasses().fit(rows, labels)
        model = compiled.with_data(**{f"rows{k}": rows[labels == k] for k in range(3)})
        for seed in range(1, runs + 1):
            draws, seconds = timed(cj.sample, fit, seed, progress=False)
            ours = least_ess(draws, ["pi", "mu", "Sigma"]) / seconds
            draws, seconds = timed(nutpie.sample, model, chains=4, seed=seed, progress_bar=False)
            rates.append((ours, least_ess(draws, names) / seconds))
        ours, theirs = np.median(rates, axis=0)
        print(f"| {len(rows):,} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:,.1f} |", flush=True)


def first_verdict(X, y):
    print("\n| New process, iris | Seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/iris.npy", np.column_stack([X, y]))
        caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
        for name, script, rounds in (
            ("first verdict, cold caches", FIRST_VERDICT, 1),
            ("first verdict, warm", FIRST_VERDICT, 3),
            ("importing PyMC and nutpie, and nothing else", "import pymc, nutpie", 3),
        ):
            command = [sys.executable, "-c", script, f"{folder}/iris.npy"]
            options = {"env": os.environ | caches, "check": True, "capture_output": True}
            print(
                f"| {name} | "
                f"{min(timed(subprocess.run, command, **options)[1] for _ in range(rounds)):.1f} |",
                flush=True,
            )


def cost_of_compare(X, y):
    rng = np.random.default_rng(0)
    fits = {
        "one rate": cj.BetaBernoulli().fit(successes=3e8, trials=1e9),
        "iris, 44 parameters": cj.GaussianClasses().fit(X, y),
        "1,000 rates": cj.BetaBernoulli().fit(successes=rng.binomial(500, 0.1, 1000), trials=500),
        "2 classes, 30 features: 991 parameters": cj.GaussianClasses().fit(
            rng.normal(size=(300, 30)), np.arange(300) % 2
        ),
    }
    print("\n| Model | sample, s | compare, s | Ratio | Verdict |\n|---|---|---|---|---|")
    for name, fit in fits.items():
        cj.sample(fit, draws=4, tune=1, progress=False)
        draws, sampling = timed(cj.sample, fit, progress=False)
        comparison, comparing = timed(cj.compare, draws, fit)
        print(
            f"| {name} | {sampling:.2f} | {comparing:.2f} | {comparing / sampling:.2f} | "
            f"{comparison.verdict} |",
            flush=True,
        )


if __name__ == "__main__":
    for benchmark in (efficiency, first_verdict, cost_of_compare):
        if len(sys.argv) == 1 or benchmark.__name__ in sys.argv:
            benchmark(*load_iris(return_X_y=True))
