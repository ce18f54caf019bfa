"""The quick way of reading a few rows against the general one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from labelfront import load_model
from labelfront_runtime.rows.inputs import table_of
from labelfront_runtime.rows.objects import rows_from_json, rows_from_table
from labelfront_runtime.rows.plain import PlainRows
from labelfront_runtime.schema import Column, InferredFormat, Schema
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.counts import count_terms
from tests.core.jobs import MadeUp, read_csv, run_job, tickets

KINDS = {"key": "id", "size": "number", "day": "date", "zip": "category", "body": "text"}
SCHEMA = Schema(
    format="csv",
    columns=[Column(name=name, kind=kind) for name, kind in KINDS.items()],
    found=InferredFormat(
        decimal=",",
        date_order="dmy",
        formats={"zip": {"categories": ["01234", "NA", "Été"], "codes": True}},
    ),
)
words = st.sampled_from(["1234", " été", "E\u0301te\u0301", "a\xa0b", "", "new", "1.5", "NA", "?"])
cells = {
    "size": st.none() | st.floats(-1e9, 1e9) | st.integers(-9, 9) | st.just(float("nan")),
    "day": st.none()
    | st.datetimes().map(lambda at: f"{at:%Y-%m-%dT%H:%M:%S}")
    | st.dates().map(str)
    | st.datetimes().map(lambda at: f" {at.day}/{at.month}/{at.year} {at:%H:%M}")
    | st.sampled_from(["", "-", "02/13/2024"]),
    "zip": st.none() | words | st.integers(),
    "body": st.none() | words | st.text(),
}
record = st.fixed_dictionaries(cells, optional={"key": st.none() | st.integers() | words})


@settings(max_examples=150)
@given(st.lists(record, min_size=1, max_size=2))
def test_the_values_are_those_of_the_general_reader(rows):
    if (quick := PlainRows(SCHEMA).read(rows)) is not None:
        [general] = rows_from_json(SCHEMA, rows)
        np.testing.assert_array_equal(quick.numbers, sparse.csr_array(general.numbers).toarray())
        assert (quick.strings, quick.ids) == (general.strings, general.ids)
    if (quick := PlainRows(SCHEMA).read(frame := pd.DataFrame(rows))) is not None:
        [general] = rows_from_table(SCHEMA, table_of(frame))
        np.testing.assert_array_equal(quick.numbers, dense(general.numbers))
        assert (quick.strings, quick.ids) == (general.strings, general.ids)


FORMATS = [
    {},
    {"decimal": "."},
    {"decimal": ","},
    {"decimal": "mixed"},
    {"flags": True},
    {"clock": "m:s"},
    {"unit": "$"},
    {"unit": "€", "multipliers": True},
    {"unit": "%"},
    {"unit": "%", "percents": {"smallest": 1, "largest": 90, "whole": True}},
    {"unit": "%", "fractions": True},
]
DIGITS = ["7", "007", "-0", "1.5", "1,5", "1.234", "-1,234", "0.123", "1,234.5", "1.234,5", "2e-3"]
SPELLED = [
    *(form.format(digits) for digits in DIGITS for form in ("{}", " {} ", "${}", "€{}", "{}%")),
    *(
        "-$5",
        "1,234e2",
        "",
        "NA",
        "-",
        "None",
        "Yes",
        "false",
        "inf",
        "1_0",
        "٣",
        True,
        1.234,
        None,
    ),
]


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_numbers_in_strings_are_those_of_the_general_reader(decimal):
    """Each of two rows has a cell in every format, so that any of them could refuse another."""
    formats = {str(index): format for index, format in enumerate(FORMATS)}
    columns = [Column(name=name, kind="number") for name in formats]
    found = InferredFormat(decimal=decimal, formats=formats)
    schema = Schema(format="csv", columns=columns, found=found)
    reader, blank = PlainRows(schema), dict.fromkeys(formats)
    taken = {
        name: [cell for cell in SPELLED if reader.read([blank | {name: cell}])] for name in formats
    }
    assert {"7", "", "NA"} <= set(taken["0"])
    for turn in range(max(map(len, taken.values()))):
        rows = [
            {name: cells[(turn * step) % len(cells)] for name, cells in taken.items()}
            for step in (1, 7)
        ]
        for given_rows in (rows[:1], rows):
            if quick := reader.read(given_rows):
                [general] = rows_from_json(schema, given_rows)
                np.testing.assert_array_equal(quick.numbers, dense(general.numbers))


def test_it_reads_plain_rows_and_declines_others():
    reader = PlainRows(SCHEMA)
    row = {"size": 1.5, "day": "2024-02-01", "zip": "1234", "body": " late "}
    for form in ([row], [list(row.values())], pd.DataFrame([row])):
        block = reader.read(form)
        assert block.numbers.tolist() == [[1.5, 1706745600]]
        assert [cells.to_pylist() for cells in block.strings.values()] == [["01234"], ["late"]]
    spelled = reader.read([row | {"size": "1.001,5", "day": "1/02/2024", "zip": 1234}])
    assert spelled.numbers.tolist() == [[1001.5, 1706745600]]
    others = [("size", "1.5"), ("size", float("inf")), ("day", "1 Feb 24"), ("day", "2024-02-30")]
    for name, cell in [*others, ("zip", 1.5), ("body", "\ud800"), ("KEY", 1)]:
        assert reader.read([row | {name: cell}]) is None
    assert reader.read([{"size": 1}]) is reader.read(["text"]) is None


@pytest.mark.parametrize("rows", [3, 300])
def test_categories_are_the_same_features_as_from_their_counts(tmp_path, rows):
    frame = tickets(300).assign(shape=["round", None, "flat"] * 100)
    dataset = read_csv(tmp_path / "in.csv", frame, columns={"batch": "category"})
    preprocessor = run_job(tmp_path, dataset, learner=MadeUp())[0].preparation.preprocessor
    [block] = load_model(tmp_path).blocks(frame.assign(colour=["red", "new", None] * 100)[:rows])
    counts = {p.column: count_terms(p.kind, block.strings[p.column]) for p in preprocessor.terms}
    quick, counted = (dense(preprocessor.transform(block, given)) for given in (None, counts))
    np.testing.assert_array_equal(quick, counted)
