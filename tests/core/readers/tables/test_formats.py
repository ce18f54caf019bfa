"""What training settles holds for every later row, whatever stands beside it."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelfront.model import load_model
from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.objects import rows_from_json
from labelfront_runtime.schema import Schema
from tests.core.jobs import MadeUp, read_csv, run_job, tickets
from tests.core.readers.files import Rows, one_column, parquet, read, xlsx


def as_json(trained, cells):
    rows = [{"v": cell, "other": 1} for cell in cells]
    return Rows(list(rows_from_json(trained.info.reading, rows))).X[:, 0].tolist()


def as_text(trained, cells, delimiter=","):
    rows = "".join(f'"{cell}"{delimiter}1\n' for cell in cells)
    return trained.predict(f"v{delimiter}other\n{rows}").X[:, 0].tolist()


def as_workbook(trained, cells):
    return trained.predict(xlsx([["v", "other"], *([c, 1] for c in cells)])).X[:, 0].tolist()


NUMBERS = ["1,234", "1.234", "2,5", "2.5", "1.234,5", "1,234.5", "7", "45%", "0.45", 1.234, 45]
DATES = ["01/02/2024", "13/02/2024", "02/13/2024", "2024-03-04", "45322"]
TRAINING = [
    (["1.234,5", "2,5"], NUMBERS),
    (["1,234.5", "2.5"], NUMBERS),
    (["12", "5"], NUMBERS),
    (["12%", "99%", "1%"], NUMBERS),
    (["0.12", "0.9"], NUMBERS),
    (["13/02/2024"], DATES),
    (["02/13/2024"], DATES),
    (["2024-02-13"], DATES),
]


@pytest.mark.parametrize(("training", "cells"), TRAINING)
def test_a_cell_has_one_value_among_any_neighbours_or_is_refused(training, cells):
    trained = one_column(training)

    @settings(max_examples=8)
    @given(st.lists(st.sampled_from(cells), min_size=2, max_size=3), st.sampled_from("j,;"))
    def check(rows, form):
        def values(part):
            return as_json(trained, part) if form == "j" else as_text(trained, part, form)

        try:
            together = values(rows)
        except InputError as error:
            assert "column 'v'" in error.message  # noqa: PT017
        else:
            assert together == [values([row])[0] for row in rows]

    check()


def test_the_order_of_day_and_month_stays():
    second_of_november = datetime(2024, 11, 2, tzinfo=UTC).timestamp()
    for trained in (one_column(["25/12/2023"]), one_column(["01/02/2023"], date_order="dmy")):
        assert as_text(trained, ["02/11/2024"]) == as_json(trained, ["02/11/2024"])
        assert as_text(trained, ["02/11/2024"]) == [second_of_november]
        with pytest.raises(InputError, match=r"'12/25/2024' is not a date with the day first"):
            as_text(trained, ["02/11/2024", "12/25/2024"])


def test_each_column_keeps_its_own_order_and_mark():
    trained = read("a\tb\tc\td\ty\n13/02/2024\t02/13/2024\t2,5\t2.5\t1\n", "y")
    a, b, c, d = trained.predict("a\tb\tc\td\n01/02/2024\t02/01/2024\t1.234\t1.234\n").X[0]
    assert (a, c, d) == (b, 1234, 1.234)


def test_the_decimal_mark_stays_across_formats():
    trained = read("v;other;y\n1.234,5;1;1\n2,5;2;0\n", "y")
    for form in (as_json, as_text, as_workbook):
        assert form(trained, ["1.234", "1,234"]) == [1234, 1.234]
    assert as_json(trained, [1.234]) == as_workbook(trained, [1.234]) == [1.234]
    with pytest.raises(InputError, match=r"'1.234' is ambiguous: other cells"):
        as_text(trained, ["1.234", "2.5"])


def test_a_file_saved_in_another_locale_is_read_by_its_delimiter():
    trained = read("v,other,y\n0.25,1,1\n2.5,2,0\n", "y")
    assert as_text(trained, ["1,234", "0,5"], ";") == [1.234, 0.5]
    with pytest.raises(InputError, match="ambiguous"):
        trained.predict("v;other\n1.234;0,5\n")


def test_percentages_are_the_same_in_every_format():
    trained = one_column([f"{n}%" for n in range(1, 100)])
    expected = as_text(trained, ["45%", "7%", "100%", "0%"])
    assert as_workbook(trained, [0.45, 0.07, 1, 0]) == expected == [45, 7, 100, 0]
    assert as_json(trained, [0.45, 45, "45 %"]) == as_workbook(trained, [45, 45, "45%"]) == [45] * 3
    assert trained.predict(parquet({"v": [0.45], "other": [1]})).X[0, 0] == 45
    with pytest.raises(InputError, match="Write it with a %"):
        as_json(trained, [1])


@pytest.mark.parametrize(
    "content",
    [
        xlsx([["v", "other", "y"], [0.45, 1, 1], [2.5, 2, 0]]),
        "v,other,y\n0.45,1,1\n0.9,2,0\n",
        "v,other,y\n45%,1,1\n0.9,2,0\n0.2,2,0\n",
        json.dumps([{"v": 0.45, "other": 1, "y": 1}, {"v": 0.2, "other": 2, "y": 0}]),
    ],
    ids=range(4),
)
def test_a_model_of_fractions_takes_percentages(content):
    trained = read(content, "y")
    assert as_text(trained, ["45%", "0.45"]) == [0.45, 0.45] == [trained.X[0, 0]] * 2


@pytest.mark.parametrize("cell", ["$1,200", "1 200 €", "USD 1200", "£1200.00"])
def test_a_lone_currency_cell_is_its_number(cell):
    assert one_column(["845.5", "12"] * 9 + [cell]).column("v")[-1] == 1200
    assert as_json(one_column(["845.5", "12"]), [cell]) == [1200]


def test_another_currency_or_unit_is_refused():
    assert as_json(one_column(["$5", "$7"]), ["USD 9"]) == [9]
    assert one_column(["3", "4", "6", "5 kg"], "weight (kg)").X[-1, 0] == 5
    for training, cell in ((["$5", "$7"], "€9"), (["5", "70"], "9%"), (["5 kg"], "9 lb")):
        with pytest.raises(InputError, match="has a unit"):
            as_json(one_column(training), [cell])


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NUM!", "#WERT!", "Err:502"])
def test_a_failed_formula_is_a_missing_value(error):
    assert one_column(["1.5", error, "2"]).column("v") == [1.5, None, 2]
    book = xlsx([["v", "y"], [1.5, 0], [error, 1], [2, 1]])
    assert read(book, "y").column("v") == [1.5, None, 2]


def test_rows_that_are_written_otherwise_can_say_so(tmp_path):
    frame = tickets(80).assign(size=np.linspace(1, 9, 80).round(3))
    run_job(tmp_path, read_csv(tmp_path / "rows.csv", frame), learner=MadeUp())
    model, path = load_model(tmp_path), tmp_path / "other.csv"
    frame.to_csv(path, decimal=",", date_format="%m/%d/%Y")
    with pytest.raises(InputError, match="`date_order`"):
        model.predict(path)
    told, expected = model.reading(decimal=",", date_order="mdy"), model.decision_function(frame)
    assert np.array_equal(told.decision_function(path), expected)
    other = tmp_path / "windows.csv"
    frame.assign(note="é").to_csv(other, encoding="cp1252")
    with pytest.raises(InputError, match="`encoding`"):
        model.predict(other)
    assert np.array_equal(model.reading(encoding="cp1252").decision_function(other), expected)
    row = pd.read_csv(path, dtype=str).to_dict("records")[5]
    assert np.array_equal(told.decision_function([row])[0], expected[5])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["870", "3.5k", "12K"], [870, 3500, 12_000]),
        (["$40", "$1.5M", "$2B"], [40, 1.5e6, 2e9]),
        (["7", "9", "2.5 million"], [7, 9, 2.5e6]),
        (["300 K", "280 K"], [300, 280]),
        (["1.5 K", "2 K", "950"], [1500, 2000, 950]),
        (["5m", "12m", "7"], [5, 12, 7]),
    ],
)
def test_thousands_and_millions_may_be_letters(cells, values):
    trained = one_column(cells)
    assert trained.column("v") == as_json(trained, cells) == values


def test_times_with_and_without_hours_need_the_option():
    with pytest.raises(InputError, match=r"'v'.*'2:30'") as caught:
        one_column(["2:30", "1:00:05"])
    trained = [one_column(["2:30", "1:00:05"], **each.options) for each in caught.value.readings]
    assert [each.column("v") for each in trained] == [[150, 3605], [9000, 3605]]
    assert as_json(trained[0], ["0:45"]) == [45]


def test_changed_values_are_shown_by_example():
    content = "price;day;n;y\n1.200,50 €;31/01/2024;5;1\n7;01/01/2024;2;0\n"
    assert [column.reason for column in read(content, "y").info.columns] == [
        "numbers; '1.200,50 €' is read as 1200.5",
        "dates; '31/01/2024' is read as 2024-01-31",
        "numbers",
    ]


@pytest.mark.parametrize("nothing", [None, {}])
def test_an_object_may_be_null_in_all_later_rows(nothing):
    records = [
        {"n": n, "plan": {"goal": {"name": "May"}} if n else None, "y": 1} for n in (0, 5, 7)
    ]
    trained = read(json.dumps(records), "y")
    rows = [{"n": 2, "plan": nothing}]
    assert trained.predict(json.dumps(rows)).strings("plan.goal.name") == [None]
    assert Rows(list(rows_from_json(trained.info.reading, rows))).X.tolist() == [[2]]
    with pytest.raises(InputError, match="lacks 1 feature column"):
        trained.predict(json.dumps([{"n": 2, "plan": "May"}]))


@pytest.mark.parametrize("size", [8, 5000])
def test_a_printed_sparse_vector_is_its_numbers(size):
    content = f'v,n,y\n"({size},[1,6],[0.5,2.0])",3,1\n"({size},[],[])",4,0\n'
    result = read(content, "y")
    assert result.X.shape == (2, size + 1)
    assert result.X[:, [1, 6, size]].tolist() == [[0.5, 2, 3], [0, 0, 4]]
    assert np.array_equal(result.predict(content).X, result.X)
    with pytest.raises(InputError, match=r"Line 2, column 'v'.* is not a vector"):
        result.predict(f'v,n\n"({size},[{size}],[1.0])",3\n')


def test_the_lists_of_an_earlier_format_become_one_format_for_each_column():
    stored = {"decimal": ".", "decimals": {"a": ",", "b": None}, "units": {"a": "kg"}}
    stored |= {"categories": {"zip": ["01234"]}, "codes": ["zip"], "fractions": [], "flags": ["c"]}
    schema = Schema.model_validate_json(json.dumps({"format": "csv", "found": stored}))
    assert schema.model_dump()["found"]["formats"] == {
        "a": {"decimal": ",", "unit": "kg"},
        "b": {"decimal": "mixed"},
        "c": {"flags": True},
        "zip": {"categories": ["01234"], "codes": True},
    }
