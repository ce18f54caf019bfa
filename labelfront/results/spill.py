"""A matrix that is written a label at a time and read a run of rows at a time."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from labelfront.arrays import Array


class Spill:
    """labels × rows, in a temporary file in `folder`."""

    def __init__(self, shape: tuple[int, int], dtype: type, folder: Path, stack: ExitStack) -> None:
        self.labels, self.rows = shape
        self._dtype = np.dtype(dtype)
        self._file = stack.enter_context(TemporaryFile(dir=folder))  # noqa: SIM115

    def write(self, label: int, start: int, values: Array) -> None:
        self._seek(label, start)
        self._file.write(np.ascontiguousarray(values, self._dtype).data)

    def read(self, start: int, stop: int) -> Array:
        chunk = np.empty((self.labels, stop - start), self._dtype)
        for label, values in enumerate(chunk):
            self._seek(label, start)
            self._file.readinto(values.data)
        return chunk

    def _seek(self, label: int, row: int) -> None:
        self._file.seek((label * self.rows + row) * self._dtype.itemsize)
