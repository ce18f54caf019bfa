"""The same rows of pandas get the same predictions, however they are handed over."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelfront import VMFClassifier, load_model
from labelfront.client.encoding import as_json, write_rows
from tests.core.readers.files import read

RNG = np.random.default_rng(0)
KINDS, NOISE = RNG.integers(3, size=150), RNG.normal(size=150).round(3)
DAYS = pd.Series(pd.Timestamp("1969-10-01") + pd.to_timedelta(KINDS * 400 + np.arange(150), "D"))
COLUMNS = {
    **{
        f"periods of {unit}": DAYS.dt.to_period(unit)
        for unit in ("Y", "Q", "M", "W", "W-WED", "D", "h", "min", "s")
    },
    "bands": pd.cut(KINDS, [-np.inf, 0.5, 1.5, np.inf]),
    "lists": pd.Series([["a", "b"], ["c"], ["a", "d"]])[KINDS].to_numpy(),
    "sparse": pd.arrays.SparseArray(KINDS, fill_value=0),
    "durations": pd.to_timedelta(KINDS * 50_000 + np.arange(150), "s"),
    "vectors in text": [f"[{kind}.5, {noise}]" for kind, noise in zip(KINDS, NOISE, strict=True)],
}


def fitted(X, y=KINDS):
    return VMFClassifier(views=["linear"], random_state=0).fit(X, y)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_frame_and_its_exports(tmp_path, name):
    frame = pd.DataFrame({"given": COLUMNS[name], "noise": NOISE})
    model = load_model(fitted(frame).save(tmp_path))
    expected = model.decision_function(frame)
    assert (expected.argmax(axis=1) == KINDS).mean() > 0.6
    frame.to_csv(tmp_path / "rows.csv", index=False)
    with (tmp_path / "rows.parquet").open("wb") as file:
        write_rows(file, frame, None, None)
    records = json.loads(json.dumps(as_json(frame.to_dict("records")), allow_nan=False))
    exports = [tmp_path / "rows.csv", tmp_path / "rows.parquet", records]
    if name in ("durations", "vectors in text"):
        frame.to_json(tmp_path / "rows.json", date_format="iso")
        exports.append(tmp_path / "rows.json")
    for rows in exports:
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-4)


def test_periods_in_parquet_are_read_without_pandas(tmp_path):
    pd.DataFrame({"month": pd.PeriodIndex(["2024-09", None], freq="M")}).to_parquet(tmp_path / "f")
    program = """if True:
        import sys, pyarrow.parquet as pq
        from labelfront_runtime.rows.periods import spelled_periods
        table = pq.ParquetFile(sys.argv[1]).read()
        print(table.schema[0].type, *spelled_periods(table.schema[0], table[0].chunk(0)).tolist())
    """
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "f"], text=True)
    assert printed.split() == ["int64", "2024-09", "None"]


def test_bands_in_a_csv_file_are_categories():
    frame = pd.DataFrame({"band": COLUMNS["bands"], "y": KINDS})
    assert read(frame.to_csv(index=False), "y").info.reading.names("category") == ["band"]


def test_every_missing_value_of_a_record_is_null():
    row = {"a": np.nan, "b": pd.NaT, "c": pd.NA, "d": np.float32(1.5), "e": "nan"}
    assert as_json([row, np.array([1, np.nan])]) == [
        {"a": None, "b": None, "c": None, "d": 1.5, "e": "nan"},
        [1, None],
    ]


@pytest.mark.parametrize("pair", [(0, 1), (False, True), ("no", "yes")])
def test_a_gap_in_a_binary_y_beside_an_array_is_no_class(tmp_path, pair):
    with (tmp_path / "rows").open("wb") as file:
        write_rows(file, np.eye(4), [pair[1], pair[0], None, pair[1]], None)
    assert read((tmp_path / "rows").read_bytes()).Y == [[1], [0], [-1], [1]]


def test_nullable_numbers_arrow_tables_and_no_rows():
    X = np.c_[KINDS, NOISE]
    estimator = fitted(X, pd.Series(KINDS, dtype="Int64"))
    assert estimator.model_.labels == ["0", "1", "2"]
    gaps = pd.DataFrame(np.where(X > 1.5, np.nan, X))
    assert (
        estimator.model_.predict(gaps.astype("Float64")) == estimator.model_.predict(gaps)
    ).all()
    frame = pd.DataFrame({"noise": NOISE, "word": np.array(["a", "b", "c"])[KINDS]})
    estimator = fitted(frame, pa.table({"p": 1 * (KINDS > 0), "q": 1 * (NOISE > 0)}))
    assert estimator.model_.labels == ["p", "q"]
    assert estimator.predict_proba(frame[:0]).shape == (0, 2)
