"""How a dataset was understood: enough to read more rows the same way."""

from collections import Counter
from collections.abc import Iterable, Sized
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_serializer, model_validator
from pydantic.json_schema import SkipJsonSchema

Kind = Literal["number", "category", "text", "date", "id", "weight", "ignore"]
NO_FEATURES = ("id", "weight", "ignore")
Format = Literal["csv", "xlsx", "parquet", "jsonl", "arff", "libsvm", "npz", "fasttext"]
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
Clock = Literal["h:m", "m:s"]


class Column(BaseModel, frozen=True):
    """A column that is not a label."""

    name: str
    kind: Kind
    reason: str = Field("", description="Why it has this kind, and how its values are changed.")
    source: SkipJsonSchema[str | None] = Field(
        None,
        exclude_if=lambda source: source is None,
        description="For a second reading of one of the file's columns, that column's name.",
    )


class Percents(BaseModel, frozen=True):
    """The sizes of a column's percentages other than 0, with 45% as 45."""

    smallest: float
    largest: float
    whole: bool


class ColumnFormat(BaseModel, frozen=True):
    """How one column's cells are written. The training data settles it for all later rows."""

    decimal: Decimal | Literal["mixed"] | None = Field(None, description="Null for the file's.")
    unit: str | None = Field(None, description="Written beside the numbers.")
    multipliers: bool = Field(False, description="1.2k is 1200.")
    percents: Percents | None = Field(None, description="The numbers are written as 45%.")
    fractions: bool = Field(False, description="45% is 0.45.")
    flags: bool = Field(False, description="The numbers are written as yes and no.")
    clock: Clock = Field("h:m", description="What 4:13 means.")
    date_order: DateOrder | None = Field(None, description="Null for the file's.")
    last_year: int | None = Field(None, description="The latest that two digits may mean.")
    utc_offset: int = Field(0, description="In seconds: times that name a zone are moved to it.")
    categories: list[str] = Field([], description="Other spellings are looked up among these.")
    codes: bool = Field(False, description="Another format may type the categories as numbers.")
    exact: bool = Field(False, description="No word stands for a missing value.")

    @model_serializer(mode="wrap")
    def _without_defaults(self, serialize: Any) -> dict[str, Any]:
        return {
            name: value for name, value in serialize(self).items() if value != getattr(_PLAIN, name)
        }


_PLAIN = ColumnFormat()
# Formats 1 and 2 kept a list or a mapping of columns for each field of `ColumnFormat`.
_FORMER_FIELDS = {"decimals": "decimal", "date_orders": "date_order", "units": "unit"} | {
    name: name for name in ("percents", "fractions", "flags", "categories", "codes")
}


