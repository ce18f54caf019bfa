"""What holds for every learner: no flood, no word from later rows, no praise for copies."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from labelfront import MOSVMClassifier, VMFClassifier, load_model
from tests.core.jobs import run_job
from tests.core.learners.trained import METHODS, train
from tests.core.readers.files import read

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
    assert [result.codes for result in results] == [[], *[["no_signal"]] * 3]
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
    parts = split.heldout_folds if split.holdout.any() else split.cv_folds
    later = parts.ids >= 3
    _, flipped = train(method, X, Y ^ later[:, None], {"time": "0"}, **params)
    early = ~later & (parts.ids >= 0)
    for first, second in zip(steady, flipped, strict=True):
        np.testing.assert_array_equal(first.heldout[early] > 0, second.heldout[early] > 0)
    assert (steady[0].heldout[early] > 0).any()


def long_tail(rows, seed):
    """Texts of thirty classes, the last of which have a row or two, by the day."""
    rng, shares = np.random.default_rng(seed), np.arange(1, 31) ** -1.9
    kinds = rng.choice(30, rows, p=shares / shares.sum())
    own = np.where(rng.random((rows, 3)) < 0.7, kinds[:, None], rng.integers(30, size=(rows, 3)))
    words = np.hstack([own, rng.integers(30, 400, (rows, 12))])
    texts = [" ".join(f"word{word}" for word in row) for row in words]
    return pd.DataFrame({"day": range(rows), "text": texts, "kind": [f"k{k}" for k in kinds]})


@pytest.mark.parametrize("split", [None, {"time": "day"}], ids=["random", "time"])
@pytest.mark.parametrize("method", ["vmf-eda", "mo-svm"])
def test_no_rare_class_takes_a_whole_part_or_the_new_rows(tmp_path, method, split):
    dataset, new = read(long_tail(900, 0).to_csv(index=False), "kind").dataset, long_tail(900, 1)
    *_, outcome = run_job(tmp_path, dataset, method=method, split=split)
    said = np.ravel(load_model(tmp_path).predict_labels(new))
    accuracy = np.mean(said == new.kind)
    assert accuracy > 0.8
    assert outcome.metrics["validation"]["micro_f1"] == pytest.approx(accuracy, abs=0.1)


def test_probabilities_fit_the_models_own_blend_whatever_the_folds_chose():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4500, 3))
    Y = np.eye(100)[cdist(X, X[:100]).argmin(axis=1)][:, :12]
    estimator = VMFClassifier(views=["linear", "additive", "kernel"], random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        chances = estimator.fit(X[:3000], Y[:3000]).predict_proba(X[3000:])
    np.testing.assert_allclose(chances.mean(axis=0), Y[3000:].mean(axis=0), atol=0.012)


@pytest.mark.parametrize("method", METHODS)
def test_copies_of_rows_with_random_labels_do_not_validate_one_another(method):
    rng = np.random.default_rng(3)
    order = rng.permutation(np.repeat(np.arange(150), 4))
    X, Y = rng.normal(size=(150, 120))[order], (rng.random((150, 2)) < 0.5)[order]
    _, results = train(method, X, Y, metric="accuracy")
    assert np.mean([result.confusion().metrics()["accuracy"] for result in results]) < 0.68
