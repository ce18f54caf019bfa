"""What a user may say about a file, and how large a file may be."""

import codecs
from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit, shown
from labelfront_runtime.names import MAX_COLUMNS
from labelfront_runtime.schema import Clock, DateOrder, Decimal, Format, Kind

Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Separator = Annotated[Text, Field(min_length=1)]
SPACE_NAMES = {" ": "space", "\t": "tab", "\n": "newline"}
_SEPARATOR_NAMES = {name: space for space, name in SPACE_NAMES.items()}
_SEPARATOR_NAMES |= {"\\t": "\t", "comma": ",", "semicolon": ";"}


def codec_name(encoding: str) -> str:
    try:
        b"\0\0\0\0".decode(encoding)
    except (LookupError, ValueError):
        raise InputError("invalid_options", f"{shown(encoding)} is not a text encoding") from None
    return codecs.lookup(encoding).name


class ReadOptions(BaseModel, extra="forbid", frozen=True):
    """Overrides for how a file is read. What is left out is taken from the file."""

    columns: dict[Text, Kind] = Field({}, description="Kinds by column name or pattern.")
    like: Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]+$")] | None = Field(
        None, description="A dataset's or a job's id: read this one the same way."
    )
    unlabeled_rows: Literal["negative", "ignore"] = Field(
        "negative", description="A row with no label is a negative for each, or counts for none."
    )
    exclusive: bool | None = Field(None, description="Whether each row has exactly one label.")
    format: Format | None = None
    encoding: Text | None = Field(None, description="A Python codec name, such as cp1251.")
    delimiter: str | None = Field(None, description="The character between a table's cells.")
    quoting: bool | None = Field(None, description='With false, " is an ordinary character.')
    skip_rows: int | None = Field(None, ge=0, le=10_000, description="Lines above the table.")
    header: bool | None = Field(None, description="With false, columns are column1, column2, ….")
    header_rows: int | None = Field(None, ge=1, le=50, description="With those under the names.")
    row_names: bool | None = Field(
        None, description="The header lacks its first cell, or its last."
    )
    short_rows: bool | None = Field(None, description="Whether rows may lack their last cells.")
    skip_totals: bool = Field(True, description="With false, a last row of totals is data.")
    fill_merged: bool = Field(True, description="With false, a merged cell is in its top row only.")
    names: Annotated[list[Text], Field(min_length=1)] | None = Field(
        None, description="Column names for a table that has no header."
    )
    sheet: Text | None = Field(None, description="The worksheet of a workbook.")
    decimal: Decimal | None = Field(None, description="The decimal mark.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    last_year: int | None = Field(None, ge=1900, le=2200, description="Of two-digit years.")
    clock: Clock | None = Field(None, description="Whether 4:13 is in hours or in minutes.")
    utc: bool = Field(False, description="With true, times that have an offset are read in UTC.")
    exact: list[Text] = Field([], description="Columns whose words are taken as they are written.")
    missing: list[Text] = Field([], description="Further spellings of a missing value.")
    label_separator: (
        Separator | Annotated[list[Separator], Field(min_length=1, max_length=20)] | None
    ) = Field(
        None, description="What separates the tags in a cell; `none` makes each cell one class."
    )
    label_key: Text | None = Field(None, description="Where tags are objects, the name's key.")
    label_yes: Annotated[list[Text], Field(min_length=1, max_length=100)] | None = Field(
        None, description="What means yes in a label's column. Its other values mean no."
    )
    exact_labels: bool = Field(False, description="Tags are labels exactly as they are spelled.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        return name and codec_name(name)

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _SEPARATOR_NAMES.get(given, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise ValueError("must be one ASCII character, and no quote or line end")
        return delimiter

    @field_validator("label_separator")
    @classmethod
    def _spelled_out(cls, given: str | list[str] | None) -> str | list[str] | None:
        if isinstance(given, list):
            return [_SEPARATOR_NAMES.get(each, each) for each in given]
        return given and _SEPARATOR_NAMES.get(given, given)


class Limits(BaseModel, extra="forbid", frozen=True):
    """Input past one of these is refused with a `LimitError`."""

    decompressed_bytes: int = Field(64 * 2**30, ge=1, description="Of each file, once unpacked.")
    workbook_bytes: int = Field(2**30, ge=1, description="Of an xlsx file, once unpacked.")
    array_bytes: int = Field(4 * 2**30, ge=1, description="Of an npz array that is read whole.")
    line_bytes: int = Field(64 * 2**20, ge=1, description="Of one line or record.")
    columns: int = Field(MAX_COLUMNS, ge=1, description="Named columns of a table or ARFF file.")
    features: int = Field(2**24, ge=1, lt=2**31 - 1, description="The highest feature index.")
    labels: int = Field(3_000_000, ge=1)

    def check(self, limit: str, size: int, what: str) -> None:
        """`what` is a sentence that says what has this size."""
        if size > getattr(self, limit):
            raise past_limit(what, limit, getattr(self, limit))

    def check_unpacked(self, size: int) -> None:
        self.check("decompressed_bytes", size, f"Unpacked, the file has {size:,} bytes or more")