class InferredFormat(BaseModel):
    """What the training file showed of how it is written, which holds for all later rows."""

    delimiter: str | None = None
    names: list[str] | None = Field(None, description="All columns of a table with no header.")
    under_header: list[list[str]] = Field([], description="The header's further rows.")
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    formats: dict[str, ColumnFormat] = Field({}, description="Of the columns that are not plain.")
    group_column: str | None = Field(None, description="A key that related rows share.")
    blank_is_negative: bool = Field(False, description="Label columns mark positives only.")
    tag_vector: bool = Field(False, description="The tag column has a 0 or 1 for each label.")
    tag_separators: list[str] | None = Field(None, description="Null for all the usual ones.")
    minus_one: Literal["no", "unknown"] | None = Field(None, description="As a label's value.")
    label_words: dict[str, int] = Field({}, description="The file's words for yes (1) and no (0).")
    soft_labels: bool = Field(False, description="Label columns hold fractions.")
    classes: dict[str, list[str]] = Field({}, description="Of columns whose labels are `c=class`.")
    item_keys: list[str] | None = Field(
        None, description="Rows that agree in these ids and in all features are merged."
    )
    answer_column: str | None = Field(None, description="Says whether the row's tag holds.")
    implied_labels: int = Field(0, description="The last labels: parents that no row names.")
    unseen_parents: dict[str, list[str]] = Field({}, description="Of tags that no row names.")
    signed: bool = Field(False, description="LIBSVM rows are +1 or -1 for one label.")

    @model_validator(mode="before")
    @classmethod
    def _one_format_for_each_column(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or fields.keys().isdisjoint(_FORMER_FIELDS):
            return fields
        formats: dict[str, dict[str, Any]] = {}
        for former, field in _FORMER_FIELDS.items():
            stored = fields.get(former, {})
            values = stored if isinstance(stored, dict) else dict.fromkeys(stored, True)
            for name, value in values.items():
                formats.setdefault(name, {})[field] = "mixed" if value is None else value
        return fields | {"formats": formats}


class Schema(BaseModel, frozen=True):
    """Columns are either named, or numbered: `width` of them, from `first_index` on."""

    format: Format
    columns: list[Column] = []
    width: int | None = None
    first_index: int = 0
    labels: list[str] = []
    labels_given: str | None = Field(None, description="The names or patterns that chose them.")
    tag_column: str | None = Field(None, description="Null where each label has its own column.")
    more_tag_columns: list[str] = Field([], description="Read together with `tag_column`.")
    own_columns: list[str] | None = Field(
        None, description="The columns of the first labels, where the others have none."
    )
    label_parents: dict[str, list[str]] = Field({}, description="A label implies its parents.")
    label_codes: dict[str, str] = Field({}, description="Label names by what files call them.")
    label_titles: dict[str, str] = Field({}, description="The labels' names in a vocabulary.")
    label_synonyms: dict[str, list[str]] = {}
    exclusive: bool = Field(False, description="The labels are classes: a row has exactly one.")
    options: dict[str, Any] = Field({}, description="The options given, for further files.")
    found: InferredFormat = Field(default_factory=InferredFormat)

    def model_copy(self, **changes: Any) -> Self:
        copy = super().model_copy(**changes)
        for derived in ("number_names", "vectors"):
            copy.__dict__.pop(derived, None)
        return copy

    @property
    def group_column(self) -> str | None:
        return self.found.group_column

    def readings_of(self, name: str | None) -> list[str]:
        """A column's name, and that of its second reading if it has one."""
        return [] if name is None else [name, *(c.name for c in self.columns if c.source == name)]

    def format_of(self, name: str) -> ColumnFormat:
        return self.found.formats.get(name, _PLAIN)

    def spelled(self, decimal: Decimal | None, date_order: DateOrder | None) -> Self:
        """The schema for rows that write these otherwise than the training data did."""
        given = {"decimal": decimal, "date_order": date_order}
        given = {field: value for field, value in given.items() if value}
        unset = dict.fromkeys(given)
        formats = {name: each.model_copy(update=unset) for name, each in self.found.formats.items()}
        found = self.found.model_copy(update=given | {"formats": formats})
        return self.model_copy(update={"found": found, "options": self.options | given})

    def is_exclusive(self, labels: Sized) -> bool:
        """Whether a row has exactly one of these labels, which holds only if none is left out."""
        return self.exclusive and len(labels) == len(self.labels)

    def titles_of(self, labels: Iterable[str]) -> dict[str, str]:
        """The titles of those of the labels that have one."""
        titles = self.label_titles
        return {label: titles[label] for label in labels if label in titles} if titles else {}

    def names(self, *kinds: Kind) -> list[str]:
        """The named columns of these kinds, in order."""
        return [column.name for column in self.columns if column.kind in kinds]

    @property
    def file_columns(self) -> list[Column]:
        """The columns without their second readings."""
        return [column for column in self.columns if column.source is None]

    @property
    def feature_names(self) -> list[str]:
        """The columns that new rows need."""
        return [column.name for column in self.file_columns if column.kind not in NO_FEATURES]

    @property
    def weight_column(self) -> str | None:
        return next(iter(self.names("weight")), None)

    @property
    def label_columns(self) -> list[str]:
        """The named columns that hold one label each."""
        if self.own_columns is not None:
            return self.own_columns
        if self.tag_column is not None or self.width is not None:
            return []
        return list(self.label_codes or self.labels)

    @property
    def tag_columns(self) -> list[str]:
        return [] if self.tag_column is None else [self.tag_column, *self.more_tag_columns]

    @property
    def label_sources(self) -> list[str]:
        """All named columns that the labels are read from."""
        return [*self.label_columns, *self.tag_columns, *filter(None, [self.found.answer_column])]

    @property
    def writes_negatives(self) -> bool:
        """Whether a row without labels says so outright, as with 0 in each label's column."""
        by_silence = self.tag_column or self.width or self.found.blank_is_negative
        return self.format == "npz" or self.found.signed or not by_silence

    @cached_property
    def number_names(self) -> list[str]:
        """The named columns of `RawBlock.numbers`."""
        return self.names("number", "date")

    @cached_property
    def vectors(self) -> dict[str, int]:
        """The length of each vector v, whose numbers are the columns v[0], v[1], …."""
        names = [column.name for column in self.columns]
        parts = (name[:-1].rpartition("[") for name in names if name.endswith("]"))
        lengths = Counter(name for name, _, index in parts if name and index.isdecimal())
        known = set(names) - set(self.names("ignore"))
        return {name: length for name, length in lengths.items() if name not in known}

    @property
    def number_count(self) -> int:
        return len(self.number_names) if self.width is None else self.width

    def number_name(self, index: int) -> str:
        return self.number_names[index] if self.width is None else str(index + self.first_index)

    def number_index(self, name: str) -> int | None:
        """The index of a column in `RawBlock.numbers`, if it has one."""
        if self.width is None:
            return self.number_names.index(name) if name in self.number_names else None
        index = int(name) - self.first_index if name.isdecimal() and len(name) < 12 else -1
        return index if 0 <= index < self.width else None

    @property
    def feature_count(self) -> int:
        """Feature columns as read, before encoding or TF-IDF."""
        return len(self.feature_names) if self.width is None else self.width
