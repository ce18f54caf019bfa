from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

from labelfront.learners.guided import sampling
from labelfront.learners.guided.directions import fit_directions
from labelfront.views.recipes import LINEAR
from tests.core.learners.guided.problems import cross, forward, training_data

ROWS, WORDS = 6000, 5000


@pytest.fixture(scope="module")
def texts():
    """Long rows of words. A positive, and now and then a negative, has some of twenty words."""
    rng, shares = np.random.default_rng(0), 1 / (np.arange(WORDS) + 20)
    y = (rng.random(ROWS) < 0.02).astype(np.int8)
    words = rng.choice(WORDS, (ROWS, 300), p=shares / shares.sum())
    telling = rng.random((ROWS, 6)) < np.where(y, 0.6, 0.02)[:, None]
    words[:, :6][telling] = rng.integers(4000, 4020, telling.sum())
    cells = np.ones(words.size, np.float32), (np.arange(ROWS).repeat(300), words.ravel())
    y[::17] = -1
    return sparse.csr_array(normalize(sparse.csr_array(cells, (ROWS, WORDS)).sign())), y


def test_a_sample_stands_for_all_negatives(texts):
    X, y = texts
    weights = sampling.row_weights(training_data(X), y, np.random.default_rng(0))
    assert np.count_nonzero(weights) < ROWS / 4
    assert (weights[y == 1] == 1).all()
    assert not weights[y < 0].any()
    assert weights[y == 0].sum() == pytest.approx(np.sum(y == 0), rel=0.01)
    np.testing.assert_allclose((weights * (y == 0)) @ X[:, :20], (y == 0) @ X[:, :20], rtol=0.2)


def test_a_sample_ranks_all_rows_as_well_as_every_row_does(texts):
    X, y = texts
    data, rng = training_data(X), np.random.default_rng(0)
    sample = sampling.row_weights(data, y, rng)
    fits = [fit_directions(data, y, LINEAR, rng, row_weights=each) for each in (None, sample)]
    every, sampled = (average_precision_score(y[y >= 0], fit.scores[y >= 0].sum(1)) for fit in fits)
    assert sampled > every - 0.02 > 0.5
    assert np.isnan(fits[1].scores[y < 0]).all()


def test_no_later_label_chooses_the_rows_of_a_period(texts):
    X, y = texts
    assert sampling.row_weights(training_data(X, forward(ROWS)), y, None) is None


def test_a_sample_keeps_the_heavy_rows_and_the_total_weight(texts):
    X, y = texts
    given = np.where(np.arange(ROWS) % 200, 0.5, 100).astype(np.float32)
    data = training_data(X, replace(cross(np.arange(ROWS) % 5), weights=given))
    weights, exact = sampling.row_weights(data, y, np.random.default_rng(0)), (y == 1) | (given > 1)
    np.testing.assert_array_equal(weights[exact & (y >= 0)], given[exact & (y >= 0)])
    assert weights[y == 0].sum() == pytest.approx(given[y == 0].sum(), rel=0.02)
