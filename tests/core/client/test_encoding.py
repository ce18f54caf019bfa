"""Whatever the client writes, the service's reader must read as the same rows and labels."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from labelfront.client.uploads import as_file
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.read import ingest
from labelfront_runtime.errors import InputError

X = np.random.default_rng(0).normal(size=(12, 2))
Y = np.tile([[1, 0], [1, 1], [0, 0]], (4, 1))
NAMES = ["a, b", "c*"]
FRAME = pd.DataFrame(X, columns=["u", "v"], index=np.arange(12)[::-1] * 7)
TAGS = [[name for name, on in zip(NAMES, row, strict=True) if on] for row in Y]

DATA = {
    "array": X,
    "lists": X.tolist(),
    "coo": sparse.coo_matrix(X),
    "frame": FRAME,
    "numbered frame": pd.DataFrame(X),
    "arrow": pa.table({"u": X[:, 0], "v": X[:, 1]}),
    "records": FRAME.to_dict("records"),
}
LABELS = {
    "array": (Y, NAMES),
    "booleans": (Y.astype(bool).tolist(), NAMES),
    "csr": (sparse.csr_array(Y), NAMES),
    "frame": (pd.DataFrame(Y, columns=NAMES), None),
    "tags": (TAGS, None),
    "series of sets": (pd.Series(map(set, TAGS), name="tags"), None),
}


@pytest.fixture
def read(tmp_path):
    def through_a_file(data, y=None, labels=None):
        with as_file(data, y, labels) as (file, columns):
            file.seek(0)
            (tmp_path / "upload").write_bytes(file.read())
        folder = MemoryStore()
        ingest([tmp_path / "upload"], folder, labels=columns and json.dumps(columns))
        return StoredDataset(folder)

    return through_a_file


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("data", DATA)
def test_rows_and_labels_arrive(read, data, labels):
    dataset = read(DATA[data], *LABELS[labels])
    assert dataset.info.labels == NAMES
    np.testing.assert_array_equal(dataset.label_matrix().toarray(), Y)
    np.testing.assert_array_equal(sparse.csr_array(dataset.blocks[0].numbers).toarray(), X)


@pytest.mark.parametrize("data", ["array", "frame"])
@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("classes", [["cat", "dog", "eel"], [1, 2, 3]], ids=str)
def test_each_class_becomes_a_label(read, data, holder, classes):
    dataset = read(DATA[data], holder(classes * 4))
    assert dataset.info.labels == list(map(str, classes))
    np.testing.assert_array_equal(dataset.label_matrix().toarray(), np.tile(np.eye(3), (4, 1)))


@pytest.mark.parametrize("data", ["array", "frame"])
def test_a_series_of_flags_is_one_label_of_its_name(read, data):
    assert read(DATA[data], pd.Series(Y[:, 0], name="spam")).info.labels == ["spam"]


def test_a_named_index_comes_along_as_an_id(read):
    frame = FRAME.assign(y=Y[:, 0]).rename_axis("ticket")
    kinds = {column.name: column.kind for column in read(frame, labels=["y"]).info.columns}
    assert kinds == {"u": "number", "v": "number", "ticket": "id"}


@pytest.mark.parametrize(
    ("data", "y", "cause"),
    [
        (FRAME, Y[:5], "5 rows"),
        (X, Y[:5], "shape"),
        (FRAME, FRAME[["u"]], "both"),
        (FRAME.assign(mixed=[1] * 11 + ["a"]), Y, "mixed"),
        ("rows.csv", Y, "its own labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_sent_is_refused_by_name(read, data, y, cause):
    with pytest.raises(InputError, match=cause):
        read(data, y)


SETS = [{"bug"}, {"ui"}, {"bug", "ui"}] * 4
PAIRS = [[*sorted(tags), None][:2] for tags in SETS]
FORMS = {
    "joined": pd.Series(["#".join(sorted(tags)) for tags in SETS]),
    "objects": [[{"name": tag, "id": len(tag)} for tag in tags] for tags in SETS],
    "columns": pd.DataFrame(PAIRS, columns=["tag1", "tag2"]),
    "repeated header": pd.DataFrame(PAIRS, columns=["Labels"] * 2),
    "fractions": pd.DataFrame(
        [{tag: 0.2 + 0.6 * (tag in tags) for tag in ("bug", "ui")} for tags in SETS]
    ),
}


@pytest.mark.parametrize("data", ["array", "frame"])
@pytest.mark.parametrize("form", FORMS)
def test_y_takes_the_forms_that_a_file_does(read, data, form):
    dataset = read(DATA[data], FORMS[form])
    assert dataset.info.labels == ["bug", "ui"]
    assert dataset.label_matrix().toarray().tolist() == [[1, 0], [0, 1], [1, 1]] * 4


def test_a_frame_may_repeat_its_label_columns(read):
    frame = pd.concat([pd.DataFrame(X), FORMS["repeated header"]], axis=1)
    assert read(frame, labels=["Labels"]).info.label_counts == [8, 8]
