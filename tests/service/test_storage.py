import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront_service import storage
from labelfront_service.errors import DiskFull, Unavailable
from labelfront_service.storage import Storage


@given(content=st.binary(max_size=50), ends=st.tuples(st.integers(0, 50), st.integers(0, 50)))
def test_any_range_reads_back(tmp_path_factory, content, ends):
    blobs = Storage(str(tmp_path_factory.getbasetemp() / "ranges"))
    blobs.write("a/b", content)
    start, end = sorted(min(end, len(content)) for end in ends)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "CHUNK_BYTES", 7)
        assert b"".join(blobs.chunks("a/b", start, end)) == content[start:end]


def failing(monkeypatch, number, times):
    real, left = os.fsync, [times]

    def fsync(descriptor):
        left[0] -= 1
        if left[0] >= 0:
            raise OSError(number, os.strerror(number))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    failing(monkeypatch, errno.ENOSPC, 1)
    with pytest.raises(DiskFull):
        Storage(str(tmp_path), outage_seconds=60).write("a", b"content")
    assert list(tmp_path.iterdir()) == []


def test_an_outage_is_waited_out_only_if_asked(tmp_path, monkeypatch):
    failing(monkeypatch, errno.EIO, 3)
    with pytest.raises(Unavailable):
        Storage(str(tmp_path)).write("a", b"content")
    Storage(str(tmp_path), outage_seconds=60).write("a", b"content")
    assert (tmp_path / "a").read_bytes() == b"content"


def test_a_home_with_glob_characters_is_taken_literally(tmp_path):
    blobs = Storage(str(tmp_path / "run[1]*"))
    blobs.write("job/a", b"content")
    blobs.remove("job")
    assert blobs.sizes() == {}


def test_a_folder_is_gone_when_either_of_two_removals_returns(tmp_path):
    blobs = Storage(str(tmp_path))

    def remove_and_look(_):
        blobs.remove("job")
        return (tmp_path / "job").exists()

    for _ in range(5):
        for number in range(300):
            file = tmp_path / "job" / str(number % 3) / str(number)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        with ThreadPoolExecutor(2) as threads:
            assert not any(threads.map(remove_and_look, range(2)))
