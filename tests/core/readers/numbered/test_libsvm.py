import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from labelfront.readers.compare import same_reading
from tests.core.readers.files import read, refusal


def test_every_spelling_of_a_row_is_read():
    result = read("# about\n 2:1\n0, 1 1:1\n0 2:3 1:4 # note 9:9\n1.0\tqid:3\t1:-2e-1\n\n1,1\n")
    assert result.X.tolist() == [[0, 1], [1, 0], [4, 3], [-0.2, 0], [0, 0]]
    assert result.tags == [set(), {"0", "1"}, {"0"}, {"1"}, {"1"}]
    assert "line 6" in result.warnings["empty_lines"]


def test_an_index_is_the_same_feature_in_training_and_test_data():
    train = read("0 0:1 1:1\n")
    assert not same_reading(train.info, read("0 1:1\n").info)
    assert read("0 1:1\n", like=train).X.tolist() == train.predict("1:1\n").X.tolist() == [[0, 1]]
    assert read("0 0:7 1:1\n", like=read("0 1:1 2:1\n")).X.tolist() == [[1, 0]]


def test_unseen_features_and_labels_are_left_out():
    result = read("5,9 1:1 3:2 2000000000000:4\n", like=read("2 1:1\n5 2:1\n"))
    assert (result.X.tolist(), result.Y) == ([[1, 0]], [[0, 1]])
    assert "'9'" in result.warnings["unknown_labels"]


def test_the_extreme_classification_header_sets_the_shape():
    result = read("3 5 3\n0,1 1:1\n\n 3:2\n\n")
    assert (result.X.shape, result.info.labels) == ((3, 5), ["0", "1", "2"])
    assert result.X[2].tolist() == [0, 0, 0, 2, 0]
    assert read("1 2 2\n2 1:1 2:1\n").tags == [{"2"}]


def test_signs_are_one_binary_problem():
    train = read("+1 1:2\n-1 1:3\n")
    assert (train.Y, train.warnings) == ([[1], [0]], {})
    assert read("-1 1:1\n1 1:1\n0 1:1\n", like=train).Y == [[0], [1], [0]]


def test_a_label_file_names_the_numbers():
    train = read("0 1:1\n2 1:2\n", label_file="cat\ndog\nnew york\n")
    assert (train.info.labels, train.info.label_counts) == (["cat", "dog", "new york"], [1, 0, 1])
    assert read("1 1:1\n", like=train).tags == [{"dog"}]
    assert "first line names label 0" in refusal("2 1:1\n", label_file="cat\ndog\n").message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("2 5 3\n0 1:1\n", "promises 2 rows, and the file has 1"),
        ("1 5 3\n0 1:1\n0 1:1\n", "promises 1 rows, and the file has 2"),
        ("1 5 3\n0 9:1\n", "promises 5 features"),
        ("1 5 3\n7 1:1\n", "promises 3 labels"),
        ("0 1:1\n0 2:abc\n", "Line 2: '2:abc'"),
        ("0 1:1\n0 2:\n", "Line 2: '2:'"),
        ("0 1:1\n0 2:inf\n", "Line 2: '2:inf' is not finite"),
        ("0 1:1\n0 -2:1\n", "Line 2: '-2:1'"),
        ("0 2:1 1:1 2:3\n", "'2:3' repeats"),
        ("0.5 1:1\n", "'0.5' is not a label"),
        (" 1:1\n", "No row has a label"),
        ("0 2000000000:1\n", "the limit (features) is 16,777,216"),
    ],
)
def test_a_fault_is_named(content, words):
    assert words in refusal(content).message


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    arrays(float, (12, 6), elements=st.floats(-1e300, 1e300), fill=st.just(0.0)),
    arrays(np.int8, (12, 3), elements=st.integers(0, 1)),
    st.booleans(),
)
def test_what_scikit_learn_writes_is_read_as_it_reads_it(small_pieces, X, Y, zero_based):
    X[0, [0, -1]], Y[0] = 1, 1
    X[~X.any(axis=1), 2] = 1  # scikit-learn drops a row that has nothing
    sink = io.BytesIO()
    dump_svmlight_file(X, Y, sink, multilabel=True, zero_based=zero_based)
    expected, _ = load_svmlight_file(io.BytesIO(sink.getvalue()), multilabel=True)
    result = read(sink.getvalue())
    assert np.array_equal(result.X, expected.toarray())
    assert np.array_equal(result.Y, Y)
