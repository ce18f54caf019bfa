"""Where a dataset's rows stand in the user's files.

Most rows are on the line after the row before, so only the first of each such run is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront_runtime.arrays import Array


class Origin(NamedTuple):
    """A file that rows came from."""

    upload: int  # Only a union has more than one.
    part: str  # It is empty unless the upload is a folder or an archive.


@dataclass
class Lines:
    """Each of `runs` is a matrix of three rows: the runs' first rows, origins and first lines.

    Lines count from 1, and a run whose first line is 0 has no known lines.
    """

    rows: int = 0
    origins: list[Origin] = field(default_factory=list)
    runs: list[Array] = field(default_factory=list)

    @classmethod
    def unknown(cls, rows: int) -> Self:
        return cls(rows, [Origin(0, "")], [np.zeros((3, 1), np.int64)])

    def add(self, part: str, lines: Array) -> None:
        """Further rows, which start on these lines."""
        self.merge(_of([Origin(0, part)], np.zeros(len(lines), np.int64), lines))

    def merge(self, later: "Lines", upload: int = 0) -> None:
        origins = [Origin(upload, each.part) for each in later.origins]
        shared = int(bool(origins) and self.origins[-1:] == origins[:1])
        shift = np.array([[self.rows], [len(self.origins) - shared], [0]])
        self.runs += [each + shift for each in later.runs]
        self.origins += origins[shared:]
        self.rows += later.rows

    def take(self, rows: Array) -> "Lines":
        """Of some rows whose lines are known."""
        return _of(self.origins, *self._located(rows))

    def find(self, rows: Sequence[int]) -> list[tuple[Origin, int | None]]:
        origins, lines = (each.tolist() for each in self._located(np.array(rows, np.int64)))
        return [(self.origins[at], line or None) for at, line in zip(origins, lines, strict=True)]

    def _located(self, rows: Array) -> tuple[Array, Array]:
        starts, origins, lines = np.hstack(self.runs)
        run = np.searchsorted(starts, rows, "right") - 1
        return origins[run], np.where(lines[run] > 0, lines[run] + rows - starts[run], 0)

    def to_bytes(self) -> bytes:
        """The steps from one run to the next are small, and so compress well."""
        steps = np.diff(np.hstack(self.runs), prepend=0)
        steps = steps.astype(np.min_scalar_type(-1 - np.abs(steps).max()))
        return pack([self.rows, self.origins], {"steps": steps}, compress=True)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        (rows, origins), arrays = unpack(content)
        runs = arrays["steps"].cumsum(axis=1, dtype=np.int64)
        return cls(rows, [Origin(*each) for each in origins], [runs])


def _of(origins: list[Origin], indices: Array, lines: Array) -> Lines:
    """From each row's index among the origins, and its line."""
    starts = np.flatnonzero((np.diff(indices, prepend=-1) != 0) | (np.diff(lines, prepend=0) != 1))
    runs = np.array([starts, indices[starts], lines[starts]], np.int64)
    return Lines(len(lines), origins, [runs])
