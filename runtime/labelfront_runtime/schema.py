"""How a dataset was understood: enough to read more rows the same way."""

from collections import Counter
from collections.abc import Sized
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

Kind = Literal["number", "category", "text", "date", "id", "ignore"]
Format = Literal["csv", "xlsx", "parquet", "jsonl", "arff", "libsvm", "npz", "fasttext"]
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class Column(BaseModel, frozen=True):
    """A column that is not a label."""

    name: str
    kind: Kind
    reason: str = Field("", description="Why it has this kind.")


class Percents(BaseModel, frozen=True):
    """The sizes of a column's percentages other than 0, with 45% as 45."""

    smallest: float
    largest: float
    whole: bool


class Found(BaseModel):
    """What the training file showed of its spelling, which holds for all later rows."""

    delimiter: str | None = None
    names: list[str] | None = Field(None, description="All columns of a table with no header.")
    decimal: Decimal | None = None
    decimals: dict[str, Decimal | None] = Field({}, description="Where a column settles its own.")
    date_order: DateOrder | None = None
    date_orders: dict[str, DateOrder] = Field({}, description="Where columns differ in it.")
    percents: dict[str, Percents] = Field({}, description="Columns that are written as 45%.")
    fractions: list[str] = Field([], description="Columns in which 45% is 0.45.")
    group_column: str | None = Field(None, description="A key that related rows share.")
    codes: list[str] = Field([], description="Categories that another format may type as numbers.")
    units: dict[str, str] = Field({}, description="Written beside a column's numbers.")
    flags: list[str] = Field([], description="Number columns that are written as yes and no.")
    categories: dict[str, list[str]] = Field({}, description="The usual spelling of each.")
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
    found: Found = Field(default_factory=Found)

    def model_copy(self, **changes: Any) -> Self:
        copy = super().model_copy(**changes)
        for derived in ("number_names", "vectors"):
            copy.__dict__.pop(derived, None)
        return copy

    @property
    def group_column(self) -> str | None:
        return self.found.group_column

    def spelled(self, decimal: Decimal | None, date_order: DateOrder | None) -> Self:
        """The schema for rows that write these otherwise than the training data did."""
        found, options = self.found, self.options
        if decimal:
            found = found.model_copy(update={"decimal": decimal, "decimals": {}})
            options = options | {"decimal": decimal}
        if date_order:
            found = found.model_copy(update={"date_order": date_order, "date_orders": {}})
        return self.model_copy(update={"found": found, "options": options})

    def is_exclusive(self, labels: Sized) -> bool:
        """Whether a row has exactly one of these labels, which holds only if none is left out."""
        return self.exclusive and len(labels) == len(self.labels)

    def names(self, *kinds: Kind) -> list[str]:
        """The named columns of these kinds, in order."""
        return [column.name for column in self.columns if column.kind in kinds]

    @property
    def feature_names(self) -> list[str]:
        return self.names("number", "date", "category", "text")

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
        """The place of a column in `RawBlock.numbers`, if it has one."""
        if self.width is None:
            return self.number_names.index(name) if name in self.number_names else None
        index = int(name) - self.first_index if name.isdecimal() and len(name) < 12 else -1
        return index if 0 <= index < self.width else None

    @property
    def feature_count(self) -> int:
        """Feature columns as read, before encoding or TF-IDF."""
        return self.number_count + len(self.names("category", "text"))
