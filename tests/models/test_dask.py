import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from examples import KINDS
from numpy.testing import assert_allclose

import conjugacy as cj
from conjugacy.core.partitions import gathered
from conjugacy.sklearn import BayesianDiscriminant

X, Y = cj.datasets.penguins()


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def test_every_family_reduces_on_two_worker_processes(client):
    assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
    frame = dd.from_pandas(X.assign(species=Y, heavy=X["body_mass_g"] > 4000), npartitions=5)
    array = da.from_array(X.to_numpy(), chunks=(100, 3))
    labels = da.from_array(Y.to_numpy(dtype=str), chunks=37)
    for kind in KINDS:
        model = cj.GaussianClasses(kind)
        expected = model.fit(X, Y).predict_proba(X)
        for data in (
            (frame[list(X)], frame["species"]),
            (array, labels),
            (array, Y),
            (frame[list(X)], labels),
        ):
            assert_allclose(model.fit(*data).predict_proba(X), expected, atol=1e-10)
    assert cj.DirichletMultinomial().fit(frame["species"]).counts.tolist() == [151, 68, 123]
    rates = cj.BetaBernoulli().fit(frame["heavy"], frame["species"])
    assert rates.successes.tolist() == (X["body_mass_g"] > 4000).groupby(Y).sum().tolist()
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 0


def test_empty_partitions_and_lost_rows_are_accounted_for(client):
    table = X.assign(species=Y)
    table.loc[300:320, "body_mass_g"] = np.nan
    frame = dd.from_pandas(table, npartitions=12)
    frame = frame[frame["species"] != "Gentoo"]
    with pytest.warns(cj.DataWarning, match="21 rows"):
        fit = cj.GaussianClasses().fit(frame[list(X)], frame["species"])
    assert fit.counts.tolist() == [151, 47]


def merged():
    """One join in pandas and in Dask. The rate is 0.1 in one group, and 0.9 in the other."""
    rng, ids = np.random.default_rng(0), np.arange(40_000)
    group = rng.integers(0, 2, len(ids))
    left = pd.DataFrame({"id": ids, "y": rng.binomial(1, 0.1 + 0.8 * group), "x": ids % 7})
    right = pd.DataFrame({"id": ids, "g": group}).sample(frac=1, random_state=0)
    lazy = dd.from_pandas(left, 8).merge(dd.from_pandas(right, 6, sort=False), on="id")
    return left.merge(right, on="id"), lazy


SUMS_AFTER_A_MERGE = {
    "columns": lambda m: cj.BetaBernoulli().fit(m.y, m.g).successes,
    "expressions": lambda m: cj.BetaBernoulli().fit(m.y > 0, m.g.astype(str)).successes,
    "filtered": lambda m: cj.PooledRates().fit(m[m.x > 0].y, m[m.x > 0].g).successes,
    "a frame": lambda m: cj.GaussianClasses().fit(m[["x", "y"]], m.g).means,
    "experiment": lambda m: cj.experiment(m, "g", 0, "y").fits["y"].successes,
}


@pytest.mark.filterwarnings("error:.*same index in different orders")
@pytest.mark.parametrize(("scheduler", "shuffle"), [("threads", "disk"), ("distributed", "p2p")])
@pytest.mark.parametrize("case", SUMS_AFTER_A_MERGE)
def test_rows_keep_their_own_values_after_a_merge(client, scheduler, shuffle, case):
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": shuffle}):
        eager, lazy = map(SUMS_AFTER_A_MERGE[case], merged())
    assert_allclose(lazy, eager, rtol=1e-9)


def test_arrays_that_were_shuffled_apart_are_refused_with_a_remedy_that_works():
    eager, lazy = merged()
    with pytest.raises(ValueError, match=r"no common order.*persist"):
        cj.BetaBernoulli().fit(lazy.y.values, lazy.g.values)
    kept = lazy.persist()
    fit = cj.BetaBernoulli().fit(kept.y.values, kept.g.values)
    assert fit.successes.tolist() == eager.groupby("g").y.sum().tolist()


def sorted_frame():
    """A sort leaves tied rows in their order of arrival, which differs for each column alone."""
    rng = np.random.default_rng(0)
    g, key = rng.integers(2, size=1500), rng.integers(20, size=1500)
    table = pd.DataFrame({"g": g, "x": rng.normal(3 * g), "w": rng.normal(size=1500), "key": key})
    return table, dd.from_pandas(table, 5).sort_values("key")


def classes(t):
    return cj.GaussianClasses().fit(t[["x", "w"]], t.g)


IN_MEMORY = {
    "a table": lambda t: cj.TableClassifier().fit(t[["x"]], t.g).predict({"x": [-1, 4]}),
    "a dict": lambda t: cj.GaussianClasses().fit({"x": t.x, "w": t.w}, t.g).means,
    "scikit-learn": lambda t: BayesianDiscriminant().fit(t[["x"]], t.g).means_,
    "held out": lambda t: classes(t).held_out(t[["x", "w"]], t.g).score.accuracy,
    "left out": lambda t: (
        cj.LinearRegression().fit(t[["g"]], t.x).leave_one_out(t[["g"]], t.x).mean()
    ),
    "rows": lambda t: len(cj.NormalMeans().fit(t.x, t.g).to_pymc((t.x, t.g)).observed_RVs),
    "confusion": lambda t: cj.confusion(t.g, (t.x > 1.5).astype(int))["count"],
    "roc": lambda t: cj.roc(t.g, 1 / (1 + np.exp(-t.x)))["auc"],
}


@pytest.mark.parametrize("case", IN_MEMORY)
def test_rows_that_are_brought_into_memory_keep_their_own_values(case):
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        eager, lazy = map(IN_MEMORY[case], sorted_frame())
    assert_allclose(lazy, eager, rtol=1e-9)


def test_unknown_categories_stay_categories():
    codes = dd.from_pandas(pd.Series([10, 10, 20, 30]), 2).astype("category")
    assert gathered(codes)[0].cat.categories.tolist() == [10, 20, 30]
