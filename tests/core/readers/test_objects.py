import numpy as np
import pyarrow as pa
import pytest

from labelfront_runtime.errors import InputError
from labelfront_runtime.rows.objects import rows_from_json, rows_from_table
from tests.core.readers.files import Rows, read

NAMED = "id,size,colour,y\na1,1.5,red,1\na2,2.5,blue,0\na3,1,red,0\n"


def from_json(training, rows, labels="y"):
    return Rows(list(rows_from_json(read(training, labels).info.reading, rows)))


def test_objects_are_read_by_name():
    rows = from_json(
        NAMED,
        [{"colour": "Red", "size": "3", "id": 7, "y": "?!"}, {"size": None, "more": [1]}, {}],
    )
    np.testing.assert_equal(rows.X, [[3], [np.nan], [np.nan]])
    assert rows.strings("colour") == ["red", None, None]
    assert rows.strings("id") == ["7", None, None]


def test_lists_are_the_features_in_order():
    rows = from_json(NAMED, [[4, "green"]])
    assert (rows.X.tolist(), rows.strings("colour"), rows.blocks[0].ids) == ([[4]], ["green"], {})


def test_a_string_is_the_only_feature():
    training = "text,y\nthis one is quite good,1\nthat one is very bad,0\n"
    assert from_json(training, ["12", "so good"]).strings("text") == ["12", "so good"]


def test_numbered_features_keep_the_files_indices():
    rows = from_json("0 1:1 3:1\n", [{"3": 5, "1": 2, "9": 1}, [1, 0, 3], {}], None)
    assert rows.X.tolist() == [[2, 0, 5], [1, 0, 3], [0, 0, 0]]


def test_an_arrow_table_is_read_by_name():
    table = pa.table({"colour": pa.array(["blue"]).dictionary_encode(), "size": [2]})
    rows = Rows(list(rows_from_table(read(NAMED, "y").info.reading, table)))
    assert (rows.X.tolist(), rows.strings("colour")) == ([[2]], ["blue"])


@pytest.mark.parametrize(
    ("training", "rows", "words"),
    [
        (NAMED, [{"size": 1}], "lacks 1 feature column .* 'colour'"),
        (NAMED, [{"size": "no", "colour": "red"}], "Column 'size': 'no' is not a number"),
        (NAMED, [[1, "red"], [10**400, "red"]], "Row 2, column 'size'"),
        (NAMED, [[1]], "The row has 1 value, for 2 features"),
        ("0 1:1\n", [{"size": 1}], "'size' is no index"),
        ("0 1:1\n", [[[1]]], "not a finite number"),
    ],
)
def test_bad_rows_are_refused(training, rows, words):
    with pytest.raises(InputError, match=words):
        from_json(training, rows, "y" if training == NAMED else None)
