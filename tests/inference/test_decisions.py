import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import conjugacy as cj

REFER = pd.DataFrame([[0, 5, 5, 1], [9, 0, 4, 1], [9, 4, 0, 1]], list("abc"), [*"abc", "refer"])
CASES = pd.DataFrame([[0.96, 0.02, 0.02], [0.4, 0.3, 0.3], [0.05, 0.1, 0.85]], columns=list("abc"))


@pytest.mark.parametrize("loss", [REFER, REFER.iloc[::-1], REFER.to_dict("index")])
def test_the_action_of_least_expected_loss_is_matched_by_label(loss):
    decision = cj.decide(CASES, loss)
    assert decision["action"].values.tolist() == ["a", "refer", "c"]
    assert_allclose(decision["expected_loss"][1], [5.4, 3.2, 3.2, 1])


def test_unlabelled_input_is_matched_by_position():
    assert cj.decide(CASES.to_numpy(), REFER.to_numpy())["action"].values.tolist() == [0, 3, 2]
    assert cj.decide(CASES, 1 - np.eye(3))["action"].values.tolist() == ["a", "a", "c"]
    assert cj.decide([0.4, 0.3, 0.3], REFER)["action"].item() == "refer"


@pytest.mark.parametrize(("false_positive", "false_negative"), [(1, 1), (1, 4), (3, 7), (9, 1)])
def test_class_one_is_chosen_exactly_when_the_odds_exceed_eta(false_positive, false_negative):
    ones = np.arange(101)
    decision = cj.decide(np.c_[100 - ones, ones] / 100, [[0, false_positive], [false_negative, 0]])
    assert (decision["action"] == (ones * false_negative > (100 - ones) * false_positive)).all()


@pytest.mark.parametrize(
    ("probabilities", "loss", "cause"),
    [
        (CASES, REFER.T, "rows for"),
        (CASES, np.ones((2, 2)), "3 classes"),
        (CASES * 2, REFER, "sum to 1"),
        (CASES * np.nan, REFER, "row 0"),
        (CASES, REFER.replace(4, np.nan), "action 'c' when the truth is 'b'"),
    ],
)
def test_mistakes_are_named(probabilities, loss, cause):
    with pytest.raises(ValueError, match=cause):
        cj.decide(probabilities, loss)


@pytest.mark.parametrize("loss", [REFER, REFER.to_dict("index")])
def test_confusion_counts_and_costs_even_if_a_class_is_absent(loss):
    table = cj.confusion(["b", "b", "c"], cj.decide(CASES, loss), loss)
    assert table["count"].sel(truth="b").values.tolist() == [1, 0, 0, 1]
    assert (table["total_cost"], table["mean_cost"]) == (10, 10 / 3)


def test_roc_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    p = rng.integers(0, 11, 500) / 10
    truth = np.where(rng.random(500) < p, "ill", "well")
    loss = {"well": {"wait": 0, "treat": 1}, "ill": {"wait": 4, "treat": 0}}
    curve = cj.roc(truth, pd.DataFrame({"well": 1 - p, "ill": p}), loss, positive="ill")
    fpr, tpr, _ = metrics.roc_curve(truth, p, pos_label="ill", drop_intermediate=False)
    assert_allclose([curve["fpr"], curve["tpr"]], [fpr, tpr])
    assert curve["auc"] == pytest.approx(metrics.roc_auc_score(truth == "ill", p))
    (tn, fp), (fn, tp) = metrics.confusion_matrix(truth == "ill", p > 0.2)
    found = [
        curve[name] for name in ("operating_eta", "operating_fpr", "operating_tpr", "mean_cost")
    ]
    assert_allclose(found, [0.25, fp / (fp + tn), tp / (tp + fn), (fp + 4 * fn) / 500])


def test_roc_keeps_apart_rows_whose_probabilities_round_to_one():
    assert cj.roc([0, 1], [[1e-20, 1.0], [1e-30, 1.0]])["auc"] == 1


def test_roc_of_one_class_is_undefined():
    with pytest.raises(cj.UndefinedError, match="both classes"):
        cj.roc([1, 1], [0.2, 0.9])


def test_a_loss_frame_with_a_default_index_is_matched_to_numbered_classes_by_label():
    decision = cj.decide(pd.DataFrame({1: [0.7], 0: [0.3]}), pd.DataFrame([[0, 10], [1, 0]]))
    assert decision["action"].item() == 0
    assert_allclose(np.sort(decision["expected_loss"].values), [[0.7, 3.0]])


@pytest.mark.parametrize("classes", [[0, 1], [1, 0]])
@pytest.mark.parametrize("truths", [[0, 1], [1, 0]])
@pytest.mark.parametrize("step", [1, -1])
def test_reordering_numbered_frames_keeps_the_decision(classes, truths, step):
    loss = pd.DataFrame([[0, 10], [1, 0]]).loc[truths].iloc[:, ::step]
    assert cj.decide(pd.DataFrame([[0.3, 0.7]])[classes], loss)["action"].item() == 0
