"""Wild cells, heavy tails, drift, dates and codes, under every method."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Column, Schema
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.levels import CALENDAR, level_of
from labelfront_runtime.views.preprocessor import Preprocessor
from tests.core.views.fitting import fit_blocks, through_onnx

ROWS = 1200


def fit(X, y, kind="number"):
    columns = [Column(name=f"x{j}", kind="number" if j else kind) for j in range(X.shape[1])]
    labels = sparse.csr_array(y[:, None].astype(np.int8))
    fitted = fit_blocks(Schema(format="csv", columns=columns), [RawBlock(X, labels=labels)])
    return Preprocessor.from_state(*fitted.state())


def accuracy(train, test, y, kind="number"):
    """Of a regularised linear model, with a column of noise beside the given one."""
    noise = np.random.default_rng(9).normal(size=(2, len(y)))
    train, test = np.c_[train, noise[0]], np.c_[test, noise[1]]
    preprocessor = fit(train, y, kind)
    train, test = (preprocessor.transform(RawBlock(rows)) for rows in (train, test))
    return LogisticRegression().fit(train, y).score(test, y)


def columns():
    rng = np.random.default_rng(0)
    normal = rng.normal(50, 10, ROWS)
    return {
        "normal": normal,
        "mostly zero": normal * (rng.random(ROWS) < 0.4),
        "0/1": (normal > 52) * 1.0,
        "tiny": normal * 1e-9,
    }


@pytest.mark.parametrize("name", columns())
@pytest.mark.parametrize(("wild", "cells"), [(9999999, 1), (-1e300, 2), (99999, 25), (-9999, 40)])
def test_wild_cells_do_not_ruin_a_column(name, wild, cells):
    clean = columns()[name]
    y = clean > np.quantile(clean, 0.7) * 0.999
    untidy = clean.copy()
    untidy[np.flatnonzero(y == (wild > 0))[:cells]] = wild
    assert accuracy(untidy, clean, y) > 0.9


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("form", ["positive", "negative", "shifted", "signed", "zeros"])
def test_a_threshold_anywhere_in_a_heavy_tail_is_found(form, share):
    rng = np.random.default_rng(0)
    x = rng.lognormal(5, 3.5, ROWS)
    signs, present = rng.choice([-1, 1], ROWS), rng.random(ROWS) < 0.9
    x = {
        "positive": x,
        "negative": -x,
        "shifted": x + 1e9,
        "signed": x * signs,
        "zeros": x * present,
    }[form]
    assert accuracy(x, x, x > np.quantile(x, share)) > 0.93


def test_a_value_out_of_range_counts_as_one_at_its_edge():
    X = np.random.default_rng(0).normal(size=(ROWS, 2))
    preprocessor = fit(X, X[:, 1] > 0)
    far = preprocessor.transform(RawBlock(np.array([[1e9, 0], [-1e300, 0]])))
    assert np.abs(far).max() < 1.4 * np.abs(preprocessor.transform(RawBlock(X))).max()


def test_features_go_back_to_the_units_of_the_file():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(5, 2, ROWS), rng.lognormal(5, 3, ROWS)]
    numbers = fit(X, X[:, 0] > 5).numbers
    assert (numbers.bend > 0).tolist() == [False, True]
    np.testing.assert_allclose(numbers.raw(numbers.dense(X)), X, rtol=1e-4, atol=1e-4)


@given(st.lists(st.integers(-(2**33), 2**33), min_size=1))
def test_the_calendar_is_that_of_pandas(seconds):
    times = pd.to_datetime(seconds, unit="s")
    for part, expected in zip(
        CALENDAR, (times.day_of_week, times.hour, times.month - 1), strict=True
    ):
        np.testing.assert_array_equal(level_of(part, np.array(seconds, float)), expected)


@pytest.mark.parametrize("part", CALENDAR)
def test_a_date_gives_its_weekday_hour_and_month_in_later_years_too(part):
    seconds = 1.5e9 + np.random.default_rng(0).integers(1e8, size=ROWS)
    y = level_of(part, seconds) % 3 == 2
    assert accuracy(seconds, seconds + 146097 * 86400, y, "date") > 0.97


@pytest.mark.parametrize("codes", [[1, 2, 3], range(25), range(1000, 9000, 53)])
def test_a_number_that_is_a_code_gets_a_feature_for_each_value(codes):
    rng = np.random.default_rng(0)
    x = rng.choice(codes, ROWS).astype(float)
    assert accuracy(x, x, np.isin(x, codes[1::2])) > 0.97


@pytest.mark.parametrize(("values", "rate"), [(3000, 0.05), (20_000, 0.3)])
def test_a_code_may_have_mostly_rare_values_and_more_than_the_sample(values, rate, monkeypatch):
    monkeypatch.setattr("labelfront.views.summary.SAMPLE_ROWS", 8000)
    rng = np.random.default_rng(0)
    codes = rng.integers(values, size=20_000)
    y = rng.random(len(codes)) < np.where(rng.random(values) < rate, 0.8, 0.02)[codes]
    X = np.c_[codes, rng.permutation(codes)].astype(float)
    (code,) = fit(X, y).levels
    assert code.column == 0
    assert code.levels.tolist() == np.flatnonzero(np.bincount(codes) > 1).tolist()


@pytest.mark.parametrize("values", [5, 60, 500])
@pytest.mark.parametrize("noise", [0, 0.3, 100])
def test_a_whole_quantity_stays_one_feature(values, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(values, size=(ROWS, 20)).astype(float)
    assert fit(X, X[:, 0] / values + noise * rng.normal(size=ROWS) > 0.5).features == 20


def test_the_graph_gives_the_same_features():
    rng = np.random.default_rng(0)
    X = np.c_[
        1.5e9 + 3600 * rng.integers(1e5, size=ROWS) + 1800,
        rng.lognormal(5, 3.5, ROWS) * rng.choice([-1, 1], ROWS),
        rng.integers(20, size=ROWS),
    ]
    y = X[:, 2] % 2 == 0
    X[rng.random(X.shape) < 0.05] = np.nan
    preprocessor = fit(X, y, "date")
    names = [preprocessor.feature_name(j) for j in range(preprocessor.features)]
    assert {"x0: Monday", "x0: hour 23", "x0: March", "x2 = 19"} <= set(names)
    X = np.r_[X, [[0, 1e30, -5]]].astype(np.float32)
    expected = dense(preprocessor.transform(RawBlock(X.astype(float))))
    np.testing.assert_allclose(through_onnx(preprocessor.to_onnx, X), expected, atol=1e-6)
