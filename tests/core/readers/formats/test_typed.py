"""JSON Lines, Parquet and xlsx, whose cells have types."""

import json
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.core.readers.files import parquet, read, refusal, xlsx

CSV = "n,when,ok,town,tags\n1.234,2024-01-31,true,Bern,a|new york\n"
CSV += ",2024-02-01,false,,\n3,,TRUE,Bern,a\n"
COLUMNS = {
    "n": [1.234, None, 3],
    "when": [date(2024, 1, 31), date(2024, 2, 1), None],
    "ok": [True, False, True],
    "town": ["Bern", None, "Bern"],
    "tags": [["a", "new york"], [], ["a"]],
}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
SHEET = [list(COLUMNS), *([*list(r.values())[:-1], "; ".join(r["tags"])] for r in RECORDS)]


def lines(records):
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


FILES = {
    "jsonl": lines(RECORDS),
    "absent keys": lines([{k: v for k, v in r.items() if v not in (None, [])} for r in RECORDS]),
    "mixed types": lines(
        [RECORDS[0], RECORDS[1] | {"n": "n/a"}, RECORDS[2] | {"n": "3", "tags": "a"}]
    ),
    "one array": json.dumps(RECORDS, default=str, indent=2),
    "parquet": parquet(COLUMNS),
    "other arrow types": parquet(
        COLUMNS
        | {
            "n": [Decimal("1.234"), None, Decimal(3)],
            "when": pa.array(
                [datetime(2024, 1, 31), datetime(2024, 2, 1), None], pa.timestamp("ns", "UTC")
            ),
            "town": pa.array(COLUMNS["town"], pa.large_string()).dictionary_encode(),
        }
    ),
    "xlsx": xlsx(SHEET),
    "title": xlsx(
        [[], [None, "Report"], [], *([None, *row] for row in [*SHEET[:2], [], *SHEET[2:]])]
    ),
    "notes first": xlsx(Notes=[["About tags"]] * 30, Data=SHEET),
}


@pytest.mark.parametrize("name", FILES)
def test_typed_cells_give_what_their_csv_gives(name):
    clean = read(CSV, "tags")
    assert read(FILES[name], "tags").stored == clean.stored
    assert read(FILES[name], like=clean).stored == clean.stored


@pytest.mark.parametrize("save", [lines, lambda records: parquet(pa.Table.from_pylist(records))])
def test_objects_and_vectors_become_columns(save):
    records = [
        {"user": {"age": 30}, "v": [0.5, 1], "y": [0, 7], "flags": {"p": True, "q": False}},
        {"user": {"age": 41}, "v": [2.5, 3], "y": [7], "flags": {"p": False, "q": True}},
    ]
    result = read(save(records), "y")
    assert list(result.kinds) == ["user.age", "v[0]", "v[1]", "flags.p", "flags.q"]
    assert (
        result.X.tolist()
        == result.predict(save(records)).X.tolist()
        == [[30, 0.5, 1, 1, 0], [41, 2.5, 3, 0, 1]]
    )
    assert result.tags == [{"0", "7"}, {"7"}]
    assert read(save(records), "flags").info.labels == ["flags.p", "flags.q"]


def test_keys_may_first_appear_late(small_pieces):
    records = [{"a": 0.5, "y_p": i % 2, "y_q": 1} for i in range(25)] + [{"b": 2, "y_r": 1}]
    result = read(lines(records), "y_*")
    assert (list(result.kinds), result.info.labels) == (["a", "b"], ["y_p", "y_q", "y_r"])
    assert (result.Y[0], result.Y[-1]) == ([0, 1, -1], [-1, -1, 1])
    assert read(lines(records), like=result).stored == result.stored


def test_long_ids_keep_every_digit():
    ids = [2**62 + 1, 2**70 + 1]
    result = read(lines({"id": id, "a": 0.5, "y": 1} for id in ids), "y")
    assert result.strings("id") == list(map(str, ids))


def test_a_saved_pandas_index_is_an_id():
    frame = pd.DataFrame({"ticket": [40, 7, 19], "a": [0.5, 2, 1], "y": [1, 0, 1]}).set_index(
        "ticket"
    )
    assert read(frame.to_parquet(), "y").kinds == {"a": "number", "ticket": "id"}
    frame.index.name = None
    for content in (frame.to_parquet(), frame.to_csv()):
        assert sorted(read(content, "y").kinds.values()) == ["id", "number"]


def test_a_sheet_can_be_chosen():
    book = xlsx(Train=[["a", "y"], [1, 0]], Test=[["a", "y"], [2, 1]])
    assert "'Train' was read" in read(book, "y").warnings["sheet"]
    assert read(book, "y", sheet="Test").X.tolist() == [[2]]
    assert "only 'Train', 'Test'" in refusal(book, "y", sheet="Other").message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"a": 1, "y": 0}\n\n{"a": 1, "y": }\n{"a": 1}\n', "line 3 is not valid JSON"),
        ('{"a": 1, "y": 0}\n7\n', "Line 2 is not an object"),
        ('{"a": 1, "y": 0}\n{"a": Infinity, "y": 0}\n', "Line 2, column 'a'"),
        ('{"a\\u0000": 1, "y": 0}\n', "NUL"),
        ('{"a": 1, "y": ["p\\u0000q"]}\n', "NUL"),
        ('{"y": 1, "a": ' + "[" * 100_000, "too deep"),
        (xlsx([[], [None, "a", "y"], [None, 1, 0], [None, "oops", 1]]), "Row 4, column 'a'"),
        (parquet({"a": [1, float("inf")], "y": [0, 1]}), "Row 2, column 'a'"),
    ],
    ids=range(8),
)
def test_a_fault_is_named(content, words):
    assert words in refusal(content, "y").message
