"""NumPy and SciPy `.npz` archives. Nothing in them is ever unpickled."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from labelfront.readers.options import Limits
from labelfront.readers.source import Source, members, refusing_damage
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import BLOCK_ROWS
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.rows.matrices import number_matrix, rows_per_chunk

_FEATURES = ("x", "features", "x_train", "x_test", "data", "arr_0")
_LABELS = ("y", "labels", "y_train", "y_test", "target", "targets", "arr_1")
_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}


def recognises(source: Source) -> bool:
    return bool(source.members) and all(name.endswith(".npy") for name in source.members)


@contextmanager
def open_npz(source: Source) -> Iterator["Npz"]:
    with source.seekable() as file, refusing_damage("npz file"):
        yield Npz(zipfile.ZipFile(file), source.context.limits)


class Npz:
    """A sparse matrix `X` is the arrays `X_data`, `X_indices`, `X_indptr` and `X_shape`.

    What `scipy.sparse.save_npz` writes is a matrix whose name is empty.
    """

    def __init__(self, archive: zipfile.ZipFile, limits: Limits) -> None:
        self._archive, self._limits = archive, limits
        self._members = {name.removesuffix(".npy").lower(): name for name in members(archive)}
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()))

    def find(self, *names: str) -> str | None:
        for name in map(str.lower, names):
            if name in self._members or self._part(name, "shape") in self._members:
                return name
        return None

    @property
    def features(self) -> str:
        name = self.find("", *_FEATURES)
        if name is None:
            raise InputError("no_features", f"The file has no array X. {self.contents}")
        return name

    @property
    def labels(self) -> str | None:
        return self.find(*_LABELS)

    @property
    def contents(self) -> str:
        return f"Its arrays are {listed([name[:-4] for name in self._members.values()])}."

    def shape(self, name: str) -> tuple[int, int]:
        if name in self._members:
            with self._open(name) as (_, shape, _, _):
                pass
        else:
            shape = tuple(self.array(self._part(name, "shape")).ravel().tolist())
        if len(shape) != 2 or not all(type(size) is int and size >= 0 for size in shape):
            message = f"The array {shown(name)} must have rows and columns, and has shape {shape}."
            raise InputError("bad_shape", message)
        self._limits.check("array_bytes", 8 * shape[0], f"There are {shape[0]:,} rows of 8 bytes")
        return shape[0], shape[1]

    def array(self, name: str) -> Array:
        with self._open(name) as (stream, shape, fortran, dtype):
            size = math.prod(shape) * dtype.itemsize
            self._limits.check("array_bytes", size, f"The array {shown(name)} has {size:,} bytes")
            values = np.frombuffer(stream.read(size), dtype)
            return values.reshape(shape, order="F" if fortran else "C")

    def matrix(self, name: str) -> Any:
        """An array, or a sparse matrix as CSR."""
        if name in self._members:
            return self.array(name)
        shape = self.shape(name)
        self._limits.check("features", shape[1], f"The matrix has {shape[1]:,} columns")
        parts = ("format", "data", "indices", "indptr", "row", "col", "coords")
        has = {p: self.array(key) for p in parts if (key := self._part(name, p)) in self._members}
        try:
            if "indptr" not in has:
                coords = has["coords"] if "coords" in has else (has["row"], has["col"])
                return sparse.coo_array((has["data"], tuple(coords)), shape=shape).tocsr()
            build = _SPARSE[str(has["format"].astype(str)) if "format" in has else "csr"]
            matrix = build((has["data"], has["indices"], has["indptr"]), shape=shape, copy=True)
            matrix.check_format(full_check=True)
        except (KeyError, ValueError, TypeError) as error:
            message = f"The sparse matrix is not valid CSR, CSC or COO ({error}). {self.contents}"
            raise InputError("bad_shape", message) from None
        return matrix.tocsr()

    def chunks(self, name: str) -> Iterator[Any]:
        """A matrix's rows as numbers. Dense rows are read as they are needed."""
        rows, width = self.shape(name)
        step = rows_per_chunk(width) if name in self._members else BLOCK_ROWS
        if name in self._members:
            with self._open(name) as (stream, _, fortran, dtype):
                if not fortran:
                    for start in range(0, rows, step):
                        count = min(step, rows - start)
                        values = np.frombuffer(stream.read(count * width * dtype.itemsize), dtype)
                        yield number_matrix(values.reshape(count, width), start)
                    return
        matrix = self.matrix(name)
        for start in range(0, rows, step):
            yield number_matrix(matrix[start : start + step], start)

    @staticmethod
    def _part(name: str, part: str) -> str:
        return f"{name}_{part}" if name else part

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, Any]]:
        member = self._archive.getinfo(self._members[name])
        with self._archive.open(member) as stream:
            with refusing_damage("npz file", ValueError, SyntaxError):
                first = npy.read_magic(stream) == (1, 0)
                read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                shape, fortran, dtype = read(stream)
            if dtype.hasobject:
                raise InputError(
                    "pickle",
                    f"The array {shown(member.filename[:-4])} is a pickle, which could run code. "
                    "Save a sparse matrix X as X_data, X_indices, X_indptr and X_shape, and text "
                    "with dtype=str.",
                )
            size, left = math.prod(shape) * dtype.itemsize, member.file_size - stream.tell()
            if min(shape, default=0) < 0 or not dtype.itemsize or size > left:
                raise EOFError(f"{member.filename} is too short")
            yield stream, shape, fortran, dtype
