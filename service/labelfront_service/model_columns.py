"""How two models' columns differ, which matters to the programs that predict through a name."""

from pydantic import BaseModel, Field

from labelfront.checksums import Damaged
from labelfront_runtime.messages import listed
from labelfront_runtime.names import Names
from labelfront_runtime.schema import Schema
from labelfront_service import models
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import FileMissing


class ColumnChanges(BaseModel):
    """Numbered columns count as one, such as `0 to 102`."""

    added: list[str] = Field([], description="Only the new model needs these.")
    dropped: list[str] = Field([], description="Only the present model uses these.")
    changed: list[str] = Field([], description="The new model reads these as another kind.")
    reordered: bool = Field(False, description="The columns in common are in another order.")
    message: str | None = Field(None, description="All this in words. Null if nothing differs.")


def changes(service: Service, before: Row, after: Row) -> ColumnChanges:
    """Both are jobs that have a model."""
    new = models.schema_of(service, after)
    try:
        return compared(models.schema_of(service, before), new)
    except (Damaged, FileMissing):  # A damaged model must not keep its name from moving on.
        return ColumnChanges()


def compared(before: Schema, after: Schema) -> ColumnChanges:
    """Names are matched as they are in a prediction."""
    old, new = _kinds(before), _kinds(after)
    matches = dict(zip(new, Names(list(old)).match(list(new)), strict=True))
    common = {name: index for name, index in matches.items() if index is not None}
    used, kinds = set(common.values()), list(old.values())
    found = ColumnChanges(
        added=[name for name in new if name not in common],
        dropped=[name for index, name in enumerate(old) if index not in used],
        changed=[name for name, index in common.items() if new[name] != kinds[index]],
        reordered=list(common.values()) != sorted(common.values()),
    )
    sentences = [
        f"{words} {listed(names)}."
        for words, names in (
            ("It also needs", found.added),
            ("It does not use", found.dropped),
            ("It expects another kind of value in", found.changed),
        )
        if names
    ]
    if found.reordered:
        sentences.append("Their order differs, which matters for rows that are sent as arrays.")
    warning = (
        "The new model takes other columns, so programs that predict through this name may fail "
        "or get wrong answers."
    )
    found.message = " ".join([warning, *sentences]) if sentences else None
    return found


def _kinds(schema: Schema) -> dict[str, str]:
    """The kind of each column that a prediction needs."""
    if schema.width is not None:
        return {f"{schema.first_index} to {schema.first_index + schema.width - 1}": "number"}
    kinds = {column.name: column.kind for column in schema.file_columns}
    return {name: kinds[name] for name in schema.feature_names}
