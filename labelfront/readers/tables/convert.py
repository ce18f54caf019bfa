"""A table's rows as a schema reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from labelfront.readers.chunk import Chunk
from labelfront.readers.context import Context
from labelfront.readers.tables.features import FeatureReader, Places
from labelfront.readers.tables.label_columns import ColumnReader
from labelfront.readers.tables.spelling import Spelling
from labelfront.readers.tables.survey import Survey
from labelfront.readers.tables.tag_column import TagReader
from labelfront.readers.tables.understand import no_rows
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, listed, missing_columns
from labelfront_runtime.names import Names
from labelfront_runtime.schema import Column, Schema


def convert(
    chunks: Iterable[Chunk], schema: Schema, spelling: Spelling, context: Context, *, labeled: bool
) -> Iterator[RawBlock]:
    features = FeatureReader(schema, spelling, context.options.missing)
    labels = (ColumnReader if schema.tag_column is None else TagReader)(schema, context)
    names: list[str] | None = None
    places: Places = {}
    for chunk in chunks:
        if chunk.names != names:
            names, places = chunk.names, _places(chunk.names, schema)
        block = features.read(chunk, places)
        yield replace(block, labels=labels.read(chunk, places)) if labeled else block


def convert_like(
    given: Iterable[Chunk], like: Schema, context: Context, *, keyed: bool = False
) -> tuple[Schema, Iterator[RawBlock]]:
    """Read in one pass, by the training data's schema. It comes back without absent id columns.

    In `keyed` records any key may be left out, so a column is missing only if none has it.
    """
    chunks = iter(given)
    first = next(chunks, None)
    if first is None:
        raise no_rows()
    schema = like if like.width is None else _named(like, first)
    places = _places(first.names, schema)
    chunks = _checked(chain([first], chunks), schema, keyed)
    present = [c for c in schema.columns if c.kind != "id" or c.name in places]
    schema = schema.model_copy(update={"columns": present})
    numbers = {places[name]: name for name in schema.number_names if name in places}
    renamed = [numbers.get(place, f"\0{place}") for place in range(len(first.names))]
    survey = Survey(context.options.missing)
    survey.add(replace(first, names=renamed), set(renamed) - set(numbers.values()))
    spelling = Spelling(survey, schema.number_names, context)
    labeled = not context.predicting and _has_labels(first, places, schema, context)
    blocks = convert(chunks, schema, spelling, context, labeled=labeled)
    return schema if like.width is None else like, blocks


def _places(names: list[str], schema: Schema) -> Places:
    wanted = [column.name for column in schema.columns] + schema.label_columns
    wanted += [] if schema.tag_column is None else [schema.tag_column]
    found = zip(wanted, Names(names).match(wanted), strict=True)
    return {name: place for name, place in found if place is not None}


def _checked(chunks: Iterator[Chunk], schema: Schema, keyed: bool) -> Iterator[Chunk]:
    """The last chunk waits for the check, so that a small file gives the error and no rows."""
    absent = schema.feature_names
    held = next(chunks)
    for chunk in chain(chunks, [None]):
        if absent:
            places = _places(held.names, schema)
            absent = [name for name in absent if name not in places]
        if absent and (chunk is None or not keyed):
            raise missing_columns(absent, held.names)
        yield held
        held = chunk or held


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


def _has_labels(first: Chunk, places: Places, schema: Schema, context: Context) -> bool:
    wanted = schema.label_columns if schema.tag_column is None else [schema.tag_column]
    absent = [name for name in wanted if name not in places]
    if len(absent) == len(wanted) or (absent and not schema.found.blank_is_negative):
        context.warn(
            "absent_labels",
            f"The file has no column {listed(absent)}, so these labels are unknown in every row.",
        )
    used = set(places.values())
    extra = [name for place, name in enumerate(first.names) if place not in used]
    if strangers := list(filter(context.is_label, extra)):
        message = f"Labels that the training data lacks are left out: {listed(strangers)}."
        context.warn("unknown_labels", message)
    return len(absent) < len(wanted)
