import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


def declared(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported():
    """The top-level name of everything that the source imports, at any depth."""
    folders = SETTINGS["tool"]["setuptools"]["package-dir"].values()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_what_is_imported_is_what_is_declared():
    project, providers = SETTINGS["project"], packages_distributions()
    names = set(imported()) - sys.stdlib_module_names - {"conjugacy"}
    used = {canonicalize_name(providers.get(name, [name])[0]) for name in names}
    extras = project["optional-dependencies"]
    wanted = declared([*project["dependencies"], *extras["sklearn"], *extras["dask"]])
    # PyMC imports graphviz to draw a model for the reports, and leaves it to us to declare.
    # Bambi is named only in annotations, and is used only if a user has imported it.
    assert (used - {"bambi"}) | {"graphviz"} == wanted


def test_importing_and_exact_answers_load_neither_pymc_nor_matplotlib():
    script = (
        "import sys, conjugacy as cj\n"
        "cj.rank_groups(cj.BetaBernoulli().fit(successes=[1, 2], trials=5))\n"
        "cj.GaussianClasses().fit(*cj.datasets.penguins())\n"
        "print(sorted({'pymc', 'arviz', 'matplotlib', 'numba', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
