"""Writing a safetensors file whose tensors arrive in pieces, which its own library cannot do."""

import json
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from labelfront_runtime.arrays import Array

_DTYPES = {"float64": "F64", "float32": "F32", "int64": "I64", "int32": "I32", "uint8": "U8"}


class TensorWriter:
    """Tensors grow along their first axis in temporary files beside `path`, until `finish`."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._growing: dict[str, tuple[IO[bytes], np.dtype[Any], list[int]]] = {}

    def append(self, name: str, piece: Array) -> None:
        if name not in self._growing:
            new = self._stack.enter_context(TemporaryFile(dir=self._path.parent))  # noqa: SIM115
            self._growing[name] = (new, piece.dtype, [0, *piece.shape[1:]])
        file, dtype, shape = self._growing[name]
        file.write(np.ascontiguousarray(piece, dtype).ravel().data)
        shape[0] += len(piece)

    def finish(self, whole: Mapping[str, Array], metadata: Mapping[str, str]) -> None:
        """Write the file, with the tensors in `whole` as well."""
        tensors: dict[str, Any] = {k: (v, v.dtype, v.shape) for k, v in whole.items()}
        tensors |= self._growing
        order = sorted(tensors, key=lambda name: (-tensors[name][1].itemsize, name))  # aligned
        header: dict[str, Any] = {"__metadata__": dict(metadata)}
        end = 0
        for name in order:
            _, dtype, shape = tensors[name]
            offsets = [end, end := end + int(np.prod(shape)) * dtype.itemsize]
            header[name] = {"dtype": _DTYPES[dtype.name], "shape": shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with self._path.open("wb") as out:
            out.write(len(text).to_bytes(8, "little") + text)
            for name in order:
                source = tensors[name][0]
                if isinstance(source, np.ndarray):
                    out.write(source.tobytes())
                else:
                    source.seek(0)
                    shutil.copyfileobj(source, out, 2**20)
                    source.close()
