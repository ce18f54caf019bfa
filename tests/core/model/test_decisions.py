"""Classes and hierarchies, against their definition and in every way of predicting."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.numpy import load_file
from scipy import sparse
from scipy.special import expit

from labelfront.learners.base import Predictor
from labelfront.model.onnx_export import to_onnx
from labelfront_runtime.decisions import Decisions, ancestry
from labelfront_runtime.model_file import ModelFile
from tests.core.model.made import model_of

NAMES = list("abcdef")
PARENTS = {"a": ["c", "gone"], "gone": ["f"], "c": ["e"], "b": ["e"]}
ANCESTORS = {0: [2, 4, 5], 1: [4], 2: [4]}
CALIBRATION = np.array([[1, 0], [1, 0], [2, -1], [0, -2], [0.5, 1], [3, -2]], float)
SIGMOIDS_AND_THRESHOLDS = CALIBRATION, np.float32([0, 0.5, -1, 0, np.inf, 0.25])
OFFSETS = np.array([0, 0, 0.5, 0, -1, 0])
EXEMPT = np.array([1, 0, 1, 1, 0, 1])
RULES = {
    "plain": Decisions(*SIGMOIDS_AND_THRESHOLDS),
    "classes": Decisions(*SIGMOIDS_AND_THRESHOLDS, exclusive=True, offsets=OFFSETS),
    "abstains": Decisions(*SIGMOIDS_AND_THRESHOLDS, exclusive=True, abstains=True),
    "some abstain": Decisions(
        *SIGMOIDS_AND_THRESHOLDS, True, OFFSETS + 30 * (1 - EXEMPT), abstains=True, exempt=EXEMPT
    ),
    "least probabilities": Decisions(
        *SIGMOIDS_AND_THRESHOLDS,
        exclusive=True,
        abstains=True,
        least_probabilities=np.array([0.31, 0, 0.43, 0, 0.17, 0]),
    ),
    "some classes": Decisions(
        *SIGMOIDS_AND_THRESHOLDS, exclusive=True, abstains=True, complete=False
    ),
    "hierarchy": Decisions(*SIGMOIDS_AND_THRESHOLDS, ancestors=ancestry(NAMES, PARENTS)),
}
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
tied = arrays(np.float32, (5, 6), elements=st.sampled_from([-3, -1, 0, 0.5, 1, 2]))


def plain(rule, raw):
    """One row's predicted labels and its probabilities."""
    chances = expit(raw * rule.calibration[:, 0] + rule.calibration[:, 1])
    said = np.flatnonzero(raw > rule.thresholds).tolist()
    if (least := rule.least_probabilities) is not None:
        passes = np.where(least > 0, chances / chances.sum() > least, raw > rule.thresholds)
        said = np.flatnonzero(passes).tolist()
    if rule.exclusive:
        merits = np.log(chances) + (0 if rule.offsets is None else rule.offsets)
        exempt = [] if rule.exempt is None else np.flatnonzero(rule.exempt).tolist()
        rivals = sorted({*said, *exempt}) if rule.abstains else range(len(raw))
        total = chances.sum() if rule.complete else 1
        return [max(rivals, key=merits.__getitem__)] if rivals else [], chances / total
    for child, parents in ANCESTORS.items() if rule.hierarchical else ():
        said += parents * (child in said)
        chances[parents] = np.maximum(chances[parents], chances[child])
    return sorted(set(said)), chances


def rows_of(ranked, part="labels"):
    return [row.tolist() for row in np.split(getattr(ranked, part), ranked.starts[1:-1])]


@each_rule
@settings(max_examples=30)
@given(raw=tied)
def test_decisions_follow_their_definition_even_in_ties(rule, raw):
    decided = rule.decide(raw)
    for row, best in enumerate(rows_of(rule.decide(raw).best())):
        said, chances = plain(rule, raw[row])
        assert np.flatnonzero(decided.scores[row] > 0).tolist() == sorted(best) == said
        np.testing.assert_allclose(decided.probabilities[row], chances, rtol=1e-5)
        assert (np.diff(chances[best]) <= 0).all()


@settings(max_examples=30)
@given(raw=tied, k=st.integers(1, 7))
def test_a_child_among_the_top_k_comes_with_its_parents(raw, k):
    for best in rows_of(RULES["hierarchy"].decide(raw).best(k)):
        assert len(best) == min(k, 6)
        assert {parent for child in best for parent in ANCESTORS.get(child, [])} <= set(best)


