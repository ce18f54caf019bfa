"""The encoder view: each text as the vector that a pretrained model gives it."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.base import Attribution, FeatureMap, Rows, Source, require, whole

WINDOW_TOKENS = 128
MOST_WINDOWS = 8  # of one text, spread evenly over it
_WINDOW_CHARACTERS = 2000  # far more than a window's tokens take
_KEPT_SESSIONS = 2
_sessions: dict[str, tuple[Any, Any]] = {}
_lock = Lock()


def need_libraries(*names: str) -> None:
    if missing := [name for name in names if find_spec(name) is None]:
        raise InputError(
            "extra_missing",
            f"An encoder needs {' and '.join(missing)}: install `labelfront[embed]`, or "
            "`labelfront-runtime[embed]` to predict only.",
        )


@dataclass(frozen=True)
class Encoder:
    """A transformer in ONNX, whose tokens' vectors are averaged."""

    checksum: str  # of both files
    graph: Array  # the bytes of `model.onnx`
    tokenizer: Array  # and of `tokenizer.json`

    def encode(self, texts: Any) -> Array:
        """float32 rows of unit length, from an Arrow array.

        Each window runs alone, on one thread: padding and batches would change the last bits.
        """
        session, tokenizer = self._opened()
        names = [given.name for given in session.get_inputs()]
        coded, vectors = texts.fill_null("").dictionary_encode(), []
        for text in coded.dictionary.to_pylist() or [""]:
            sums = []
            for ids in _windows(tokenizer, text):
                given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
                feed = {name: given.get(name, np.zeros_like(ids))[None] for name in names}
                tokens = np.atleast_2d(session.run(None, feed)[0][0])
                sums.append(tokens.mean(axis=0, dtype=np.float64) * len(ids))
            total = np.sum(sums, axis=0)
            vectors.append(total / max(np.linalg.norm(total), 1e-12))
        return np.asarray(np.array(vectors, np.float32)[coded.indices.to_numpy()])

    def _opened(self) -> tuple[Any, Any]:
        with _lock:
            opened = _sessions.pop(self.checksum, None) or self._open()
            _sessions[self.checksum] = opened
            while len(_sessions) > _KEPT_SESSIONS:
                del _sessions[next(iter(_sessions))]
            return opened

    def _open(self) -> tuple[Any, Any]:
        need_libraries("onnxruntime", "tokenizers")
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        try:
            described = tokenizers.Tokenizer.from_str(self.tokenizer.tobytes().decode())
            described.padding = described.truncation = None
            tokenizer = described.compile()
            providers = ["CPUExecutionProvider"]
            session = onnxruntime.InferenceSession(self.graph.tobytes(), options, providers)
        except Exception as error:  # neither library has a common base class for its errors
            raise InputError("bad_encoder", f"The encoder cannot be loaded: {error}") from error
        return session, tokenizer


def _windows(tokenizer: Any, text: str) -> list[Array]:
    """Token ids in runs of like length, each between the model's special tokens."""
    if len(text) > MOST_WINDOWS * _WINDOW_CHARACTERS:
        starts = np.linspace(0, len(text) - _WINDOW_CHARACTERS, MOST_WINDOWS).astype(int)
        text = " ".join(text[start : start + _WINDOW_CHARACTERS] for start in starts)
    framed = np.array(tokenizer.encode(text).ids or [0], np.int64)
    if len(framed) <= WINDOW_TOKENS:
        return [framed]
    frame, probe = tokenizer.encode("a").ids, tokenizer.encode("a", add_special_tokens=False).ids
    start, special = frame.index(probe[0]), len(frame) - len(probe)
    before, ids, after = np.split(framed, [start, len(framed) - (special - start)])
    windows = np.array_split(ids, -(-len(ids) // (WINDOW_TOKENS - special)))
    places = np.linspace(0, len(windows) - 1, min(len(windows), MOST_WINDOWS)).round().astype(int)
    return [np.concatenate([before, windows[place], after]) for place in places]


@dataclass(frozen=True)
class EncoderMap(FeatureMap):
    """The vectors of the text `columns` side by side, less `centre`, times `factor`."""

    view = "encoder"

    columns: list[str]
    checksum: str
    graph: Array
    tokenizer: Array
    centre: Array
    factor: float

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.checksum, self.graph, self.tokenizer)

    @property
    def features(self) -> int:
        return len(self.centre)

    def transform(self, rows: Rows) -> Array:
        known, texts = rows.vectors, rows.block.strings
        parts = [known[c] if c in known else self.encoder.encode(texts[c]) for c in self.columns]
        return np.asarray((np.hstack(parts) - self.centre) * self.factor, np.float32)

    def attribute(self, row: Rows) -> Attribution:
        """A vector cannot be split by word, so its column stands for it."""
        width = self.features // len(self.columns)
        return whole(self.transform(row), lambda feature: Source(self.columns[feature // width]))

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(
            self.columns and set(self.columns) <= set(texts), "vectors belong to no text column"
        )
        require(self.graph.dtype == self.tokenizer.dtype == np.uint8, "the encoder is not whole")
