from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from labelfront.learners.guided import batches as batching
from labelfront.learners.guided import directions, newton
from labelfront.learners.guided.batches import Batches
from labelfront.learners.guided.descent import Problems, descend
from labelfront.learners.guided.directions import fit_directions
from labelfront.learners.lanes import LANES, aligned_zeros
from labelfront.views.recipes import EVEN, LINEAR, Recipe
from labelfront_runtime.arrays import freeze
from tests.core.learners.guided.problems import cross, forward, noisy_plane, training_data


def fit(data, y, recipes=LINEAR):
    return fit_directions(data, y, recipes, np.random.default_rng(0))


def batches_of(data, y):
    return Batches(data, y, np.random.default_rng(0))


def plain_descent(problems, X, order, y, folds):
    X = np.hstack([X, np.ones((len(X), 1))])
    weights, variances = problems.table.astype(float).transpose(1, 0, 2)
    alpha = problems.alpha.astype(float)
    for i in order:
        sign, softness = 2 * y[i] - 1, problems.softness[y[i]] / problems.row_weights[i]
        gradient = sign * (X[i] @ weights) - 1 + softness * alpha[i]
        after = np.maximum(alpha[i] - gradient / (X[i] ** 2 @ variances + softness), problems.floor)
        step = (after - alpha[i]) * problems.trains[folds[i]]
        alpha[i] += step
        weights += sign * step * X[i][:, None] * variances
    return weights, alpha


def test_the_compiled_descent_equals_the_plain_one():
    rng = np.random.default_rng(0)
    X, y = noisy_plane(60, 7)
    X[rng.random(X.shape) < 0.6] = 0
    folds = rng.integers(-1, 3, 60).astype(np.int8)
    problems = Problems(
        table=rng.random((8, 2, LANES), np.float32),
        alpha=aligned_zeros(60, LANES),
        floor=rng.choice(np.float32([0, -np.inf]), LANES),
        softness=rng.random((2, LANES), np.float32),
        trains=rng.choice(np.float32([0, 1]), (4, LANES)),
        row_weights=rng.choice(np.float32([1, 7]), 60),
    )
    order = rng.integers(0, 60, 150)
    weights, alpha = plain_descent(problems, X, order, y, folds)
    (batch,) = batches_of(training_data(sparse.csr_array(X), block_rows=25), y)
    descend(problems, batch, order, freeze(y), freeze(folds))
    np.testing.assert_allclose(problems.table[:, 0], weights, atol=1e-4)
    np.testing.assert_allclose(problems.alpha, alpha, atol=1e-4)


WEIGHTED = replace(cross(np.arange(300) % 5), weights=np.resize(np.float32([0.1, 1, 2, 0.5]), 300))


@pytest.mark.parametrize("split", [cross(np.arange(300) % 7), forward(300), WEIGHTED])
def test_each_fold_converges_to_scikit_learns_models(split, monkeypatch):
    monkeypatch.setattr(directions, "epochs_for", lambda rows: 60)
    monkeypatch.setattr(newton, "_SETTLED", 0)
    X, y = noisy_plane(300, 6, noise=1)
    y[::11] = -1
    recipes = (Recipe(True, 0.5, 0, EVEN), Recipe(False, 0.5, 0, EVEN), *LINEAR[2:])
    scores = fit(training_data(X, split), y, recipes).scores
    X = np.hstack([X, np.ones((300, 1))])
    for fold, trains in enumerate(split.trains):
        train, held = trains[split.folds] & (y >= 0), (split.folds == fold) & (y >= 0)
        for direction, oracle in [
            (0, LinearSVC(C=0.5, fit_intercept=False, tol=1e-8)),
            (1, Ridge(alpha=1, fit_intercept=False)),
            (8, LinearSVC(C=newton.COST, fit_intercept=False, tol=1e-10)),
        ]:
            weights = oracle.fit(X[train], 2 * y[train] - 1, split.weights_of(train)).coef_.ravel()
            np.testing.assert_allclose(scores[held, direction], X[held] @ weights, atol=2e-3)
    assert np.isnan(scores[(y < 0) | (split.folds < 0)]).all()


def test_a_folds_labels_have_no_part_in_its_scores():
    X, y = noisy_plane(200, 30)
    data = training_data(X)
    own = data.split.folds == 2
    flipped = np.where(own, 1 - y, y).astype(np.int8)
    np.testing.assert_array_equal(fit(data, y).scores[own], fit(data, flipped).scores[own])


def test_dense_and_sparse_rows_give_the_same_directions():
    X, y = noisy_plane(300)
    X[np.abs(X) < 0.2] = 0
    dense, thin = fit(training_data(X), y), fit(training_data(sparse.csr_array(X)), y)
    np.testing.assert_array_equal(dense.weights, thin.weights)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [np.arange(3, 9), np.arange(0, 20, 3)])
def test_directions_learn_from_the_given_features_alone(form, features):
    X, y = noisy_plane(150)
    some = fit_directions(training_data(form(X)), y, LINEAR, np.random.default_rng(0), features)
    np.testing.assert_array_equal(some.weights, fit(training_data(X[:, features]), y).weights)


class CountedBlocks(list):
    fetches = 0

    def __getitem__(self, index):
        self.fetches += 1
        return super().__getitem__(index)


@pytest.mark.parametrize("by_label", [False, True])
def test_batches_hold_every_known_row_once_and_both_classes(by_label, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_VALUES", 10_000)
    X, y = noisy_plane(4000)
    y = np.sort(y) if by_label else y
    y[::13] = -1
    data = training_data(X)
    data = replace(data, blocks=CountedBlocks(data.blocks))
    batches = list(batches_of(data, y))
    assert sorted(np.concatenate([batch.rows for batch in batches])) == list(np.flatnonzero(y >= 0))
    for batch in batches:
        assert y[batch.rows].mean() == pytest.approx(0.25, abs=0.07)
        np.testing.assert_array_equal(batch.values, X[batch.rows].ravel().astype(np.float32))
    assert by_label or data.blocks.fetches == len(data.blocks)
