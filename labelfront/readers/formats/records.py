"""JSON Lines.

The `json` module reads the lines: Arrow's reader fixes a column's type by its first block, and
refuses a column of numbers with one "n/a" in it.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from labelfront.readers.formats.frames import array_records, table_records
from labelfront.readers.source import Source
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.records import record_chunks

_RECORD = re.compile(
    r"""(\[\s*)?\{\s*("[^"]*"\s*:|'[^']*'\s*:|\}|$)|\[\s*$|\[\s*\[\s*([-"\d]|null|true|false)"""
)
_ARRAYS = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\[\s*[^\s{\[]")
_SPACE = re.compile(r"\s*")
_BETWEEN = re.compile(r"(?:[\s,\[\]]|//.*)*+")


def recognises(source: Source) -> bool:
    return _RECORD.match(source.first_lines[0].lstrip()) is not None


class JsonLines:
    """Objects one to a line, or spread over lines, or in one array; or a table in one value."""

    def __init__(self, source: Source) -> None:
        self.declared = Declared()
        self._source = source

    def chunks(self) -> Iterator[Chunk]:
        context, records = self._source.context, self._records()
        first = list(islice(records, 2))
        table = None
        if len(first) == 1 and self._source.section is None:
            value = first[0][1]
            table = (array_records if isinstance(value, list) else table_records)(value, context)
        elif len(first) == 2 and first[0][0] == first[1][0] and self._is_one_line():
            table = (record for _, record in chain(first, records))
        if table is None:
            return record_chunks(chain(first, records), context, "Line")
        return record_chunks(enumerate(table, 1), context, "Row")

    def _is_one_line(self) -> bool:
        """If so, only their positions tell the records apart."""
        return self._source.section is None and len(self._source.first_lines) == 1

    def _records(self) -> Iterator[tuple[int, Any]]:
        decode = json.JSONDecoder(strict=False).raw_decode
        between = _SPACE if _ARRAYS.match(self._source.head) else _BETWEEN
        text, line = "", self._source.section.line if self._source.section else 1
        for piece in self._source.pieces():
            text, start, counted = text + piece.data.decode(), 0, 0
            while True:
                start = between.match(text, start).end()  # type: ignore[union-attr]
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
