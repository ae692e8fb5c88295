"""The words of an answer, which need no drawing."""

import re

import numpy as np
import pandas as pd
import pytest
from gamma_poisson import GammaPoisson
from gamma_poisson_groups import SiteRates
from scipy import stats

import conjugacy as cj
from conjugacy.core.audience import at_command_line
from conjugacy.core.wording import rounded_percent
from conjugacy.models import FAMILIES
from conjugacy.reports.answer import Question
from conjugacy.reports.summary import summarise
from conjugacy.reports.terminal import json_facts, terminal_panels

GATES = (
    cj.BetaBernoulli()
    .fit(successes={30: 8502, 40: 8279}, trials=[44_700, 45_489])
    .with_columns(outcome="retention_7", by="gate")
)
EXAMPLES = {
    f"{family.name}: {name}": example
    for family in FAMILIES
    for name, example in family.examples().items()
}


def rates(successes, trials):
    return cj.BetaBernoulli().fit(
        successes=dict(zip("ABC", successes, strict=False)), trials=trials
    )


def told(fit, **options):
    return summarise(fit, Question(**options))


def printed(fit, comparison=None, details=True, **options):
    question = Question(**options)
    panels = terminal_panels(fit, question, summarise(fit, question), comparison, details=details)
    return "\n".join(panel.text() for panel in panels)


def assert_plain(text):
    assert not re.search(r"theta|\de[-+]\d|\bfit\.\w|\w\(\)|\bnan\b", text), text


def test_an_experiment_opens_with_its_own_names_and_both_rates():
    answer = told(GATES, tolerance=0.002)
    assert answer.question == "Which gate has the highest rate of retention_7?"
    assert re.fullmatch(
        r"Choose gate 30: .* 19\.0%, against 18\.2% for gate 40\.", answer.answer[0]
    )
    assert "+0.82 percentage points (95% interval +0.31 to +1.3)" in answer.answer[1]
    assert "44,700 and 45,489" in answer.cautions[0]
    assert (
        not told(rates([80, 90], [1000, 1030]), control="A").cautions
        + told(rates([8, 90], [100, 900]), control="A").cautions
    )
    assert told(GATES, title="Move the gate?").question == "Move the gate?"


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_family_prints_a_symbol_an_exponent_or_python(name):
    example = EXAMPLES[name]
    with at_command_line():
        fit = example.model.fit(*example.data)
        assert_plain(printed(fit))
    assert json_facts(fit, told(fit))["answer"]


def test_tiny_and_huge_figures_are_written_out():
    assert_plain(printed(rates([3, 3e9], 1e10)))
    assert_plain(printed(cj.BetaBernoulli().fit(successes=3, trials=1e9), threshold=1e-6))


def test_where_lower_is_better_the_leader_is_below():
    answer = told(rates([200, 300], 10_000), better="lower", tolerance=0.001)
    assert "lowest" in answer.question and answer.answer[0].startswith("Choose 'A'")
    assert answer.answer[1].startswith("It is below 'B' with probability 99.999")


def test_a_dead_heat_says_that_either_will_do():
    answer = told(rates([20_000, 20_001], 100_000), tolerance=0.002)
    assert answer.answer[0].startswith("Either will do")


@pytest.mark.parametrize("trials", [0, 3])
def test_a_group_that_leads_through_the_prior_is_named_and_listed_last(trials):
    answer = told(rates([200, 260, 0], [10_000, 10_000, trials]))
    assert "'C'" not in " ".join(answer.answer) and f"'C' ({trials} trials)" in answer.cautions[0]
    assert answer.decision[0].tables[0]["group"].tolist() == ["B", "A", "C"]


def test_a_long_list_shows_both_ends_in_order():
    successes = np.random.default_rng(0).permutation(40)
    fit = cj.BetaBernoulli().fit(successes=pd.Series(successes, successes + 100), trials=100)
    shown = told(fit).decision[0].tables[0]["group"].tolist()
    assert shown == [*map(str, range(139, 127, -1)), "(24 more)", "103", "102", "101", "100"]


def test_each_group_is_set_against_the_control_at_the_level_asked():
    answer = told(rates([100, 150, 160], 1000), control="A", prob=0.8)
    assert (
        "than for 'A': 16.0%, against 10.1%" in answer.answer[0] and "With 80%" in answer.answer[1]
    )
    rng = np.random.default_rng(0)
    gaps = rng.beta(151, 851, 400_000) - rng.beta(101, 901, 400_000)
    found = answer.results["against_control"]["B"]["difference_interval"]
    assert found.values == pytest.approx(np.quantile(gaps, [0.1, 0.9]), abs=2e-4)
    with pytest.raises(ValueError, match="'a'"):
        told(rates([1, 2], 10), control="a")


def test_a_threshold_is_settled_only_by_enough_data():
    settled = told(cj.BetaBernoulli().fit(successes=437, trials=980), threshold=0.485)
    chance = 100 * stats.beta(438, 544).cdf(0.485)
    assert settled.answer[0] == f"It is below 48.5% with probability {chance:.1f}%."
    assert "do not settle" in told(cj.BetaBernoulli().fit([1, 0, 0]), threshold=0.5).answer[0]


def test_an_outside_family_is_ranked_and_told_without_code_of_its_own():
    fit = SiteRates().fit([3, 5, 9, 11], ["north", "north", "south", "south"])
    # Two Gamma variables of one scale have a Beta ratio.
    expected = stats.beta(21, 9).sf(0.5)
    assert cj.rank_groups(fit)["p_best"].sel(site="south") == pytest.approx(expected, abs=1e-8)
    assert told(fit).question == "Which site has the highest rate?"
    assert f"'south' is really higher is {100 * expected:.1f}%" in told(fit).answer[0]
    assert "above 1" in told(GammaPoisson().fit([4, 6]), threshold=1).answer[0]


def test_a_failed_check_comes_first_and_a_pass_last():
    draws = GATES.draw()
    assert printed(GATES, cj.compare(draws * 1.01, GATES)).startswith("FAIL")
    passed = printed(GATES, cj.compare(draws, GATES, false_alarm=1e-4))
    assert passed.rindex("PASS") > passed.index("For the statistician")
    assert "checks the computation only" in passed
    brief = printed(GATES, cj.compare(draws, GATES, false_alarm=1e-4), details=False)
    assert sum("PASS" in line for line in brief.splitlines()) == 1
    assert "statistician" not in brief and "Prior" not in brief and "ESS" not in brief


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.19, "19.0%"), (0.99996, "99.996%"), (-0.9996, "-99.96%"), (5.48e-7, "0.0000548%")],
)
def test_percentages_keep_their_digits(value, shown):
    assert rounded_percent(value).rstrip("0%") == shown.rstrip("0%")
    assert rounded_percent(0.19) == "19.0%"


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_familys_own_findings_follow_the_level(family):
    for example in family.examples().values():
        fit = example.model.fit(*example.data)
        text = " ".join([*fit.findings(0.8), *(panel.title for panel in fit.tables(0.8))])
        assert "95% " not in text
