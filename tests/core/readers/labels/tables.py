"""Label columns beside one feature, in each format."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from tests.core.readers.files import read, refusal, xlsx

SETS = [{"bug"}, {"ui"}, {"docs"}, {"bug", "ui"}, {"docs", "ui"}, {"bug", "docs", "ui"}] * 3


def _grid(header, rows):
    return [["size", *header], *([i * 7 % 1009 + 0.5, *row] for i, row in enumerate(rows))]


def table(header, *rows):
    text = io.StringIO()
    csv.writer(text).writerows(_grid(header, rows))
    return text.getvalue()


def workbook(header, *rows):
    return xlsx(_grid(header, rows))


def parquet(header, *rows, metadata=None):
    names, *cells = _grid(header, rows)
    columns = [pa.array(column) for column in zip(*cells, strict=True)]
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_arrays(columns, names, metadata=metadata), sink)
    return sink.getvalue()


def lines(header, *rows):
    names, *cells = _grid(header, rows)
    return "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in cells)


FORMATS = [table, workbook, parquet, lines]


def tagged(*cells, column="tags", write=table, **options):
    return read(write([column], *([cell] for cell in cells)), column, **options)


def readings(content, labels):
    """What each reading that a refusal offers gives, by its description."""
    offered = refusal(content, labels).readings
    return {each.description: read(content, labels, **each.options) for each in offered}


def spread(sets, width=3, filler=None):
    """Each row's tags, one to a column."""
    return [[*sorted(tags), *[filler] * (width - len(tags))] for tags in sets]
