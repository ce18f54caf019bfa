import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.stored import StoredDataset
from labelfront_runtime import block as blocks
from labelfront_runtime.block import RawBlock, unknown_in
from labelfront_runtime.errors import InputError
from tests.core.readers.files import dense, read


def test_arrays_come_back_in_blocks_of_4096_rows():
    X = np.random.default_rng(0).normal(size=(9000, 3))
    Y = np.where(X[:, :2] > 2, np.nan, X[:, :2] > 0)
    dataset = from_arrays(X, Y, ["a", "b"])
    assert dataset.info.block_rows == [4096, 4096, 808]
    assert np.array_equal(np.vstack([block.numbers for block in dataset.blocks]), X)
    assert np.array_equal(dataset.label_matrix().toarray(), np.nan_to_num(Y, nan=-1))
    assert dataset.info.label_counts == (Y == 1).sum(axis=0).tolist()
    assert dataset.info.label_missing == np.isnan(Y).sum(axis=0).tolist()
    assert np.array_equal(dataset.key("2"), X[:, 2])


@given(st.integers(0, 99), st.floats(0, 1), st.lists(st.integers(0, 60), max_size=5))
def test_blocks_depend_on_the_values_alone(seed, density, cuts):
    X = sparse.random_array((60, 9), density=density, rng=seed, format="csr")
    edges = sorted([0, *cuts, 60])
    parts = [X[a:b] if a % 2 else X[a:b].toarray() for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ROWS", 16)
        patch.setattr(blocks, "BLOCK_CELLS", 50)
        whole = list(blocks.cut_blocks([RawBlock(X)]))
        pieces = list(blocks.cut_blocks(map(RawBlock, parts)))
    assert [(b.rows, type(b.numbers)) for b in whole] == [(b.rows, type(b.numbers)) for b in pieces]
    assert np.array_equal(np.vstack([dense(b.numbers) for b in pieces]), X.toarray())
    assert all(b.rows == 16 or b.cells()[:-1].sum() < 50 <= b.cells().sum() for b in whole[:-1])


def test_a_rows_hash_is_the_same_in_a_dense_and_a_sparse_block():
    row = [[0, 1.5, np.nan, -0.0]]
    among_zeros = from_arrays(np.vstack([row, np.zeros((20, 4))]))
    among_others = from_arrays(np.vstack([row, [[1.5, 0, np.nan, 0]], np.ones((20, 4))]))
    assert sparse.issparse(among_zeros.blocks[0].numbers)
    assert among_zeros.row_hashes()[0] == among_others.row_hashes()[0]
    assert among_others.row_hashes()[0] != among_others.row_hashes()[1]


def test_row_hashes_follow_features_and_not_ids_or_labels():
    hashes = read("id,c,y\na1,red,1\na2,red,0\na3,blue,1\n", "y").dataset.row_hashes()
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_newer_format_is_refused():
    folder = from_arrays(np.eye(2)).folder
    info = json.loads(folder.read("dataset.json")) | {"format_version": 99}
    folder.write("dataset.json", json.dumps(info).encode())
    with pytest.raises(InputError, match="format 99"):
        StoredDataset(folder).label_matrix()


@pytest.mark.parametrize(
    ("X", "Y", "words"),
    [
        ([[1, np.inf]], None, r"X\[0, 1\] is infinite"),
        ([1, 2], None, "rows and columns"),
        ([["a"]], None, "must hold numbers"),
        ([[1]], [[2]], "holds 2"),
        ([[1]], [[1], [0]], "Y has shape"),
    ],
)
def test_bad_arrays_are_refused(X, Y, words):
    with pytest.raises(InputError, match=words):
        from_arrays(X, Y)


def overwritten(content, start):
    return content[:start] + bytes(range(256)) * 2 + content[start + 512 :]


@pytest.mark.parametrize("name", ["block-000000.arrow", "labels-000000.arrow", "dataset.json"])
def test_a_damaged_file_is_named(name):
    rng = np.random.default_rng(0)
    folder = from_arrays(rng.normal(size=(300, 3)), rng.random((300, 2)) < 0.5).folder
    whole = folder.files.pop(name)
    for content in (None, b"", whole[:-9], overwritten(whole, 0), overwritten(whole, 100)):
        if content is not None:
            folder.write(name, content)
        with pytest.raises(Damaged) as caught:
            StoredDataset(folder).block(0)
        assert (caught.value.folder, caught.value.name) == (folder, name)


def test_damage_to_a_block_of_format_1_never_leads_out_of_bounds():
    X = sparse.random_array((300, 50), density=0.1, rng=0)
    folder = from_arrays(X, np.ones(300)).folder
    info = json.loads(folder.read("dataset.json")) | {"format_version": 1}
    folder.write("dataset.json", json.dumps(info).encode())
    bare = folder.read("block-000000.arrow")[8:]
    folder.write("block-000000.arrow", bare)
    assert np.array_equal(StoredDataset(folder).block(0).numbers.toarray(), X.toarray())
    named = 0
    for start in range(0, len(bare), 300):
        folder.write("block-000000.arrow", overwritten(bare, start))
        try:
            StoredDataset(folder).block(0).numbers.check_format()
        except Damaged:
            named += 1
    assert named > 20


def test_a_row_of_unknown_labels_takes_one_bit():
    Y = np.full((200, 3000), -1, np.int8)
    Y[0], Y[1, 5] = 0, 1
    dataset = from_arrays(np.ones((200, 1)), Y)
    assert dataset.info.stored_bytes < 25_000
    block = dataset.block(0)
    assert np.array_equal(unknown_in(block.labels, block.unknown).toarray(), Y)
    assert block.labels[np.flatnonzero(block.unknown)].nnz == 0 < block.unknown.sum()
    assert dataset.info.label_missing == (Y < 0).sum(axis=0).tolist()
    assert from_arrays(np.ones((9, 1)), Y[-9:]).block(0).labels is None
