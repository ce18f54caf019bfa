from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from labelfront.learners.auto import landmarks
from labelfront.learners.auto.learner import AutoLearner
from labelfront.learners.auto.params import AutoParams
from labelfront.learners.base import Label, LocalShards
from tests.core.learners.guided.problems import fit_guided, noisy_plane, scores_of, training_data


def fit_auto(data, y, shards=1, **params):
    learner = AutoLearner(AutoParams(**params))
    data = replace(data, shared=learner.share(data))
    return learner.fit(data, Label.of("label", y), LocalShards(data, shards))


def checkerboard(rows):
    X = np.random.default_rng(0).uniform(-1.2, 1.2, (rows, 2))
    return X, (np.floor(X / 0.6).sum(axis=1) % 2).astype(np.int8)


@pytest.mark.parametrize("most_landmarks", [2000, 200])
def test_a_kernel_learns_what_no_line_can(most_landmarks, monkeypatch):
    monkeypatch.setattr(landmarks, "MAX_LANDMARKS", most_landmarks)
    X, y = checkerboard(3000)
    fit = fit_auto(training_data(X[:800]), y[:800])
    reached = f1_score(y[800:], scores_of(fit, X[800:], X) > 0)
    oracle = SVC(C=10, gamma=10).fit(X[:800], y[:800])
    assert fit.details["chosen"] != "linear"
    assert len(fit.predictor.expansion.rows) == min(800, most_landmarks)
    assert reached > f1_score(y[800:], oracle.predict(X[800:])) - 0.02
    assert f1_score(y[:800], fit.heldout > 0) == pytest.approx(reached, abs=0.04)


def test_a_plane_is_left_to_the_linear_model():
    X, y = noisy_plane(800, noise=0)
    fit = fit_auto(training_data(X), y)
    assert fit.details["chosen"] == "linear"
    assert fit.predictor.expansion is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_expansion_equals_the_linear_model_on_the_kernels_features(form):
    X = form(noisy_plane(300, 5)[0].astype(np.float32))
    shared = landmarks.embed(training_data(X))
    weights = np.random.default_rng(0).normal(size=shared["kernel_features"].shape[1] + 1)
    expansion, bias = landmarks.expand(shared, weights)
    np.testing.assert_allclose(
        expansion.kernel(X, X[expansion.rows]) @ expansion.coefficients + bias,
        shared["kernel_features"] @ weights[:-1] + weights[-1],
        atol=1e-4,
    )


def test_shards_never_change_the_result():
    X, y = checkerboard(600)
    alone, shared = (fit_auto(training_data(X), y, shards) for shards in (1, 3))
    np.testing.assert_array_equal(scores_of(alone, X, X), scores_of(shared, X, X))
    np.testing.assert_array_equal(alone.heldout, shared.heldout)


def test_wide_sparse_data_gets_the_guided_model_and_a_notice():
    X = sparse.random_array((300, 1000), density=0.02, format="csr", rng=0)
    y = (X[:, :30].sum(axis=1) > 0.3).astype(np.int8)
    data = training_data(X)
    fit = fit_auto(data, y)
    assert [n.code for n in AutoLearner(AutoParams()).notices(data)] == ["kernels_left_out"]
    assert fit.details["chosen"] == "linear"
    np.testing.assert_array_equal(fit.predictor.weights, fit_guided(data, y).predictor.weights)


@pytest.mark.parametrize("metric", ["f1", "recall_at_precision"])
def test_identical_rows_give_a_finite_model(metric):
    X, y = np.zeros((6, 2)), np.int8([0, 1, 0, -1, 1, 0])
    assert np.isfinite(scores_of(fit_auto(training_data(X), y, metric=metric), X, X)).all()
