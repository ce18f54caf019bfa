"""An encoder's vectors of a dataset's texts, which are made once and stored with the dataset."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.outputs import Output, name_after
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import shown
from labelfront_runtime.views.encoder import Encoder, EncoderMap
from labelfront_runtime.views.preprocessor import Preprocessor

PIECE_ROWS = 512  # encoded by one task
_ROWS_AT_A_TIME = 8  # between two looks at whether the job is cancelled
_SAMPLED_BLOCKS, _SAMPLED_ROWS, _SAMPLED_CHARACTERS = 4, 250, 1000  # in which tokens are counted
_MOST_UNKNOWN = 0.2  # A job warns if a larger share of the tokens is unknown to the encoder.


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
