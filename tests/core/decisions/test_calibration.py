import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from labelfront.selection.calibration import calibrate


def probabilities(scores, y):
    slope, intercept = calibrate(np.asarray(scores, np.float32), np.asarray(y, np.int8))
    assert slope >= 0
    return expit(slope * np.asarray(scores) + intercept)


def plain_platt(scores, y):
    positives = y.sum()
    target = np.where(y, (positives + 1) / (positives + 2), 1 / (len(y) - positives + 2))

    def loss(line):
        logits = line[0] * scores + line[1]
        return np.sum(np.logaddexp(0, logits) - target * logits)

    slope, intercept = minimize(loss, [1.0, 0.0]).x
    return expit(slope * scores + intercept)


@pytest.mark.parametrize(("intercept", "unit"), [(0, 1), (-5, 1), (2, 1e-4), (-2, 1e4)])
def test_probabilities_are_platts_and_near_the_true_ones(intercept, unit):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    true = expit(2 * scores + intercept)
    y = rng.random(len(scores)) < true
    ours = probabilities(scores * unit, y)
    np.testing.assert_allclose(ours, plain_platt(scores, y), atol=0.003)
    assert np.abs(ours - true).mean() < 0.005


def test_one_wild_score_changes_little():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=5000)
    y = rng.random(5000) < expit(2 * scores)
    wild = probabilities(np.r_[scores, 1e9], np.r_[y, 0])[:-1]
    np.testing.assert_allclose(wild, probabilities(scores, y), atol=0.03)


def test_two_well_separated_positives_promise_no_certainty():
    scores = np.r_[1.0, 1.2, np.random.default_rng(0).normal(-1, 0.1, 1000)]
    found = probabilities(scores, scores > 0)
    assert 0.5 < found[0] < 0.9
    assert found[2:].max() < 0.01


@given(st.lists(st.tuples(st.floats(-1e6, 1e6, width=32), st.booleans()), min_size=1, max_size=30))
def test_any_scores_give_about_the_base_rate_on_average(rows):
    scores, y = map(np.array, zip(*rows, strict=True))
    assert abs(probabilities(scores, y).sum() - y.sum()) <= 1.5
