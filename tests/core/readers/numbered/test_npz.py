import io

import numpy as np
import pytest
from scipy import sparse

from tests.core.readers.files import npz, read, refusal, sparse_parts

X = np.array([[1.5, 0, 0], [0, 2, 3]])
Y = np.array([[1, 0], [1, 1]])


def saved(matrix):
    sink = io.BytesIO()
    sparse.save_npz(sink, matrix)
    return sink.getvalue()


@pytest.mark.parametrize(
    "features", [np.asfortranarray(X), X.astype(">f4")], ids=["fortran", "big-endian"]
)
def test_arrays_are_read_in_any_layout(features):
    result = read(npz(x=features, labels=Y == 1, label_names=["a", "日本語"]))
    assert (result.X.tolist(), result.tags) == (X.tolist(), [{"a"}, {"a", "日本語"}])


@pytest.mark.parametrize("build", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_what_scipy_saves_is_read(build):
    result = read(npz(X=X, Y=Y))
    assert result.predict(saved(build(X))).X.tolist() == X.tolist()
    assert read(saved(build(X)), label_file=saved(build(Y))).stored == result.stored


def test_a_vector_is_classes_or_one_label():
    assert read(npz(X=X, y=["dog", "cat"])).tags == [{"dog"}, {"cat"}]
    assert read(npz(X=X, y=[2, 0]), label_file="a\nb\nc").tags == [{"c"}, {"a"}]
    assert read(npz(X=X, y=[-1, 1])).Y == [[0], [1]]
    assert Y.tolist() == read(npz(X=X, truth=Y), "truth").Y


def test_test_labels_are_matched_by_name():
    train = read(npz(X=X, Y=Y, label_names=["a", "b"]))
    test = read(npz(X=X, Y=Y, label_names=["b", "new"]), like=train)
    assert test.tags == [{"b"}, {"b"}]
    assert "'new'" in test.warnings["unknown_labels"]
    assert read(npz(X=X, Y=Y), like=train).stored == train.stored


def test_a_table_of_the_same_width_can_be_predicted():
    assert read(npz(X=X, Y=Y)).predict("a,b,c\n1,2,3\n").X.tolist() == [[1, 2, 3]]
    assert read(npz(X=X, Y=Y)).predict("0.5,2,3\n4,5,6\n").X.tolist() == [[0.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"X": sparse.csr_matrix(X), "Y": Y}, "'X' is a pickle"),
        ({"X": X, "Y": np.array([[1], [0, 1]], object)}, "'Y' is a pickle"),
        ({"A": X, "Y": Y}, "no array X. Its arrays are 'A', 'Y'"),
        ({"X": X}, "no array Y"),
        ({"X": X, "Y": Y[:1]}, "Y has shape (1, 2), for 2 rows"),
        ({"X": X, "Y": Y * 3}, "Y holds 3"),
        ({"X": X + np.inf, "Y": Y}, "X[0, 0] is infinite"),
        (sparse_parts("X", X) | {"X_indices": [0, 1, 99], "Y": Y}, "not valid CSR"),
    ],
)
def test_a_fault_is_named(arrays, words):
    assert words in refusal(npz(**arrays)).message


def test_joined_tags_in_y_hold_for_test_rows():
    cells = ["a", "b", "c", "a b", "b c", "a b c"]
    train = read(npz(X=np.arange(12.0).reshape(6, 2), Y=np.array(cells)))
    assert train.tags == [set(cell.split()) for cell in cells]
    assert read(npz(X=np.ones((1, 2)), Y=np.array(["c a"])), like=train).tags == [{"a", "c"}]
