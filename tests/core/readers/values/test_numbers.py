import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront_runtime.errors import InputError
from labelfront_runtime.values.numbers import parse_numbers
from tests.core.readers.files import one_column, read, refusal


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234", "2"], [1.5, 1234, 2]),
        (["1.5", "1,234", "1.234"], [1.5, 1234, 1.234]),
        (["1,234,567", "1,234", "12,34,567"], [1234567, 1234, 1234567]),
        (["1\u202f234,5", "1’234", ",5"], [1234.5, 1234, 0.5]),
        (["(3.5)", "4-", "−5", "+6", "１２", "1E3"], [-3.5, -4, -5, 6, 12, 1000]),
        (["$1,200.50", "-$3", "7"], [1200.5, -3, 7]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["12%", "3,5 %"], [12, 3.5]),
        (["1:30", "0:07"], [5400, 420]),
        (["True", "FALSE", " true "], [1, 0, 1]),
        (["1", "?", "", "NA", "n/a", "null", "NaN", "#N/A", "-", "None"], [1] + [None] * 9),
    ],
)
def test_spellings(cells, values):
    assert one_column(cells).column("v") == values


@pytest.mark.parametrize(
    "stray", ["abc", "inf", "-Infinity", "1e999", "#3", "5 kg", "<3", "no", "true", "1.2.3"]
)
@pytest.mark.parametrize("place", [0, 9])
def test_a_stray_cell_is_an_error_with_its_line_and_column(stray, place):
    cells = ["1.5", "7", "3"] * 3
    with pytest.raises(InputError, match=f"Line {place + 2}, column 'v'"):
        one_column([*cells[:place], stray, *cells[place:]])


def test_a_late_stray_does_not_change_the_kind(small_pieces):
    with pytest.raises(InputError, match="Line 502, column 'v': 'oops'"):
        one_column(["1.5"] * 500 + ["oops"])


def test_numbers_among_many_placeholders_stay_numbers():
    cells = [f"{i}.5" for i in range(12)] + ["unknown"] * 100
    with pytest.raises(InputError, match="option `missing`"):
        one_column(cells)
    assert one_column(cells, missing=["unknown", "0.5"]).column("v")[:13] == [
        None,
        *map(float, cells[1:12]),
        None,
    ]


def test_missing_values_are_counted():
    assert "2 missing values" in one_column(["1", "?", ""]).warnings["missing_values"]


@pytest.mark.parametrize("content", ["n;y\n1.234;1\n12;0\n", 'n,y\n"1,234",1\n12,0\n'])
def test_an_ambiguous_mark_needs_the_option(content):
    assert "Line 2, column 'n'" in (message := refusal(content, "y").message)
    assert "`decimal`" in message
    assert {read(content, "y", decimal=mark).X[0, 0] for mark in ".,"} == {1.234, 1234}


def test_other_columns_or_late_rows_or_the_training_data_settle_the_mark(small_pieces):
    trained = read("n;m;y\n1.234;2,5;1\n", "y")
    assert trained.X.tolist() == [[1234, 2.5]]
    assert trained.predict("n;m\n2.000;1,234\n").X.tolist() == [[2000, 1.234]]
    assert trained.predict("n,m\n2.000,1.234\n").X.tolist() == [[2000, 1.234]]
    assert read("n;y\n" + "1.234;1\n" * 200 + "2,5;0\n", "y").X[0, 0] == 1234


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_a_formatted_number_is_read_back(number, marks):
    text = f"{number:,}".translate(str.maketrans(",.", marks))
    assert parse_numbers(pa.array([text])).values(None)[0] == float(number)
