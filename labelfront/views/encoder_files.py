"""An encoder from a model's files, as Optimum and Sentence Transformers lay them out."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors

from labelfront.views.encoder_sources import Reader, unavailable
from labelfront_runtime.errors import CodedError, InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.views.encoder import POOLINGS, Encoder, EncoderConfig, need_libraries

GRAPH, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
WEIGHTS, MODEL_CONFIG = "model.safetensors", "config.json"
MAX_GRAPH_BYTES = 2**31 - 2**20  # Protocol Buffers hold no more in one message

_GRAPHS = (GRAPH, "model.onnx")
# Fine-tuning holds PyTorch, and so many copies of each weight while it exports or checkpoints.
_TORCH_BYTES, _COPIES, _TUNED_COPIES = 2**30, 6, 20
_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
_POOLED = "sentence_embedding"  # the output that has been through all of a model's modules
_OUTPUTS = (_POOLED, "last_hidden_state", "token_embeddings")  # best first
_MODULES = {"Transformer", "Pooling", "Normalize"}
# These count positions from just past the id of their padding token.
_LIKE_ROBERTA = {"roberta", "xlm-roberta", "camembert", "mpnet"}
# The older names of the poolings. Vectors get unit length, so a mean's divisor does not matter.
_POOLING_NAMES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",
}


def read_encoder(name: str, read: Reader) -> tuple[bytes, bytes, EncoderConfig]:
    """The graph, the tokenizer and how to run them, which has been tried on a text."""
    need_libraries("onnxruntime", "tokenizers")
    with refusing_bad_files(name):
        graph, inputs, outputs = _graph(name, read)
        tokenizer, config = _required(name, read, TOKENIZER), _config(read, inputs, outputs)
        files = np.frombuffer(graph, np.uint8), np.frombuffer(tokenizer, np.uint8)
        _try_out(Encoder(f"trial-{id(graph)}", *files, config))
    return graph, tokenizer, config


def has_only_weights(read: Reader) -> bool:
    return not any(map(read, _GRAPHS)) and read(WEIGHTS) is not None


def read_weights(name: str, read: Reader) -> tuple[dict[str, bytes], EncoderConfig, int]:
    """What PyTorch needs, how to run its export, and about the bytes that fine-tuning takes."""
    if not (weights := read(WEIGHTS)):
        message = f"The encoder {name!r} cannot be fine-tuned, since it has no {WEIGHTS}."
        raise InputError("no_weights", message)
    with refusing_bad_files(name):
        files = {file: _required(name, read, file) for file in (MODEL_CONFIG, TOKENIZER)}
        config = _config(read, ["input_ids"], ["last_hidden_state"])
        tensors = safetensors.deserialize(weights)  # type: ignore[no-untyped-call]
    sizes = {key: math.prod(each["shape"]) for key, each in tensors}
    frozen = sum(size for key, size in sizes.items() if "embeddings." in key)
    memory = _TORCH_BYTES + 4 * (_COPIES * frozen + _TUNED_COPIES * (sum(sizes.values()) - frozen))
    return {WEIGHTS: weights, **files}, config, memory


def need_torch(purpose: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "onnxruntime"))):
        message = f"{purpose} needs PyTorch: install `labelfront[fine-tune]` on the workers."
        raise InputError("extra_missing", message)


@contextmanager
def refusing_bad_files(name: str) -> Iterator[None]:
    try:
        yield
    except (CodedError, MemoryError):
        raise
    except Exception as error:  # Ours are ValueErrors, and the libraries' have no common base.
        if getattr(error, "errno", None):  # The machine is at fault, and not the files.
            raise
        raise InputError("bad_encoder", f"The encoder {name!r} cannot be used: {error}") from error


def _required(name: str, read: Reader, file: str) -> bytes:
    if not (content := read(file)):
        raise unavailable(name, f"it has no {file}.")
    return content


def _graph(name: str, read: Reader) -> tuple[bytes, list[str], list[str]]:
    """The graph with all of its weights in it, and the names of its inputs and outputs."""
    import onnx
    from onnx.external_data_helper import ExternalDataInfo, uses_external_data

    for file in _GRAPHS:
        if content := read(file):
            break
    else:
        raise unavailable(name, f"it has no ONNX file, {GRAPH} or model.onnx, and no {WEIGHTS}.")
    model = onnx.load_from_string(content)
    weights = model.graph.initializer
    tensors = [*weights, *(field.t for node in model.graph.node for field in node.attribute)]
    if beside := {ExternalDataInfo(each).location for each in tensors if uses_external_data(each)}:
        # ONNX follows no links, of which the Hub's cache is made, so it gets copies.
        with TemporaryDirectory() as folder:
            room = MAX_GRAPH_BYTES - len(content)
            for location in sorted(beside):
                if location.startswith("/") or ".." in Path(location).parts:
                    raise ValueError(f"its weights are outside its folder, at {location}.")
                path, copy = str(PurePosixPath(file).parent / location), Path(folder, location)
                copy.parent.mkdir(parents=True, exist_ok=True)
                if (data := read(path)) is None:
                    raise unavailable(name, f"it lacks {path}, which has its weights.")
                if (room := room - copy.write_bytes(data)) < 0:
                    raise ValueError("its weights take more than 2 GiB. Choose a smaller model.")
            onnx.load_external_data_for_model(model, folder)
        content = model.SerializeToString()
    inputs = {each.name for each in model.graph.input} - {each.name for each in weights}
    return content, sorted(inputs), [each.name for each in model.graph.output]


def _config(read: Reader, inputs: list[str], outputs: list[str]) -> EncoderConfig:
    if "input_ids" not in inputs or not _INPUTS.issuperset(inputs):
        raise ValueError(
            f"it takes {listed(inputs)}, and a text encoder takes {listed(sorted(_INPUTS))}."
        )
    vectors = [name for name in (*_OUTPUTS, *outputs) if name in outputs and "logits" not in name]
    if not vectors:
        raise ValueError(
            f"it gives {listed(outputs)}, which are scores and not a text's vector. Export it with "
            "`--task feature-extraction`."
        )
    prompts = _json(read, "config_sentence_transformers.json")
    chosen = prompts.get("default_prompt_name")
    prefix = prompts["prompts"][chosen] if chosen else ""
    return EncoderConfig(
        output=outputs.index(vectors[0]),
        pooling="mean" if vectors[0] == _POOLED else _pooling(read, prefix),
        prefix=prefix,
        first_position=_first_position(read) if "position_ids" in inputs else None,
    )


def _pooling(read: Reader, prefix: str) -> Any:
    modules = {each["type"].split(".")[-1]: each["path"] for each in _json(read, "modules.json")}
    if others := sorted(modules.keys() - _MODULES):
        raise ValueError(
            f"its ONNX file leaves out the module {listed(others)}. Export it with "
            "`--library-name sentence_transformers`."
        )
    config = _json(read, f"{modules.get('Pooling', '1_Pooling')}/config.json")
    flags = [key for key, is_on in config.items() if is_on and key.startswith("pooling_mode_")]
    modes = config.get("pooling_mode") or [key.removeprefix("pooling_mode_") for key in flags]
    mode = modes if isinstance(modes, str) else " and ".join(modes) or "mean"
    if (mode := _POOLING_NAMES.get(mode, mode)) not in POOLINGS:
        raise ValueError(f"it pools by {mode}, and Labelfront only by {listed(list(POOLINGS))}.")
    if prefix and not config.get("include_prompt", True):
        raise ValueError("it leaves its prompt out of the pooling, which Labelfront cannot do.")
    return mode


def _first_position(read: Reader) -> int:
    config = _json(read, MODEL_CONFIG)
    return (
        int(config.get("pad_token_id", 1)) + 1 if config.get("model_type") in _LIKE_ROBERTA else 0
    )


def _json(read: Reader, file: str) -> Any:
    content = read(file)
    try:
        return json.loads(content or "{}")
    except ValueError as error:
        raise ValueError(f"{file} is not JSON. {error}") from error


def _try_out(encoder: Encoder) -> None:
    try:
        vectors = encoder.encode(pa.array(["a", "A longer text, of several words. " * 20]))
    finally:
        encoder.close()
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise ValueError("it does not give a vector of numbers for a text.")
