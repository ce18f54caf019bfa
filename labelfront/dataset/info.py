"""What a stored dataset says of itself."""

from typing import Any

from pydantic import BaseModel, Field, model_validator

from labelfront_runtime.errors import Notice
from labelfront_runtime.schema import Column, Schema

FORMAT_VERSION = 3


class UnusedLabel(BaseModel, frozen=True):
    """A label that has a name in the vocabulary, and that no row has."""

    title: str = ""
    synonyms: list[str] = []
    parents: list[str] = []


class DatasetInfo(BaseModel, frozen=True):
    """All that is known of a stored dataset without reading its blocks."""

    format_version: int = FORMAT_VERSION
    rows: int
    features: int
    labels: list[str]
    label_counts: list[int] = Field(description="Positive rows of each label.")
    label_missing: list[int] = Field([], description="Rows that leave each label's value out.")
    unseen_positives: int = Field(0, description="True labels that the training data lacks.")
    unseen_labels: dict[str, int] = Field({}, description="The positives of each of those.")
    unseen_columns: list[str] = Field([], description="Those that have a column of their own.")
    weighted: bool = Field(False, description="Some row has another weight than 1.")
    label_parents: dict[str, list[str]] = {}
    unused_labels: dict[str, UnusedLabel] = Field({}, description="They are not in `labels`.")
    by_name: bool = Field(False, description="Labels with no positive are suggested by name.")
    columns: list[Column]
    warnings: list[Notice] = []
    block_rows: list[int]
    file_rows: list[int] | None = Field(None, description="If files end elsewhere than blocks.")
    block_numbers: list[int] | None = Field(None, description="In files' names, if not 0, 1, ….")
    has_lines: bool = Field(False, description="The rows' lines in their files are stored.")
    stored_bytes: int
    reading: Schema

    @model_validator(mode="before")
    @classmethod
    def _parents_in_schema(cls, fields: Any) -> Any:
        """Format 1 kept them outside it, and kept those that are no labels too."""
        if isinstance(fields, dict) and fields.get("format_version") == 1:
            known = set(fields["labels"])
            parents = fields.get("label_parents", {}).items()
            kept = {
                child: each
                for child, above in parents
                if (each := [*filter(known.__contains__, above)])
            }
            return fields | {"reading": {"label_parents": kept} | fields["reading"]}
        return fields

    @property
    def exclusive(self) -> bool:
        return self.reading.exclusive

    @property
    def dropped_unseen_labels(self) -> bool:
        """Before format 3, true labels that the training data lacks were dropped uncounted."""
        return self.format_version < 3 and any(w.code == "unknown_labels" for w in self.warnings)

    @property
    def has_labels(self) -> bool:
        """Whether any label is known in any row. Cells that are all empty were never filled in."""
        known = bool(self.labels) and min(self.label_missing or [0]) < self.rows
        has_positives = any(self.label_counts) or self.unseen_positives > 0
        return known and (has_positives or self.reading.writes_negatives)
