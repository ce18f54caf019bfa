"""The names of classes that Hugging Face's `datasets` keeps in a Parquet file's metadata."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import check_names, tidy


def class_names(schema: Any, context: Context) -> dict[str, list[str]]:
    """For each label column whose numbers are to be read as these names."""
    if context.request.file or context.predicting:
        return {}
    columns = [name for name in schema.names if context.is_label(tidy(name))]
    known = set(context.like.labels if context.like else ())
    found = {}
    for column, names in _declared(schema):
        # Among several columns, one of two classes is a label's no and yes.
        if column in columns and (len(names) > 2 or len(columns) == 1):
            check_names(names, "label")
            classes = context.like.found.classes.get(column, ()) if context.like else ()
            if not context.like or not known.union(classes).isdisjoint(names):
                found[column] = names
    return found


def _declared(schema: Any) -> Iterator[tuple[str, list[str]]]:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"].items()
    except (TypeError, LookupError, ValueError, AttributeError, RecursionError):
        return
    for column, given in features:
        feature = given[0] if isinstance(given, list) and given else given
        feature = feature.get("feature", feature) if isinstance(feature, dict) else None
        if isinstance(feature, dict) and isinstance(names := feature.get("names"), list) and names:
            yield column, [tidy(str(name)) for name in names]


def with_names(batch: Any, classes: Mapping[str, list[str]]) -> Any:
    """The batch with names for numbers. -1, which stands for no known class, becomes `?`."""
    for position, column in enumerate(batch.schema.names):
        cells = batch.column(position)
        if column not in classes:
            continue
        if pa.types.is_integer(cells.type):
            batch = batch.set_column(position, column, _named(cells, classes[column], column))
        elif pa.types.is_integer(getattr(cells.type, "value_type", pa.null())):
            lists = cells.cast(pa.list_(pa.int64()))
            named = pa.ListArray.from_arrays(
                lists.offsets, _named(lists.values, classes[column], column)
            )
            batch = batch.set_column(position, column, named)
    return batch


def _named(numbers: Any, names: list[str], column: str) -> Any:
    try:
        return pa.array(["?", *names]).take(pc.add(numbers.cast(pa.int64()), 1))
    except pa.ArrowIndexError:
        message = f"The column {shown(column)} has a number past its {len(names):,} class names."
        raise InputError("unknown_label", message) from None
