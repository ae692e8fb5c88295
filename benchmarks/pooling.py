"""The pooled families beside NUTS at 1,000 groups, and mean ratings beside bayesian-testing."""

import logging
import time
from functools import partial

import numpy as np
import nutpie
from bayesian_testing.experiments import DiscreteDataTest
from timing import extra_megabytes, seconds

import conjugacy as cj

RATINGS = {"A": [10, 20, 30, 40, 50], "B": [12, 22, 25, 45, 50], "C": [9, 20, 33, 41, 60]}


def ratings():
    def ours():
        metric = cj.DirichletMultinomial().fit(counts=RATINGS).mean_score([1, 2, 3, 4, 5])
        return cj.rank_groups(metric)["p_best"].to_numpy()

    def theirs():
        test = DiscreteDataTest([1, 2, 3, 4, 5])
        for name, counts in RATINGS.items():
            test.add_variant_data_agg(name, counts)
        return np.array(list(test.probabs_of_being_best(seed=0).values()))

    gap = np.abs(ours() - theirs()).max()
    own, peer = seconds(ours, theirs, repeats=5)
    print(
        f"P(best) of three mean ratings: {1000 * own:.1f} ms, bayesian-testing {1000 * peer:.1f} "
        f"ms: {peer / own:.1f} times (target 2). Its draws are off by up to {gap:.4f}."
    )


def pooled_cases(groups):
    """For each family: its model, its data and its target."""
    rng = np.random.default_rng(0)
    trials = rng.integers(10, 500, groups)
    rates = {"successes": rng.binomial(trials, rng.beta(4, 30, groups)), "trials": trials}
    exposure, errors = rng.uniform(5, 200, groups), rng.uniform(0.2, 2, groups)
    counts = {"events": rng.poisson(exposure * rng.gamma(4, 0.03, groups)), "exposure": exposure}
    codes = np.repeat(np.arange(groups), rng.integers(2, 60, groups))
    rows = {"values": rng.normal(rng.normal(50, 4, groups)[codes], 10), "groups": codes}
    estimates = {"estimates": rng.normal(0, np.hypot(1, errors)), "errors": errors}
    return {
        "rates": (cj.PooledRates(), rates, 20),
        "counts": (cj.PooledCounts(), counts, 10),
        "means of rows": (cj.PooledMeans(), rows, 10),
        "estimates": (cj.PooledMeans(), estimates, 10),
    }


def summaries(model, data):
    fit = model.fit(**data)
    return fit, fit.posterior.mean().values[fit.posterior.variable], cj.interval(fit)


def ranking(model, data):
    return cj.rank_groups(summaries(model, data)[0])


def pooled(name, model, data, target):
    fit, means, _ = summaries(model, data)
    own, ranked = seconds(*(partial(work, model, data) for work in (summaries, ranking)), rounds=3)
    # nutpie is the sampler that pm.sample picks, and here its compiling can be left out. It is
    # given the model of each group's sums, which is far quicker than that of the rows.
    compiled = nutpie.compile_pymc_model(fit.to_pymc())
    started = time.perf_counter()
    draws = nutpie.sample(compiled, draws=1000, tune=1000, chains=4, seed=0, progress_bar=False)
    peer = time.perf_counter() - started
    gap = np.abs(draws["posterior"][fit.posterior.variable].mean(["chain", "draw"]) - means).max()
    print(
        f"1,000 pooled {name}, means and intervals: {own:.2f} s: {peer / own:.0f} times "
        f"(target {target})"
    )
    print(f"  and P(best) and expected losses too: {ranked:.2f} s: {peer / ranked:.0f} times")
    print(f"  NUTS, 4 chains of 1,000 + 1,000: {peer:.1f} s. Its means are off by up to {gap:.1e}.")


def many(name, model, data):
    work = partial(ranking, model, data)
    (own,), megabytes = seconds(work, rounds=1), extra_megabytes(work)
    print(f"10,000 pooled {name}, with intervals and P(best): {own:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    logging.disable(logging.INFO)
    ratings()
    for name, case in pooled_cases(1000).items():
        pooled(name, *case)
    for name, (model, data, _) in pooled_cases(10_000).items():
        many(name, model, data)
