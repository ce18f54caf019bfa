"""Models as their authors publish them: each gives the vectors it means to, or is refused."""

import hashlib
import json
import shutil

import numpy as np
import onnx
import pyarrow as pa
import pytest
from huggingface_hub import constants

from labelfront.checksums import Damaged
from labelfront.dataset.store import MemoryStore
from labelfront.stages.encoders import FILES, fetch
from labelfront.stages.outputs import Output, name_after
from labelfront_runtime.errors import InputError
from labelfront_runtime.views import encoder as applied
from labelfront_runtime.views.encoder import EncoderMap
from tests.core.views.tiny_encoder import POSITION_VECTORS, graph, hub, saved, token_vectors

TEXT = "dog cat bus"
POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
CLS = {POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}
QUERY = {PROMPTS: {"prompts": {"query": "query "}, "default_prompt_name": "query"}}
DENSE = {"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]}
POSITIONS = ("input_ids", "attention_mask", "position_ids")
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"
PLAIN = token_vectors(TEXT)


def fetched(source, store=None, **options):
    return fetch("tiny", {"tiny": str(source)}, store or MemoryStore(), **options)


def assert_encodes(encoder, expected, text=TEXT):
    [vector] = encoder.encode(pa.array([text]))
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "shape", "expected"),
    [
        ({}, {}, PLAIN.mean(0)),
        ({"onnx/model.onnx": None, "model.onnx": graph().SerializeToString()}, {}, PLAIN.mean(0)),
        (CLS, {}, PLAIN[0]),
        ({POOLING: {"pooling_mode": "max"}}, {}, PLAIN.max(0)),
        ({POOLING: {"pooling_mode_lasttoken": True}}, {}, PLAIN[-1]),
        (QUERY, {}, token_vectors(f"query {TEXT}").mean(0)),
        ({}, {"kind": onnx.TensorProto.INT32}, PLAIN.mean(0)),
        ({}, {"inputs": POSITIONS}, token_vectors(TEXT, 0).mean(0)),
        (
            {"config.json": {"model_type": "roberta", "pad_token_id": 1}},
            {"inputs": POSITIONS},
            token_vectors(TEXT, 2).mean(0),
        ),
        ({}, {"outputs": ("logits", "last_hidden_state")}, PLAIN.mean(0)),
        (DENSE, {"outputs": ("last_hidden_state", "sentence_embedding")}, PLAIN.min(0)),
    ],
)
def test_a_model_is_run_as_it_asks(tmp_path, files, shape, expected):
    assert_encodes(fetched(saved(tmp_path, files, **shape)).load(), expected)


def test_every_window_of_a_long_text_has_the_prefix(tmp_path):
    halves = ["dog " * 100, "bus " * 100]
    expected = sum(token_vectors(f"query {half}")[0] for half in halves)
    assert_encodes(fetched(saved(tmp_path, QUERY | CLS)).load(), expected, "".join(halves))


@pytest.mark.parametrize(
    ("files", "shape", "cause"),
    [
        ({}, {"outputs": ("logits",)}, "gives 'logits'"),
        ({}, {"inputs": ("input_ids", "task_id")}, "task_id"),
        (DENSE, {}, "module 'Dense'"),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, {}, "pools by cls and mean"),
        (QUERY | {POOLING: {"include_prompt": False}}, {}, "prompt"),
        ({POOLING: b"{"}, {}, "is not JSON"),
        ({"onnx/model.onnx": None}, {}, "no ONNX file"),
        ({"onnx/model.onnx": b"no graph"}, {}, "cannot be used"),
        ({"tokenizer.json": None}, {}, "no tokenizer.json"),
        ({"onnx/model.onnx": POINTER}, {}, "model.onnx is a Git LFS pointer"),
    ],
)
def test_a_refusal_names_its_cause_and_pins_nothing(tmp_path, files, shape, cause):
    store = MemoryStore()
    with pytest.raises(InputError, match=cause):
        fetched(saved(tmp_path / "model", files, **shape), store)
    shutil.rmtree(tmp_path / "model")
    assert_encodes(fetched(saved(tmp_path / "model"), store).load(), PLAIN.mean(0))


