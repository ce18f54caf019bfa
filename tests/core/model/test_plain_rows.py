"""The quick way of reading a few rows against the general one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from labelfront import load_model
from labelfront_runtime.rows.objects import rows_from_json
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
words = st.sampled_from(["1234", " été", "E\u0301te\u0301", "a\xa0b", "", "new", "1.5"])
cells = {
    "size": st.none() | st.floats(-1e9, 1e9) | st.integers(-9, 9) | st.just(float("nan")),
    "day": st.none()
    | st.datetimes().map(lambda at: f"{at:%Y-%m-%dT%H:%M:%S}")
    | st.dates().map(str),
    "zip": st.none() | words,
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


def test_it_reads_plain_rows_and_declines_others():
    reader = PlainRows(SCHEMA)
    row = {"size": 1.5, "day": "2024-02-01", "zip": "1234", "body": " late "}
    for form in (row, list(row.values())):
        block = reader.read([form])
        assert block.numbers.tolist() == [[1.5, 1706745600]]
        assert [cells.to_pylist() for cells in block.strings.values()] == [["01234"], ["late"]]
    others = [("size", "1,5"), ("size", float("inf")), ("day", "01/02/2024"), ("day", "2024-02-30")]
    for name, cell in [*others, ("zip", "NA"), ("zip", 1234), ("body", "\ud800"), ("KEY", 1)]:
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
