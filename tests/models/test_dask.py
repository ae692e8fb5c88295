import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from examples import KINDS
from numpy.testing import assert_allclose

import conjugacy as cj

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
