import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from labelfront import load_model
from labelfront.cancel import Cancelled, stopped_by
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import Label, LocalShards
from labelfront.learners.guided import batches
from labelfront.learners.guided.families import families_of, fit_families
from tests.core.jobs import run_job
from tests.core.learners.guided.problems import (
    cross,
    fit_guided,
    forward,
    noisy_plane,
    scores_of,
    training_data,
)

METRICS = {
    "f1": metrics.f1_score,
    "fbeta": partial(metrics.fbeta_score, beta=2),
    "mcc": metrics.matthews_corrcoef,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_comes_close_to_the_best_that_new_rows_allow(metric):
    X, y = noisy_plane(13_000, noise=0.8, share=0.15)
    fit = fit_guided(training_data(X[:3000]), y[:3000], metric=metric)
    chance = LogisticRegression(C=100).fit(X, y).predict_proba(X[3000:])[:, 1]
    best = max(METRICS[metric](y[3000:], chance > cut) for cut in np.arange(0.05, 0.6, 0.05))
    reached = METRICS[metric](y[3000:], scores_of(fit, X[3000:]) > 0)
    assert reached > best - 0.015
    assert METRICS[metric](y[:3000], fit.heldout > 0) == pytest.approx(reached, abs=0.04)
    assert len(fit.details["convergence"]) == 20


@pytest.mark.parametrize("shards", [2, 3, 9])
def test_shards_never_change_the_result(shards):
    X, y = noisy_plane(1500, share=0.05)
    alone, shared = (fit_guided(training_data(X), y, size) for size in (1, shards))
    np.testing.assert_array_equal(alone.predictor.weights, shared.predictor.weights)
    np.testing.assert_array_equal(alone.predictor.bias, shared.predictor.bias)
    np.testing.assert_array_equal(alone.heldout, shared.heldout)


def test_held_out_scores_find_nothing_in_noise():
    rng = np.random.default_rng(0)
    data = training_data(rng.normal(size=(200, 100)) / 10)
    labels = (rng.random((40, 200)) < 0.5).astype(np.int8)
    right = [(fit_guided(data, y, metric="accuracy").heldout > 0) == y for y in labels]
    assert np.mean(right) < 0.52


def test_rows_with_a_missing_label_have_no_part():
    X, y = noisy_plane(600)
    y[::3] = -1
    other = np.where((y < 0)[:, None], 100 * X[::-1], X)
    first, second = fit_guided(training_data(X), y), fit_guided(training_data(other), y)
    np.testing.assert_array_equal(first.predictor.weights, second.predictor.weights)
    np.testing.assert_array_equal(np.isnan(first.heldout), y < 0)


def test_a_file_sorted_by_label_trains_as_well_as_a_shuffled_one(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_VALUES", 100_000)
    X, y = noisy_plane(12_000, 150)
    reached = []
    for order in (np.arange(6000), np.argsort(y[:6000], kind="stable")):
        fit = fit_guided(training_data(X[order]), y[order])
        reached.append(metrics.f1_score(y[6000:], scores_of(fit, X[6000:]) > 0))
    assert reached[1] > reached[0] - 0.01 > 0.75


def test_outlying_rows_do_no_harm():
    X, y = noisy_plane(6000, 150)
    wild = X[:3000].copy()
    wild[:12] *= 1000
    fits = [fit_guided(training_data(rows), y[:3000]) for rows in (X[:3000], wild)]
    clean, reached = (metrics.f1_score(y[3000:], scores_of(fit, X[3000:]) > 0) for fit in fits)
    assert reached > clean - 0.02


def test_a_signal_between_correlated_features_is_found():
    rng = np.random.default_rng(0)
    common, signal = rng.normal(size=(2, 2000))
    X, y = np.c_[common + 0.01 * signal, common] / 2**0.5, (signal > 0.5).astype(np.int8)
    fit = fit_guided(training_data(X[:1000]), y[:1000])
    assert metrics.f1_score(y[1000:], scores_of(fit, X[1000:]) > 0) > 0.9


def test_with_a_split_by_time_the_model_learns_from_the_latest_rows():
    rng = np.random.default_rng(0)
    X = (rng.random((1200, 10)) < 0.15).astype(float)
    X[:1000, 9] = 0
    y = X[:, [0, 9]].any(axis=1).astype(np.int8)
    fit = fit_guided(training_data(X, forward(1200)), y)
    assert (scores_of(fit, np.eye(10)) > 0).tolist() == [True, *[False] * 8, True]
    assert np.isnan(fit.heldout[:200]).all()
    assert (fit.heldout[(X[:, 9] == 1) & (X[:, 0] == 0)] < 0).all()


@pytest.mark.parametrize("metric", ["f1", "fbeta", "mcc", "balanced_accuracy"])
@pytest.mark.parametrize("split", [None, forward(1000)])
@pytest.mark.parametrize("features", [20, 300])
def test_a_label_with_a_few_positives_does_not_flood(metric, split, features):
    X, _ = noisy_plane(3000, features)
    data = training_data(X[:1000], split, positives_per_label=400)
    rng = np.random.default_rng(0)
    for positives in [1, 2, 3, 4] * 3:
        y = np.zeros(1000, np.int8)
        y[rng.choice(1000, positives, replace=False)] = 1
        assert np.mean(scores_of(fit_guided(data, y, metric=metric), X[1000:]) > 0) < 0.025


@given(st.data())
def test_any_tiny_problem_gives_a_finite_model(choices):
    rows, features = choices.draw(st.integers(2, 14)), choices.draw(st.integers(1, 3))
    rng = np.random.default_rng(choices.draw(st.integers(0, 1000)))
    X = rng.choice(choices.draw(st.sampled_from([[0], [0, 1], [-1, 0.3, 900]])), (rows, features))
    X = choices.draw(st.sampled_from([X, sparse.csr_array(X)]))
    y = rng.permutation([0, 1, *rng.integers(-1, 2, rows - 2)]).astype(np.int8)
    splits = [cross(np.arange(rows) % 2), cross(np.arange(rows)), forward(rows, min(rows - 1, 5))]
    data = training_data(X, choices.draw(st.sampled_from(splits)))
    metric = choices.draw(st.sampled_from([*METRICS, "recall_at_precision"]))
    with np.errstate(all="raise", under="ignore"):
        fit = fit_guided(data, y, metric=metric)
    assert np.isfinite(scores_of(fit, X)).all()
    np.testing.assert_array_equal(np.isfinite(fit.heldout), (y >= 0) & (data.split.folds >= 0))


def test_a_promised_precision_holds_on_new_rows():
    kept = []
    for seed in range(30):
        X, y = noisy_plane(22_000, 10, noise=0.2 + seed / 60, seed=seed)
        fit = fit_guided(training_data(X[:2000]), y[:2000], metric="recall_at_precision")
        predicted = scores_of(fit, X[2000:]) > 0
        assert predicted.any() != bool(fit.notices)
        if predicted.any():
            kept.append(y[2000:][predicted].mean() >= 0.9)
    assert len(kept) > 20
    assert np.mean(kept) >= 0.9


def test_a_precision_out_of_reach_predicts_nothing_and_says_so():
    X, y = noisy_plane(1000, noise=3)
    fit = fit_guided(training_data(X), y, metric="recall_at_precision")
    assert [notice.code for notice in fit.notices] == ["precision_unmet"]
    assert (scores_of(fit, 1e6 * X) < 0).all()
    assert (fit.heldout < 0).all()


@pytest.mark.parametrize("view", ["linear", "trees"])
def test_a_solver_stops_when_its_job_is_cancelled(view):
    X, y = noisy_plane(100)
    data = training_data(X)
    data, stop = replace(data, views=data.layout._replace(views=(view,))), threading.Event()
    stop.set()
    with stopped_by(stop), pytest.raises(Cancelled):
        fit_families(data, Label.of("label", y), families_of(data), LocalShards(data))


def test_a_label_with_one_positive_keeps_nothing_of_that_row(tmp_path):
    rows = np.random.default_rng(0).normal(size=(300, 40))
    Y = np.c_[rows[:, 0] > 0, np.arange(300) == 7]
    run_job(tmp_path, from_arrays(rows, Y))
    scores = load_model(tmp_path).decision_function(rows)
    assert np.ptp(scores[:, 0]) > 0
    assert (scores[:, 1] == -1).all()
