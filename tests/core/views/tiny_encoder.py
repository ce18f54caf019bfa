"""A tiny encoder's files, its vectors in plain NumPy, and a stand-in for the Hugging Face Hub."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WORDS = ["[UNK]", "[CLS]", "[SEP]", "a", "query", "dog", "cat", "car", "bus"]
TOKEN_VECTORS, POSITION_VECTORS = (
    np.random.default_rng(0).normal(size=(2, 200, 6)).astype(np.float32)
)


def token_vectors(text, first_position=None):
    """Each token's vector includes the mean of all, so that the first depends on the text."""
    ids = [WORDS.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]
    vectors = TOKEN_VECTORS[ids]
    if first_position is not None:
        vectors = vectors + POSITION_VECTORS[first_position : first_position + len(ids)]
    return vectors + vectors.mean(axis=0)


def graph(inputs=("input_ids",), outputs=("last_hidden_state",), kind=TensorProto.INT64):
    node = helper.make_node
    nodes = [node("Gather", ["tokens", "input_ids"], ["words"])]
    if "position_ids" in inputs:
        nodes += [node("Gather", ["positions", "position_ids"], ["offsets"])]
        nodes += [node("Add", ["words", "offsets"], ["plain"])]
    else:
        nodes += [node("Identity", ["words"], ["plain"])]
    nodes += [
        node("ReduceMean", ["plain"], ["context"], axes=[1]),
        node("Add", ["plain", "context"], ["last_hidden_state"]),
        node("ReduceMin", ["last_hidden_state"], ["sentence_embedding"], axes=[1], keepdims=0),
        node("Tanh", ["sentence_embedding"], ["logits"]),
    ]
    body = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, kind, ["rows", "tokens"]) for name in inputs],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [
            numpy_helper.from_array(TOKEN_VECTORS, "tokens"),
            numpy_helper.from_array(POSITION_VECTORS, "positions"),
        ],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def tokenizer():
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def saved(folder, files=None, **shape):
    """A model's folder. `files` has more of them, as bytes or JSON values; None leaves one out."""
    usual = {"onnx/model.onnx": graph(**shape).SerializeToString(), "tokenizer.json": tokenizer()}
    for name, content in (usual | (files or {})).items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            is_bytes = isinstance(content, bytes)
            (folder / name).write_bytes(content if is_bytes else json.dumps(content).encode())
    return folder


@contextmanager
def hub(root):
    """Serves the folders `owner/model` in `root`. Gives its URL, and a list of requests."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            model, _, name = self.path.lstrip("/").partition("/resolve/")
            file = root / model / name.partition("/")[2]
            content = file.read_bytes() if file.is_file() else b""
            if model.endswith("gated"):
                status, code = 401, "GatedRepo"
            elif not (root / model).is_dir():
                status, code = 401, "RepoNotFound"
            else:
                status, code = (200, "") if file.is_file() else (404, "EntryNotFound")
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
