"""Keys such as `store_id`: a model knows their values by hash, and has an offset for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.base import require
from labelfront_runtime.views.counts import hash_terms, indices_in

MISSING_KEY = 0
_TENSORS = {"hashes": "u8", "labels": "i4", "offsets": "f4", "thresholds": "f4"}


def key_hashes(cells: Any) -> Array:
    """A uint64 for each string of an Arrow array, or `MISSING_KEY`."""
    coded = cells.dictionary_encode()
    hashes = np.append(hash_terms("category", coded.dictionary), np.uint64(MISSING_KEY))
    return np.asarray(hashes[coded.indices.fill_null(-1).to_numpy()])


@dataclass(frozen=True)
class Key:
    """What some labels have learned from one id column. A label learns from one key at most."""

    column: str
    hashes: Array  # ascending
    labels: Array  # indices among the model's
    offsets: Array  # values × labels: to the log odds, or NaN where a label has none
    thresholds: Array  # per label: on the log odds with the offset. Infinite for "nothing"

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {prefix + name: np.asarray(getattr(self, name), t) for name, t in _TENSORS.items()}

    @classmethod
    def from_arrays(cls, column: str, arrays: Mapping[str, Array], prefix: str, count: int) -> Self:
        """Raises `ValueError` or `KeyError` where they do not suit a model of `count` labels."""
        key = cls(column, *(arrays[prefix + name] for name in _TENSORS))
        require(
            all(getattr(key, name).dtype == kind for name, kind in _TENSORS.items())
            and key.hashes.ndim == key.labels.ndim == 1
            and key.offsets.shape == (len(key.hashes), len(key.labels))
            and key.thresholds.shape == key.labels.shape
            and bool(((key.labels >= 0) & (key.labels < count)).all())
            and bool((key.thresholds > -np.inf).all() and not np.isinf(key.offsets).any()),
            "a key's offsets do not match the labels",
        )
        return key


class KeyOffsets(NamedTuple):
    """What keys add to some rows' scores.

    Both arrays are rows × labels, and matter only where a key is known.
    """

    offsets: Array  # NaN where it is not
    thresholds: Array

    @classmethod
    def of(cls, keys: Sequence[Key], ids: Mapping[str, Any], shape: tuple[int, int]) -> Self | None:
        """The offsets for these ids, or None if the rows have none of the keys' columns."""
        if not (given := [key for key in keys if key.column in ids]):
            return None
        offsets, thresholds = np.full(shape, np.nan, np.float32), np.zeros(shape[1], np.float32)
        for key in given:
            values = indices_in(key.hashes, key_hashes(ids[key.column]))
            rows = np.flatnonzero(values >= 0)
            offsets[np.ix_(rows, key.labels)] = key.offsets[values[rows]]
            thresholds[key.labels] = key.thresholds
        return cls(offsets, np.broadcast_to(thresholds, shape))

    @property
    def known(self) -> Array:
        return np.asarray(~np.isnan(self.offsets))

    def take(self, rows: Array | slice) -> "KeyOffsets":
        return KeyOffsets(self.offsets[rows], self.thresholds[rows])
