"""A program written against a release keeps working. released.json only ever grows."""

import json
from pathlib import Path

import pytest
import surface

RELEASED = json.loads((Path(__file__).parent / "released.json").read_text("utf-8"))
pytestmark = pytest.mark.filterwarnings("ignore::conjugacy.UndefinedWarning")


def lost(released, now):
    """What each released list has that the present one lacks."""
    gaps = {
        name: [item for item in items if item not in now.get(name, ())]
        for name, items in released.items()
    }
    return {name: items for name, items in gaps.items() if items}


def takes_the_same_arguments(released, now):
    """`**options` has no default, and yet need not be given."""
    old_order, new_order = ([p for p, positional, _ in ps if positional] for ps in (released, now))
    current = {parameter: default for parameter, _, default in now}
    return (
        new_order[: len(old_order)] == old_order
        and all(
            parameter in current and default in (current.pop(parameter), "required")
            for parameter, _, default in released
        )
        and "required" not in (default for name, default in current.items() if name != "options")
    )


def test_released_names_remain():
    assert sorted(RELEASED["names"].keys() - surface.names().keys()) == []


def test_released_names_take_the_same_arguments():
    now = surface.names()
    changed = {
        name: {"released": released, "now": now[name]}
        for name, released in RELEASED["names"].items()
        if name in now and not takes_the_same_arguments(released, now[name])
    }
    assert changed == {}


def test_attributes_and_methods_do_not_change_places():
    now = surface.attributes()
    assert lost(RELEASED["attributes"], now) == {}
    gained = lost(now, RELEASED["attributes"])
    read = {f"{owner}.{name}" for owner, names in gained.items() for name in names}
    assert read & RELEASED["names"].keys() == set()


def test_errors_and_warnings_are_caught_as_they_were():
    assert lost(RELEASED["base_classes"], surface.base_classes()) == {}


def test_a_family_of_ones_own_need_write_no_more():
    assert lost(surface.abstract_methods(), RELEASED["abstract_methods"]) == {}


def test_released_results_hold_the_same_variables():
    assert lost(RELEASED["results"], surface.results()) == {}


def test_released_options_remain():
    assert lost(RELEASED["options"], surface.options()) == {}


@pytest.mark.parametrize("command", RELEASED["option_values"])
def test_released_options_take_the_same_values(command):
    now = surface.option_values()[command]
    for flag, (count, required, default, choices) in RELEASED["option_values"][command].items():
        new_count, now_required, new_default, new_choices = now.pop(flag)
        assert (new_count, new_default) == (count, default), flag
        assert required or not now_required, flag
        assert new_choices is None or (choices and set(choices) <= set(new_choices)), flag
    assert [flag for flag, (_, required, _, _) in now.items() if required] == []


def test_released_exit_codes_and_json_keys_remain(workdir):
    released = {c: keys for c, keys in RELEASED["json_keys"].items() if c not in surface.DEMO}
    assert lost(released, surface.json_keys()) == {}


def test_the_demo_keeps_its_exit_code_and_json_keys(workdir):
    released = {command: RELEASED["json_keys"][command] for command in surface.DEMO}
    assert lost(released, surface.json_keys(surface.DEMO)) == {}