@pytest.mark.parametrize("k", [1, 5, 300])
def test_the_top_k_of_many_labels_are_those_of_a_full_sort(k):
    raw = np.random.default_rng(0).normal(size=(9, 1500)).round(1).astype(np.float32)
    decided = Decisions(np.tile([1.0, 0.0], (1500, 1)), np.zeros(1500, "f")).decide(raw)
    best = np.argsort(-raw, axis=1, kind="stable")[:, :k].tolist()
    assert rows_of(decided.best(k)) == best
    also = rows_of(decided.best(k, also=sparse.eye_array(9, 1500)))
    assert list(map(set, also)) == [{*labels, row} for row, labels in enumerate(best)]


@each_rule
def test_listed_scores_are_decided_as_if_the_others_were_minus_infinity(rule):
    listed = sparse.random_array((70, 6), density=0.3, dtype=np.float32, rng=0).tocsr()
    listed.data -= 0.4
    raw = np.where(listed.toarray() == 0, -np.inf, listed.toarray())
    found, expected = rule.decide_listed(listed), rule.decide(raw).best(6)
    for part, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(part, other, rtol=1e-6)
    assert rule.hierarchical or len(found.labels) == listed.nnz


@each_rule
def test_a_row_without_scores_gets_none(rule):
    decided = rule.decide(np.full((1, 6), np.nan))
    assert np.isnan([decided.scores, decided.probabilities]).all()
    assert rows_of(decided.best(3)) == rows_of(decided.best()) == [[]]


@each_rule
def test_every_way_of_predicting_agrees(tmp_path, rule):
    predictors = [Predictor(np.zeros(1), row[None]) for row in np.eye(6, dtype=np.float32)]
    model = model_of(tmp_path, predictors, 6, rule)
    X = np.random.default_rng(0).choice(np.float32([-60, -1, 0, 0.5, 1, 2, 50]), (200, 6))
    expected = rule.decide(X)
    names = [np.array(model.labels)[row > 0].tolist() for row in expected.scores]
    np.testing.assert_array_equal(model.predict(X), expected.scores > 0)
    assert model.predict_labels(X) == model.answer(X)["predictions"] == names

    session = onnxruntime.InferenceSession(to_onnx(ModelFile(tmp_path / "model.safetensors")))
    scores, said, chances = session.run(["scores", "predictions", "probabilities"], {"X": X})
    np.testing.assert_allclose(scores, expected.scores, atol=1e-4)
    np.testing.assert_array_equal(said, expected.scores > 0)
    np.testing.assert_allclose(chances, expected.probabilities, atol=1e-6)

    answer = model.answer(X, scores="predicted")
    assert "labels" not in answer
    assert list(map(sorted, answer["predictions"])) == names
    for row, labels in enumerate(answer["predictions"]):
        places = list(map(model.labels.index, labels))
        assert answer["scores"][row] == expected.scores[row, places].tolist()
        assert answer["probabilities"][row] == expected.probabilities[row, places].tolist()
    for form in ("csv", "parquet"):
        out = io.BytesIO()
        model.export(X, out, format=form, scores="predicted", probabilities=True)
        if form == "csv":
            table = pd.read_csv(io.BytesIO(out.getvalue()), dtype=str, keep_default_na=False)
            table = table.map(lambda cell: cell.split(",") if cell else [])
        else:
            table = pd.read_parquet(out)
        assert list(map(list, table.labels)) == answer["predictions"]
        for part in ("scores", "probabilities"):
            assert [np.float32(row).tolist() for row in table[part]] == answer[part]


@pytest.mark.parametrize("place", [0, 1])
def test_two_classes_share_one_model(tmp_path, place):
    predictors = [Predictor(np.zeros(1), np.ones((1, 1), np.float32))]
    predictors.insert(place, None)
    rule = Decisions(np.array([[2.0, 0], [2, 0]]), np.zeros(2, "f"), exclusive=True)
    model = model_of(tmp_path, predictors, 1, rule, piece_labels=1)
    assert len(load_file(tmp_path / "model.safetensors")["voters.bias"]) == 1
    X = np.float32([[-1], [3], [0]])
    assert model.predict(X)[:2, place].tolist() == [1, 0]
    assert model.predict(X).sum(axis=1).tolist() == [1, 1, 1]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1 - place], expit(2 * X[:, 0]), rtol=1e-6)
    session = onnxruntime.InferenceSession(to_onnx(ModelFile(tmp_path / "model.safetensors")))
    np.testing.assert_array_equal(session.run(["predictions"], {"X": X})[0], model.predict(X))
