"""What every family must do, including one that the library has never heard of.

The cases are the `examples` of each registered family. A test takes the fixture named for what it
needs of a fit: `case` (anything fitted), `sampled`, `exact`, `conjugate` or `classifier`.
"""

import copy
import pickle
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from examples import assert_passes
from gamma_poisson import GammaPoisson
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj
from conjugacy.core.errors import UndefinedError
from conjugacy.models import FAMILIES, family_of
from conjugacy.models.base import ConjugateFit, ExactFit, Fit, Fitted
from conjugacy.models.classification.classifier import Classifier, Labeller
from conjugacy.models.distributions.supports import Covariance
from conjugacy.models.family import Example

pytestmark = pytest.mark.filterwarnings(
    "ignore::conjugacy.core.errors.DataWarning", "ignore::conjugacy.core.errors.UndefinedWarning"
)
# PyTensor's Python mode: what is run only a few times does not repay compiling.
UNCOMPILED = {"mode": "FAST_COMPILE"}


@dataclass
class Case:
    family: str
    name: str
    example: Example

    @cached_property
    def fit(self):
        return self.example.model.fit(*self.example.data)

    @cached_property
    def wrong_fit(self):
        return self.example.wrong_model.fit(*self.example.data)

    @property
    def rows(self):
        return tuple(self.example.data)


OUTSIDE = Example(GammaPoisson(2, 1), GammaPoisson(4, 1), (np.array([3, 0, 2, 5, 1]),))
CASES = [
    Case(family.name, name, example)
    for family in FAMILIES
    for name, example in family.examples().items()
] + [Case("outside", "counts", OUTSIDE)]


def cases(able=Fitted, chosen=lambda case: True):
    with warnings.catch_warnings(action="ignore"):
        found = [case for case in CASES if isinstance(case.fit, able) and chosen(case)]
    fixture = pytest.fixture(params=found, ids=lambda case: f"{case.family}: {case.name}")
    return fixture(lambda request: request.param)


def has_textbook_form(case):
    return type(case.fit).textbook_model is not Fit.textbook_model


def has_matrices(case):
    return any(isinstance(v.support, Covariance) for v in case.fit.space.variables.values())


def stands_for_family(case):
    """Slow tests take a family's first example without matrices, which are slow to compile."""
    own = [other for other in CASES if other.family == case.family and isinstance(other.fit, Fit)]
    return case is min(own, key=has_matrices)


case, sampled, exact, conjugate = cases(), cases(Fit), cases(ExactFit), cases(ConjugateFit)
classifier = cases(Classifier)
registered = cases(chosen=lambda case: family_of(case.fit) is not None)
predicting = cases(Fit, lambda case: family_of(case.fit) is not None)
textbook = cases(ExactFit, has_textbook_form)
one_textbook = cases(ExactFit, lambda case: has_textbook_form(case) and stands_for_family(case))


def assert_same_posterior(first, second, rtol=1e-9):
    points = second.posterior.sample(np.random.default_rng(0), (5,))
    assert_allclose(*(fit.posterior.log_density(points) for fit in (first, second)), rtol, 1e-8)
    if second.prior.is_proper:
        assert first.log_evidence == pytest.approx(second.log_evidence, rel=rtol)


def rows_of(column, chosen):
    return getattr(column, "iloc", column)[chosen]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_every_family_has_examples_of_its_own_fits(family):
    fits = [case.fit for case in CASES if case.family == family.name]
    assert fits and all(isinstance(fit, Fitted) and family_of(fit) is family for fit in fits)


