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
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from labelfront.cancel import checkpoint
from labelfront.checksums import read_verified
from labelfront.dataset.store import Store
from labelfront.readers.context import Context
from labelfront.readers.files import File, Member
from labelfront_runtime.errors import InputError, ambiguous

PIECE_BYTES = 4 * 2**20
_HEAD_BYTES = 2**16
_LINES = 50
_COMMENT = re.compile(r"\s*(%|#|//)")
_COMPRESSIONS = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_ENCODINGS = {
    "cp1252": "Western",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
# RuntimeError is how zipfile refuses an encrypted member or an unknown method.
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def refusing_damage(what: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn what a library raises for a broken file into a refusal."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except _DAMAGE + errors as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError("truncated", f"The {what} is truncated or damaged ({cause}).") from None


@contextmanager
def naming_part(index: int, count: int) -> Iterator[None]:
    """Say in an error which of several files it is about."""
    try:
        yield
    except InputError as error:
        if count == 1:
            raise
        raise error.reworded(f"In part {index + 1} of {count}: {error.message}") from None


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

    def filled_lines(self) -> Iterator[str]:
        return (line for line in self.lazy_lines() if not line.isspace())

    def split(self, count: int) -> tuple["Piece", "Piece"]:
        """The first lines, and the others."""
        count = max(0, count)
        cut = sum(map(len, islice(io.BytesIO(self.data), count)))
        return Piece(self.data[:cut], self.line), Piece(self.data[cut:], self.line + count)

    def array(self) -> Any:
        """The lines as an Arrow array."""
        return pa.array(self.data.split(b"\n")[:-1], pa.binary()).view(pa.string())


@dataclass(frozen=True)
class Section:
    """Bytes of unpacked text, or rows of a Parquet file. `line` is the number of the first.

    Where the file is compressed, `copy` is the folder and name that the bytes are kept under.
    """

    start: int
    stop: int
    line: int
    last: bool
    copy: tuple[Store, str] | None = None


class Source:
    """One file, compressed or not, that can be read any number of times.

    Its rows are those of `section`, if it has one. What it says of itself is always its start's.
    """

    def __init__(
        self, file: File, context: Context, section: Section | None = None, schema: Any = None
    ) -> None:
        self.schema = schema  # as in `Part`
        self.file, self.context, self.section = file, context, section
        self.piece_bytes = PIECE_BYTES

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked."""
        with closing(self.unpacked(_HEAD_BYTES)) as pieces:  # type: ignore[type-var]
            return next(pieces, b"")

    @cached_property
    def is_packed(self) -> bool:
        """Whether the only quick way to read it is from its start."""
        if isinstance(self.file, Member):
            return True
        with self.file.open() as file:
            return file.read(len(self.head)) != self.head

    @cached_property
    def first_lines(self) -> list[str]:
        """The starts of the first lines that are neither blank nor comments."""
        first = ""
        lines: list[str] = []
        for piece in self.first_pieces():
            first = first or next(piece.filled_lines(), "")[:2000].rstrip()
            data = (line for line in piece.filled_lines() if not _COMMENT.match(line))
            lines += [line[:2000].rstrip() for line in islice(data, _LINES)]
            if len(lines) > 1:
                break
        if not first:
            raise InputError("empty_file", "The file is empty: it has blank lines only.")
        return lines[:_LINES] or [first]

    @cached_property
    def members(self) -> list[str]:
        """The files within, if it is a zip archive. Of an npz file, the first will do."""
        if not self.head.startswith(b"PK\x03\x04"):
            return []
        if array := _first_array(self.head):
            return [array]
        with self.seekable() as file, refusing_damage("archive"):
            return members(zipfile.ZipFile(file))

    @property
    def ends_file(self) -> bool:
        return self.section is None or self.section.last

    def has_format(self) -> bool:
        """False for an empty part. A part of another format than the dataset's is refused."""
        context = self.context
        if self.head and context.detect and (other := context.detect(self)) != context.format:
            message = f"The parts have different formats: {context.format} and {other}."
            raise InputError("parts_differ", message)
        return bool(self.head)

    @cached_property
    def encoding(self) -> str:
        """The byte-order mark's, or the option's, or UTF-8. No other file has a say."""
        is_marked = self.head.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))
        given = None if is_marked else self.context.options.encoding
        return given or json.detect_encoding(self.head)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The unpacked file, for formats that keep their index at the end."""
        if not self.is_packed:
            with self.file.open() as file:
                yield file
            return
        with TemporaryFile() as copy:
            copy.writelines(self.unpacked(PIECE_BYTES))
            copy.seek(0)
            yield copy

    def pieces(self) -> Iterator[Piece]:
        """The text, with every kind of line end made a line feed."""
        if self.section is None:
            return self._pieces(self.unpacked(self.piece_bytes), 1)
        return self._pieces(self._within(self.section), self.section.line)

    def first_pieces(self) -> Iterator[Piece]:
        """The text from the file's start, in small pieces, for a reader that stops early."""
        return self._pieces(self.unpacked(min(PIECE_BYTES, 4 * _HEAD_BYTES)), 1)

    def _pieces(self, parts: Iterator[bytes], line: int) -> Iterator[Piece]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self.encoding)(), True)
        held = bytearray()
        for part in chain(parts, [b""]):
            try:
                text = decoder.decode(part, final=not part)
                data = (text if line > 1 or held else text.removeprefix("\ufeff")).encode()
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                cause = f"is not {self.encoding} text. Name its encoding, or save as UTF-8."
                raise ambiguous("bad_encoding", f"Line {line} {cause}", _encodings(part)) from None
            if len(held) + len(data) > self.context.limits.line_bytes:
                self.check_length(max(map(len, (held + data).split(b"\n"))))
            if end := data.rfind(b"\n") + 1:
                yield Piece(b"".join([held, data[:end]]), line)
                line, held = line + data.count(b"\n"), bytearray()
            held += data[end:]
        if held:
            yield Piece(bytes(held) + b"\n", line)

    def check_length(self, length: int) -> None:
        what = f"A line or record has {length:,} bytes or more"
        self.context.limits.check("line_bytes", length, what)

    def _within(self, section: Section) -> Iterator[bytes]:
        size = section.stop - section.start
        if section.copy:
            data = pa.decompress(read_verified(*section.copy), size, "lz4", asbytes=True)
        else:
            with self.file.open() as file:
                file.seek(section.start)
                data = file.read(size)
        step = -(-size // max(1, round(size / self.piece_bytes)))
        for start in range(0, size, step):
            checkpoint()
            yield data[start : start + step]

    def unpacked(self, size: int) -> Iterator[bytes]:
        """The whole file, so many bytes at a time."""
        total = 0
        with ExitStack() as stack, refusing_damage("compressed file"):
            stream = _unpack(stack.enter_context(self.file.open()), stack)
            while data := stream.read(size):
                checkpoint()
                self.context.limits.check_unpacked(total := total + len(data))
                yield data


def _encodings(data: bytes) -> dict[str, dict[str, str]]:
    """The readings in which the whole lines of these bytes are text."""
    readings, lines = {}, data[data.find(b"\n") + 1 : data.rfind(b"\n") + 1] or data
    for encoding, name in _ENCODINGS.items():
        with suppress(UnicodeError):
            lines.decode(encoding)
            readings[f"{name} Windows"] = {"encoding": encoding}
    return readings


def _first_array(head: bytes) -> str | None:
    """The first member of a zip archive, if that shows it to be an npz file.

    Within another archive, a look at its index would read all of it several times.
    """
    name = head[30 : 30 + int.from_bytes(head[26:28], "little")].decode(errors="replace")
    return name if name.endswith(".npy") and "/" not in name else None


def _unpack(file: IO[bytes], stack: ExitStack) -> Any:
    magic = file.read(256)
    file.seek(0)
    for pattern, opener in _COMPRESSIONS.items():
        if re.match(pattern, magic):
            return stack.enter_context(opener(file))  # type: ignore[operator]
    if magic.startswith(b"PK\x03\x04") and not _first_array(magic):
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = members(archive)
        if len(names) == 1 and not names[0].endswith(".npy"):
            return stack.enter_context(archive.open(names[0]))
        file.seek(0)
    return file
