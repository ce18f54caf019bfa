import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression

from labelfront.selection.curves import best_cuts, steady
from labelfront.selection.histograms import REACH
from labelfront.selection.objective import Goal
from labelfront.selection.params import MetricParams

F1, SIGNAL = Goal.plain(MetricParams()), np.ones(1, bool)


def histograms_of(negatives, positives, bins=64):
    edges = np.linspace(-REACH, REACH, bins + 1)
    counts = [np.histogram(np.clip(s, -REACH, REACH), edges)[0] for s in (negatives, positives)]
    totals = np.array([[len(negatives), len(positives)]], float)
    return np.array(counts, float)[:, None, None], totals


def test_the_best_cut_is_that_of_the_blurred_counts():
    rng = np.random.default_rng(0)
    histograms, counts = histograms_of(rng.normal(-1.5, 1, 900), rng.normal(0, 1, 100))
    fitness, cuts = best_cuts(
        F1._replace(micro_weights=np.array([1e-4])), histograms, counts, SIGNAL, 0.6
    )
    above = histograms[:, 0, 0, :0:-1].cumsum(axis=1)[:, ::-1]
    fp, tp = gaussian_filter1d(above, 0.6 * 100**-0.2 * 8, mode="nearest")
    worth = 2 * tp / (100 + tp + fp) + 1e-4 * (1.5 * tp - 0.5 * fp)
    assert fitness.item() == pytest.approx(worth.max(), abs=1e-3)
    assert cuts.item() == pytest.approx((worth.argmax() + 1) / 8 - REACH)


def test_the_cut_between_separate_classes_is_in_the_middle():
    _, cuts = best_cuts(F1, *histograms_of([-3.01] * 50, [0.01] * 50), SIGNAL, 0.3)
    assert cuts.item() == pytest.approx(-1.5, abs=0.1)


def test_steadying_moves_toward_a_logistic_fit_and_keeps_every_row():
    rng = np.random.default_rng(0)
    histograms, counts = histograms_of(rng.normal(-1, 0.7, 2000), rng.normal(0, 1, 500))
    steadied = steady(histograms, counts)
    np.testing.assert_allclose(steadied.sum(axis=0), histograms.sum(axis=0))
    negatives, positives = histograms[:, 0, 0, 1:]
    terms = np.vander(np.linspace(-1, 1, 63), 3)
    oracle = LogisticRegression(C=100, fit_intercept=False, tol=1e-8)
    oracle.fit(np.tile(terms, (2, 1)), np.repeat([0, 1], 63), np.append(negatives, positives))
    expected = oracle.predict_proba(terms)[:, 1] * (negatives + positives)
    np.testing.assert_allclose(steadied[1, 0, 0, 1:], 0.6 * positives + 0.4 * expected, atol=0.05)
