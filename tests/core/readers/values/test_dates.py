from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelfront_runtime.errors import InputError
from labelfront_runtime.values.dates import parse_dates
from tests.core.readers.files import one_column, read


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m-%d-%y"]
DAYS += ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"]
TIMES = ["", " %H:%M", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S.%f+05:30", " %H:%M -0800"]


@settings(max_examples=10)
@given(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), st.sampled_from(TIMES))
def test_dates_are_read_as_strptime_reads_them(moment, time):
    for day in DAYS:
        text = moment.strftime(day + time)
        expected = datetime.strptime(
            text, day + time.replace("+05:30", "%z").replace("-0800", "%z")
        )
        expected = expected.replace(tzinfo=expected.tzinfo or UTC).timestamp()
        found = parse_dates(pa.array([text])).values("mdy" if day.startswith("%m") else "dmy")
        assert found[0] == pytest.approx(expected, abs=1e-5, rel=0), text


def test_the_whole_column_decides_the_order(small_pieces):
    assert one_column(["01/02/2024"] * 60 + ["13/02/2024"]).column("v")[0] == seconds(2024, 2, 1)
    trained = one_column(["01/02/2024", "02/13/2024"])
    assert trained.column("v")[0] == seconds(2024, 1, 2)
    assert trained.predict("v,other\n03/04/2024,1\n").X[0, 0] == seconds(2024, 3, 4)


def test_an_ambiguous_order_needs_the_option():
    with pytest.raises(InputError, match=r"Line 2, column 'v'.*`date_order`"):
        one_column(["01/02/2024", "03/04/2024"])
    assert one_column(["01/02/2024"], date_order="dmy").column("v") == [seconds(2024, 2, 1)]
    with pytest.raises(InputError, match="with the day first"):
        one_column(["01/31/2024"], date_order="dmy")


@pytest.mark.parametrize("stray", ["soon", "2024-02-30", "2024-13-01"])
def test_a_stray_cell_is_an_error(stray):
    with pytest.raises(InputError, match="Line 4, column 'v'"):
        one_column(["2024-01-01", "2024-01-02", stray])


def test_numbers_in_a_date_column():
    cells = ["45322", "20240131", "1706659200", "1706659200000"]
    assert one_column(cells, columns={"v": "date"}).column("v") == [seconds(2024, 1, 31)] * 4
    assert one_column(cells[:1], "order date").kinds["order date"] == "date"
    assert one_column(cells[:1], "salary").kinds["salary"] == "number"


@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        (" GMT+1", 1),
        (" GMT-8", -8),
        (" UTC+5:30", 5.5),
        ("+0530", 5.5),
        (" +530", 5.5),
        (" GMT-0500 (Eastern Standard Time)", -5),
        ("+01:00[Europe/Zurich]", 1),
        (" CEST", 0),
    ],
)
def test_times_are_on_the_clock_of_the_training_datas_zone(zone, hours):
    trained = one_column([f"2024/06/07 9:30:00 p.m.{zone}"])
    assert trained.column("v") == [seconds(2024, 6, 7, 21, 30)]
    noon = seconds(2024, 6, 8, 12)
    later = trained.predict("v,other\n2024-06-08T12:00Z,1\n2024-06-08 12:00,1\n")
    assert later.X[:, 0].tolist() == [noon + 3600 * hours, noon]


def test_a_zone_is_the_same_in_csv_and_parquet():
    times = pd.date_range("2024-03-31", periods=4, freq="D", tz="Europe/Zurich")
    frame = pd.DataFrame({"v": times, "y": [0, 1, 1, 0]})
    as_text = read(frame.to_csv(index=False), "y")
    assert as_text.stored == read(frame.to_parquet(), "y").stored
    assert as_text.column("v")[-1] == seconds(2024, 4, 3)


@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_that_may_be_first_needs_the_option(mark):
    days = pd.date_range("2023-11-02", periods=30, freq="9D")
    expected = [day.timestamp() for day in days]
    assert one_column(days.strftime(f"%d{mark}%m{mark}%y")).column("v") == expected
    cells = days.strftime(f"%y{mark}%m{mark}%d")
    with pytest.raises(InputError, match="order of the dates in column 'v'") as caught:
        one_column(cells)
    trained = one_column(cells, **caught.value.readings[-1].options)
    assert trained.column("v") == expected
    assert trained.predict(f"v,other\n{cells[3]},1\n").X[0, 0] == expected[3]
    assert one_column(["98-03-15", "01-02-03"]).column("v")[1] == seconds(2001, 2, 3)
