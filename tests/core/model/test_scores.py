"""The model file and the ONNX graph against the definition of a predictor."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.model import layout, onnx_limits
from labelfront_runtime import scorer
from labelfront_runtime.block import RawBlock
from tests.core.jobs import MadeUp, read_csv, run_job, tickets


def rows(form, count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 30)) * (rng.random((count, 30)) < (0.1 if form == "sparse" else 1))
    X[:, 1], X[:, 4], X[:, 6] = rng.normal(1.7e9, 1e4, count), 0, X[:, 6] * 1e-6
    X[rng.random(X.shape) < 0.02] = np.nan
    return X.astype(np.float32)


def job(out, form, forms=MadeUp.FORMS):
    Y = np.random.default_rng(0).random((120, 9)) < [*[0.3] * 8, 1]
    return run_job(out, from_arrays(rows(form, 120), Y), learner=MadeUp(forms))


def plain_scores(predictor, X, training):
    weights = predictor.weights
    scores = np.median(
        predictor.bias + (X[:, :1] * 0 if weights is None else X @ weights.T), axis=1
    )
    if not predictor.expansion:
        return scores
    kernel, vectors = predictor.expansion.kernel, training[predictor.expansion.rows]
    if kernel.kind == "rbf":
        values = rbf_kernel(X, vectors, kernel.gamma)
    else:
        values = polynomial_kernel(X, vectors, kernel.degree, kernel.gamma, kernel.coef0)
    return scores + values @ predictor.expansion.coefficients


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("small_pieces", [False, True])
def test_scores_follow_the_predictors(tmp_path, monkeypatch, form, small_pieces):
    if small_pieces:
        monkeypatch.setattr(layout, "DENSE_WEIGHTS", 100)
        monkeypatch.setattr(scorer, "TILE", 16)
    run, results, _ = job(tmp_path, form)
    preprocessor = run.preparation.preprocessor
    assert preprocessor.sparse == (form == "sparse")
    new = rows(form, 50, seed=1)
    X, training = (
        sparse.csr_array(preprocessor.transform(RawBlock(raw.astype(float))))
        .toarray()
        .astype(float)
        for raw in (new, rows(form, 120))
    )
    expected = np.transpose([plain_scores(r.fit.predictor, X, training) for r in results])
    model = load_model(tmp_path)
    scores = model.decision_function(new)
    np.testing.assert_allclose(scores, expected, atol=1e-5, rtol=1e-6)
    np.testing.assert_array_equal(model.decision_function(sparse.coo_matrix(new)), scores)
    np.testing.assert_array_equal(model.decision_function(new[7:8]), scores[7:8])


def test_each_support_vector_is_stored_once(tmp_path):
    _, results, _ = job(tmp_path, "dense")
    used = [r.fit.predictor.expansion.rows for r in results if r.fit.predictor.expansion]
    stored = load_file(tmp_path / "model.safetensors")["support.vectors"]
    assert len(stored) == len(np.unique(np.concatenate(used))) < sum(map(len, used))


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("forms", [MadeUp.FORMS, [(1, None)], [(0, MadeUp.RBF)], [(0, None)]])
def test_onnx_runtime_gives_the_same_scores(tmp_path, form, forms):
    job(tmp_path, form, forms)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    model, X = load_model(tmp_path), rows(form, 50, seed=1)
    [scores] = session.run(["scores"], {"X": X})
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-4, rtol=0)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == model.labels


def test_onnx_input_leaves_the_split_column_out(tmp_path):
    frame = tickets(100).drop(columns=["colour", "body", "opened"])
    dataset = read_csv(tmp_path / "in.csv", frame, columns={"batch": "number"})
    run_job(tmp_path, dataset, learner=MadeUp([(1, None)]), split={"fold": "batch"})
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == ["size"]
    [scores] = session.run(["scores"], {"X": frame[["size"]].to_numpy(np.float32)})
    np.testing.assert_allclose(scores, load_model(tmp_path).decision_function(frame), atol=1e-4)


def test_a_job_says_why_it_has_no_onnx(tmp_path, monkeypatch):
    text = run_job(tmp_path, read_csv(tmp_path / "in.csv", tickets(60)), learner=MadeUp())[2]
    monkeypatch.setattr(onnx_limits, "MAX_BYTES", 100)
    large = job(tmp_path, "dense")[2]
    for outcome, reason in ((text, "'colour', 'body'"), (large, "the limit")):
        assert any(n.code == "no_onnx" and reason in n.message for n in outcome.notices)
    assert not (tmp_path / "model.onnx").exists()


def test_codes_that_single_precision_confuses_are_not_exported(tmp_path):
    units = np.random.default_rng(0).integers(12, size=400)
    table = pd.DataFrame({"unit": 90_000_000 + units, "is_odd": units % 2})
    dataset = read_csv(tmp_path / "rows.csv", table)
    outcome = run_job(tmp_path, dataset, params={"views": ["linear"]})[2]
    assert any(n.code == "no_onnx" and "'unit'" in n.message for n in outcome.notices)
