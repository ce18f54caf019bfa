"""Each row has a marker, which other readers find again at the line that is stored for the row."""

import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelfront.checksums import Damaged
from labelfront.dataset.lines import Lines
from labelfront.dataset.restoring import restore
from labelfront.reports.places import places, texts
from tests.core.readers.files import npz, parquet, read, zipped

KINDS = {"columns": {"marker": "number", "note": "text"}}
HEADER = ["marker", "note", "tag"]
NOTES = ["plain words", 'a "quote", and more', "two\nlines", "a gap\n\nwithin\n"]
# Each row's note, the blank lines before it, and whether the header repeats there.
ROW = st.tuples(st.sampled_from(NOTES), st.sampled_from([0, 0, 1, 3]), st.booleans())


def table(layout, first):
    """The rows, with None for a blank line."""
    rows = []
    for marker, (note, blanks, repeats) in enumerate(layout, first):
        rows += [None] * blanks + [HEADER] * (repeats and marker > first + 1)
        rows.append([marker, note, "ab"[marker % 2]])
    return rows


def records(rows):
    return [row and dict(zip(HEADER, row, strict=True)) for row in rows if row != HEADER]


def as_csv(rows, blank=""):
    def line(row):
        return pd.DataFrame([row]).to_csv(index=False, header=False) if row else blank + "\n"

    return "\nTickets of May\n\n" + "".join(map(line, [HEADER, *rows]))


def as_sheet(rows):
    book = openpyxl.Workbook()
    for number, row in enumerate([["Tickets of May"], None, HEADER, *rows], 3):
        for column, cell in enumerate(row or (), 2):
            book.active.cell(number, column, cell)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def as_lines(head, form, blank="\n"):
    def write(rows):
        data = (row for row in rows if row != HEADER)
        return head + "".join(form(*row) + "\n" if row else blank for row in data)

    return write


ARFF = "% made up\n@attribute marker real\n@attribute note string\n@attribute tag {a,b}\n\n@data\n"
WRITERS = {
    "csv": as_csv,
    "empty cells": lambda rows: as_csv(rows, ",,"),
    "crlf": lambda rows: as_csv(rows).replace("\n", "\r\n"),
    "cr": lambda rows: as_csv(rows).replace("\n", "\r"),
    "tsv": as_lines("\nmarker\tnote\ttag\n", lambda m, note, tag: f"{m}\t{note!r}\t{tag}"),
    "xlsx": as_sheet,
    "jsonl": lambda rows: "".join(f"{json.dumps(r) if r else ''}\n" for r in records(rows)),
    "indented": lambda rows: re.sub(
        r"\{\s+", "{", json.dumps([*filter(None, records(rows))], indent=1)
    ),
    "arff": as_lines(ARFF, lambda m, note, tag: f"{m},{note!r},{tag}", "% nothing\n"),
    "libsvm": as_lines("# made up\n", lambda m, note, tag: f"{m % 2} 1:{m} 2:0.5"),
    "fasttext": as_lines("\n", lambda m, note, tag: f"__label__{tag} {m} {note!r}"),
}


def markers_by_line(content):
    if isinstance(content, bytes):
        sheet = openpyxl.load_workbook(io.BytesIO(content)).active
        return {cell.row: cell.value for cell in sheet["B"] if isinstance(cell.value, int)}
    found = (re.search(r"\d{6}", line) for line in content.splitlines())
    return {number: int(match[0]) for number, match in enumerate(found, 1) if match}


def places_of(result):
    return places(result.dataset, ["upload"], range(result.info.rows))


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=12, deadline=None)
@given(
    layouts=st.lists(st.lists(ROW, min_size=3, max_size=25), min_size=1, max_size=2),
    piece=st.sampled_from([100, 2**20]),
    segment=st.sampled_from([300, 2**23]),
    packed=st.booleans(),
)
def test_each_row_is_on_its_line(form, layouts, piece, segment, packed):
    files = {
        f"2024/part-{n}": WRITERS[form](table(layout, 100_000 * n))
        for n, layout in enumerate(layouts, 1)
    }
    content = zipped(**files)
    if len(files) == 1:
        files = {"upload": (content := files["2024/part-1"])}
        content = gzip.compress(content.encode()) if packed and form != "xlsx" else content
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("labelfront.readers.source.PIECE_BYTES", piece)
        patch.setattr("labelfront.readers.formats.delimited._BYTES_PER_COLUMN", 1)
        patch.setattr("labelfront.readers.segments.SEGMENT_BYTES", segment)
        named = form not in ("libsvm", "fasttext")
        train = read(content, "tag", **KINDS) if named else read(content)
        results = train, read(content, like=train)
    expected = {
        marker: (name, line)
        for name, written in files.items()
        for line, marker in markers_by_line(written).items()
    }
    for result in results:
        if form == "fasttext":
            markers = [int(text[:6]) for text in result.strings("text")]
        else:
            markers = result.X[:, 0].tolist()
        assert dict(zip(markers, places_of(result), strict=True)) == expected


