"""A file's bytes, unpacked, and its text, in pieces of whole lines."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from labelfront.readers.context import Context
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit

PIECE_BYTES = 4 * 2**20
_HEAD_BYTES = 2**16
_COMPRESSIONS = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
# RuntimeError is how zipfile refuses an encrypted member or an unknown method.
DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def damaged(what: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0][:200]
    return InputError("truncated", f"The {what} is truncated or damaged ({cause}).")


@contextmanager
def naming_part(index: int, count: int) -> Iterator[None]:
    """Say in an error which of several files it is about."""
    try:
        yield
    except InputError as error:
        if count == 1:
            raise
        raise type(error)(error.code, f"In part {index + 1} of {count}: {error.message}") from None


def members(archive: zipfile.ZipFile) -> list[str]:
    """An archive's files, without the ones that macOS adds."""
    return [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store", name)]


@dataclass(frozen=True)
class Piece:
    """Whole lines as UTF-8, each ending in a line feed. `line` is the number of the first."""

    data: bytes
    line: int

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def lazy_lines(self) -> Iterator[str]:
        """With their line feeds, for a reader that stops early."""
        return map(bytes.decode, io.BytesIO(self.data))

    def split(self, count: int) -> tuple["Piece", "Piece"]:
        """The first lines, and the others."""
        count = max(0, count)
        cut = sum(map(len, islice(io.BytesIO(self.data), count)))
        return Piece(self.data[:cut], self.line), Piece(self.data[cut:], self.line + count)

    def array(self) -> Any:
        """The lines as an Arrow array."""
        return pa.array(self.data.split(b"\n")[:-1], pa.binary()).view(pa.string())


class Source:
    """One file, compressed or not, that can be read any number of times."""

    def __init__(self, path: Path, context: Context) -> None:
        self.path = path
        self.context = context
        self.piece_bytes = PIECE_BYTES

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked."""
        with closing(self._unpacked()) as pieces:  # type: ignore[type-var]
            return next(pieces, b"")[:_HEAD_BYTES]

    @cached_property
    def encoding(self) -> str:
        """The option's, or the byte-order mark's, or the training data's option's, or UTF-8."""
        if self.context.options.encoding:
            return self.context.options.encoding
        marked = json.detect_encoding(self.head)  # plain "utf-8" where there is no mark
        return marked if marked != "utf-8" else self.context.trained.encoding or "utf-8"

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The unpacked file, for formats that keep their index at the end."""
        with self.path.open("rb") as file:
            if file.read(len(self.head)) == self.head:
                file.seek(0)
                yield file
                return
        with TemporaryFile() as copy:
            copy.writelines(self._unpacked())
            copy.seek(0)
            yield copy

    def pieces(self) -> Iterator[Piece]:
        """The text, with every kind of line end made a line feed."""
        line = 1
        for data in self._whole_lines(self._utf8()):
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield Piece(data, line)
            line += data.count(b"\n")

    def check_length(self, length: int) -> None:
        limit = self.context.limits.line_bytes
        if length > limit:
            raise past_limit(f"A line or record has {length:,} bytes or more", "line_bytes", limit)

    def _whole_lines(self, parts: Iterator[bytes]) -> Iterator[bytes]:
        rest = b""
        for part in parts:
            data = rest + part
            if len(data) > self.context.limits.line_bytes:
                self.check_length(max(map(len, data.splitlines())))
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            rest = data[end:]
            if end:
                yield data[:end]
        if rest:
            yield rest + b"\n"

    def _utf8(self) -> Iterator[bytes]:
        line = 1
        try:
            for text in codecs.iterdecode(self._unpacked(), self.encoding):
                yield (text if line > 1 else text.removeprefix("\ufeff")).encode()
                line += text.count("\n")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise InputError(
                "bad_encoding",
                f"Line {line} is not {self.encoding} text. Save the file as UTF-8, or name its "
                "encoding with the option `encoding`: cp1252 for a CSV file from Excel on Western "
                "Windows.",
            ) from None

    def _unpacked(self) -> Iterator[bytes]:
        limit, total = self.context.limits.decompressed_bytes, 0
        with self.path.open("rb") as file, ExitStack() as stack:
            try:
                stream = _unpack(file, stack)
                while data := stream.read(self.piece_bytes):
                    total += len(data)
                    if total > limit:
                        what = f"Unpacked, the file has {total:,} bytes or more"
                        raise past_limit(what, "decompressed_bytes", limit)
                    yield data
            except DAMAGE as error:
                raise damaged("compressed file", error) from None


def _unpack(file: IO[bytes], stack: ExitStack) -> Any:
    magic = file.read(16)
    file.seek(0)
    for pattern, opener in _COMPRESSIONS.items():
        if re.match(pattern, magic):
            return stack.enter_context(opener(file))  # type: ignore[operator]
    if magic.startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = members(archive)
        if len(names) == 1 and not names[0].endswith(".npy"):
            return stack.enter_context(archive.open(names[0]))
        file.seek(0)
    return file
