from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from labelfront.learners.guided.boosting import (
    LOGITS,
    binned,
    boost,
    distinct_values,
    off_centre,
    trees_of,
)
from labelfront.views.recipes import Boosting
from labelfront_runtime.views.trees import Forest, Trees
from tests.core.views.fitting import through_onnx

FEATURES = np.array([1, 2, 5, 8])


def grown(seed, rows, leaves):
    """A booster on some of a matrix's columns, of which one has few values."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, 9)) * (rng.random((rows, 9)) < 0.7)).astype(np.float32)
    X[:, 2] = X[:, 2].round()
    y = X[:, 1] * X[:, 2] + rng.normal(size=rows) > 0
    booster = boost(binned(X[:, FEATURES], y), Boosting(6, 0.3, leaves, 3, 1.0, 2.0), seed)
    return X, booster, trees_of(booster, FEATURES)


@settings(max_examples=15)
@given(st.integers(0, 99), st.sampled_from([4, 30, 700]), st.sampled_from([2, 9, 17, 32]))
def test_scores_are_lightgbms(seed, rows, leaves):
    (X, first, ours), (_, second, others) = grown(seed, rows, leaves), grown(seed + 1, 200, 5)
    forest = Forest(Trees.joined([ours, others]), np.array([0, len(ours), 0, len(others)]))
    forest.check(9)
    expected = [
        booster.predict(X[:, FEATURES], raw_score=True) / LOGITS for booster in (first, second)
    ]
    scores = forest.scores(X)
    np.testing.assert_allclose(scores.T, expected, atol=1e-6)
    np.testing.assert_array_equal(forest.scores(sparse.csr_array(X)), scores)
    np.testing.assert_array_equal(forest.scores(X[3:4]), scores[3:4])
    again = np.arange(2100) % rows  # more than are scored at a time
    np.testing.assert_array_equal(forest.scores(X[again]), scores[again])
    np.testing.assert_allclose(through_onnx(forest.to_onnx, X), scores, atol=1e-6)
    labels = np.arange(rows) % 4
    amounts, bases = forest.contributions(X, labels)
    assert set(amounts.indices) <= set(FEATURES)
    of_label = np.where(labels % 2, scores[np.arange(rows), labels // 2], 0)
    np.testing.assert_allclose(bases + amounts.sum(axis=1), of_label, atol=1e-6)


@pytest.mark.parametrize(
    ("part", "value"), [("feature", 9), ("feature", -2), ("right", 200), ("right", 0), ("right", 2)]
)
def test_damaged_trees_are_refused(part, value):
    trees = grown(0, 200, 9)[2]
    changed = getattr(trees, part).copy()
    changed[0] = value
    with pytest.raises(ValueError, match="two parents" if value == 2 else r"feature|tree"):
        Forest(replace(trees, **{part: changed}), np.array([len(trees)])).check(9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_no_last_bit_decides_the_side_of_a_value_midway_between_two(form):
    X = np.float32(np.arange(300)[:, None] % 30 * 0.2 + 1)
    booster = boost(binned(form(X), np.arange(300) % 2), Boosting(6, 0.3, 31, 3, 1.0, 2.0), 0)
    trees = off_centre(trees_of(booster, np.array([0])), distinct_values(form(X)), np.array([0]))
    scores = Forest(trees, np.array([len(trees)])).scores
    assert len(np.unique(scores(X))) > 1
    for midway in (X + np.float32(0.099999), X + np.float32(0.100001)):
        np.testing.assert_array_equal(scores(midway), scores(X))
