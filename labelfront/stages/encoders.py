"""Pretrained encoders, fetched once into storage, and pinned by their checksums."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.store import Store
from labelfront.stages.outputs import Output, name_after
from labelfront.stages.tasks import Executor, Held, LocalExecutor, Task
from labelfront.task_cache import cached
from labelfront.views.encoder_files import (
    GRAPH,
    MODEL_CONFIG,
    TOKENIZER,
    WEIGHTS,
    has_only_weights,
    need_torch,
    read_encoder,
    read_weights,
    refusing_bad_files,
)
from labelfront.views.encoder_sources import Reader, reader_of
from labelfront.views.settings import ENCODERS, WEIGHTS_OF, parse_encoders, source_of
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.messages import shown
from labelfront_runtime.views.encoder import Encoder, EncoderConfig, open_tokenizer

FILES = (GRAPH, TOKENIZER)


@dataclass(frozen=True)
class StoredEncoder:
    """It is small. Workers read the files from storage, and so need no internet."""

    store: Store
    sums: tuple[str, ...]  # the SHA-256 of each of `files`
    config: EncoderConfig
    files: tuple[str, ...] = FILES  # Others are weights for PyTorch, and cannot be loaded here.
    memory: int = 0  # the bytes that fine-tuning those takes

    @property
    def checksum(self) -> str:
        return name_after(*self.sums, *self.config.model_dump(exclude_defaults=True).items())

    def load(self) -> Encoder:
        return cached(self, self._load)

    def _load(self) -> Encoder:
        graph, tokenizer = (np.frombuffer(each, np.uint8) for each in self.contents())
        return Encoder(self.checksum, graph, tokenizer, self.config)

    def contents(self) -> list[bytes]:
        return list(map(self.read, self.files))

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            content = self.store.read(name)
            if _sha256(content) == self.sums[self.files.index(name)]:
                return content
        raise Damaged(self.store, name)


def fetch(
    name: str,
    sources: Mapping[str, str],
    folder: Store,
    executor: Executor | None = None,
    *,
    again: bool = False,
) -> StoredEncoder:
    """A source's files are pinned once they have worked. `again` replaces damaged ones.

    If it has no ONNX file, a worker exports one.
    """
    source = source_of(name, sources)
    store, read = folder / name_after(source), reader_of(name, source)
    try:
        pinned: StoredEncoder | None = read_pin(store)
    except Damaged:
        pinned = _migrated(name, store, read)
    if pinned and not again:
        return pinned
    if has_only_weights(read):
        files, config, memory = read_weights(name, read)
        graph = _exported(executor or LocalExecutor(), name, files, memory)
        tokenizer = files[TOKENIZER]
    else:
        graph, tokenizer, config = read_encoder(name, read)
    _check_unchanged(name, pinned, [graph, tokenizer], name_after(source))
    config = pinned.config if pinned else config
    return store_encoder(store, {GRAPH: graph, TOKENIZER: tokenizer}, config)


def fetch_weights(
    name: str, sources: Mapping[str, str], folder: Store, executor: Executor, *, again: bool = False
) -> StoredEncoder:
    """As `fetch`, for the files that fine-tuning starts from."""
    source = source_of(name, sources)
    stored_as, pinned = name_after(source, WEIGHTS), None
    with suppress(Damaged):
        pinned = read_pin(folder / stored_as)
    if pinned and not again:
        _check_memory(executor, name, pinned.memory)
        return pinned
    files, config, memory = read_weights(name, reader_of(name, WEIGHTS_OF.get(source, source)))
    _check_unchanged(name, pinned, [*files.values()], stored_as)
    _check_memory(executor, name, memory)
    _exported(executor, name, files, memory)  # Otherwise a bad model would show it after training.
    return store_encoder(folder / stored_as, files, pinned.config if pinned else config, memory)


def _check_memory(executor: Executor, name: str, memory: int) -> None:
    if 0 < executor.node_memory < memory:
        raise LimitError(
            "too_little_memory",
            f"Fine-tuning {shown(name)} takes about {memory / 2**30:.1f} GiB of memory, "
            f"and the largest node has {executor.node_memory / 2**30:.1f} GiB for tasks. Add "
            "memory, choose a smaller encoder, or leave `fine_tune` out.",
        )


def _exported(executor: Executor, name: str, files: dict[str, bytes], memory: int) -> bytes:
    exporting = partial(_export, name, executor.put(files))
    return executor.run(Task("Exporting the encoder", exporting, memory))


def _export(name: str, files: Held[dict[str, bytes]]) -> bytes:
    need_torch(f"The encoder {name!r} has no ONNX file, and making one")
    from labelfront.views.transformer import open_transformer, to_onnx

    with refusing_bad_files(name):
        open_tokenizer((contents := files.get())[TOKENIZER])
        return to_onnx(open_transformer(contents[WEIGHTS], contents[MODEL_CONFIG]))


def _check_unchanged(
    name: str, pinned: StoredEncoder | None, contents: list[bytes], stored_as: str
) -> None:
    if pinned and tuple(map(_sha256, contents)) != pinned.sums:
        raise InputError(
            "encoder_changed",
            f"The stored encoder {name!r} is damaged, and its source now has other files. To take "
            f"those, the operator can delete `encoders/{stored_as}` in storage.",
        )


def store_encoder(
    store: Store, files: Mapping[str, bytes], config: EncoderConfig, memory: int = 0
) -> StoredEncoder:
    for file, content in files.items():
        store.write(file, content)
    sums = tuple(map(_sha256, files.values()))
    return _pin(StoredEncoder(store, sums, config, tuple(files), memory))


def _pin(encoder: StoredEncoder) -> StoredEncoder:
    pin = [encoder.sums, encoder.config.model_dump(), encoder.files, encoder.memory]
    Output(encoder.store, "pin").write(json.dumps(pin).encode())
    return encoder


def read_pin(store: Store) -> StoredEncoder:
    sums, config, files, memory = json.loads(Output(store, "pin").read())
    return StoredEncoder(store, tuple(sums), EncoderConfig(**config), tuple(files), memory)


def _migrated(name: str, store: Store, read: Reader) -> StoredEncoder | None:
    """0.2.0 pinned files untried, with no config. Those that work as they are get theirs."""
    try:
        sums = tuple(json.loads(Output(store, "checksums").read()))
        old = StoredEncoder(store, sums, EncoderConfig())
        graph, _, config = read_encoder(
            name, lambda file: (old.read if file in FILES else read)(file)
        )
    except Damaged:
        return None
    except InputError as error:
        # While its source is out of reach, it runs as it always has.
        return old if error.code == "encoder_unavailable" else None
    return _pin(replace(old, config=config)) if _sha256(graph) == sums[0] else None


def local_sources() -> dict[str, str]:
    """For training without a service."""
    return parse_encoders(os.environ.get("LABELFRONT_ENCODERS") or ENCODERS)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
