from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from labelfront.learners.shortlist import solver
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.directions import LINEAR, Plan, validate
from labelfront.learners.shortlist.search import (
    add_held_scores,
    highest_held,
    highest_rows,
    scratch_for,
)
from labelfront.splits.split import Split
from labelfront.views.base import Layout
from labelfront_runtime.arrays import freeze
from labelfront_runtime.views.numbers import unit_rows
from tests.core.learners.shortlist.problems import tagged

NONE = np.zeros(0, np.int64)


def corpus_of(X, weights=()):
    X = sparse.csr_array(X, dtype=np.float32)
    rows, half = X.shape[0], X.shape[0] // 2
    data = SimpleNamespace(
        sparse=True,
        shared={},
        blocks=[X[:half], X[half:]],
        rows=rows,
        features=X.shape[1],
        layout=Layout.linear(X.shape[1])._replace(table=np.arange(X.shape[1])),
        starts=np.array([0, half, rows]),
        split=Split(NONE, NONE, freeze(np.arange(rows) % 4 == 0), weights=np.float32(weights)),
    )
    corpus = Corpus.of(data, np.arange(rows), data.blocks, X.nnz)
    return corpus, scratch_for(corpus)


def is_clean(scratch):
    return not (scratch.slots.any() or scratch.taken.any() or scratch.sums.any())


@given(st.integers(0, 1000), st.integers(1, 30))
def test_with_enough_visits_the_search_finds_the_highest_rows(seed, count):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((200, 12), density=0.4, rng=rng).toarray() * rng.choice([-1, 1], 12)
    weights = (np.sign(X.sum(axis=0)) * rng.uniform(0.5, 1, 12)).astype(np.float32)
    corpus, scratch = corpus_of(X)
    features = np.arange(12, dtype=np.uint32)
    found = highest_rows(corpus, scratch, corpus.holdout, features, weights, 10**6, count)
    assert np.array_equal(np.flatnonzero(scratch.taken), np.sort(found))
    scratch.taken[:] = False
    scores = np.where(corpus.holdout, -np.inf, X @ weights)
    assert len(found) == count
    assert scores[found].min() > np.sort(scores)[-count] - 0.03  # postings hold rounded values
    assert is_clean(scratch)


@given(st.integers(0, 1000), st.integers(0, 60), st.floats(-1, 1))
def test_held_out_scores_are_exact(seed, count, floor):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 12)) * (rng.random((200, 12)) < 0.9)
    weights = rng.normal(size=12).astype(np.float32)
    corpus, scratch = corpus_of(X)
    features = np.arange(12, dtype=np.uint32)
    held = np.full(len(corpus.held), -0.5, np.float32)
    add_held_scores(corpus, features, weights, held)
    listed = highest_held(corpus, scratch, held, floor, count)
    rows, scores = corpus.held[listed], held[listed]
    exact = np.where(corpus.holdout, X @ weights - 0.5, -np.inf)
    best = np.argsort(-exact)[:count]
    assert rows.tolist() == sorted(best[exact[best] > floor])
    np.testing.assert_allclose(scores, exact[rows], atol=1e-5)
    assert is_clean(scratch)


@pytest.fixture(scope="module")
def words():
    X, Y = tagged(3000)
    return unit_rows(X), Y.tocsc()


@pytest.mark.parametrize("label", [0, 20, 150])
@pytest.mark.parametrize("weights", [[1], [0.05, 0.05, 2.9]])
def test_a_shortlist_gives_nearly_the_model_of_all_rows(words, label, weights):
    """The oracle is L-BFGS on the primal problem, over every row."""
    X, Y = words
    weights = np.resize(weights, X.shape[0])
    corpus, scratch = corpus_of(X, weights)
    positives = Y[:, [label]].indices.astype(np.int64)
    rounds = solver.rounds_for(len(positives))
    model = solver.solve(corpus, scratch, 0, corpus.holdout[:0], positives, NONE, rounds, 1)
    assert is_clean(scratch)

    sizes = weights[positives] / weights[positives].mean() @ X[positives]
    used = np.flatnonzero(sizes)
    variances = np.log1p(sizes / (len(positives) * X.mean(axis=0) + 0.1))[used]
    variances *= sizes.sum() / (sizes[used] @ variances)
    signs, A = 2 * Y[:, [label]].toarray()[:, 0] - 1, X[:, used].astype(float)
    cost = weights * solver.COST / len(positives) ** solver.COST_DECAY

    def primal(point):
        w, bias = point[:-1], point[-1]
        short = np.maximum(1 - signs * (A @ w + bias), 0)
        pull = -2 * cost * signs * short
        value = w @ (w / variances) / 2 + (bias + 1) ** 2 / 0.1 + cost * short @ short
        return value, np.append(w / variances + A.T @ pull, (bias + 1) / 0.05 + pull.sum())

    best = optimize.minimize(primal, np.zeros(len(used) + 1), jac=True, method="L-BFGS-B")
    ours = np.zeros(X.shape[1])
    ours[model.features] = model.weights
    assert np.corrcoef(ours[used], best.x[:-1])[0, 1] > 0.98
    assert primal(np.append(ours[used], model.bias))[0] < 1.1 * best.fun


def test_rows_that_are_held_out_or_unknown_shape_no_model(words):
    X, Y = words
    corpus, scratch = corpus_of(X)
    positives = Y[:, [3]].indices.astype(np.int64)
    learned = positives[~corpus.holdout[positives]]
    unknown = np.setdiff1d(np.arange(0, 3000, 3), positives)
    plan = Plan(*map(freeze, (np.array([LINEAR]), np.array([0]), np.ones(1, np.float32))))
    (model,), listed, _ = validate(corpus, scratch, plan, 3, learned, unknown, 1)
    assert not corpus.holdout[model.support].any()
    assert corpus.holdout[listed].all()
    scratch.taken[unknown], negatives = True, np.append(model.support, listed)
    final = solver.solve(corpus, scratch, 0, corpus.holdout[:0], positives, negatives, 1, 1)
    scratch.taken[unknown] = False
    assert not np.isin(np.concatenate([model.support, listed, final.support]), unknown).any()
    assert not np.isin(final.support, positives).any()
    assert is_clean(scratch)
