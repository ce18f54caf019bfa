import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelfront import sphere
from labelfront.learners.base import LocalShards
from labelfront.learners.paper.histograms import BINS, fill, place_bins
from labelfront.learners.paper.params import PaperParams
from labelfront.learners.paper.projection import project, tiled
from labelfront.learners.paper.shards import ShardedRows, deal
from tests.core.learners.paper import plain
from tests.core.learners.paper.problems import linear, training_data


@given(st.integers(1, 150), st.integers(1, 250), st.integers(1, 90), st.booleans())
def test_histograms_count_the_projections(rows, features, population, csr):
    rng = np.random.default_rng([rows, features, population])
    X = (rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.5)).astype("f4")
    block = sparse.csr_array(X) if csr else X
    used = np.flatnonzero((rng.random(rows) < 0.8) | (np.arange(rows) == 0))
    classes = rng.integers(2, size=len(used), dtype=np.int8)
    candidates = rng.normal(size=(population, features))
    tiles = tiled(candidates)
    projections = np.hstack(list(project(block, used, tiles))).T
    np.testing.assert_allclose(projections[:population], candidates @ X[used].T, atol=1e-4)

    bins = place_bins(project(block, used, tiles))
    for own, (centre, scale) in zip(projections, bins.T, strict=True):
        assert centre == np.sort(own)[len(own) // 2]
        apart = np.sort(abs(own - centre)[own != centre])
        assert scale == pytest.approx(np.pi * apart[len(apart) // 2] if len(apart) else 1)
    counts = np.zeros((2, population, BINS), np.int32)
    fill(block, used, classes, tiles, bins, counts)
    for candidate in range(population):
        u = (projections[candidate] - bins[0, candidate]) / bins[1, candidate]
        places = (1 + u / (1 + abs(u))) * BINS / 2
        for side in (0, 1):
            # A row within rounding of an edge may fall on either side of it.
            fewest, most = (
                np.searchsorted(np.sort(places[classes == side]), np.arange(1, BINS + 1) + slack)
                for slack in (-1e-3, 1e-3)
            )
            below = counts[side, candidate].cumsum()
            assert ((fewest <= below) & (below <= most)).all()


def evaluate(X, y, candidates, *, csr=False, shards=1):
    data = training_data(X, csr=csr)
    rows = ShardedRows(
        data, y, LocalShards(data, shards), PaperParams(), 4, np.random.default_rng(0)
    )
    return rows.evaluate(candidates)


def good_candidates(features):
    return sphere.sample(np.random.default_rng(0).normal(size=features), 5 * features, 45, seed=1)


@pytest.mark.parametrize("case", ["dense", "csr", "rare", "outliers", "far from 0", "tiny"])
def test_fitness_agrees_with_the_sorting_version(case):
    X, y = linear(
        4000, density=0.1 if case == "csr" else 1, positives=0.02 if case == "rare" else 0.3
    )
    if case == "outliers":
        X[::40] *= 1e9
    X = X * np.float32(1e-12 if case == "tiny" else 1) + np.float32(100 * (case == "far from 0"))
    candidates = good_candidates(12)
    fitness, thresholds = evaluate(X, y, candidates, csr=case == "csr")
    expected, points = plain.evaluate(X, y, candidates)
    for i, projections in enumerate(candidates @ X.T):
        ours, best = plain.margin_accuracy(projections, y, np.array([thresholds[i], points[i]]))
        assert ours >= best - (0.015 if case == "rare" else 0.004)
        assert fitness[i] == pytest.approx(plain.f1(projections > thresholds[i], y), abs=1e-3)
    assert np.median(abs(fitness - expected)) < 0.01


def test_the_decision_point_lies_well_inside_a_gap_between_the_classes():
    y = (np.arange(200) % 2).astype(np.int8)
    X = (10 * y + np.linspace(0, 1, 200))[:, None].astype(np.float32)
    fitness, thresholds = evaluate(X, y, np.array([[1.0]]))
    assert fitness[0] == pytest.approx(1)
    assert 3 < thresholds[0] < 8


def test_dense_and_csr_rows_and_any_number_of_shards_agree_exactly():
    X, y = linear(density=0.3)
    expected = evaluate(X, y, good_candidates(12))
    for csr, shards in [(True, 1), (False, 3), (True, 7)]:
        found = evaluate(X, y, good_candidates(12), csr=csr, shards=shards)
        np.testing.assert_array_equal(found, expected)


def test_shards_get_even_shares_of_the_training_rows():
    roles = [np.zeros(size, np.int8) for size in (40, 10, 10, 10, 10)] + [np.full(99, -1, np.int8)]
    hands = deal(roles, 2)
    assert sorted(block for hand in hands for block in hand) == list(range(6))
    assert [sum((own == 0).sum() for own in hand.values()) for hand in hands] == [40, 40]
