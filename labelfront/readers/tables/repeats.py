"""Whether a column's values repeat, at any number of values and in bounded memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labelfront.dataset.hashing import hash_strings
from labelfront_runtime.arrays import Array

_KEPT = 1024


@dataclass
class Repeats:
    """The rows of the values that have the smallest hashes.

    Every part of a file picks the same values, so their counts are exact however far apart their
    rows lie.
    """

    hashes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    counts: Array = field(default_factory=lambda: np.zeros(0))

    def __bool__(self) -> bool:
        return bool((self.counts > 1).any())

    def add(self, values: Any, counts: Array) -> None:
        self.merge(Repeats(hash_strings(values), counts))

    def merge(self, other: "Repeats") -> None:
        hashes, inverse = np.unique(np.append(self.hashes, other.hashes), return_inverse=True)
        counts = np.bincount(inverse, np.append(self.counts, other.counts))
        self.hashes, self.counts = hashes[:_KEPT].copy(), counts[:_KEPT].copy()
