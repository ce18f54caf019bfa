"""With the real MiniLM, which the first test to run fetches into Hugging Face's cache."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelfront import load_model
from labelfront.dataset.store import MemoryStore
from labelfront.stages import encoders, vectors
from labelfront.stages.encoders import fetch, local_sources
from labelfront.views import encoder_files
from labelfront_runtime.views import encoder as applied
from tests.core.jobs import read_csv, run_job
from tests.core.model.test_explanations import assert_adds_up
from tests.core.views.models import trained

ANIMALS = ["dog", "cat", "horse", "sheep", "rabbit", "tiger", "goat", "wolf"]
VEHICLES = ["car", "truck", "bus", "train", "van", "tractor", "tram", "scooter"]
FRAMES = ["we saw a {} by the road today", "there was one {} over there", "look at that big {} now"]


def sightings():
    rows = [(f.format(word), int(word in ANIMALS)) for f in FRAMES for word in ANIMALS + VEHICLES]
    return pd.DataFrame(rows, columns=["note", "is_animal"])


@pytest.fixture(scope="module")
def minilm():
    return fetch("minilm", local_sources(), MemoryStore()).load()


def test_the_model_knows_words_that_training_lacked_and_needs_no_source(tmp_path, monkeypatch):
    dataset = read_csv(tmp_path / "rows.csv", sightings(), columns={"note": "text"})
    model, [result] = trained(tmp_path, dataset, encoder="minilm")
    assert result.fit.details["views"]["encoder"] > 0.3
    monkeypatch.setattr(applied, "_sessions", {})
    monkeypatch.delattr(encoders, "fetch")
    new = [FRAMES[0].format(word) for word in ("lion", "deer", "motorcycle", "taxi")]
    assert model.predict(new)[:, 0].tolist() == [1, 1, 0, 0]
    np.testing.assert_array_equal(
        model.decision_function(new[2:3]), model.decision_function(new)[2:3]
    )
    assert assert_adds_up(model, new) == {"note"}


def test_a_row_is_encoded_once(minilm, tmp_path, monkeypatch):
    dataset = read_csv(tmp_path / "rows.csv", sightings()[:12], columns={"note": "text"})
    monkeypatch.setattr(vectors, "PIECE_ROWS", 5)
    pieces = list(vectors.pieces(dataset.info.block_rows))
    expected = minilm.encode(dataset.block(0).strings["note"])
    for _ in range(2):
        joined = vectors.joined_vectors(dataset, minilm, ["note"], pieces)
        np.testing.assert_array_equal(joined["note"], expected)
        monkeypatch.setattr(applied.Encoder, "encode", None)


def test_a_later_job_encodes_no_test_row_either(tmp_path, monkeypatch):
    dataset = read_csv(tmp_path / "rows.csv", sightings()[::2], columns={"note": "text"})
    test = read_csv(tmp_path / "test.csv", sightings()[1::2], like=dataset.info.reading)
    first = run_job(tmp_path / "first", dataset, test, params={"encoder": "minilm"})[2]
    scores = pd.read_csv(tmp_path / "first" / "predictions.csv")["score:is_animal"]
    direct = load_model(tmp_path / "first").decision_function(sightings().note[1::2].tolist())
    np.testing.assert_allclose(scores, direct[:, 0], rtol=1e-6)
    monkeypatch.setattr(encoder_files, "_try_out", lambda encoder: None)
    monkeypatch.setattr(applied.Encoder, "encode", None)
    second = run_job(tmp_path / "second", dataset, test, params={"encoder": "minilm"})[2]
    assert second.metrics == first.metrics


@pytest.mark.parametrize("repeats", [25, 5000])
def test_the_end_of_a_long_text_counts(minilm, repeats):
    start = "The committee met on Tuesday. " * repeats
    endings = ["Cats, dogs and horses are animals. " * 80, "Cars and trucks need fuel. " * 80]
    first, second, animals = minilm.encode(pa.array([*(start + e for e in endings), "animals"]))
    assert first @ animals > second @ animals + 0.01


def test_missing_and_empty_texts_have_a_vector(minilm):
    encoded = minilm.encode(pa.array([None, "", "x"]))
    np.testing.assert_allclose(np.linalg.norm(encoded, axis=1), 1, rtol=1e-5)
    assert minilm.encode(pa.array([], pa.string())).shape == (0, 384)


def test_a_language_that_the_encoder_lacks_is_named(tmp_path):
    frame = sightings()
    frame["chinese"] = [f"我的订单还没有到 请尽快处理退款 谢谢 {row} 号" for row in frame.index]
    dataset = read_csv(tmp_path / "rows.csv", frame, columns={"note": "text", "chinese": "text"})
    [notice] = vectors.unknown_tokens(dataset, fetch("minilm", local_sources(), MemoryStore()))
    assert (notice.code, "'chinese'" in notice.message) == ("unknown_tokens", True)
