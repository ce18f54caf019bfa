"""A model with banned labels, against the same model without the bans."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from scipy import sparse

from labelfront.learners.base import Predictor
from labelfront.model.onnx_export import to_onnx
from tests.core.model.made import model_of
from tests.core.model.test_decisions import RULES, each_rule, plain, rows_of

# In the hierarchy, label 0 is a child and label 2 is its parent.
each_ban = pytest.mark.parametrize("labels", [[0], [2], [0, 1, 3, 4, 5], range(6)], ids=str)
RAW = np.random.default_rng(0).normal(size=(100, 6)).astype(np.float32)


def banning(rule, labels):
    return replace(rule, banned=np.isin(range(6), labels))


@each_rule
@each_ban
def test_the_ranking_only_loses_the_banned_labels(rule, labels):
    before, after = rule.decide(RAW), banning(rule, labels).decide(RAW)
    allowed = [[each for each in row if each not in labels] for row in rows_of(before.best(6))]
    assert rows_of(after.best(2)) == [row[:2] for row in allowed]
    assert rows_of(after.ranked(1, sparse.csr_array(np.ones(RAW.shape)))) == allowed
    assert rows_of(banning(rule, labels).decide_listed(sparse.csr_array(RAW))) == allowed
    np.testing.assert_array_equal(after.probabilities, before.probabilities)
    assert (after.scores[:, labels] < 0).all()
    if not rule.exclusive:
        others = np.delete(range(6), labels)
        np.testing.assert_array_equal(after.scores[:, others], before.scores[:, others])


@each_ban
def test_the_next_class_wins(labels):
    rule = RULES["classes"]
    for raw, said in zip(RAW, rows_of(banning(rule, labels).decide(RAW).best()), strict=True):
        order = np.argsort(-np.log(plain(rule, raw)[1]) - rule.offsets)
        assert said == [each for each in order if each not in labels][:1]


@each_rule
@each_ban
def test_the_file_onnx_and_explanations_agree(tmp_path, rule, labels):
    predictors = [Predictor(np.zeros(1), row[None]) for row in np.eye(6, dtype=np.float32)]
    model = model_of(tmp_path, predictors, 6, banning(rule, labels))
    expected = banning(rule, labels).decide(RAW).scores
    np.testing.assert_array_equal(model.decision_function(RAW), expected)
    session = onnxruntime.InferenceSession(to_onnx(model.file))
    np.testing.assert_allclose(session.run(["scores"], {"X": RAW})[0], expected, atol=1e-4)
    answer = model.answer(RAW, explain=6)
    for row, explanations in enumerate(answer["explanations"]):
        for label, parts in explanations.items():
            total = answer["base_values"][row][label] + sum(each["contribution"] for each in parts)
            assert total == pytest.approx(expected[row, model.labels.index(label)], abs=1e-3)
