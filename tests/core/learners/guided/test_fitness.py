import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from labelfront.learners.guided.histograms import ScoredRows, ScoreMoments, Shard, place_bins
from labelfront.learners.guided.search import thin
from labelfront.selection.histograms import REACH


def random_rows(count, directions=8, seed=0, share=0.3):
    rng = np.random.default_rng(seed)
    y = (rng.random(count) < share).astype(np.int8)
    scores = (rng.normal(size=(count, directions)) + y[:, None] / 2).astype(np.float32)
    return ScoredRows(
        scores, y, rng.integers(0, 3, count, np.int8), rng.integers(1, 4, count, np.int32)
    )


def test_a_searchs_moments_leave_out_its_fold():
    rows = random_rows(200)
    moments = ScoreMoments.of(rows, 4)
    for search, kind in np.ndindex(4, 2):
        seen = rows.take((rows.folds != search) & (rows.y == kind))
        own = seen.scores.repeat(seen.weights, axis=0).astype(float)
        assert moments.counts[search, kind] == len(own)
        np.testing.assert_allclose(moments.means[search, kind], own.mean(axis=0))
        np.testing.assert_allclose(moments.covariances[search, kind], np.cov(own.T, bias=True))


@given(st.integers(1, 17), st.integers(1, 25), st.integers(0, 300))
def test_histograms_equal_numpys_and_add_up_across_shards(directions, population, cut):
    rows = random_rows(300, directions, seed=cut)
    blends = np.random.default_rng(cut).normal(size=(4, population, directions))
    maps, centres, spreads = place_bins(blends, ScoreMoments.of(rows, 4), 32)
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


@given(st.integers(0, 5000), st.floats(0, 1))
def test_thinning_keeps_the_positives_and_the_total_weight(count, share):
    rows = random_rows(count, share=share**4)
    kept, weights = thin(rows)
    assert weights.sum() == rows.weights.sum()
    assert weights[rows.y[kept] == 1].tolist() == rows.weights[rows.y == 1].tolist()
    assert len(kept) <= 5 * rows.y.sum() + 400
