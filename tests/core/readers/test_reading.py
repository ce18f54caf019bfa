import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelfront.dataset.matrices import from_arrays
from labelfront_runtime.errors import InputError
from tests.core.readers.files import npz, parquet, read, refusal, sparse_parts, xlsx


def in_every_format(X, Y):
    """The files, with labels called 0, 1, … or y0, y1, …."""
    names = [f"f{i}" for i in range(X.shape[1])] + [f"y{i}" for i in range(Y.shape[1])]
    rows = [x + y for x, y in zip(X.tolist(), Y.tolist(), strict=True)]
    lines = "".join(",".join(map(repr, row)) + "\n" for row in rows)
    types = ["numeric"] * X.shape[1] + ["{0,1}"] * Y.shape[1]
    header = "".join(f"@attribute {n} {t}\n" for n, t in zip(names, types, strict=True)) + "@data\n"
    entries = [",".join(f"{i} {v!r}" for i, v in enumerate(row) if v) for row in rows]
    pairs = [" ".join(f"{i}:{v!r}" for i, v in enumerate(x, 1) if v) for x in X.tolist()]
    tags = [",".join(map(str, np.flatnonzero(y))) for y in Y]
    return {
        "csv": (",".join(names) + "\n" + lines, "y*"),
        "arff": (header + lines, "y*"),
        "sparse arff": (header + "".join(f"{{{row}}}\n" for row in entries), "y*"),
        "jsonl": ("\n".join(json.dumps(dict(zip(names, r, strict=True))) for r in rows), "y*"),
        "parquet": (parquet(dict(zip(names, [*X.T, *Y.T], strict=True))), "y*"),
        "libsvm": ("".join(f"{t} {p}\n" for t, p in zip(tags, pairs, strict=True)), None),
        "npz": (npz(X=X, Y=Y), None),
        "sparse npz": (npz(**sparse_parts("X", X), **sparse_parts("Y", Y)), None),
    }


@pytest.mark.parametrize(("rows", "density"), [(4200, 0.15), (50, 1)])
def test_every_format_gives_the_same_blocks(rows, density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < density)
    Y = (rng.random((rows, 3)) < 0.4).astype(int)
    expected = from_arrays(X, Y).folder.files
    del expected["dataset.json"]
    for format, (content, labels) in in_every_format(X, Y).items():
        assert read(content, labels).stored == expected, format


def test_rows_without_labels_or_features_are_kept_and_counted():
    X, Y = np.array([[1.5, 2], [0, 0], [3, 1], [0, 0]]), np.array([[1, 0], [0, 1], [0, 0], [0, 0]])
    for format, (content, labels) in in_every_format(X, Y).items():
        result = read(content, labels)
        assert (result.X.tolist(), result.Y) == (X.tolist(), Y.tolist()), format
        warned = result.warnings.get("unlabeled_rows", "").startswith("2 rows")
        assert warned == (format == "libsvm")  # the others say no to each label outright
        assert result.warnings["featureless_rows"].startswith("2 rows")
        assert result.predict(content).X.tolist() == X.tolist()
        ignored = read(content, labels, unlabeled_rows="ignore")
        assert ignored.Y == [[1, 0], [0, 1], [-1, -1], [-1, -1]]


def test_parts_are_one_dataset():
    result = read(["a,b,tags\n1,2,x\n", "", "a,b,tags\n", "B,tags,a\n4,y,3\n"], "tags")
    assert (result.X.tolist(), result.tags) == ([[1, 2], [3, 4]], [{"x"}, {"y"}])
    assert read(["0 1:1\n", "2 0:5\n"]).X.tolist() == [[0, 1], [5, 0]]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("a,c,y\n1,2,0\n", "In part 2 of 2: Its columns differ"),
        ("a,b,y\n1,inf,0\n", "Part 2, line 2, column 'b'"),
        ("0 1:1\n", "different formats"),
    ],
)
def test_an_error_names_the_part(second, words):
    assert words in refusal(["a,b,y\n1,2,1\n", second], "y").message


def test_the_models_import_without_numpy():
    code = (
        "import sys, labelfront.readers.options; assert not {'numpy', 'pyarrow'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


SAMPLES = [
    *in_every_format(np.array([[1.5, 0], [0, 2], [3, 4]]), np.eye(3, 2, dtype=int)).values(),
    ('id;when;n;note;y\na1;31.01.2024;1,5;"a ""b""\nc";p|q\na2;01.02.2024;2 kg;d;["p"]\n', "y"),
    ("@relation '-C 1'\n@attribute y {a,b}\n@attribute d date yy\n@data\n'a',24\n{1 '25'}\n", None),
    ("2 3 2\n0,1 qid:1 0:1 # c\n 2:1e3\n", None),
    (xlsx([["a", "y"], [1.5, "p"], [2, "q"]]), "y"),
]
BYTES = st.sampled_from([b"", *(bytes([byte]) for byte in b"\0\n\r\t \"',;:{}[]%#?\\-.09e\xff")])


@settings(max_examples=200)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), BYTES), max_size=4),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(sample, edits):
    content, labels = sample
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for share, length, replacement in edits:
        start = int(share * len(content))
        content[start : start + length] = replacement
    try:
        result = read(bytes(content), labels)
    except InputError:
        assert edits
    else:
        assert result.X.shape == (len(result.Y), result.info.reading.number_count)
        assert not np.isinf(result.X).any()
