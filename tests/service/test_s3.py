"""Storage on a real S3 server, and on a stand-in for the answers that only Amazon's gives."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import s3fs
import sqlalchemy as sa

from labelfront.dataset.store import MemoryStore
from labelfront.readers.reading import Request
from labelfront.stages.read import read_parts
from labelfront_runtime.errors import InputError
from labelfront_service import sources, tables, trash
from labelfront_service.context import open_service
from labelfront_service.errors import FileMissing, StorageRefused, Unavailable
from labelfront_service.settings import Settings
from labelfront_service.storage import Storage
from tests.servers import seaweedfs
from tests.services import eventually

FOR_EVER = 10**6  # what were taken for an outage would run into the test's timeout


@pytest.fixture
def connect(monkeypatch):
    def connect(endpoint, key):
        keys = {"ACCESS_KEY_ID": key, "SECRET_ACCESS_KEY": key, "ENDPOINT_URL": endpoint}
        others = {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
        for name, value in (keys | others | {"MAX_ATTEMPTS": "1"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        s3fs.S3FileSystem.clear_instance_cache()

    yield connect
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="module")
def server():
    with seaweedfs({"admin": ["Admin"], "reader": ["Read", "List"]}) as endpoint:
        yield endpoint


@pytest.fixture
def stored(server, connect):
    connect(server, "admin")
    storage = Storage("s3://bucket/state", FOR_EVER)

    def write():
        with suppress(StorageRefused):  # until the server has loaded its keys
            return [storage.write(f"jobs/job_1/{name}", b"content") for name in "abc"]

    eventually(write, seconds=60)
    return storage


def test_files_are_read_by_range_and_removed(stored):
    assert (stored.size("jobs/job_1/a"), stored.read("jobs/job_1/a", 3, 99)) == (7, b"tent")
    assert stored.read("jobs/job_1/a", 50, 99) == b""
    stored.write("jobs/job_10/a", b"another's")
    stored.remove("jobs/job_1")
    assert stored.sizes() == {"jobs/job_10/a": 9}
    with pytest.raises(FileMissing, match="job_1/a"):
        stored.read("jobs/job_1/a")


def test_a_refused_deletion_is_not_taken_for_done(stored, server, connect, tmp_path):
    connect(server, "reader")
    service = open_service(Settings(home=tmp_path, storage_url=stored.url))
    with service.database.write() as connection:
        trash.discard(connection, ["job_1", "job_2"], delay=-1)
    trash.sweep(service)
    with service.database.read() as connection:
        assert connection.scalars(sa.select(tables.trash.c.owner)).all() == ["job_1"]
    assert stored.read("jobs/job_1/a") == b"content"


@pytest.mark.parametrize(
    ("key", "url", "cause"),
    [("stranger", "s3://bucket/state", "InvalidAccessKeyId"), ("admin", "s3://none/a", "bucket")],
)
def test_a_source_that_is_refused_fails_at_once(stored, server, connect, tmp_path, key, url, cause):
    connect(server, key)
    service = open_service(Settings(home=tmp_path, allowed_sources=url), outage_seconds=FOR_EVER)
    with pytest.raises(InputError, match=cause):
        sources.find_parts(service, "default", url)


def test_a_folder_is_read_by_range_without_its_empty_keys(stored, tmp_path):
    for name in ("", "town=Bern/"):
        s3fs.S3FileSystem().call_s3("put_object", Bucket="bucket", Key=f"rows/{name}")
    Storage("s3://bucket/rows").write("town=Bern/part-0.csv", b"a,y\n0.5,1\n2,0\n")
    service = open_service(Settings(home=tmp_path, allowed_sources="s3://bucket/rows"))
    parts = sources.find_parts(service, "default", "s3://bucket/rows")
    info = read_parts(parts, MemoryStore(), Request(labels="y"))
    assert (len(parts), info.rows, info.reading.feature_names) == (1, 2, ["a", "town"])


@pytest.fixture
def stand_in(connect):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # which answers `Expect: 100-continue`
        status, code, seen = 200, "", None

        def answer(self):
            Handler.seen = {name.lower(): value for name, value in self.headers.items()}
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = f"<Error><Code>{self.code}</Code></Error>".encode() if self.code else b""
            self.send_response(self.status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        connect(f"http://127.0.0.1:{server.server_port}", "key")
        yield Handler
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "code", "kind", "words"),
    [
        (403, "InvalidObjectState", StorageRefused, "archived"),
        (403, "AccessDenied", StorageRefused, "AccessDenied"),
        (400, "ExpiredToken", Unavailable, "ExpiredToken"),
        (500, "InternalError", Unavailable, "InternalError"),
    ],
)
def test_only_what_can_pass_is_an_outage(stand_in, status, code, kind, words):
    stand_in.status, stand_in.code = status, code
    with pytest.raises(kind, match=words):
        Storage("s3://bucket").read("a")


def test_no_checksum_header_is_sent_unless_the_operator_asks(stand_in, monkeypatch):
    Storage("s3://bucket").write("a", b"content")
    assert [name for name in stand_in.seen if "checksum" in name or "trailer" in name] == []
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    Storage("s3://bucket").write("a", b"content")
    assert "x-amz-sdk-checksum-algorithm" in stand_in.seen
