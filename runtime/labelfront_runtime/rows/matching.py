"""Finding a schema's columns among those of new rows."""

from collections.abc import Iterable, Iterator
from itertools import chain

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, missing_columns
from labelfront_runtime.names import Names, written_name
from labelfront_runtime.rows.chunk import Chunk, Indices
from labelfront_runtime.rows.vectors import with_vectors
from labelfront_runtime.schema import Column, Schema


def find_indices(names: list[str], schema: Schema) -> Indices:
    wanted = [column.name for column in schema.file_columns] + schema.label_sources
    found = zip(wanted, Names(names).match(wanted), strict=True)
    indices = {name: index for name, index in found if index is not None}
    return indices | {c.name: indices[c.source] for c in schema.columns if c.source in indices}


def with_indices(chunks: Iterable[Chunk], schema: Schema) -> Iterator[tuple[Chunk, Indices]]:
    names: list[str] | None = None
    indices: Indices = {}
    for chunk in chunks:
        if chunk.names != names:
            names, indices = chunk.names, find_indices(chunk.names, schema)
        yield chunk, indices


def matched(
    given: Iterable[Chunk],
    like: Schema,
    *,
    keyed: bool = False,
    missing: tuple[str, ...] = (),
    subject: str = "The file",
) -> tuple[Schema, Chunk, Iterator[Chunk]]:
    """The schema without absent id columns, the first chunk, and all chunks, checked.

    In `keyed` records any key may be left out, so a column is missing only if none has it.
    `subject` is what a refusal calls the rows.
    """
    chunks = (with_vectors(chunk, like.vectors, missing) for chunk in given)
    first = next(chunks, None)
    if first is None:
        raise no_rows()
    schema = like if like.width is None else _named(like, first)
    indices = find_indices(first.names, schema)
    present = [c for c in schema.columns if c.kind != "id" or c.name in indices]
    if len(present) < len(schema.columns):
        schema = schema.model_copy(update={"columns": present})
    return (
        schema,
        first,
        with_features(
            chain([first], chunks), schema, keyed=keyed, missing=missing, subject=subject
        ),
    )


def no_rows() -> InputError:
    return InputError("no_rows", "The file has a header only, and no rows of data.")


def with_features(
    given: Iterable[Chunk],
    schema: Schema,
    *,
    keyed: bool,
    missing: tuple[str, ...],
    subject: str = "The file",
) -> Iterator[Chunk]:
    """The last chunk waits for the check, so that a small file gives the error and no rows."""
    chunks = (with_vectors(chunk, schema.vectors, missing) for chunk in given)
    absent, held = schema.feature_names, next(chunks, None)
    if held is None:
        return
    for chunk in chain(chunks, [None]):
        if absent:
            indices = find_indices(held.names, schema)
            absent = [name for name in absent if name not in indices]
            absent = _unexplained(absent, held)
        if absent and (chunk is None or not keyed):
            raise missing_columns(absent, held.names, subject)
        yield held
        held = chunk or held


def _unexplained(absent: list[str], chunk: Chunk) -> list[str]:
    """A null object or list has none of its parts, and a header may repeat fewer times."""
    given = set(chunk.names)
    nulls = (chunk.names[at] for at, cells in chunk.cells.items() if cells.null_count == chunk.rows)
    parents = tuple(name + mark for name in nulls for mark in ".[")
    return [n for n in absent if not n.startswith(parents) and written_name(n) not in given]


def _named(like: Schema, first: Chunk) -> Schema:
    """Numbered features are a table's columns in order."""
    names = [
        name for name in first.names if name not in like.labels or len(first.names) == like.width
    ]
    if len(names) != like.width:
        raise InputError(
            "missing_column",
            f"The training data has {counted(like.width or 0, 'numbered feature')}, and this table "
            f"has {counted(len(names), 'column')}.",
        )
    columns = [Column(name=name, kind="number") for name in names]
    return Schema(format=like.format, columns=columns, labels=like.labels)
