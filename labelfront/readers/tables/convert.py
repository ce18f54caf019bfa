"""A table's rows as a schema reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from labelfront.readers.context import Context
from labelfront.readers.labels.reader import LabelReader
from labelfront_runtime.block import RawBlock
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.features import FeatureReader
from labelfront_runtime.rows.matching import matched, placed
from labelfront_runtime.schema import Schema


def convert(
    chunks: Iterable[Chunk], schema: Schema, context: Context, *, labeled: bool
) -> Iterator[RawBlock]:
    features = FeatureReader(schema, context.spelling)
    labels = LabelReader(schema, context) if labeled else None
    for chunk, places in placed(chunks, schema):
        block = features.read(chunk, places)
        yield replace(block, labels=labels.read(chunk)) if labels else block


def convert_like(
    given: Iterable[Chunk], like: Schema, context: Context, *, keyed: bool = False
) -> tuple[Schema, Iterator[RawBlock]]:
    """Read in one pass, by the training data's schema. It comes back without absent id columns."""
    schema, first, chunks = matched(given, like, keyed=keyed, missing=context.spelling.missing)
    labeled = not context.predicting and LabelReader(schema, context).finds_labels(first.names)
    return schema if like.width is None else like, convert(chunks, schema, context, labeled=labeled)