def test_fitting_repeats_and_shares_nothing_with_the_data(registered, tmp_path):
    data = copy.deepcopy(registered.rows)
    fit = registered.example.model.fit(*data)
    for column, original in zip(data, registered.rows, strict=True):
        assert pd.DataFrame(column).equals(pd.DataFrame(original))
        getattr(column, "iloc", column)[:] = rows_of(original, np.zeros(len(original), int))
    cj.save(fit, tmp_path / "again.json")
    cj.save(registered.fit, tmp_path / "first.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "first.json").read_text()


def test_a_row_with_a_missing_value_is_left_out_and_counted(registered):
    *others, last = registered.rows
    gappy = np.array(last, dtype=object)
    gappy[1] = None
    with pytest.warns(cj.DataWarning, match="Left out 1 row"):
        fit = registered.example.model.fit(*others, gappy.tolist())
    assert fit.dropped == registered.fit.dropped + 1 and "Left out" in repr(fit)


def test_batches_and_shards_equal_one_fit(conjugate):
    model, data = conjugate.example.model, conjugate.example.data
    thirds = np.array_split(np.arange(len(data[0])), 3)
    parts = [[rows_of(column, rows) for column in data] for rows in thirds]
    updated = model.fit(*parts[0]).update(*parts[1]).update(*parts[2])
    merged = model.fit(*parts[2]).merge(*(model.fit(*part) for part in parts[:2]))
    for fit in (updated, merged):
        assert_same_posterior(fit, conjugate.fit)


def test_update_leaves_the_first_fit_alone(conjugate):
    fit = conjugate.fit
    point = fit.posterior.sample(np.random.default_rng(0), ())
    before = fit.log_likelihood(point)
    assert fit.update(*conjugate.rows).log_likelihood(point) == pytest.approx(2 * before)
    assert fit.log_likelihood(point) == before


def test_a_saved_or_pickled_fit_comes_back_whole(registered, tmp_path):
    fit = registered.fit.with_columns(outcome="what was measured")
    cj.save(fit, tmp_path / "first.json")
    for restored in (cj.load(tmp_path / "first.json"), pickle.loads(pickle.dumps(fit))):
        cj.save(restored, tmp_path / "second.json")
        assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()
        assert (repr(restored), restored.columns) == (repr(fit), fit.columns)
        if isinstance(fit, ConjugateFit):
            assert_same_posterior(restored.update(*registered.rows), fit.update(*registered.rows))
        if isinstance(fit, Classifier):
            X = registered.rows[0]
            assert restored.predict_proba(X).equals(fit.predict_proba(X))


def test_bayes_identity_holds_in_the_closed_form(exact):
    fit = exact.fit
    points = fit.posterior.sample(np.random.default_rng(0), (5,))
    joint = fit.prior.log_density(points) + fit.log_likelihood(points)
    gaps = joint - fit.posterior.log_density(points)
    assert_allclose(gaps, fit.log_evidence if fit.prior.is_proper else gaps[0], rtol=1e-10)


def test_an_improper_prior_has_no_evidence(exact):
    if exact.fit.prior.is_proper:
        assert np.isfinite(exact.fit.log_evidence)
    else:
        with pytest.raises(UndefinedError, match="improper"):
            _ = exact.fit.log_evidence


def assert_identity(model, fit):
    checked = cj.check_model(model, fit)
    assert checked.verdict == "pass" and checked.error < 1e-6, checked.message


def test_bayes_identity_holds_in_the_reparameterised_model(exact):
    assert_identity(exact.fit.to_pymc(form="reparameterised"), exact.fit)


def test_bayes_identity_holds_in_the_textbook_model_and_in_that_of_the_rows(textbook):
    for model in (textbook.fit.to_pymc(), textbook.fit.to_pymc(rows=textbook.rows)):
        assert model.observed_RVs and "CustomDist" not in model.str_repr()
        assert_identity(model, textbook.fit)


def test_bayes_identity_exposes_a_wrong_prior(one_textbook):
    wrong = one_textbook.wrong_fit.to_pymc()
    assert cj.check_model(wrong, one_textbook.fit).verdict == "fail"


def test_building_leaves_an_open_model_alone(sampled):
    with pm.Model() as own:
        built = [sampled.fit.to_pymc(form=form) for form in ("textbook", "reparameterised")]
    assert not own.named_vars and not own.coords
    assert all(set(sampled.fit.space.variables) <= set(model.named_vars) for model in built)


def test_mcmc_passes_and_a_wrong_model_fails(exact):
    assert assert_passes(cj.sample(exact.fit, progress=False), exact.fit).divergences == 0
    wrong = cj.sample(exact.wrong_fit, progress=False)
    assert cj.compare(wrong, exact.fit).verdict == "fail"


def test_mcmc_on_the_textbook_model_passes(one_textbook):
    """Once for each family, since every model compiles afresh."""
    fit = one_textbook.fit
    assert_passes(cj.sample(fit, form="textbook", progress=False), fit)


@pytest.mark.filterwarnings("ignore:The following trace variables were implicitly frozen")
def test_the_textbook_model_predicts_the_rows_as_the_closed_form_does(one_textbook):
    fit, rows = one_textbook.fit, one_textbook.rows
    draws = cj.sample(fit, rows=rows, draws=100, chains=2, progress=False)
    name = next(iter(draws["observed_data"].data_vars))
    ours = draws["posterior_predictive"][name].to_numpy()
    total = draws["log_likelihood"][name].to_numpy().reshape(2, 100, -1).sum(axis=-1)
    del draws["posterior_predictive"], draws["log_likelihood"]
    with fit.to_pymc(rows=rows):
        options = {"progressbar": False, "compile_kwargs": UNCOMPILED}
        theirs = pm.sample_posterior_predictive(draws, random_seed=0, **options)
        few = pm.compute_log_likelihood(draws.isel(draw=slice(3)), **options)["log_likelihood"]
    summed = sum(terms.to_numpy().reshape(2, 3, -1).sum(axis=-1) for terms in few.values())
    assert_allclose(summed, total[:, :3], rtol=1e-9)
    if name in theirs["posterior_predictive"]:
        replicates = theirs["posterior_predictive"][name].to_numpy()
        assert stats.ks_2samp(ours.ravel(), replicates.ravel()).pvalue > 1e-6


def test_the_textbook_model_draws_its_own_statistics(textbook):
    model = textbook.fit.to_pymc()
    point = textbook.fit.posterior.sample(np.random.default_rng(0), ())
    forced = pm.do(model, {name: np.asarray(value) for name, value in point.items()})
    for rv, drawn in zip(
        forced.observed_RVs, pm.draw(forced.observed_RVs, **UNCOMPILED), strict=True
    ):
        assert np.isfinite(drawn).all() and drawn.ndim == rv.ndim


def test_draws_carry_their_log_densities(sampled):
    fit = sampled.fit
    draws = cj.sample(fit, rows=sampled.rows, draws=20, chains=1, tune=20, progress=False)
    point = {name: values.to_numpy()[0, -1] for name, values in draws["posterior"].items()}
    for group, density in (
        ("log_prior", fit.prior.log_density),
        ("log_likelihood", fit.log_likelihood),
    ):
        (terms,) = draws[group].values()
        assert float(terms[0, -1].sum()) == pytest.approx(float(density(point)), abs=1e-8)
    assert ("prior_predictive" in draws.children) == fit.prior.is_proper


def test_simulated_data_are_seeded_and_as_many_as_asked(predicting):
    fit = predicting.fit
    # A regression simulates at given rows, and any other family a number of new ones.
    at_rows = np.ndim(predicting.rows[0]) == 2 and not isinstance(fit, Labeller)
    size = len(predicting.rows[0])
    first, again, other = (
        fit.simulate(predicting.rows[0] if at_rows else size, seed=seed) for seed in (0, 0, 1)
    )
    first, again, other = (
        pd.DataFrame(data[0] if isinstance(data, tuple) else data) for data in (first, again, other)
    )
    assert len(first) == size and first.equals(again) and not first.equals(other)


@pytest.mark.parametrize("kind", ["map", "mle"])
def test_the_mode_is_the_numerical_optimum(exact, kind):
    try:
        modes = cj.estimate(exact.fit, kind)
    except UndefinedError as error:
        pytest.skip(str(error))
    if not all(np.isfinite(mode).all() for mode in modes.values()):
        assert modes.notes
        return
    found = cj.estimate(exact.fit.draw(100, 1), kind, fit=exact.fit)
    for name, mode in modes.items():
        assert_allclose(found[name], mode, rtol=1e-4, atol=1e-6)


def test_exact_draws_have_the_exact_moments_and_marginals(exact):
    law = exact.fit.posterior
    mean, variance, marginals = law.mean().values, law.variance().values, law.marginals()
    for name, values in law.sample(np.random.default_rng(0), (10_000,)).items():
        exists = np.isfinite(variance[name])
        for drawn, moment in ((values, mean[name]), ((values - mean[name]) ** 2, variance[name])):
            errors = drawn.std(axis=0) / np.sqrt(len(values))
            assert (np.abs(drawn.mean(axis=0) - moment) < 4.8 * errors)[exists].all()
        levels = marginals[name].cdf(values).reshape(len(values), -1)
        levels = levels[:, ~np.isnan(levels[0])]
        assert stats.kstest(levels, "uniform", method="asymp").pvalue.min() > 1e-6


def test_exact_draws_pass_whole_and_variable_by_variable(exact):
    draws = exact.fit.draw()
    assert_passes(draws, exact.fit)
    for name in draws.data_vars if len(draws) > 1 else ():
        assert_passes(draws[[name]], exact.fit, names=[name])


def test_intervals_hold_their_mass(exact):
    draws = exact.fit.draw(2500, seed=1)
    for kind in ("eti", "hdi"):
        ends = cj.interval(exact.fit, 0.8, kind)
        for name, values in draws.items():
            low, high = (ends[name].sel(ci_bound=end) for end in ("lower", "upper"))
            inside = ((values > low) & (values < high)).mean(["chain", "draw"])
            assert_allclose(inside, 0.8, atol=0.025)


def test_fits_and_results_show_their_prior(case):
    fit = case.fit
    assert "<table" in fit._repr_html_()
    if isinstance(fit, ExactFit):
        for shown in (fit, cj.estimate(fit, "median"), cj.interval(fit)):
            assert f"Prior: {fit.prior_description}" in repr(shown)
            assert "<table" in shown._repr_html_()


def test_class_probabilities_sum_to_one_and_do_not_depend_on_other_rows(classifier):
    fit, X = classifier.fit, classifier.rows[0]
    chances = fit.predict_proba(X)
    assert chances.columns.equals(fit.classes) and fit.classes.is_monotonic_increasing
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(np.exp(fit.predict_log_proba(X)), chances, atol=1e-12)
    assert fit.predict(X).tolist() == chances.idxmax(axis=1).tolist()
    assert_allclose(fit.predict_proba(rows_of(X, [7, 2])), chances.iloc[[7, 2]], atol=1e-12)


def test_class_probabilities_follow_the_classes_not_their_names(classifier):
    (X, y), fit = classifier.rows, classifier.fit
    renamed = classifier.example.model.fit(X, -fit.classes.get_indexer(y))
    assert_allclose(renamed.predict_proba(X).iloc[:, ::-1], fit.predict_proba(X), atol=1e-5)


def test_held_out_rows_beat_the_base_rate_but_not_the_fitted_rows(classifier):
    (X, y), fit = classifier.rows, classifier.fit
    held_out = fit.held_out(X, y)
    fitted = fit.predict_log_proba(X).to_numpy()[np.arange(len(y)), held_out.codes]
    assert held_out.truth.tolist() == list(y)
    assert -fitted.mean() < held_out.score.log_loss < held_out.score.base_log_loss
    assert set(held_out.importance.index) == set(fit.features)


def test_an_explanation_adds_up_to_the_log_odds(classifier):
    fit, row = classifier.fit, rows_of(classifier.rows[0], [3])
    why, logs = fit.explain(row), fit.predict_log_proba(row).iloc[0]
    assert why.chosen == logs.idxmax()
    assert why.log_odds == pytest.approx(logs[why.chosen] - logs[why.against])


def test_only_a_far_row_is_unusual(classifier):
    fit, X = classifier.fit, pd.DataFrame(classifier.rows[0], copy=True)
    column = fit.features.difference(fit.text_features)[0]
    X.loc[5, column] = 1e6
    assert fit.unusual(X).query("unusual")["column"].to_dict() == {5: column}
