"""The runtime's model, joined to the readers of files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from labelfront_runtime import model
from labelfront_runtime.block import RawBlock
from labelfront_runtime.model_file import ModelFile


def load_model(path: str | os.PathLike[str], *, mmap: bool = False) -> "Model":
    """Load `model.safetensors`, given that file or the folder that holds it.

    With `mmap`, processes share the file's memory, and nothing may write into it meanwhile.
    """
    return Model(ModelFile(Path(path), mapped=mmap))


class Model(model.Model):
    """`rows` may also be the path of a file, in any format that a dataset can have."""

    def blocks(self, rows: Any) -> Iterable[RawBlock]:
        if not isinstance(rows, str | os.PathLike):
            return super().blocks(rows)
        from labelfront.readers.reading import read_rows

        return read_rows(self.schema, Path(rows))
