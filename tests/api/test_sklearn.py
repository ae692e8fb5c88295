import numpy as np
import pandas as pd
import pytest
from examples import IRIS_X, IRIS_Y, KINDS
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import conjugacy as cj
from conjugacy.sklearn import BayesianDiscriminant

X, Y = cj.datasets.penguins()


@pytest.mark.filterwarnings("ignore::conjugacy.DataWarning")
@parametrize_with_checks([BayesianDiscriminant(kind) for kind in KINDS])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "peer"),
    [("full", QuadraticDiscriminantAnalysis), ("shared", LinearDiscriminantAnalysis)],
)
def test_the_mle_matches_with_and_without_class_priors(kind, peer):
    ours = BayesianDiscriminant(kind, "mle").fit(X, Y)
    assert_allclose(ours.predict_proba(X), peer().fit(X, Y).predict_proba(X), atol=1e-8)
    priors = [0.7, 0.1, 0.2]
    ours = BayesianDiscriminant(kind, "mle", priors=priors).fit(X, Y)
    assert_allclose(
        ours.predict_proba(X), peer(priors=priors).fit(X, Y).predict_proba(X), atol=1e-8
    )


def test_pipelines_and_grid_searches():
    pipeline = make_pipeline(
        StandardScaler(), BayesianDiscriminant(n_components=1), BayesianDiscriminant()
    )
    search = GridSearchCV(
        pipeline, {"bayesiandiscriminant-2__covariance": KINDS}, scoring="neg_log_loss"
    )
    assert search.fit(IRIS_X, IRIS_Y).score(IRIS_X, IRIS_Y) > -0.1


@pytest.mark.parametrize("classes", [None, ["Gentoo", "Adelie", "Chinstrap"]])
def test_partial_fit_equals_fit(classes):
    estimator = BayesianDiscriminant()
    for rows in np.array_split(np.arange(len(Y)), 9):
        estimator.partial_fit(X.iloc[rows], Y.iloc[rows], classes)
        assert estimator.predict_proba(X[:1]).shape[1] == len(estimator.classes_)
    assert_allclose(
        estimator.predict_proba(X), BayesianDiscriminant().fit(X, Y).predict_proba(X), atol=1e-10
    )
    assert estimator.feature_names_in_.tolist() == estimator.fit_.features.tolist() == list(X)


def test_a_loss_changes_predictions_and_can_refer():
    classes = sorted(set(Y))
    loss = pd.DataFrame(np.c_[1 - np.eye(3), [0.01] * 3], classes, [*classes, "refer"]).iloc[::-1]
    estimator = BayesianDiscriminant(loss=loss).fit(X, Y)
    assert (
        (estimator.predict(X) == "refer") == (estimator.predict_proba(X).max(axis=1) < 0.99)
    ).all()


def test_a_singular_plug_in_is_refused_at_fit():
    with pytest.raises(ValueError, match=r"class 1 is singular.*Bayesian default"):
        BayesianDiscriminant(predictive="mle").fit(IRIS_X[:52], IRIS_Y[:52])
