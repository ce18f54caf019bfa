"""Sparse weights, from pieces to scores."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.numpy import load_file, save_file
from scipy import sparse

from labelfront import load_model
from labelfront.learners.base import Predictor
from labelfront.model import layout
from labelfront_runtime import model as model_module
from labelfront_runtime import weights
from labelfront_runtime.errors import InputError
from labelfront_runtime.model_file import FORMAT, FORMAT_VERSION
from labelfront_runtime.weights import narrowed, rounded
from tests.core.model.made import model_of, pruned

X = sparse.random_array((40, 300), density=0.2, dtype=np.float32, rng=0).tocsr()


def mixed():
    rng = np.random.default_rng(0)
    dense = Predictor(np.ones(1), rng.standard_normal((1, 300), np.float32))
    votes = Predictor(np.arange(3.0), sparse.vstack([p.weights for p in pruned(3, 300, 9)]).tocsr())
    empty = Predictor(np.ones(1), np.zeros((1, 300), np.float32))
    narrow = [*pruned(200, 300, 60, bits=8), *pruned(9, 300, 30, bits=16)]
    return [dense, *narrow, Predictor(np.ones(1)), votes, empty, dense, *pruned(9, 300, 30)]


def plain_scores(predictor):
    if predictor.weights is None:
        return np.full(X.shape[0], predictor.bias[0])
    rows = X.toarray().astype(float)
    return np.median(
        rows @ sparse.csr_array(predictor.weights).toarray().T + predictor.bias, axis=1
    )


def test_scores_follow_the_weights_whatever_the_tables_and_batches(tmp_path, monkeypatch):
    scores = (model := model_of(tmp_path, mixed(), 300)).decision_function(X)
    np.testing.assert_allclose(scores.T, list(map(plain_scores, mixed())), atol=1e-5)
    np.testing.assert_array_equal(model.decision_function(X[7:8]), scores[7:8])
    monkeypatch.setattr(weights, "_SHORT_ROW", 0)
    monkeypatch.setattr(weights, "_SHORT_RUN", 0)
    monkeypatch.setattr(layout, "SPARSE_VOTERS", 70)
    monkeypatch.setattr(layout, "_BATCH_ENTRIES", 500)
    model = model_of(tmp_path / "cut", mixed(), 300)
    assert len(model.scorer.tables) == 5
    np.testing.assert_array_equal(model.decision_function(X), scores)


def test_the_file_does_not_depend_on_the_pieces(tmp_path):
    for size in (7, 1000):
        model_of(tmp_path / str(size), mixed(), 300, piece_labels=size)
    first, second = (path.read_bytes() for path in tmp_path.glob("*/model.safetensors"))
    assert first == second


def test_sections_score_as_one_does(tmp_path):
    cut = model_of(tmp_path, mixed(), 300, piece_labels=40, section_pieces=2)
    whole = model_of(tmp_path, mixed(), 300)
    assert len(cut.scorer.tables) > len(whole.scorer.tables)
    np.testing.assert_array_equal(cut.decision_function(X), whole.decision_function(X))


@pytest.mark.parametrize(("bits", "size"), [(8, 3), (16, 4), (None, 6)])
def test_a_weight_takes_as_few_bytes_as_it_needs(tmp_path, bits, size):
    predictors = pruned(20, 300, 50, bits)
    model_of(tmp_path, predictors, 300)
    stored = load_file(tmp_path / "model.safetensors")
    taken = stored["tables.0.places"].nbytes + stored["tables.0.values"].nbytes
    assert taken == size * sum(each.weights.count_nonzero() for each in predictors)


@given(arrays(np.float32, st.integers(0, 9), elements=st.floats(-1e6, 1e6, width=32)))
def test_narrowing_is_exact_and_rounding_is_close(values):
    np.testing.assert_array_equal(np.multiply(*narrowed(values)), values)
    for bits in (8, 16):
        near = rounded(values, bits)
        assert narrowed(near)[0].itemsize <= bits // 8
        reach = np.abs(values).max(initial=0) * 2.0 ** (2 - bits)
        np.testing.assert_allclose(near, values, rtol=0, atol=max(reach, 1e-30))


def test_the_best_labels_take_no_memory_for_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(model_module, "CHUNK_SCORES", 20_000)
    model = model_of(tmp_path, pruned(50, 300, 5) * 40, 300)
    rows = sparse.vstack([X[:, :300]] * 50)
    tracemalloc.start()
    answer = model.answer(rows, top_k=2, scores="predicted")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(answer["scores"]) == 2000
    assert peak < 2000 * 2000 * 4 / 2


def test_a_mapped_model_is_saved_and_pickled_after_its_file_is_gone(tmp_path):
    model_of(tmp_path, pruned(20, 300, 50, 8), 300)
    model = load_model(tmp_path, mmap=True)
    scores = model.decision_function(X)
    (tmp_path / "model.safetensors").unlink()
    for copy in (load_model(model.save(tmp_path)), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(X), scores)


@pytest.mark.parametrize("size", [0, 2**25])
def test_writing_into_the_file_leaves_a_loaded_model_as_it_is(tmp_path, size):
    model_of(tmp_path, pruned(20, 300, 50, 8), 300)
    path, large = tmp_path / "model.safetensors", {"unused": np.zeros(2**24, np.uint8)}
    save_file(
        load_file(path) | large, path, {"format": FORMAT, "format_version": f"{FORMAT_VERSION}"}
    )
    model = load_model(path)
    scores = model.decision_function(X)
    path.write_bytes(bytes(size))
    np.testing.assert_array_equal(model.decision_function(X), scores)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_changed_weight_is_noticed(tmp_path, mmap):
    model_of(tmp_path, pruned(20, 300, 50, 8), 300)
    path = tmp_path / "model.safetensors"
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"'model\.safetensors' .* damaged: its checksum"):
        load_model(path, mmap=mmap)


@pytest.mark.parametrize("name", ["starts", "places", "voters", "steps"])
def test_a_table_that_does_not_hold_together_is_refused(tmp_path, name):
    model_of(tmp_path, pruned(20, 300, 50, 8), 300)
    stored = load_file(tmp_path / "model.safetensors")
    good = stored[f"tables.0.{name}"]
    stored[f"tables.0.{name}"] = good[1:] if name == "steps" else good + 100
    save_file(stored, tmp_path / "other", {"format": "labelfront-model", "format_version": "2"})
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "other").predict(X)
