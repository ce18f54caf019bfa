"""Each label's shares of the views and the learner's warnings. Equal ones are kept once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.columns import ResultColumns, distinct
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice


@dataclass(frozen=True)
class Remarks:
    entries: Sequence[bytes]  # packed pairs of shares and notices
    indices: Array  # each label's entry

    @classmethod
    def of(cls, results: ResultColumns) -> Self:
        pairs = ((details.get("views", {}), notices) for details, notices in results.remarks)
        return cls([pack(pair, {}) for pair in pairs], results.remark_indices)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        entries: list[bytes] = []
        indices = []
        for part in parts:
            indices.append(part.indices.astype(np.int32) + len(entries))
            entries += part.entries
        entries, numbers = distinct(entries)
        return cls(entries, numbers[np.concatenate(indices)])

    @cached_property
    def views(self) -> list[dict[str, float]]:
        """Each entry's shares."""
        return [unpack(entry)[0][0] for entry in self.entries]

    def notices(self) -> dict[Notice, Array]:
        """The labels that each warning concerns."""
        found: dict[Notice, list[int]] = {}
        for number, entry in enumerate(self.entries):
            for notice in unpack(entry)[0][1]:
                found.setdefault(Notice(**notice), []).append(number)
        return {
            each: np.flatnonzero(np.isin(self.indices, numbers)) for each, numbers in found.items()
        }

    def to_bytes(self) -> bytes:
        indices = self.indices.astype(np.min_scalar_type(len(self.entries)))
        return pack(self.entries, {"indices": indices})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        entries, arrays = unpack(content)
        return cls(entries, arrays["indices"])
