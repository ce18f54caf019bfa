"""A refusal of rows in memory speaks of what the caller gave, and its advice works."""

import pandas as pd
import pytest

from labelfront import load_model
from labelfront_runtime.errors import InputError
from tests.core.jobs import read_csv, run_job, tickets
from tests.core.model.test_explanations import TICKET


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    whole_numbers = tickets(100).assign(size=range(100, 0, -1))
    run_job(folder, read_csv(folder / "in.csv", whole_numbers, columns={"size": "number"}))
    return load_model(folder)


def refusal(model, rows):
    with pytest.raises(InputError) as raised:
        model.predict(rows)
    return raised.value


@pytest.mark.parametrize(
    ("row", "start"),
    [
        ({"body": "late"}, "The row lacks"),
        ([1, 2], "The row has 2 values"),
        (TICKET | {"size": "big"}, "Column 'size': 'big' is not a number, as the column's train"),
        (TICKET | {"opened": "soon"}, "Column 'opened': 'soon' is not a date"),
        (TICKET | {"opened": "01/02/2024"}, "Column 'opened': '01/02/2024' is ambiguous"),
        (TICKET | {"batch": "1,234"}, "Column 'batch': '1,234' is ambiguous"),
    ],
)
def test_one_row_has_no_file_no_number_and_no_options(model, row, start):
    message = refusal(model, [row]).message
    assert message.startswith(start)
    assert not any(word in message for word in ("file", "Line", "Row 1", "option", "other", "`"))


def test_several_rows_are_numbered_and_can_be_read_another_way(model):
    assert refusal(model, [{"body": "a"}] * 2).message.startswith("Every row lacks")
    assert refusal(model, pd.DataFrame({"body": ["a"]})).message.startswith("The table lacks")
    rows = [TICKET, TICKET | {"opened": "01/02/2024"}]
    error = refusal(model, rows)
    assert error.message.startswith("Row 2, column 'opened'")
    assert "`date_order` to the model's `reading`" in error.message
    assert len(model.reading(**error.readings[0].options).predict(rows)) == 2


def test_both_spellings_that_are_advised_are_taken(model):
    assert "Write it as 1234 or 1,2340." in refusal(model, TICKET | {"batch": "1,234"}).message
    for advised, number in (("1234", 1234), ("1,2340", 1.234)):
        given, meant = (next(iter(model.blocks(TICKET | {"batch": x}))) for x in (advised, number))
        assert given.numbers.tolist() == meant.numbers.tolist()
