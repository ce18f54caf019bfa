"""A matrix that is written some labels at a time and read some rows at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from labelfront_runtime.arrays import Array


class Spill:
    """labels × rows in a temporary file, cut at the rows `bounds` into chunks that lie whole."""

    def __init__(
        self, labels: int, bounds: Array, dtype: type, folder: Path, stack: ExitStack
    ) -> None:
        self._labels = labels
        self._bounds = bounds
        self._dtype = np.dtype(dtype)
        self._file = stack.enter_context(TemporaryFile(dir=folder))  # noqa: SIM115

    def write(self, label: int, row: int, values: Array) -> None:
        """Put labels × rows at this place. The rows must be those of whole chunks."""
        first, last = np.searchsorted(self._bounds, [row, row + values.shape[1]])
        for start, stop in pairwise(self._bounds[first : last + 1].tolist()):
            self._file.seek((start * self._labels + label * (stop - start)) * self._dtype.itemsize)
            piece = values[:, start - row : stop - row]
            self._file.write(np.ascontiguousarray(piece, self._dtype).data)

    def chunks(self) -> Iterator[Array]:
        self._file.seek(0)
        for rows in np.diff(self._bounds):
            chunk = np.empty((self._labels, rows), self._dtype)
            self._file.readinto(chunk.data)
            yield chunk
