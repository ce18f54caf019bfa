import numpy as np
import pytest

from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.restoring import restore
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.read import ingest
from labelfront.task_cache import caching_in
from labelfront_runtime.errors import InputError
from tests.released import RELEASES

X = np.arange(12.0).reshape(6, 2)
Y = X[:, :1] > 4
BLOCK, LABELS, INFO = "block-000000.arrow", "labels-000000.arrow", "dataset.json"


@pytest.mark.parametrize("lost", [[BLOCK], [LABELS], [INFO], [BLOCK, LABELS, INFO]])
def test_lost_files_come_back(lost):
    dataset, again = from_arrays(X, Y), from_arrays(X, Y).folder
    info = dataset.info
    dataset.folder.files.update(dict.fromkeys(lost, b"noise"))
    restore(info, dataset.folder, again)
    assert dataset.folder.files == again.files


def test_a_worker_mends_one_dataset_after_another_from_the_same_scratch_folder():
    scratch = MemoryStore()
    with caching_in({}):
        for rows in (6, 4):
            dataset = from_arrays(X[:rows], Y[:rows])
            info = dataset.info
            scratch.files.update(dataset.folder.files)
            del dataset.folder.files[INFO]
            restore(info, dataset.folder, scratch)
            assert dataset.folder.files == scratch.files


@pytest.mark.parametrize("lost", [BLOCK, LABELS])
@pytest.mark.parametrize(("x", "y"), [(X * 1000, Y), (X, X[:, :1] > 0)])
def test_data_that_is_now_read_differently_replaces_nothing(lost, x, y):
    dataset = from_arrays(X, Y)
    del dataset.folder.files[lost]
    with pytest.raises(InputError, match="read differently"):
        restore(dataset.info, dataset.folder, from_arrays(x, y).folder)
    assert lost not in dataset.folder.files


@pytest.mark.parametrize("lost", [BLOCK, LABELS])
@pytest.mark.parametrize("release", RELEASES)
def test_an_earlier_releases_dataset_is_mended(stored_by, release, lost):
    released = stored_by(release)
    files = {file.name: file.read_bytes() for file in released.blocks("numeric").iterdir()}
    whole, mended = StoredDataset(MemoryStore(files)), MemoryStore(files | {lost: b""})
    ingest([released.file("numeric")], again := MemoryStore(), labels="y*")
    restore(whole.info, mended, again)
    np.testing.assert_array_equal(StoredDataset(mended).block(0).numbers, whole.block(0).numbers)
    assert (StoredDataset(mended).label_matrix() != whole.label_matrix()).nnz == 0
