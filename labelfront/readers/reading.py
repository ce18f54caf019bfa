"""Files into a stored dataset, and further rows by its schema."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from labelfront.dataset.folder import Folder
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import write_blocks, write_info
from labelfront.readers.context import Context
from labelfront.readers.counting import checked
from labelfront.readers.detect import detect_format
from labelfront.readers.label_file import read_request
from labelfront.readers.labels.hierarchy import closed, with_hierarchy
from labelfront.readers.labels.items import merged
from labelfront.readers.numbered.libsvm import read_libsvm
from labelfront.readers.numbered.npz import read_npz
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.source import Source, naming_part
from labelfront.readers.tables.convert import convert, convert_like
from labelfront.readers.tables.parts import Parts
from labelfront.readers.tables.understand import Understanding
from labelfront_runtime.block import RawBlock, cut_blocks
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.matching import no_rows
from labelfront_runtime.schema import Format, Schema


def ingest(
    files: Iterable[Path],
    out: Folder,
    *,
    labels: str | None = None,
    label_file: Path | None = None,
    options: ReadOptions | None = None,
    like: Schema | None = None,
    limits: Limits | None = None,
) -> DatasetInfo:
    """Read the parts of one dataset into `out`. They may be read twice.

    With `like`, its columns, kinds and labels hold, whatever the other arguments say of them.
    After an `InputError`, `out` may hold blocks but is no dataset.
    """
    limits = limits or Limits()
    request = read_request(labels, label_file, limits)
    context = Context(options or ReadOptions(), limits, like, request)
    with ExitStack() as stack:
        schema, chunks = _read([Source(path, context) for path in files], context, stack)
        if like is None:
            given = context.options.model_dump(exclude_defaults=True, exclude={"like"})
            exclusive = given.get("exclusive", schema.exclusive) and len(schema.labels) > 1
            schema = schema.model_copy(update={"options": given, "exclusive": exclusive})
            schema = with_hierarchy(schema, context)
        blocks = checked(closed(cut_blocks(chunks), schema), schema, context)
        info = write_blocks(blocks, schema, out)
    if not info.rows:
        raise no_rows()
    info = merged(info, out, context)
    update = {"label_parents": info.reading.label_parents, "warnings": [*context.notices.values()]}
    info = info.model_copy(update=update)
    write_info(info, out)
    return info


def read_rows(schema: Schema, path: Path, limits: Limits | None = None) -> Iterator[RawBlock]:
    """A file's rows, for prediction. Its labels, if it has any, are not read."""
    context = Context(ReadOptions(), limits or Limits(), schema, predicting=True)
    with ExitStack() as stack:
        yield from cut_blocks(_read([Source(path, context)], context, stack)[1])


def _read(
    sources: Sequence[Source], context: Context, stack: ExitStack
) -> tuple[Schema, Iterator[RawBlock]]:
    sources, format = _common_format(sources)
    context.format = format
    if format in ("libsvm", "npz") and context.options.columns and not context.like:
        message = f"The option `columns` needs named columns, and {format} has numbered ones."
        raise InputError("unknown_column", message)
    if format == "libsvm":
        return read_libsvm(sources, context, stack)
    if format == "npz":
        return read_npz(sources, context)
    table = Parts(sources, format)
    if context.like:
        return convert_like(table.chunks(), context.like, context, keyed=format == "jsonl")
    schema = Understanding(table, context).run(format)
    return schema, convert(table.chunks(), schema, context, labeled=True)


def _common_format(sources: Sequence[Source]) -> tuple[list[Source], Format]:
    """The parts that are not empty, as Spark and Hadoop leave some, and their one format."""
    filled, formats = [], []
    for index, source in enumerate(sources):
        with naming_part(index, len(sources)):
            if source.head:
                filled.append(source)
                formats.append(detect_format(source))
    if not filled:
        raise InputError("empty_file", "The file is empty.")
    if len(set(formats)) > 1:
        found = " and ".join(sorted(set(formats)))
        raise InputError("parts_differ", f"The parts have different formats: {found}.")
    return filled, formats[0]
