"""A column's different values and their counts, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import pyarrow.compute as pc

from labelfront_runtime.values.words import composed

MOST_VALUES = 50_000
_MOST_TEXTS = 2000  # These are enough to show whether texts repeat.
_KEPT_CHARACTERS = 200
_MOST_WEIGHT = 10


@dataclass
class Sample:
    """All values, or past `most` of them, those whose hash is a multiple of `step`.

    Every part of a file keeps the same values, so their counts are exact however far apart their
    rows lie. `cells` counts all that were added, and `plain` those of them that are plain numbers.
    """

    counts: Counter[str] = field(default_factory=Counter)
    cells: int = 0
    plain: int = 0
    most: int = MOST_VALUES
    step: int = 1

    def add(self, cells: Any, most: int, *, plain: bool = False) -> None:
        """Count trimmed strings."""
        counted = pc.value_counts(cells.drop_null())
        values, counts = counted.field("values"), counted.field("counts").to_numpy().tolist()
        if values.nbytes > _KEPT_CHARACTERS * len(values):
            most = min(most, _MOST_TEXTS)
        later = Sample(Counter(), sum(counts), sum(counts) if plain else 0, most, self.step)
        for value, count in zip(composed(_ends(values)).to_pylist(), counts, strict=True):
            if self._keeps(value):
                later.counts[value] = later.counts.get(value, 0) + count
        self.merge(later)

    def merge(self, later: "Sample") -> None:
        self.counts.update(later.counts)
        self.cells += later.cells
        self.plain += later.plain
        self.most = min(self.most, later.most)
        if self.step != later.step:
            self._thin(max(self.step, later.step))
        while len(self.counts) > self.most and self.step < 2**32:
            self._thin(2 * self.step)

    @property
    def weights(self) -> Counter[str]:
        """The counts. A common value that was kept by chance must not outweigh the others."""
        if self.step == 1:
            return self.counts
        return Counter({value: min(count, _MOST_WEIGHT) for value, count in self.counts.items()})

    def _keeps(self, value: str) -> bool:
        return self.step == 1 or not crc32(value.encode()) % self.step

    def _thin(self, step: int) -> None:
        self.step = step
        self.counts = Counter({v: count for v, count in self.counts.items() if self._keeps(v)})


def _ends(values: Any) -> Any:
    """A long value's start and end, which are enough to tell it from others."""
    long = pc.greater(pc.binary_length(values), 2 * _KEPT_CHARACTERS)
    if not pc.any(long).as_py():
        return values
    half = _KEPT_CHARACTERS // 2
    ends = (pc.utf8_slice_codeunits(values, *part) for part in ((0, half), (-half,)))
    return pc.if_else(long, pc.binary_join_element_wise(*ends, ""), values)
