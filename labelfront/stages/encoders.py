"""Pretrained encoders: fetched once into storage, and run once on each row of a dataset."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import MemoryStore, Store
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.outputs import Output, name_after
from labelfront.task_cache import cached
from labelfront.views.encoder_files import GRAPH, TOKENIZER, read_encoder
from labelfront.views.encoder_sources import Reader, reader_of
from labelfront.views.settings import ENCODERS, parse_encoders, source_of
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import shown
from labelfront_runtime.views.encoder import Encoder, EncoderConfig, EncoderMap
from labelfront_runtime.views.preprocessor import Preprocessor

FILES = (GRAPH, TOKENIZER)
PIECE_ROWS = 512  # encoded by one task
_ROWS_AT_A_TIME = 8  # between two looks at whether the job is cancelled
_SAMPLED_BLOCKS, _SAMPLED_ROWS, _SAMPLED_CHARACTERS = 4, 250, 1000  # in which tokens are counted
_MOST_UNKNOWN = 0.2  # A job warns if a larger share of the tokens is unknown to the encoder.


@dataclass(frozen=True)
class StoredEncoder:
    """It is small. Workers read the files from storage, and so need no internet."""

    store: Store
    sums: tuple[str, ...]  # the SHA-256 of each of `FILES`
    config: EncoderConfig

    @property
    def checksum(self) -> str:
        return name_after(*self.sums, *self.config.model_dump(exclude_defaults=True).items())

    def load(self) -> Encoder:
        return cached(self, self._load)

    def _load(self) -> Encoder:
        graph, tokenizer = (np.frombuffer(self.read(name), np.uint8) for name in FILES)
        return Encoder(self.checksum, graph, tokenizer, self.config)

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            content = self.store.read(name)
            if _sha256(content) == self.sums[FILES.index(name)]:
                return content
        raise Damaged(self.store, name)


def fetch(
    name: str, sources: Mapping[str, str], folder: Store, *, again: bool = False
) -> StoredEncoder:
    """A source's files are pinned once they have worked. `again` replaces damaged ones."""
    source = source_of(name, sources)
    store, read = folder / name_after(source), reader_of(name, source)
    pinned = _pinned(name, store, read)
    if pinned and not again:
        return pinned
    graph, tokenizer, config = read_encoder(name, read)
    fetched = StoredEncoder(store, (_sha256(graph), _sha256(tokenizer)), config)
    if pinned and fetched.sums != pinned.sums:
        raise InputError(
            "encoder_changed",
            f"The stored encoder {name!r} is damaged, and its source now has other files. To take "
            f"those, the operator can delete `encoders/{name_after(source)}` in storage.",
        )
    store.write(GRAPH, graph)
    store.write(TOKENIZER, tokenizer)
    return pinned or _pin(fetched)


def _pin(encoder: StoredEncoder) -> StoredEncoder:
    pin = {"sums": encoder.sums, "config": encoder.config.model_dump()}
    Output(encoder.store, "pin").write(json.dumps(pin).encode())
    return encoder


def _pinned(name: str, store: Store, read: Reader) -> StoredEncoder | None:
    try:
        pin = json.loads(Output(store, "pin").read())
    except Damaged:
        return _migrated(name, store, read)
    return StoredEncoder(store, tuple(pin["sums"]), EncoderConfig(**pin["config"]))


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


def local_encoder(name: str) -> StoredEncoder:
    """Fetch an encoder into memory, for training without a service."""
    return fetch(
        name, parse_encoders(os.environ.get("LABELFRONT_ENCODERS") or ENCODERS), MemoryStore()
    )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def unknown_tokens(dataset: StoredDataset, stored: StoredEncoder) -> list[Notice]:
    """A warning for each text column that the encoder's vocabulary does not cover."""
    encoder, notices = stored.load(), []
    vocabulary = json.loads(encoder.tokenizer.tobytes())["model"]
    unknown = vocabulary.get("unk_id")  # Unigram's; the other kinds name the token
    if token := vocabulary.get("unk_token"):
        unknown = vocabulary["vocab"].get(token)
    indices = _spread(len(dataset.info.block_rows), _SAMPLED_BLOCKS)
    ids: dict[str, list[int]] = {column: [] for column in dataset.info.reading.names("text")}
    for block in (dataset.block(index, labels=False) for index in indices):
        for column in ids:
            for text in block.strings[column].take(_spread(block.rows, _SAMPLED_ROWS)).to_pylist():
                ids[column] += encoder.token_ids((text or "")[:_SAMPLED_CHARACTERS])
    for column, tokens in ids.items():
        if (share := tokens.count(unknown) / max(len(tokens), 1)) > _MOST_UNKNOWN:
            message = (
                f"{share:.0%} of the tokens in {shown(column)} are unknown to the encoder, which "
                "was probably made for another language. Use a multilingual encoder."
            )
            notices.append(Notice(code="unknown_tokens", message=message))
    return notices


def _spread(count: int, most: int) -> list[int]:
    return list(range(0, count, 1 + count // (most + 1)))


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
    dataset: StoredDataset,
    encoder: Encoder,
    columns: Sequence[str],
    among: Sequence[tuple[int, int]],
) -> dict[str, Array]:
    parts = [piece_vectors(dataset, encoder, columns, *piece) for piece in among]
    return {column: np.vstack([part[column] for part in parts]) for column in columns}


def block_vectors(dataset: StoredDataset, index: int, views: Preprocessor) -> dict[str, Array]:
    """A block's encoder vectors by text column. There are none if no view has an encoder."""
    for part in views.maps:
        if isinstance(part, EncoderMap):
            among = [(index, first) for _, first in pieces([dataset.info.block_rows[index]])]
            return joined_vectors(dataset, part.encoder, part.columns, among)
    return {}