def test_a_source_is_fetched_once_and_pinned(tmp_path):
    source, store = saved(tmp_path / "source", CLS), MemoryStore()
    stored = fetched(source, store)
    stored.store.write("tokenizer.json", b"damaged")
    with pytest.raises(Damaged):
        stored.load()
    assert_encodes(fetched(source, store, again=True).load(), PLAIN[0])
    with pytest.raises(InputError, match="now has other files"):
        fetched(saved(source, inputs=POSITIONS), store, again=True)
    shutil.rmtree(source)
    assert fetched(source, store).checksum == stored.checksum


def pinned_by_0_2_0(source):
    store, contents = MemoryStore(), [(source / file).read_bytes() for file in FILES]
    folder, sums = (
        store / name_after(str(source)),
        [hashlib.sha256(c).hexdigest() for c in contents],
    )
    for file, content in zip(FILES, contents, strict=True):
        folder.write(file, content)
    Output(folder, "checksums").write(json.dumps(sums).encode())
    return store, name_after(*sums)


def test_what_0_2_0_pinned_is_kept_where_it_works(tmp_path):
    store, checksum = pinned_by_0_2_0(source := saved(tmp_path / "source"))
    shutil.rmtree(source)
    assert fetched(source, store).checksum == checksum
    assert_encodes(fetched(saved(source, CLS, inputs=POSITIONS), store).load(), PLAIN[0])
    store, _ = pinned_by_0_2_0(saved(source, {"onnx/model.onnx": POINTER}))
    assert_encodes(fetched(saved(source), store).load(), PLAIN[0])


def test_a_stored_model_keeps_its_config_and_one_of_format_2_scores_as_it_did(tmp_path):
    encoder = fetched(saved(tmp_path, CLS, inputs=POSITIONS)).load()
    config = encoder.config.model_dump(exclude_defaults=True)
    view = EncoderMap(["a"], "sum", encoder.graph, encoder.tokenizer, config, np.zeros(6), 1.0)
    plain, arrays = view.state("")
    plain = json.loads(json.dumps(plain))
    assert_encodes(EncoderMap.from_state(plain, arrays, "").encoder, token_vectors(TEXT, 0)[0])
    del plain["config"]
    at_position_0 = PLAIN.mean(0) + 2 * POSITION_VECTORS[0]
    assert_encodes(EncoderMap.from_state(plain, arrays, "").encoder, at_position_0)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder of a stand-in Hub's models, and the paths that it is asked for."""
    with hub(tmp_path / "hub") as (url, asked):
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield tmp_path / "hub", asked


def test_a_model_with_external_data_loads_and_the_hub_is_asked_for_files_alone(
    published, monkeypatch
):
    root, asked = published
    folder = saved(root / "some" / "model", CLS)
    onnx.save(graph(), folder / FILES[0], save_as_external_data=True, location="model.onnx_data")
    assert_encodes(fetched(folder).load(), PLAIN[0])
    assert_encodes(fetched("some/model").load(), PLAIN[0])
    assert all(path.startswith("/some/model/resolve/") for path in asked)
    assert_encodes(fetched("some/model@v2").load(), PLAIN[0])
    assert asked[-1].startswith("/some/model/resolve/v2/")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_encodes(fetched("some/model").load(), PLAIN[0])
    with pytest.raises(InputError, match="could not be downloaded"):
        fetched("other/model")


@pytest.mark.parametrize(
    ("model", "cause"),
    [("some/gated", "is gated"), ("some/typo", "has no model"), ("some/torch", "no ONNX file")],
)
def test_the_hubs_refusals_are_explained(published, model, cause):
    saved(published[0] / "some" / "torch", {"onnx/model.onnx": None})
    with pytest.raises(InputError, match=cause):
        fetched(model)


def test_an_unknown_name_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"no encoder 'other'.*'tiny'"):
        fetch("other", {"tiny": str(tmp_path)}, MemoryStore())
    monkeypatch.setattr(applied, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"install `labelfront\[embed\]`"):
        fetched(tmp_path)
