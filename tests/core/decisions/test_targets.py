from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import sparse
from scipy.special import expit
from sklearn import metrics

from labelfront.decisions.targets import TargetUnmet
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.reports.preview import by_probability
from labelfront.selection.params import Target
from labelfront.splits.split import by_group
from tests.core.decisions.decided import decide, retargeted
from tests.core.learners.trained import METHODS, train

PROMISE = Target(metric="recall_at_precision", min_precision=0.8)


@cache
def trained(method, **params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    split, (result,) = train(method, X, X[:, :1] + 0.5 * rng.normal(size=(2000, 1)) > 0.6, **params)
    return split, result


def given(label, target):
    return retargeted([label], {label.result.name: target})[0]


@pytest.mark.parametrize("method", METHODS)
def test_any_method_takes_a_metric_a_promise_or_a_probability(method):
    _, label = trained(method)
    eager = given(label, Target(metric="fbeta", beta=4))
    likely = given(label, Target(probability=0.9))
    assert eager.threshold < label.threshold < likely.threshold
    assert eager.confusion().metrics()["recall"] > label.confusion().metrics()["recall"]
    assert given(label, PROMISE).confusion().metrics()["precision"] >= 0.8
    slope, intercept = label.calibration
    assert expit(slope * likely.threshold + intercept) == pytest.approx(0.9)
    assert eager.calibration == label.calibration


@pytest.mark.parametrize("method", METHODS)
def test_saving_a_previewed_probability_gives_the_previewed_counts(method):
    _, label = trained(method)
    points = by_probability(label.table, [label.result], 0)
    assert len(points["fp"]) > 50
    for at in range(0, len(points["fp"]), 7):
        counts = given(label, Target(probability=points["probability"][at])).confusion()
        assert (counts.fp, counts.fn) == (points["fp"][at], points["fn"][at])


def test_a_target_does_not_depend_on_the_targets_before_it():
    _, label = trained("guided")
    direct = given(label, Target(metric="mcc"))
    for detour in (PROMISE, Target(probability=0.999)):
        later = given(given(label, detour), Target(metric="mcc"))
        assert not later.codes
        np.testing.assert_array_equal(later.table.thresholds, direct.table.thresholds)


@pytest.mark.parametrize("method", ["guided", "paper", "mo-svm"])
def test_a_label_that_kept_no_promise_takes_a_lesser_one(method):
    _, label = trained(method, metric="recall_at_precision", min_precision=0.999)
    lesser = given(label, PROMISE)
    assert (label.codes, lesser.codes) == (["precision_unmet"], [])
    assert lesser.confusion().metrics()["recall"] > 0.1


@pytest.mark.parametrize("target", [Target(metric="mcc"), Target(metric="fbeta")])
def test_a_rows_own_truth_has_no_part_in_its_new_threshold(target):
    split, label = trained("guided")
    fold, y = split.folds == 2, label.result.label.y
    flipped = replace(label.result, label=Label.of("0", np.where(fold, 1 - y, y)))
    first, second = (given(each, target) for each in (label, replace(label, result=flipped)))
    np.testing.assert_array_equal(first.heldout[fold], second.heldout[fold])
    assert (first.heldout != second.heldout).any()


@pytest.mark.parametrize(
    ("precision", "says"), [(0.999, "at least 3,838 held-out"), (0.99, r"precision of 0.9\d? at")]
)
def test_a_promise_out_of_reach_is_refused_with_its_cause(precision, says):
    with pytest.raises(TargetUnmet, match=f"'0' cannot be given a minimum precision.*{says}"):
        given(trained("guided")[1], Target(metric="recall_at_precision", min_precision=precision))


def test_a_label_without_held_out_scores_is_refused():
    with pytest.raises(TargetUnmet, match="no held-out scores"):
        given(trained("mo-svm", holdout=0)[1], Target(probability=0.5))


def test_a_label_that_lists_few_rows_gets_the_threshold_of_all_its_held_out_rows():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.02).astype(np.int8)
    scores = (rng.normal(size=len(y)) + 3.5 * y - 3).astype(np.float32)
    split = by_group(sparse.csc_array(y[:, None]), np.arange(len(y)), 0.5, 0, large_groups=False)
    held = split.holdout
    rows = np.flatnonzero(held & (scores > -1.5))
    listed = HeldOutScores(rows, scores[rows], *np.bincount(y[held & (scores <= -1.5)]).tolist())
    label = decide(LabelFit(Predictor(np.zeros(1)), listed, calibration=(3, 2)), y, split)

    def mcc(threshold):
        return metrics.matthews_corrcoef(y[held], scores[held] > threshold)

    best = given(label, Target(metric="mcc"))
    assert mcc(best.threshold) > max(map(mcc, np.arange(-1, 1, 0.1))) - 0.015
    assert best.confusion().metrics()["mcc"] == pytest.approx(mcc(best.threshold), abs=0.03)
    assert given(label, PROMISE).confusion().metrics()["precision"] > 0.8
    assert given(label, Target(probability=0.5)).threshold == pytest.approx(-2 / 3)


@pytest.mark.parametrize(
    "fields", [{}, {"min_precision": 0.8}, {"metric": "f1", "probability": 0.5}, {"probability": 1}]
)
def test_a_target_is_one_thing(fields):
    with pytest.raises(ValidationError):
        Target(**fields)
