"""JSON Lines.

The `json` module reads the lines: Arrow's reader fixes a column's type by its first block, and
refuses a column of numbers with one "n/a" in it.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from labelfront.readers.source import Source
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.records import record_chunks

_BETWEEN = re.compile(r"(?:[\s,\[\]]|//.*)*+")


class JsonLines:
    """Objects one to a line, or spread over lines, or in one array."""

    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._source = source

    def chunks(self) -> Iterator[Chunk]:
        return record_chunks(self._records(), self._source.context, "Line")

    def _records(self) -> Iterator[tuple[int, Any]]:
        decode = json.JSONDecoder(strict=False).raw_decode
        text, line = "", 1
        for piece in self._source.pieces():
            text, start, counted = text + piece.data.decode(), 0, 0
            while True:
                start = _BETWEEN.match(text, start).end()  # type: ignore[union-attr]
                line, counted = line + text.count("\n", counted, start), start
                try:
                    record, start = decode(text, start)
                except (ValueError, RecursionError) as error:
                    if not _cut_short(error, text):
                        cause = getattr(error, "msg", "too deep or too long a value")
                        message = f"The record at line {line} is not valid JSON: {cause}."
                        raise InputError("bad_row", message) from None
                    break
                yield line, record
            text = text[start:]
            self._source.check_length(len(text))
        if text:
            message = f"The record at line {line} never ends: the file is truncated."
            raise InputError("truncated", message)


def _cut_short(error: Exception, text: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or not text[error.pos :].strip()
    )
