"""numba's cache is never stale, and neither it nor the JIT is needed."""

import os
import subprocess
import sys

KERNEL = """
import numba
from functools import partial
from conjugacy.core.compile_cache import cached_kernel
from callee import step

def caller(x):
    return step(x)

kernel = cached_kernel(partial(numba.njit, "int64(int64)"), caller)
print(kernel(0), sum(kernel.stats.cache_hits.values()))
"""
CALLEE = "import numba\nstep = numba.njit(lambda x: x + {})\n"


def output(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", *arguments]
    return subprocess.check_output(command, env=inherited | variables, text=True).split()


def test_a_kernel_is_kept_until_a_file_that_it_calls_changes(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    found = []
    for step in (1, 1, 2):
        (tmp_path / "callee.py").write_text(CALLEE.format(step))
        found.append(output(tmp_path / "kernel.py"))
    assert found == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_a_kernel_compiles_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    # No folder can be made under a file, even by root.
    (blocked := tmp_path / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    assert output(tmp_path / "kernel.py", **homes) == ["1", "0"]


WITHOUT_JIT = """
import numba, numpy as np, pymc as pm, conjugacy as cj
from conjugacy.models.gaussian_classes import fused

fused.LEAST_CELLS = 0
X, y = cj.datasets.penguins()
print(np.mean(cj.GaussianClasses().fit(X, y).predict(X) == y) > 0.95)
fit = cj.BetaBernoulli().fit(successes=3, trials=20)
for form in ("reparameterised", "textbook"):
    print(cj.compare(cj.sample(fit, form=form, progress=False), fit).verdict)
print(cj.verify(fit.to_pymc()).verdict, numba.config.DISABLE_JIT)
"""


def test_fitting_sampling_and_the_verdict_work_with_the_jit_disabled(tmp_path):
    found = output("-c", WITHOUT_JIT, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert found == ["True", "pass", "pass", "pass", "1"]
