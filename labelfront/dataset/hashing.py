"""64-bit fingerprints of rows and strings, the same in every process."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock


def hash_strings(cells: Any) -> Array:
    """A fingerprint of each string of an Arrow array; null counts as the empty string."""
    coded = cells.fill_null("").dictionary_encode()
    values = coded.dictionary.cast(pa.binary()).to_pylist()
    digests = b"".join([blake2b(value, digest_size=8).digest() for value in values])
    hashes: Array = np.frombuffer(digests, "<u8")[coded.indices.to_numpy()]
    return hashes


def hash_rows(block: RawBlock) -> Array:
    """A fingerprint of each row's features. Ids and labels play no part."""
    numbers = block.numbers
    if sparse.issparse(numbers):
        running = np.zeros(numbers.nnz + 1, np.uint64)
        np.cumsum(_hash_cells(numbers.data, numbers.indices), out=running[1:])
        hashes: Array = np.diff(running[numbers.indptr])
    else:
        hashes = _hash_cells(numbers, np.arange(numbers.shape[1])).sum(axis=1, dtype=np.uint64)
    for name in sorted(block.strings):
        hashes = _mix(hashes) + hash_strings(block.strings[name])
    return hashes


def _hash_cells(values: Array, columns: Array) -> Array:
    """Zero for a zero, so that dense and sparse rows agree."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    return _mix(bits * (_mix(columns.astype(np.uint64) + 1) | 1) + (bits >> 32))


def _mix(bits: Array) -> Array:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> 31)
    return mixed
