"""The compiled kernels and NSGA-II's selection, each against a slow and obvious version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from labelfront.learners.mosvm import nsga
from labelfront.learners.mosvm.dual import Dual
from labelfront.learners.mosvm.slides import equivalent_c
from labelfront.learners.mosvm.smo import add_rows, smo, violations
from labelfront.learners.mosvm.spaces import GramSpace
from labelfront_runtime.arrays import freeze
from tests.core.learners.mosvm.problems import blobs

seeds = st.integers(0, 10_000)
points = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, unique=True)


def small_dual(seed, rows=40):
    X, y = blobs(rows, seed=seed)
    gram = freeze(rbf_kernel(X, gamma=2.0).astype(np.float32))
    return gram, Dual(GramSpace(gram), 2 * y - 1)


def plain_smo(gram, y, c):
    """Steps on the pair that violates most, until none does."""
    beta, low = np.zeros(len(y)), np.minimum(y, 0)
    while True:
        slope = y / c - gram @ beta
        i = np.where(beta < low + 1, slope, -np.inf).argmax()
        j = np.where(beta > low, slope, np.inf).argmin()
        if slope[i] - slope[j] < 1e-7:
            return beta
        step = (slope[i] - slope[j]) / (gram[i, i] + gram[j, j] - 2 * gram[i, j])
        step = min(step, low[i] + 1 - beta[i], beta[j] - low[j])
        beta[[i, j]] += step, -step


@given(seeds, st.sampled_from([0.1, 1.0, 10.0]))
def test_smo_finds_the_plain_versions_optimum(seed, c):
    gram, dual = small_dual(seed, 25)
    rows = np.random.default_rng(seed).permutation(25)
    y, beta = dual.y[rows], np.zeros(25)
    smo(gram, rows, y / c, beta, np.minimum(y, 0), 1e-7, 5000)
    among = gram[np.ix_(rows, rows)].astype(float)
    assert among @ beta == pytest.approx(among @ plain_smo(among, y, c), abs=1e-3)
    assert beta.sum() == pytest.approx(0, abs=1e-12)
    assert 0 <= (beta * y).min() <= (beta * y).max() <= 1


@given(seeds, st.floats(0.1, 10))
def test_the_gap_is_the_least_primal_value_less_the_dual(seed, c):
    gram, dual = small_dual(seed)
    beta = np.where(dual.y > 0, 1 / 16, -1 / 24) * (seed % 16)
    outputs = gram @ beta
    kinks = dual.y / c - outputs
    hinge = min(np.maximum(1 / c - dual.y * (outputs + b), 0).sum() for b in kinks)
    gap = violations(dual.slopes(c, outputs)[0], beta, dual.low, np.empty(40), np.empty(40))
    assert gap == pytest.approx(beta @ outputs + hinge - np.abs(beta).sum() / c)


def test_add_rows_is_a_product():
    gram, _ = small_dual(0)
    rows, amounts, total = np.array([7, 2, 30]), np.array([0.5, 0.0, -2.0]), np.ones(40)
    add_rows(gram, rows, amounts, total)
    assert total == pytest.approx(1 + amounts @ gram[rows])


@pytest.mark.parametrize("c", [1.0, 5.0, 20.0])
def test_an_optimums_equivalent_c_is_its_own(c):
    gram, dual = small_dual(0, 100)
    member = dual.evaluate(1.0, plain_smo(gram.astype(float), dual.y, c))
    assert equivalent_c(dual, member) == pytest.approx(c, rel=0.01)


@given(points)
def test_ranks_peel_off_the_non_dominated(pairs):
    expected, left, rank = {}, set(pairs), 0
    while left:
        layer = {p for p in left if not any(q[0] >= p[0] and q[1] <= p[1] for q in left - {p})}
        expected |= dict.fromkeys(layer, rank)
        left, rank = left - layer, rank + 1
    assert nsga.ranks(*np.array(pairs, float).T).tolist() == [expected[p] for p in pairs]


@given(points)
def test_hypervolume_counts_the_dominated_squares(pairs):
    squares = sum(any(s >= x and q <= y for s, q in pairs) for x in range(11) for y in range(11))
    volume = nsga.hypervolume(np.array(pairs, float), np.array([[0.0, 0], [10, 10]]))
    assert volume == pytest.approx(squares / 100)


def test_survivors_go_by_rank_and_then_thin_the_crowded():
    rank, log_c = np.array([1, 1, 1, 1, 1, 0, 2]), np.array([0, 1.9, 2, 2.1, 4, 9, 7])
    kept = set(nsga.survivors(rank, log_c, 4).tolist())
    assert kept - {1, 2, 3} == {0, 4, 5}
    assert len(kept) == 4
