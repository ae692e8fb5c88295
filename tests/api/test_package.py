import subprocess
import sys


def test_importing_and_exact_answers_load_neither_pymc_nor_matplotlib():
    script = (
        "import sys, conjugacy as cj\n"
        "cj.rank_groups(cj.BetaBernoulli().fit(successes=[1, 2], trials=5))\n"
        "cj.GaussianClasses().fit(*cj.datasets.penguins())\n"
        "print(sorted({'pymc', 'arviz', 'matplotlib', 'numba', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
