"""The runtime's model, joined to the readers of files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from labelfront_runtime import model
from labelfront_runtime.block import RawBlock
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.schema import DateOrder, Decimal


def load_model(path: str | os.PathLike[str], *, mmap: bool = False) -> "Model":
    """Load `model.safetensors`, given that file or the folder that holds it.

    With `mmap`, processes share the file's memory, and nothing may write into it meanwhile.
    """
    return Model(ModelFile(Path(path), mapped=mmap))


class Model(model.Model):
    """`rows` may also be the path of a file, in any format that a dataset can have."""

    encoding: str | None = None

    def reading(
        self,
        *,
        decimal: Decimal | None = None,
        date_order: DateOrder | None = None,
        encoding: str | None = None,
    ) -> Self:
        """This model, for rows that are written otherwise than its training data.

        `encoding` is that of files which are not UTF-8 and have no byte-order mark.
        """
        told = super().reading(decimal=decimal, date_order=date_order)
        if not encoding:
            return told
        from labelfront.readers.options import codec_name

        other = object.__new__(type(self))
        vars(other).update(vars(told), encoding=codec_name(encoding))
        return other

    def blocks(self, rows: Any) -> Iterable[RawBlock]:
        if not isinstance(rows, str | os.PathLike):
            return super().blocks(rows)
        from labelfront.readers.reading import read_rows

        return read_rows(self.schema, Path(rows), encoding=self.encoding)
