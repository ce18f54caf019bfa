"""What holds for every learner: no flood, no word from later rows, no praise for copies."""

import warnings

import numpy as np
import pytest

from labelfront import MOSVMClassifier, VMFClassifier
from tests.core.learners.trained import METHODS, codes, train

# `auto` has no estimator, and sets its thresholds by the same code as the guided search.
ESTIMATORS = {"guided": VMFClassifier, "paper": VMFClassifier, "mo-svm": MOSVMClassifier}


def said_of_new_rows(method, X, Y, new, **params):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        estimator = ESTIMATORS[method](**METHODS[method][1], **params, random_state=0).fit(X, Y)
    return estimator.predict(new).mean(axis=0)


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize("metric", ["f1", "fbeta", "mcc", "balanced_accuracy"])
def test_no_metric_floods_a_weak_and_rare_label(method, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    risk = X[:1000] * [9, 0.6, 0.4, 0.3, 0.2, 0] + rng.normal(size=(1000, 6))
    Y = risk > np.quantile(risk, 0.98, axis=0)
    shares = said_of_new_rows(method, X[:1000], Y, X[1000:], metric=metric)
    assert shares[0] > 0.005
    assert shares.max() < 9 * 0.02


@pytest.mark.parametrize("method", ESTIMATORS)
def test_a_label_without_signal_says_little_and_is_named(method):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(700, 5))
    Y = np.c_[X[:, 0] > 1, rng.random((700, 3)) < 0.2]
    _, results = train(method, X, Y)
    assert [codes(result) for result in results] == [[], *[["no_signal"]] * 3]
    shares = said_of_new_rows(method, X, Y, rng.normal(size=(2000, 5)), metric="fbeta")
    assert shares[1:].max() < 0.3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["f1", "recall_at_precision"])
def test_no_period_is_scored_by_the_labels_of_later_rows(method, metric):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(900, 4))
    Y = X[:, :2] + 0.5 * rng.normal(size=(900, 2)) > [0, 0.8]
    X = np.c_[np.arange(900), X]
    params = {"metric": metric, "min_precision": 0.6}
    split, steady = train(method, X, Y, {"time": "0"}, **params)
    parts = split.by_part if split.holdout.any() else split.by_fold
    later = parts.of_row >= 3
    _, flipped = train(method, X, Y ^ later[:, None], {"time": "0"}, **params)
    early = ~later & (parts.of_row >= 0)
    for first, second in zip(steady, flipped, strict=True):
        np.testing.assert_array_equal(first.fit.heldout[early] > 0, second.fit.heldout[early] > 0)
    assert (steady[0].fit.heldout[early] > 0).any()


@pytest.mark.parametrize("method", METHODS)
def test_copies_of_rows_with_random_labels_do_not_validate_one_another(method):
    rng = np.random.default_rng(3)
    order = rng.permutation(np.repeat(np.arange(150), 4))
    X, Y = rng.normal(size=(150, 120))[order], (rng.random((150, 2)) < 0.5)[order]
    _, results = train(method, X, Y, metric="accuracy")
    assert np.mean([result.confusion().metrics()["accuracy"] for result in results]) < 0.68
