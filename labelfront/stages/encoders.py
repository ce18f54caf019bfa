"""Pretrained encoders: fetched once into storage, and run once on each row of a dataset."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import MemoryStore, Store
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.outputs import Output, name_after
from labelfront.stages.tasks import cached
from labelfront.views.settings import ENCODERS, parse_encoders, source_of
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.encoder import Encoder, EncoderMap, need_libraries
from labelfront_runtime.views.preprocessor import Preprocessor

FILES = ("onnx/model.onnx", "tokenizer.json")
PIECE_ROWS = 512  # encoded by one task
_ROWS_AT_A_TIME = 8  # between two looks at whether the job is cancelled
_hub_client = threading.Lock()  # a process has one


@dataclass(frozen=True)
class StoredEncoder:
    """It is small. Workers read the files from storage, and so need no internet."""

    store: Store
    sums: tuple[str, ...]  # the SHA-256 of each of `FILES`

    @property
    def checksum(self) -> str:
        return name_after(*self.sums)

    def load(self) -> Encoder:
        return cached(self, lambda: Encoder(self.checksum, *map(self._read, FILES, self.sums)))

    def _read(self, name: str, expected: str) -> Array:
        with suppress(FileNotFoundError):
            content = self.store.read(name)
            if hashlib.sha256(content).hexdigest() == expected:
                return np.frombuffer(content, np.uint8)
        raise Damaged(self.store, name)


def fetch(
    name: str, sources: Mapping[str, str], folder: Store, *, again: bool = False
) -> StoredEncoder:
    """The first fetch of a source pins its files. `again` replaces damaged ones, with the same."""
    source = source_of(name, sources)
    store = folder / name_after(source)
    pins, pinned = Output(store, "checksums"), None
    with suppress(Damaged):
        pinned = tuple(json.loads(pins.read()))
    if pinned and not again:
        return StoredEncoder(store, pinned)
    paths = _files(name, source)
    sums = tuple(map(_sha256, paths))
    if pinned and sums != pinned:
        raise InputError(
            "encoder_changed",
            f"The stored encoder {name!r} is damaged, and its source now has other files. To take "
            f"those, the operator can delete `encoders/{name_after(source)}` in storage.",
        )
    for file, path in zip(FILES, paths, strict=True):
        store.write(file, path)
    pins.write(json.dumps(sums).encode())
    return StoredEncoder(store, sums)


def local_encoder(name: str) -> StoredEncoder:
    """For training with no service."""
    return fetch(
        name, parse_encoders(os.environ.get("LABELFRONT_ENCODERS") or ENCODERS), MemoryStore()
    )


def _files(name: str, source: str) -> list[Path]:
    need_libraries("onnxruntime", "tokenizers")
    folder = Path(source).expanduser()
    if folder.is_dir() or source.startswith(("/", ".", "~")):
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            message = f"The folder of the encoder {name!r} lacks {' and '.join(missing)}."
            raise InputError("encoder_unavailable", message)
        return [folder / file for file in FILES]
    need_libraries("huggingface_hub")
    from huggingface_hub import close_session, hf_hub_download

    try:
        with _hub_client, ExitStack() as cleanup:
            cleanup.callback(close_session)  # no connection to another host outlasts the fetch
            return [Path(hf_hub_download(source, file)) for file in FILES]
    except Exception as error:  # of the hub, of its HTTP client, or of the disk
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        message = f"The encoder {name!r} could not be fetched from {source}: {cause}"
        raise InputError("encoder_unavailable", message) from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pieces(block_rows: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each piece's block, and its first row there."""
    for index, rows in enumerate(block_rows):
        yield from ((index, first) for first in range(0, rows, PIECE_ROWS))


def piece_vectors(
    dataset: StoredDataset, encoder: Encoder, columns: Sequence[str], index: int, first: int
) -> dict[str, Array]:
    """They are stored with the dataset, for every later job."""

    def encode(column: str) -> bytes:
        texts, parts = dataset.block(index, labels=False).strings[column][first:][:PIECE_ROWS], []
        for start in range(0, len(texts), _ROWS_AT_A_TIME):
            checkpoint()
            parts.append(encoder.encode(texts[start : start + _ROWS_AT_A_TIME]))
        return pack(None, {"vectors": np.vstack(parts)})

    def vectors(column: str) -> Array:
        name = f"vectors-{name_after(encoder.checksum, column)}-{index:06d}-{first}"
        content = Output(dataset.folder, name).read_or_make(lambda: encode(column))
        return unpack(content)[1]["vectors"]

    return {column: vectors(column) for column in columns}


def joined_vectors(
    dataset: StoredDataset, encoder: Encoder, columns: Sequence[str], own: Sequence[tuple[int, int]]
) -> dict[str, Array]:
    parts = [piece_vectors(dataset, encoder, columns, *piece) for piece in own]
    return {column: np.vstack([part[column] for part in parts]) for column in columns}


def block_vectors(dataset: StoredDataset, index: int, views: Preprocessor) -> dict[str, Array]:
    """By text column. Empty where the views have no encoder."""
    for part in views.maps:
        if isinstance(part, EncoderMap):
            own = [(index, first) for _, first in pieces([dataset.info.block_rows[index]])]
            return joined_vectors(dataset, part.encoder, part.columns, own)
    return {}
