"""The encoder view: each text as the vector that a pretrained model gives it."""

import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from threading import Lock
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from labelfront_runtime import telemetry
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.base import FeatureMap, ViewInput, require

WINDOW_TOKENS = 128
MOST_WINDOWS = 8  # A text gets at most this many windows, spread evenly over it.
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


class EncoderConfig(BaseModel, frozen=True, extra="forbid"):
    """How a model asks to be run."""

    output: int = 0  # the index of the graph's output that has the vectors
    pooling: Literal["mean", "cls", "max", "lasttoken"] = "mean"
    prefix: str = ""  # which goes before every text
    first_position: int | None = None  # where `position_ids` count from; None gives zeros


POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda tokens: tokens.mean(axis=0, dtype=np.float64),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


@dataclass(frozen=True)
class Encoder:
    """A transformer in ONNX, whose tokens' vectors are pooled into one."""

    checksum: str  # of the files and the config
    graph: Array  # the bytes of `model.onnx`
    tokenizer: Array  # and of `tokenizer.json`
    config: EncoderConfig

    def encode(self, texts: Any) -> Array:
        """float32 rows of unit length, from an Arrow array.

        Each window runs alone, on one thread: padding and batches would change the last bits.
        """
        session, tokenizer = self._opened()
        coded, vectors = texts.fill_null("").dictionary_encode(), []
        for text in coded.dictionary.to_pylist() or [""]:
            runs = windows(tokenizer, self.config.prefix, text)
            total = np.sum([self._vector(session, ids) * len(ids) for ids in runs], axis=0)
            vectors.append(total / max(np.linalg.norm(total), 1e-12))
        return np.asarray(np.array(vectors, np.float32)[coded.indices.to_numpy()])

    def token_ids(self, text: str) -> list[int]:
        return list(self._opened()[1].encode(text, add_special_tokens=False).ids)

    def close(self) -> None:
        """Free the memory of its session, which the next use opens again."""
        with _lock:
            _sessions.pop(self.checksum, None)

    def _vector(self, session: Any, ids: Array) -> Array:
        values = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        if self.config.first_position is not None:
            values["position_ids"] = self.config.first_position + np.arange(len(ids))
        feed = {}
        for wanted in session.get_inputs():
            dtype = np.int32 if wanted.type == "tensor(int32)" else np.int64
            feed[wanted.name] = values.get(wanted.name, np.zeros_like(ids)).astype(dtype)[None]
        # A graph that pools by itself gives one vector, which any pooling leaves as it is.
        tokens = np.atleast_2d(session.run(None, feed)[self.config.output][0])
        return POOLINGS[self.config.pooling](tokens).astype(np.float64)

    def _opened(self) -> tuple[Any, Any]:
        with _lock:
            opened = _sessions.pop(self.checksum, None) or self._open()
            _sessions[self.checksum] = opened
            while len(_sessions) > _KEPT_SESSIONS:
                del _sessions[next(iter(_sessions))]
            return opened

    def _open(self) -> tuple[Any, Any]:
        need_libraries("onnxruntime", "tokenizers")
        try:
            return open_graph(self.graph.tobytes()), open_tokenizer(self.tokenizer.tobytes())
        except Exception as error:  # neither library has a common base class for its errors
            raise InputError("bad_encoder", f"The encoder cannot be loaded: {error}") from error


def open_graph(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if telemetry.STARTED_EARLIER:
        onnxruntime.disable_telemetry_events()
        warnings.warn(telemetry.ADVICE, RuntimeWarning, stacklevel=1)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def open_tokenizer(content: bytes) -> Any:
    """Transformers needs Tokenizers 0.x, whose tokenizers run without being compiled."""
    from tokenizers import Tokenizer

    plain = json.loads(content) | {"padding": None, "truncation": None}
    tokenizer: Any = Tokenizer.from_str(json.dumps(plain))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def windows(tokenizer: Any, prefix: str, text: str) -> list[Array]:
    """Token ids in runs of like length, each with the prefix and the model's special tokens."""
    if len(text) > MOST_WINDOWS * _WINDOW_CHARACTERS:
        starts = np.linspace(0, len(text) - _WINDOW_CHARACTERS, MOST_WINDOWS).astype(int)
        text = " ".join(text[start : start + _WINDOW_CHARACTERS] for start in starts)
    framed = np.array(tokenizer.encode(prefix + text).ids or [0], np.int64)
    prefix_tokens = (
        len(tokenizer.encode(prefix.rstrip(), add_special_tokens=False).ids) if prefix else 0
    )
    if len(framed) - prefix_tokens <= WINDOW_TOKENS:
        return [framed]
    frame, probe = tokenizer.encode("a").ids, tokenizer.encode("a", add_special_tokens=False).ids
    start, special = frame.index(probe[0]), len(frame) - len(probe)
    before, ids, after = np.split(framed, [start + prefix_tokens, len(framed) - (special - start)])
    runs = np.array_split(ids, -(-len(ids) // (WINDOW_TOKENS - special)))
    chosen = np.linspace(0, len(runs) - 1, min(len(runs), MOST_WINDOWS)).round().astype(int)
    return [np.concatenate([before, runs[index], after]) for index in chosen]


@dataclass(frozen=True)
class EncoderMap(FeatureMap):
    """The vectors of the text `columns` side by side, less `centre`, times `factor`."""

    view = "encoder"

    columns: list[str]
    checksum: str
    graph: Array
    tokenizer: Array
    config: dict[str, Any]  # the fields of `EncoderConfig` that differ from its defaults
    centre: Array
    factor: float

    @classmethod
    def from_state(cls, plain: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str) -> Self:
        """Format 2 stored no config, and ran every encoder with the defaults."""
        return super().from_state({"config": {}, **plain}, arrays, prefix)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.checksum, self.graph, self.tokenizer, EncoderConfig(**self.config))

    @property
    def features(self) -> int:
        return len(self.centre)

    def transform(self, rows: ViewInput) -> Array:
        known, texts = rows.vectors, rows.block.strings
        parts = [known[c] if c in known else self.encoder.encode(texts[c]) for c in self.columns]
        return np.asarray((np.hstack(parts) - self.centre) * self.factor, np.float32)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        """A vector cannot be split by word, so its column stands for it."""
        columns = np.array([sources.column(name) for name in self.columns])
        return addends.shared(sources, columns[addends.features // (self.features // len(columns))])

    def check(self, linear_features: int, texts: list[str]) -> None:
        require(
            self.columns and set(self.columns) <= set(texts), "vectors belong to no text column"
        )
        require(self.graph.dtype == self.tokenizer.dtype == np.uint8, "the encoder is not whole")
        EncoderConfig.model_validate(self.config)
