"""The numbers of the release, from fresh fits and from the files that it saved."""

import json
from pathlib import Path

import pytest
from released_answers import CASES, FORMULA, SAVED, answer, described

import conjugacy as cj

RELEASED = json.loads((Path(__file__).parent / "released_answers.json").read_text("utf-8"))
STORED = Path(__file__).parent / "saved_fits"
FILES = sorted(path.name for path in STORED.glob("v2-*.json") if path.name != "v2-answers.json")
# The release left the error of the covariate's mean out of these. See test_adjustment.py.
CORRECTED = {
    f"experiment:{case}": ("difference_interval", "lift_interval", "p_better", "p_no_worse")
    for case in ("before", "before by metric", "rate before")
}
NOW_EXACT = [case for case in RELEASED if case.startswith("conditional_scores:")]


def is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def differences(now, released, tolerance, place=""):
    """A result may gain variables. Those that it had keep their values."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            yield from differences(now.get(key, "absent"), value, tolerance, f"{place}/{key}")
        return
    ours, theirs = (value if isinstance(value, list) else [value] for value in (now, released))
    # An entry that is 0 but for rounding is judged beside the largest of its array. Quadrature
    # bounds the absolute error of a probability.
    floor = 1e-3 * max((abs(value) for value in theirs if is_number(value)), default=0)
    if tolerance > FORMULA and "/p_" in place:
        floor = 1e-3
    if len(ours) != len(theirs) or not all(
        abs(a - b) <= tolerance * max(abs(b), floor) if is_number(a) and is_number(b) else a == b
        for a, b in zip(ours, theirs, strict=True)
    ):
        yield f"{place}: {now}, but the release gave {released}"


def require_same(now, case):
    found = list(differences(now, RELEASED[case], CASES[case][1]))
    corrected = tuple(f"/effects/{name}:" for name in CORRECTED.get(case, ()))
    if case in NOW_EXACT:
        # The release gave an error's size along a line, and its echoes. See test_verdict_causes.py.
        corrected = ("/wrong/findings/0/size:", "/wrong/findings/1: absent")
    found = [difference for difference in found if not difference.startswith(corrected)]
    assert not found, "\n".join(found)


def test_every_case_is_recorded():
    assert CASES.keys() == RELEASED.keys()


@pytest.mark.parametrize("case", RELEASED)
def test_a_call_gives_the_released_answer(case, request):
    if case in NOW_EXACT:
        request.getfixturevalue("without_quadrature")
    require_same(answer(CASES[case][0]), case)


@pytest.mark.parametrize("case", NOW_EXACT)
def test_a_quadrature_gives_the_verdict_that_conditional_scores_gave(case):
    for draws, now in answer(CASES[case][0]).items():
        assert (now["verdict"], now["method"]) == (RELEASED[case][draws]["verdict"], "closed form")


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_fit_gives_the_released_answers(name):
    require_same(answer(lambda: described(cj.load(STORED / f"v2-{name}.json"))), f"fitted:{name}")


@pytest.mark.filterwarnings("ignore::conjugacy.DataWarning")
@pytest.mark.parametrize("file", FILES)
def test_a_saved_fit_is_saved_again_as_it_was(file, tmp_path):
    cj.save(cj.load(STORED / file), tmp_path / file)
    before, after = (json.loads((place / file).read_text("utf-8")) for place in (STORED, tmp_path))
    for key in ("family", "columns", "prior", "statistics"):
        assert after[key] == before[key], key
