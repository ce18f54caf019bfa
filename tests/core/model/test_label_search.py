"""The search among very many labels, against the scores of all of them."""

import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from labelfront.learners.base import Predictor
from labelfront.model import layout
from labelfront_runtime import label_search
from labelfront_runtime import model as model_module
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.label_search import LabelSearch
from labelfront_runtime.scorer import compress, expand
from labelfront_runtime.views.trees import LEAF, Trees
from tests.core.model.made import model_of, pruned

FEATURES = 60
STUMP = Trees(
    np.array([3, LEAF, LEAF], np.int32),
    np.array([0.1, 0, 0], np.float32),
    np.array([2, 0, 0], np.uint8),
    np.array([0, -0.3, 0.7], np.float32),
)


def predictors(trees):
    """Sparse, dense and constant ones, of which some are compressed and some are copies."""
    rng = np.random.default_rng(0)
    dense = Predictor(np.full(1, -1.1), rng.standard_normal((1, FEATURES), np.float32))
    kinds = [dense, Predictor(np.full(1, -0.7)), *pruned(3, FEATURES, 5)]
    grown = [replace(each, trees=STUMP) for each in kinds] if trees else []
    every = [*kinds, *grown, *pruned(60, FEATURES, 8, bits=8, seed=1)]
    return [replace(each, compressed=index % 3 > 0) for index, each in enumerate(every * 2)]


def rule(seed, labels):
    """Steep, flat and falling sigmoids. Few values recur, so that labels tie."""
    rng = np.random.default_rng(seed)
    slopes = rng.choice([15, 4, 1, 0, -1], labels, p=[0.6, 0.2, 0.1, 0.05, 0.05])
    intercepts = rng.choice([-12.0, -5.5, 0], labels) - rng.choice([0, 10, 40])
    thresholds = rng.choice(np.array([-1, -0.5, 0, 2, np.inf], np.float32), labels)
    plain = Decisions(np.column_stack([slopes, intercepts]), thresholds + rng.choice([0, 9]).item())
    banned = rng.random(labels) < rng.choice([0, 0, 0.3, 0.98, 1])
    return replace(plain, banned=banned if banned.any() else None)


def rows(seed, count):
    density = np.random.default_rng(seed).choice([0, 0.03, 0.3])
    return sparse.random_array((count, FEATURES), density=density, dtype="f4", rng=seed).tocsr()


@pytest.fixture(scope="module", params=[False, True], ids=["linear", "trees"])
def scorer(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "SPARSE_VOTERS", 50)
        return model_of(tmp_path_factory.mktemp("m"), predictors(request.param), FEATURES).scorer


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 2**31), st.sampled_from([1, 7]), st.sampled_from([1, 5, 10, 500]))
def test_the_search_finds_what_all_scores_give(scorer, seed, count, depth):
    X, decisions = rows(seed, count), rule(seed, len(scorer.voters))
    every, search = decisions.decide(scorer.scores(X)), LabelSearch(scorer, decisions)
    search._step = 3
    also = sparse.random_array(every.raw.shape, density=0.02, rng=seed).tocsr() > 0
    assert_same(search.decide(X, 0).best(), every.best())
    assert_same([search.decide(X, 0).predicted()], [every.predicted()])
    assert_same(search.decide(X, depth).best(depth), every.best(depth))
    assert_same(search.decide(X, depth, also).ranked(depth, also), every.ranked(depth, also))


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 2**31))
def test_a_score_just_above_its_floor_is_listed(scorer, seed):
    X, decisions = rows(seed, 1), replace(rule(seed, len(scorer.voters)), banned=None)
    [raw] = scorer.scores(X)
    below = np.nextafter(raw, np.float32("-inf"))
    np.testing.assert_array_equal(LabelSearch(scorer, decisions, below).decide(X, 0).raw.data, raw)
    assert not LabelSearch(scorer, decisions, raw).decide(X, 0).raw.nnz


def test_expanding_undoes_compressing():
    scores = np.linspace(-3, 3, 601)
    np.testing.assert_allclose(expand(compress(scores)), scores, atol=1e-6)


@pytest.mark.parametrize("top_k", [None, 3])
def test_a_model_answers_the_same_with_and_without_it(tmp_path, monkeypatch, top_k):
    every = predictors(trees=True)
    plain = model_of(tmp_path / "plain", every, FEATURES, rule(3, len(every)))
    monkeypatch.setattr(label_search, "MANY_LABELS", 100)
    monkeypatch.setattr(model_module, "RUN_ROWS", 4)
    searching = model_of(tmp_path / "searching", every, FEATURES, rule(3, len(every)))
    monkeypatch.setattr(type(searching.scorer), "scores", None, raising=True)
    X = sparse.random_array((9, FEATURES), density=0.3, rng=0).tocsr()

    def results(model):
        asked, out = {"top_k": top_k, "scores": "predicted"}, io.BytesIO()
        model.export(X, out, probabilities=True, **asked)
        return model.predict_labels(X, top_k), model.answer(X, explain=2, **asked), out.getvalue()

    found = results(searching)
    monkeypatch.undo()
    assert any(found[0])
    assert found == results(plain)
    with pytest.raises(InputError, match="top_k must be at least 1"):
        searching.predict_labels(X, 0)


def test_results_with_every_label_are_refused_past_their_limits(tmp_path, monkeypatch):
    model, X = model_of(tmp_path, pruned(10, FEATURES, 5), FEATURES), rows(0, 4)
    for name in ("MAX_ARRAY_SCORES", "MAX_LISTED_SCORES"):
        monkeypatch.setattr(model_module, name, 30)
    monkeypatch.setattr(model_module, "MAX_EXPORTED_LABELS", 9)
    for method in (model.predict, model.predict_proba, model.decision_function, model.answer):
        assert len(method(X[:3]))
        with pytest.raises(LimitError, match="3 rows of 10 labels"):
            method(X)
    with pytest.raises(LimitError, match="each of 9 labels"):
        model.export(X, io.BytesIO(), scores="all")
    assert model.export(X, io.BytesIO()) == len(model.predict_labels(X)) == 4
