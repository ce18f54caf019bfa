"""What a user holds, as a file to post: tables become Parquet, and matrices npz."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from labelfront_runtime.errors import InputError

Names = str | Sequence[str] | None
WEIGHTS = "sample_weight"  # the column or array that they are sent as


def is_url(data: Any) -> bool:
    return isinstance(data, str) and "://" in data


def is_table(file: IO[bytes]) -> bool:
    """Whether `as_file` wrote named columns, and no matrix."""
    file.seek(0)
    return file.read(4) == b"PAR1"


def check_not_folder(path: str | os.PathLike[str]) -> None:
    if Path(path).is_dir():
        message = f"{path} is a folder. Zip it, or give a service that may read it its URL."
        raise InputError("not_data", message)


@contextmanager
def as_file(
    data: Any, y: Any = None, labels: Names = None, weights: Any = None
) -> Iterator[tuple[IO[bytes], Names]]:
    """A file that can be read again for a retry, and the names of its label columns."""
    is_path = isinstance(data, str | os.PathLike)
    if is_path and y is not None:
        raise InputError("bad_shape", "A file holds its own labels: name them with `labels`.")
    if is_path and weights is not None:
        message = "A file holds its own weights: give their column the kind `weight`."
        raise InputError("bad_weight", message)
    if is_path and Path(data).is_file():
        with open(data, "rb") as opened:
            yield opened, labels
        return
    with TemporaryFile() as file:
        if is_path:  # a pipe
            check_not_folder(data)
            with open(data, "rb") as pipe:
                shutil.copyfileobj(pipe, file)
        else:
            from labelfront.client.encoding import write_rows  # loads NumPy and Arrow

            labels = write_rows(file, data, y, labels, weights)
        file.flush()
        yield file, labels
