"""What fitting needs to know of the training rows: made for each block, and then merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront.views.moments import MomentSums
from labelfront.views.vocabulary import Frequencies
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.counts import Counts, Kind, count_terms

SAMPLE_ROWS = 2**15
SAMPLE_CELLS = 2**21
_SAMPLE_CHARACTERS = 4000  # of one text


@dataclass(frozen=True)
class Sample:
    """Rows from all over the dataset: every row of a small one."""

    block: RawBlock
    rows: Array  # their indices among all rows

    def take(self, indices: Array) -> "Sample":
        return Sample(_take(self.block, indices), self.rows[indices])


@dataclass(frozen=True)
class Summary:
    sums: MomentSums
    terms: Mapping[str, Frequencies]  # by category or text column
    sample: Sample

    @property
    def rows(self) -> int:
        return self.sums.rows


def term_columns(schema: Schema, without: str | None) -> dict[str, Kind]:
    left_out = schema.readings_of(without)
    return {
        column.name: column.kind
        for column in schema.columns
        if (column.kind == "category" or column.kind == "text") and column.name not in left_out
    }


def counted_rows(block: RawBlock) -> RawBlock:
    """The block without its rows of weight 0, which have no part in any feature."""
    if block.weights is None or block.weights.all():
        return block
    return _take(block, np.flatnonzero(block.weights))


def summarise(
    whole: RawBlock, kinds: Mapping[str, Kind], first_row: int, all_rows: int
) -> tuple[Summary, dict[str, Counts] | None]:
    """The summary of a block's `counted_rows`, of which the dataset has `all_rows`.

    If those are the whole block, the counts of its terms follow, which spare tokenising it again.
    """
    block, rows = counted_rows(whole), first_row + np.flatnonzero(whole.weights_or_ones())
    counts = {name: count_terms(kind, block.strings[name]) for name, kind in kinds.items()}
    strings = {
        name: pc.utf8_slice_codeunits(block.strings[name], 0, _SAMPLE_CHARACTERS)
        if kind == "text"
        else block.strings[name]
        for name, kind in kinds.items()
    }
    short = RawBlock(block.numbers, strings, labels=block.labels, unknown=block.unknown)
    share = (
        min(SAMPLE_ROWS, SAMPLE_CELLS / max(short.cells().sum() / max(block.rows, 1), 1)) / all_rows
    )
    indices = np.flatnonzero(np.random.default_rng(first_row).random(block.rows) < share)
    sample = Sample(_take(short, indices), rows[indices])
    terms = {name: Frequencies.of(found) for name, found in counts.items()}
    return Summary(MomentSums.of(block.numbers), terms, sample), counts if block is whole else None


def merge(parts: Sequence[Summary]) -> Summary:
    """One summary from those of consecutive runs of rows."""
    if len(parts) == 1:
        return parts[0]
    blocks, names = [part.sample.block for part in parts], parts[0].terms
    sample = RawBlock(
        _stack([block.numbers for block in blocks]),
        {name: pa.concat_arrays([block.strings[name] for block in blocks]) for name in names},
        labels=None if blocks[0].labels is None else _stack([block.labels for block in blocks]),
    )
    if blocks[0].unknown is not None:
        sample = replace(sample, unknown=np.concatenate([block.unknown for block in blocks]))
    return Summary(
        MomentSums.merged([part.sums for part in parts]),
        {name: Frequencies.merged([part.terms[name] for part in parts]) for name in names},
        Sample(sample, np.concatenate([part.sample.rows for part in parts])),
    )


def _take(block: RawBlock, indices: Array) -> RawBlock:
    strings = {name: cells.take(indices) for name, cells in block.strings.items()}
    labels, unknown = (
        None if matrix is None else matrix[indices] for matrix in (block.labels, block.unknown)
    )
    return RawBlock(block.numbers[indices], strings, labels=labels, unknown=unknown)


def _stack(parts: list[Any]) -> Any:
    if not any(map(sparse.issparse, parts)):
        return np.vstack(parts)
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
