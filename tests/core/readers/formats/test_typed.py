"""JSON Lines, Parquet and xlsx, whose cells have types."""

import io
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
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


FRAME = pd.DataFrame({"a": [0.5, None, 2.25], "town": ["Bern", "Graz", "Bern"], "y": [1, 0, 1]})
FORMS = {o: FRAME.to_json(orient=o) for o in ("columns", "index", "split", "table", "records")}
FORMS |= {
    "indented": FRAME.to_json(indent=2),
    "named rows": FRAME.rename(index="r{}".format).to_json(),
    "to_dict": json.dumps(FRAME.to_dict("list")),
    "wrapped": json.dumps({"count": 3, "rows": json.loads(FORMS["records"])}),
    "arrays": json.dumps([list(FRAME), *json.loads(FRAME.to_json(orient="values"))]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_json_form_of_a_table_is_that_table(form):
    clean = read(FRAME.to_csv(index=False), "y")
    result = read(FORMS[form], "y")
    assert result.info.reading.feature_names == ["a", "town"]
    assert (result.column("a"), result.Y) == (clean.column("a"), clean.Y)
    assert clean.predict(FORMS[form]).strings("town") == clean.strings("town")


def test_one_row_of_objects_and_vectors_is_no_table():
    row = {"v": [0.5, 1], "w": [2, 3]}
    assert read(lines([row | {"y": 1}] * 2), "y").predict(lines([row])).X.tolist() == [
        [0.5, 1, 2, 3]
    ]
    frame = pd.DataFrame([row | {"y": 1}] * 3)
    assert len(read(frame.to_json(), "y").predict(frame.to_json()).X) == 3


VECTORS = np.array([[0.25, -1, 0, 3e-05], [0, 0, 2.5, 1]])


@pytest.mark.parametrize(
    "write",
    [
        lambda v: json.dumps(v.tolist()),
        str,
        repr,
        lambda v: str(list(v)),
        lambda v: str(tuple(v.tolist())),
        lambda v: "{" + ",".join(map(str, v)) + "}",
        lambda v: " ".join(map(str, v)),
        lambda v: f"(4,{np.flatnonzero(v).tolist()},{v[v != 0].tolist()})",
    ],
    ids=range(8),
)
def test_a_vector_in_a_cell_is_its_numbers(write):
    frame = pd.DataFrame({"v": [*map(write, VECTORS), None], "y": [1, 0, 1]})
    content, expected = frame.to_csv(index=False), np.vstack([VECTORS, np.full(4, np.nan)])
    trained = read(content, "y")
    assert list(trained.kinds) == ["v[0]", "v[1]", "v[2]", "v[3]"]
    np.testing.assert_equal(trained.X, expected)
    from_lists = read(lines({"v": v, "y": 1} for v in VECTORS.tolist()), "y")
    np.testing.assert_equal(from_lists.predict(content).X, expected)


def test_a_vector_that_is_not_whole_is_refused():
    good = '"[0.5, 1, 2]",1\n' * 20
    for cell in ("[0.5, 1]", "[0.5, 1, x]"):
        assert "Line 302, column 'v'" in refusal(f'v,y\n{good * 15}"{cell}",0\n', "y").message
    assert "NumPy" in refusal("v,y\n[0.1 0.2 ... 0.3 0.4],1\n", "y").message
    assert read(f"v,y\n{good}", "y", columns={"v": "text"}).kinds == {"v": "text"}


@pytest.mark.parametrize("save", [lines, lambda records: parquet(pa.Table.from_pylist(records))])
def test_sparks_vectors_are_their_features(save):
    vectors = [
        {"type": 0, "size": 4, "indices": [1, 3], "values": [2.5, 7.0]},
        {"type": 1, "size": None, "indices": None, "values": [1.0, 0.0, 3.0, 4.0]},
        {"type": 0, "size": 4, "indices": [], "values": []},
        None,
    ]
    tags = [["a"], None, ["a", "b"], ["b"]]
    content = save([{"f": f, "n": 0.5, "tags": t} for f, t in zip(vectors, tags, strict=True)])
    result = read(content, "tags")
    expected = [[0, 2.5, 0, 7, 0.5], [1, 0, 3, 4, 0.5], [0, 0, 0, 0, 0.5], [*[np.nan] * 4, 0.5]]
    np.testing.assert_equal(result.X, expected)
    np.testing.assert_equal(result.predict(content).X, expected)
    assert result.Y == [[1, 0], [0, 0], [1, 1], [0, 1]]


def test_sparks_times_reach_the_year_9999():
    moments = [datetime(1, 1, 2), datetime(2024, 1, 31, 12), datetime(9999, 12, 31)]
    sink = io.BytesIO()
    table = pa.table({"until": moments, "y": [0, 1, 0]})
    pq.write_table(table, sink, use_deprecated_int96_timestamps=True, store_schema=False)
    expected = [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    assert read(sink.getvalue(), "y").column("until") == expected


@pytest.mark.parametrize(
    "kind", [pa.timestamp("ns"), pa.timestamp("ms", "Europe/Berlin"), pa.duration("s")]
)
def test_lists_of_times_are_read_whatever_their_range(kind):
    visits = pa.array([[1, 2**60 + 1], [], None], pa.list_(pa.int64())).cast(pa.list_(kind))
    result = read(parquet({"visits": visits, "a": [0.5, 1, 2], "y": [0, 1, 0]}), "y")
    assert result.strings("visits")[1:] == ["[]", None]


def test_a_duration_is_its_seconds():
    spans = [timedelta(hours=1, minutes=30), timedelta(days=2, seconds=5)]
    frame = pd.DataFrame({"took": spans, "y": [0, 1]})
    book = xlsx([["took", "y"], *zip(spans, [0, 1], strict=True)])
    for content in (book, frame.to_parquet(), frame.to_csv(index=False)):
        assert read(content, "y").column("took") == [5400, 172_805]
