import numpy as np
import pytest

from labelfront.dataset.matrices import from_arrays
from labelfront_runtime.rows.objects import rows_from_json
from tests.core.readers.files import npz, parquet, read, refusal, xlsx

WEIGHT = {"columns": {"w": "weight"}}
TABLE = "x,w,y\n1.5,2,1\n2.5,0,0\n3.5,0.25,1\n"
ARFF = "@attribute x real\n@attribute w real\n@attribute y {0,1}\n@data\n"


def weights(result):
    given = result.dataset.weights()
    if given is None:
        assert all(block.weights is None for block in result.blocks)
        return None
    assert given.dtype == np.float32
    np.testing.assert_array_equal(np.concatenate([b.weights for b in result.blocks]), given)
    return given.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "x;w;y\n1,5;2;1\n2,5;0;0\n3,5;0,25;1\n",
        parquet({"w": [2, 0, 0.25], "x": [1.5, 2.5, 3.5], "y": [1, 0, 1]}),
        xlsx([["x", "w", "y"], [1.5, 2, 1], [2.5, 0, 0], [3.5, 0.25, 1]]),
        '{"x":1.5,"w":2,"y":1}\n{"x":2.5,"w":0,"y":0}\n{"x":3.5,"w":0.25,"y":1}\n',
        ARFF + "{0 1.5,1 2,2 1}\n{0 2.5}\n{0 3.5,1 0.25,2 1},{7}\n",
    ],
    ids=["semicolons", "parquet", "xlsx", "jsonl", "arff"],
)
def test_weights_are_no_feature_in_any_format(content):
    result = read(content, "y", **WEIGHT)
    assert (weights(result), result.X.tolist()) == ([2, 0, 0.25], [[1.5], [2.5], [3.5]])
    assert (result.kinds["w"], result.info.features) == ("weight", 1)
    assert result.stored == read(TABLE, "y", **WEIGHT).stored


def test_weights_of_one_are_stored_as_none_and_an_empty_cell_is_one():
    ones = read("x,w,y\n1.5,1,1\n2.5,,0\n", "y", **WEIGHT)
    assert (ones.stored, weights(ones)) == (read("x,y\n1.5,1\n2.5,0\n", "y").stored, None)
    assert ones.warnings["missing_weights"].startswith("1 row with no weight")
    given = np.append(np.ones(5000), 3)
    dataset = from_arrays(given[:, None], np.ones(5001), weights=given)
    assert dataset.weights().tolist() == given.tolist()


@pytest.mark.parametrize("cell", ["-1", "inf", "1e300", "heavy"])
def test_a_bad_weight_is_refused_with_its_line(cell):
    assert "Line 6, column 'w'" in refusal(f"{TABLE}\n4.5,{cell},0\n", "y", **WEIGHT).message


def test_weights_that_cannot_serve_are_refused():
    assert "Every weight in column 'w' is 0" in str(refusal("x,w,y\n1,0,1\n5,0,0\n", "y", **WEIGHT))
    two = {"w*": "weight"}
    assert "'w', 'w2'" in refusal("x,w,w2,y\n1,1,1,1\n", "y", columns=two).message.replace(
        " and", ","
    )
    assert refusal("w,y\n1,1\n2,0\n", "y", **WEIGHT).code == "no_features"


def test_later_rows_need_no_weight():
    train = read(TABLE, "y", **WEIGHT)
    without = read("x,y\n7.5,1\n", like=train)
    assert (weights(without), without.warnings) == (None, {})
    assert weights(read("W,x,y\n0,7.5,1\n", like=train)) == [0]
    for content in ("x\n7.5\n", "w,x\nheavy,7.5\n"):
        assert train.predict(content).X.tolist() == [[7.5]]
    for row in ({"x": 7.5}, {"x": 7.5, "w": "heavy"}, [7.5]):
        assert next(rows_from_json(train.info.reading, [row])).numbers.tolist() == [[7.5]]


def test_without_a_header_the_width_must_tell_whether_there_are_weights():
    train = read("2,1.5,1,0\n3,2.5,0,1\n", "a,b", names=["w", "x", "a", "b"], **WEIGHT)
    assert read("7.5,1,0\n", like=train).X.tolist() == [[7.5]]
    train = read("2,1.5,1\n3,2.5,0\n", "a", names=["w", "x", "a"], **WEIGHT)
    assert refusal("7.5,1\n", like=train).code == "bad_row"


@pytest.mark.parametrize("name", ["sample_weight", "Row Weight", "weights", "wt", "weight"])
def test_a_name_changes_nothing_and_gets_a_warning(name):
    content = TABLE.replace("w", name, 1)
    result = read(content, "y")
    assert (result.kinds[name], weights(result)) == ("number", None)
    assert f'{{"{name}": "weight"}}' in result.warnings["weight_as_feature"]
    for kind in ("number", "weight"):
        assert "weight_as_feature" not in read(content, "y", columns={name: kind}).warnings


def test_the_weights_of_arff_are_read(small_pieces):
    result = read(ARFF + "1,1,0\n" * 99 + "2,2,1,{0.5}\n{0 3}, {2e1}\n", "y")
    assert weights(result) == [1] * 99 + [0.5, 20]
    assert "Line 5: -2 is no weight" in refusal(ARFF + "1,1,0,{-2}\n", "y").message


def test_merged_rows_have_their_mean_weight():
    rows = "".join(f"k{n},{n}.5,{w},{tag}\n" for n in range(9) for w, tag in ((1, "a"), (4, "b")))
    result = read(f"id,x,w,tag\n{rows}", "tag", **WEIGHT)
    assert weights(result) == [2.5] * 9
    assert "mean weight" in result.warnings["merged_rows"]


def test_rows_that_are_read_like_others_may_bring_weights():
    for train in (read("x,y\n1.5,1\n2.5,0\n", "y"), read(TABLE, "y", columns={"w": "ignore"})):
        later = read(TABLE, like=train, **WEIGHT)
        assert (weights(later), later.kinds["w"]) == ([2, 0, 0.25], "weight")
    assert read(TABLE, like=read(TABLE, "y"), **WEIGHT).X[:, 1].tolist() == [2, 0, 0.25]


def test_an_npz_file_has_its_weights_in_an_array():
    arrays = {"X": np.eye(3), "Y": np.eye(3)}
    assert weights(read(npz(**arrays, sample_weight=[2, 0, np.nan]))) == [2, 0, 1]
    assert "Row 2: inf" in refusal(npz(**arrays, sample_weight=[2, np.inf, 1])).message
    for wrong in ([1, 2], ["a", "b", "c"], [0, 0, 0]):
        assert refusal(npz(**arrays, sample_weight=wrong)).code == "bad_weight"
