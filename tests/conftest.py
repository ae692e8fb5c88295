import os
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from retries import Retries

from conjugacy.models import add_family, family_of
from conjugacy.models.family import Example

os.environ["MPLBACKEND"] = "agg"
matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# With examples, the manual's own family goes through every suite that runs over the families.
MISSED, TEAM = np.tile([0, 2, 1, 5, 0, 3, 1], 3), np.repeat(list("abc"), [6, 7, 8])
RETRIES = {
    "one chance": Example(Retries(2, 3), Retries(12, 3), (MISSED,)),
    "groups": Example(Retries(2, 3), Retries(12, 3), (MISSED, TEAM)),
}
add_family(replace(family_of(Retries().fit([0])), examples=RETRIES.copy))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def without_quadrature(monkeypatch):
    """Small models are then judged by conditional scores, as those too large to integrate are."""
    monkeypatch.setattr("conjugacy.inference.verdict.targets._AFFORDABLE_SECONDS", 0.0)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
