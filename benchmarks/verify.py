"""How often `verify` fails a right sampler, and one whose mean is off by just the stated shift.

python benchmarks/verify.py [runs of each setting]
"""

import sys

import numpy as np
import pymc as pm
from scipy import signal, special, stats

import conjugacy as cj
from conjugacy.inference.graphs.model_density import ModelDensity

SHIFT = 0.05


def through_quantiles(name, exact, correlation):
    """Exact draws of independent entries, with an AR(1) copula along each chain."""
    grid = np.linspace(-7, 7, 5601)
    quantiles = exact.ppf(special.ndtr(grid)[:, None]).T

    def sampler(draws, seed):
        noise = np.random.default_rng(seed).standard_normal((len(quantiles), 4, draws))
        noise[..., 1:] *= np.sqrt(1 - correlation**2)
        scores = signal.lfilter([1], [1, -correlation], noise)
        values = [np.interp(z, grid, q) for z, q in zip(scores, quantiles, strict=True)]
        return {name: np.stack(values, axis=-1).reshape(4, draws, *np.shape(exact.mean()))}

    return sampler


def settings():
    """(title, posterior, right sampler, the variable to shift, its sd)."""
    coin, exact = cj.BetaBernoulli().fit(successes=437, trials=980), stats.beta(438, 544)
    yield "one rate, independent", coin, through_quantiles("theta", exact, 0), "theta", exact.std()
    yield "one rate, lag-1 0.6", coin, through_quantiles("theta", exact, 0.6), "theta", exact.std()
    exact = stats.gamma([30.0, 8, 4])
    yield "three Gammas, lag-1 0.3", {"x": exact}, through_quantiles("x", exact, 0.3), "x", 30**0.5
    rng = np.random.default_rng(0)
    x = rng.normal(1, size=20)
    with pm.Model() as model:
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 3, 2))
        beta = pm.Normal("beta", 0, sigma, shape=2)
        pm.Normal("y", beta[0] + beta[1] * x, sigma, observed=rng.normal(x))
    fit = cj.solve(model)
    sd = np.sqrt(fit.posterior.variance().values["beta"][0])
    yield (
        "solved regression",
        fit,
        lambda n, s: fit.posterior.sample(np.random.default_rng(s), (4, n)),
        "beta",
        sd,
    )
    with pm.Model() as model:
        pm.Logistic("x", 0, 1)
    exact = stats.logistic()
    yield "no closed form", ModelDensity(model), through_quantiles("x", exact, 0), "x", exact.std()


def moved(sampler, name, step):
    def shifted(draws, seed):
        values = sampler(draws, seed)
        values[name].reshape(4, draws, -1)[..., 0] += step
        return values

    return shifted


def share(hits):
    low, high = stats.binomtest(int(np.sum(hits)), len(hits)).proportion_ci(method="wilson")
    return f"{np.mean(hits):6.1%} ({low:.1%} to {high:.1%})"


def main(runs):
    print(f"{runs} runs of each; 95% intervals. Targets: false alarms ≤ 1%, caught ≥ 99%.")
    print("setting | false alarms | passes | shift caught | 0.5 sd fails in round 1 | median draws")
    totals = []
    for title, posterior, right, name, sd in settings():
        rows = []
        for seed in range(runs):
            fair, off, far = (
                cj.verify(posterior, SHIFT, 3 * seed + i, sampler=sampler, progress=False)
                for i, size in enumerate((0, SHIFT, 0.5))
                for sampler in [moved(right, name, size * sd)]
            )
            early = far.verdict == "fail" and far.draws.size[1] == 1000
            rows.append(
                (
                    fair.verdict == "fail",
                    bool(fair),
                    off.verdict == "fail",
                    early,
                    fair.draws.size[1],
                )
            )
        *rates, draws = np.transpose(rows)
        print(title, *map(share, rates), f"4 × {np.median(draws):,.0f}", sep=" | ", flush=True)
        totals += rows
    print("all", *map(share, np.transpose(totals)[:4]), sep=" | ")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
