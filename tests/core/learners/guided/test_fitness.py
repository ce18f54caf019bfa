import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import LogisticRegression

from labelfront.learners.guided.curves import Goal, best_cuts, steady
from labelfront.learners.guided.histograms import REACH, Moments, Rows, Shard, place_bins
from labelfront.learners.guided.search import thin
from labelfront.selection.objective import F1, Objective

PLAIN_F1 = Goal(Objective(F1, 1.0, 0.9), 0.0, 0.0)


def random_rows(count, directions=8, seed=0, share=0.3):
    rng = np.random.default_rng(seed)
    y = (rng.random(count) < share).astype(np.int8)
    scores = (rng.normal(size=(count, directions)) + y[:, None] / 2).astype(np.float32)
    return Rows(scores, y, rng.integers(0, 3, count, np.int8), rng.integers(1, 4, count, np.int32))


def test_a_searchs_moments_leave_out_its_fold():
    rows = random_rows(200)
    moments = Moments.of(rows, 4)
    for search, kind in np.ndindex(4, 2):
        own = rows.scores[(rows.folds != search) & (rows.y == kind)].astype(float)
        assert moments.counts[search, kind] == len(own)
        np.testing.assert_allclose(moments.means[search, kind], own.mean(axis=0))
        np.testing.assert_allclose(moments.covariances[search, kind], np.cov(own.T, bias=True))


@given(st.integers(1, 17), st.integers(1, 25), st.integers(0, 300))
def test_histograms_equal_numpys_and_add_up_across_shards(directions, population, cut):
    rows = random_rows(300, directions, seed=cut)
    blends = np.random.default_rng(cut).normal(size=(4, population, directions))
    maps, centres, spreads = place_bins(blends, Moments.of(rows, 4), 32)
    request = maps, (2, 4, population, 32)
    whole = Shard(None, rows)(request)
    parts = [Shard(None, rows.take(part))(request) for part in (slice(cut), slice(cut, None))]
    np.testing.assert_array_equal(sum(parts), whole)
    edges = np.linspace(-REACH, REACH, 33)
    edges[[0, -1]] = -np.inf, np.inf
    for kind, s, c in np.ndindex(2, 4, population):
        own = rows.take((rows.folds != s) & (rows.y == kind))
        spreads_off = (own.scores @ blends[s, c] - centres[s, c]) / spreads[s, c]
        expected = np.histogram(spreads_off, edges, weights=own.weights)[0]
        assert whole[kind, s, c].sum() == expected.sum()
        # In float32, a row on an edge may fall to its other side.
        assert np.abs(whole[kind, s, c] - expected).sum() <= 6


def histograms_of(negatives, positives, bins=64):
    edges = np.linspace(-REACH, REACH, bins + 1)
    counts = [np.histogram(np.clip(s, -REACH, REACH), edges)[0] for s in (negatives, positives)]
    totals = np.array([[len(negatives), len(positives)]], float)
    return np.array(counts, float)[:, None, None], totals


def test_the_best_cut_is_that_of_the_blurred_counts():
    rng = np.random.default_rng(0)
    histograms, counts = histograms_of(rng.normal(-1.5, 1, 900), rng.normal(0, 1, 100))
    fitness, cuts = best_cuts(PLAIN_F1._replace(false_cost=1e-4), histograms, counts, 0.6)
    above = histograms[:, 0, 0, :0:-1].cumsum(axis=1)[:, ::-1]
    fp, tp = gaussian_filter1d(above, 0.6 * 100**-0.2 * 8, mode="nearest")
    worth = 2 * tp / (100 + tp + fp) - 1e-4 * fp
    assert fitness.item() == pytest.approx(worth.max(), abs=1e-3)
    assert cuts.item() == pytest.approx((worth.argmax() + 1) / 8 - REACH)


def test_the_cut_between_separate_classes_is_in_the_middle():
    _, cuts = best_cuts(PLAIN_F1, *histograms_of([-3.01] * 50, [0.01] * 50), 0.3)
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


@given(st.integers(0, 5000), st.floats(0, 1))
def test_thinning_keeps_the_positives_and_the_total_weight(count, share):
    rows = random_rows(count, share=share**4)
    kept, weights = thin(rows)
    assert weights.sum() == count
    assert weights[rows.y[kept] == 1].tolist() == [1] * rows.y.sum()
    assert len(kept) <= 5 * rows.y.sum() + 400
