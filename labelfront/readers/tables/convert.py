"""A table's rows as a schema reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from labelfront.readers.context import Context
from labelfront.readers.tables.label_columns import ColumnReader
from labelfront.readers.tables.tag_column import TagReader
from labelfront_runtime.block import RawBlock
from labelfront_runtime.messages import listed
from labelfront_runtime.rows.chunk import Chunk, Places
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.rows.matching import find_places, matched, placed
from labelfront_runtime.schema import Schema


def convert(
    chunks: Iterable[Chunk], schema: Schema, context: Context, *, labeled: bool
) -> Iterator[RawBlock]:
    features = FeatureReader(schema, context.spelling)
    labels = (ColumnReader if schema.tag_column is None else TagReader)(schema, context)
    for chunk, places in placed(chunks, schema):
        block = features.read(chunk, places)
        yield replace(block, labels=labels.read(chunk, places)) if labeled else block


def convert_like(
    given: Iterable[Chunk], like: Schema, context: Context, *, keyed: bool = False
) -> tuple[Schema, Iterator[RawBlock]]:
    """Read in one pass, by the training data's schema. It comes back without absent id columns."""
    schema, first, chunks = matched(given, like, keyed=keyed, missing=context.spelling.missing)
    places = find_places(first.names, schema)
    labeled = not context.predicting and _has_labels(first, places, schema, context)
    return schema if like.width is None else like, convert(chunks, schema, context, labeled=labeled)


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
