"""Whatever a message tells a user to type exists.

`command_line.run` also checks every output of every test against its own command's flags.
"""

import ast
import inspect
import re
from pathlib import Path

import pandas as pd
from command_line import FLAG, flags_by_command

import conjugacy as cj
import conjugacy.extending
import conjugacy.sklearn
import conjugacy.testing
from conjugacy.models import FAMILIES

ROOT = Path(__file__).parents[2]
FOLDERS = ("core", "models", "inference", "reports", "api")


def sentences():
    """Every piece of text in the source that has a space and is no docstring, with its place."""
    for path in (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and id(node) not in docstrings and "<" not in node.value:
                yield f"{path.relative_to(ROOT)}:{node.lineno}", node.value


def public_objects():
    modules = (cj, cj.extending, cj.sklearn, cj.testing)
    found = [getattr(module, name) for module in modules for name in module.__all__]
    for family in FAMILIES:
        found += family.fit_type if isinstance(family.fit_type, tuple) else [family.fit_type]
    return found


def public_arguments():
    for owner in [*public_objects(), pd.to_numeric]:
        members = [m for name, m in inspect.getmembers(owner) if not name.startswith("_")]
        for function in [owner, *(members if inspect.isclass(owner) else [])]:
            if inspect.isfunction(function) or inspect.ismethod(function) or function is owner:
                try:
                    yield from inspect.signature(function).parameters
                except (TypeError, ValueError):
                    continue


def test_every_flag_in_a_message_belongs_to_a_command():
    real = {"--version"}.union(*flags_by_command().values())
    found = [(place, flag) for place, text in sentences() for flag in FLAG.findall(text)]
    assert len(found) > 200
    assert [(place, flag) for place, flag in found if flag not in real] == []


def test_every_argument_in_a_message_belongs_to_a_public_function():
    real = set(public_arguments()) | {"base_compiledir"}  # a setting of PyTensor, and no message
    pattern = re.compile(r"(?:^|[ (])([a-z_]+)=(?!=)")
    # After a flag, NAME=VALUE is an example of the user's own names.
    texts = [(place, text) for place, text in sentences() if not place.startswith("api/cli")]
    found = [(p, name) for p, text in texts if "--" not in text for name in pattern.findall(text)]
    assert len(found) > 50
    assert [(place, name) for place, name in found if name not in real] == []


def test_every_method_in_a_message_belongs_to_a_fit():
    real = {name for owner in public_objects() for name in dir(owner)}
    pattern = re.compile(r"\bfit\.([a-z_]+)\b")
    found = [(place, name) for place, text in sentences() for name in pattern.findall(text)]
    assert len(found) > 5
    assert [(place, name) for place, name in found if name not in real | {"json"}] == []