FRAME = pd.DataFrame({"x": np.arange(300) + 0.5, "y": np.arange(300) % 2})


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_parquet(row_group_size=50),
        npz(X=FRAME[["x"]].to_numpy(), y=FRAME.y.to_numpy()),
        FRAME.to_json(orient="records"),
        FRAME.to_json(orient="columns", indent=1),
        json.dumps([["x", "y"], *FRAME.to_numpy().tolist()]),
    ],
    ids=["parquet", "npz", "one line", "columns", "arrays"],
)
def test_rows_with_no_line_of_their_own_have_their_position(content, monkeypatch):
    monkeypatch.setattr("labelfront.readers.segments.SEGMENT_BYTES", 500)
    monkeypatch.setattr("labelfront.readers.formats.columnar._BYTES_PER_FOOTER_BYTE", 0)
    assert [line for _, line in places_of(read(content, "y"))] == list(range(1, 301))


def test_a_folder_names_its_parts_and_those_of_its_archives(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped(**{"in.parquet": parquet({"x": [0.5], "y": [1]})}))
    (tmp_path / "b\udcff.parquet").write_bytes(parquet({"x": [1.5, 2.5], "y": [0, 1]}))
    expected = [("a.zip/in.parquet", 1), ("b?.parquet", 1), ("b?.parquet", 2)]
    assert places_of(read(tmp_path, "y")) == expected


def test_merged_rows_are_at_the_first_of_their_lines():
    items = [*range(9), 4, 0, 8, 2, 9, 9, 10]
    rows = [f"k{n},{n}.5,{'ab'[n in items[:at]]}\n" for at, n in enumerate(items)]
    result = read("id,x,tag\n" + "".join(rows), "tag")
    assert [line for _, line in places_of(result)] == [2 + items.index(n) for n in range(11)]


def test_skipped_rows_count_as_lines():
    content = "a,b\nc,d\nx,y\n[cm],\n1.5,1\n2.5,0\n3.5,1\n"
    result = read(content, "y", skip_rows=2, header_rows=2)
    assert [line for _, line in places_of(result)] == [5, 6, 7]


def test_lines_take_little_room():
    steps, plain, ragged = np.random.default_rng(0).integers(1, 9, 100_000), Lines(), Lines()
    plain.add("", 2 + np.arange(100_000))
    ragged.add("", steps.cumsum())
    assert len(plain.to_bytes()) < 100
    content = ragged.to_bytes()
    assert len(content) < len(steps)
    found = Lines.from_bytes(content).find(range(len(steps)))
    assert [line for _, line in found] == steps.cumsum().tolist()


def test_damaged_lines_are_noticed_and_restored():
    result, again = (read("x,y\n\n1.5,1\n\n2.5,0\n", "y") for _ in range(2))
    result.dataset.folder.files["lines.bin"] += b"\0"
    with pytest.raises(Damaged):
        places_of(result)
    restore(result.info, result.dataset.folder, again.dataset.folder)
    assert places_of(result) == [("upload", 3), ("upload", 5)]


def test_a_rows_text_is_the_start_of_its_text_columns_on_one_line(monkeypatch):
    monkeypatch.setattr("labelfront_runtime.block.BLOCK_ROWS", 2)
    cells = {"a": ["Hi", None, "é" * 201, None], "b": ["two\n\n lines", "b", "b", None]}
    result = read(parquet(cells | {"y": [0, 1, 0, 1]}), "y", columns=dict.fromkeys(cells, "text"))
    expected = [None, "Hi two lines", "é" * 200 + "…", "b", "Hi two lines"]
    assert texts(result.dataset, [3, 0, 2, 1, 0]) == expected
    assert texts(read("x,y\n1.5,1\n2.5,0\n", "y").dataset, [1]) == [None]
