"""One user cannot harm another, through `labelfront api` with no runner and a cap on memory."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from labelfront_api.processes.pool import PROJECT_SLOTS
from tests.api.test_access import BLUE, RED
from tests.released import Released
from tests.services import Api, eventually, free_port, living, ok, sampling, table

MIB = 2**20
CAP = 400 * MIB
ROW = {"rows": [[1, 2, 3]]}


class ApiAlone(Api):
    """On the jobs of 0.1.0. `other` is a project that has none."""

    def __init__(self, home, prefix=(), options=()):
        self.old, self.port, self.temporary = Released(home), free_port(), home / "tmp"
        super().__init__(f"http://127.0.0.1:{self.port}", home, RED)
        self.other, self.log = Api(self.url, token=BLUE), home / "log"
        self.temporary.mkdir()
        settings = {"TOKENS": f"a:default:{RED},b:other:{BLUE}", "MAX_REQUEST_MEMORY_BYTES": CAP}
        environment = os.environ | {f"LABELFRONT_{k}": str(v) for k, v in settings.items()}
        command = [*prefix, sys.executable, "-m", "labelfront_api.cli", "api", "--home", home]
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [*command, *options, "--port", str(self.port)],
                env=environment | {"TMPDIR": str(self.temporary)},
                stderr=log,
            )
        self.predict_path = f"/v1/jobs/{self.old.id('numeric-guided')}/predict"
        eventually(lambda: self.http.post(self.predict_path, json=ROW).is_success)

    def __exit__(self, *_):
        self.http.close()
        self.other.http.close()
        with suppress(psutil.Error):
            self.process.terminate()
        self.process.wait()

    def family(self):
        return [self.process, *self.process.children(recursive=True)]

    def send(self, request):
        """The connection of a request whose answer nobody has read yet."""
        lines = [f"{request.method} {request.url.path} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in request.headers.items()]
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + request.read())
        return connection

    def post_bombs(self, stack):
        """Four uploads of 2 GB each, once unpacked. Returns the processes that are reading them."""
        header, *rows = table(rows=5).splitlines(keepends=True)
        bomb = gzip.compress(header) + gzip.compress(b"".join(rows) * 8000) * 1000
        for _ in range(4):
            form = {"files": {"file": bomb}, "data": {"labels": "y*"}}
            stack.enter_context(
                self.send(self.other.http.build_request("POST", "/v1/datasets", **form))
            )

        def readers():
            found = []
            for process in self.family()[1:]:
                with suppress(psutil.Error):
                    if any("labelfront-api-" in file.path for file in process.open_files()):
                        found.append(process)
            return len(found) == PROJECT_SLOTS and found

        return eventually(readers)

    def temporary_files(self):
        return [path for path in self.temporary.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiAlone(tmp_path_factory.mktemp("alone")) as api:
        yield api
        assert "Traceback" not in api.log.read_text()


@contextmanager
def bounded(api):
    """The API's own memory stays where it was, and all of it together stays under the caps."""

    def private(process):
        with suppress(psutil.Error):
            memory = process.memory_info()
            return memory.rss - memory.shared
        return 0

    samples = [[private(api.process)]]
    with sampling(lambda: samples.append(list(map(private, api.family()))), 0.1):
        yield
    assert max(sample[0] for sample in samples) < samples[0][0] + 64 * MIB
    assert max(map(sum, samples)) < 4 * CAP


def test_reading_stops_when_the_client_leaves_and_others_are_served_meanwhile(api):
    before = sorted(api.home.glob("storage/datasets/*"))
    with bounded(api), ExitStack() as connections:
        readers = api.post_bombs(connections)
        ok(api.http.post(api.predict_path, json=ROW))
        for project in (api, api.other):
            answer = project.post_dataset(table())
            assert (answer.status_code, answer.json()["state"]) == (201, "ready")
            project.http.delete(answer.headers["Location"]).raise_for_status()
        assert living(readers) == readers
    eventually(lambda: not living(readers) and not api.temporary_files(), seconds=30)
    assert sorted(api.home.glob("storage/datasets/*")) == before
    assert ok(api.other.http.get("/v1/datasets"))["items"] == []


def test_a_request_past_the_cap_is_refused_by_name(api):
    body = b'{"rows": [' + b"[]," * 10_000_000 + b"[]]}"
    with bounded(api):
        answer = api.http.post(api.predict_path, content=body)
    assert (answer.status_code, answer.json()["code"]) == (413, "too_much_memory")
    ok(api.http.post(api.predict_path, json=ROW))


def test_ten_large_predictions_leave_room_for_small_ones(api):
    rows = 60_000
    file = b"a,b,c\n" + b"0.123,-1.456,0.789\n" * rows

    def large():
        answer = api.http.post(api.predict_path, files={"file": file}).raise_for_status()
        return answer.content.count(b"],[")

    with bounded(api), ThreadPoolExecutor(10) as threads:
        waiting = [threads.submit(large) for _ in range(10)]
        eventually(lambda: sum(each.done() for each in waiting) or len(api.temporary_files()) > 9)
        ok(api.http.post(api.predict_path, json=ROW))
        assert sum(each.done() for each in waiting) < 8  # it has overtaken them
        assert {each.result() for each in waiting} == {3 * (rows - 1)}
    eventually(lambda: not api.temporary_files(), seconds=30)


def test_a_hundred_event_streams_are_all_told_and_can_leave_at_any_time(api):
    job = api.submit(api.old.id("numeric"))
    request = api.http.build_request("GET", f"/v1/jobs/{job}/events")
    with bounded(api), ExitStack() as stack:
        streams = [stack.enter_context(api.send(request)) for _ in range(150)]
        for stream in streams[100:]:
            stream.close()
        ok(api.http.post(api.predict_path, json=ROW))
        ok(api.http.post(f"/v1/jobs/{job}/cancel"))
        for stream in streams[:100]:
            lines = iter(stack.enter_context(stream.makefile()))
            told = (json.loads(line[5:])["state"] for line in lines if line.startswith("data:"))
            assert [next(told), next(told)] == ["queued", "cancelled"]


def test_a_child_that_dies_costs_no_later_request(api):
    for child in api.family()[2:]:
        child.kill()
        child.wait()
    ok(api.http.post(api.predict_path, json=ROW))


def test_sigterm_ends_the_reading_and_leaves_nothing(api):
    before = sorted(api.home.glob("storage/datasets/*"))
    with ExitStack() as connections:
        api.post_bombs(connections)
        events = api.http.build_request("GET", f"/v1/jobs/{api.old.interrupted}/events")
        connections.enter_context(api.send(events)).recv(1)
        family = api.family()
        api.process.terminate()
        eventually(lambda: not living(family), seconds=30)
    assert list(api.temporary.iterdir()) == []
    assert sorted(api.home.glob("storage/datasets/*")) == before


def test_several_processes_share_a_port_and_each_sees_a_change_at_once(tmp_path):
    def connection_to(process):
        other = stack.enter_context(Api(api.url, token=RED))
        other.http.get("/healthz")
        return f'process="{process}"' in other.http.get("/metrics").text and other.http

    with ApiAlone(tmp_path, options=["--api-processes", "2"]) as api, ExitStack() as stack:
        first = eventually(lambda: connection_to(0))
        api.process.suspend()  # so that only the second accepts connections
        try:
            second = eventually(lambda: connection_to(1))
        finally:
            api.process.resume()
        jobs = [api.old.id(name) for name in ("numeric-guided", "numeric-mosvm")]
        for job in jobs:
            ok(first.put("/v1/models/a", json={"job": job}))
            for _ in range(2):
                assert ok(second.post("/v1/models/a/predict", json=ROW))["job"] == job
        ok(second.post(api.predict_path, json=ROW))
        first.delete(f"/v1/jobs/{jobs[0]}").raise_for_status()
        assert second.post(api.predict_path, json=ROW).status_code == 404
        family = api.family()
    eventually(lambda: not living(family), seconds=30)
    assert list(api.temporary.iterdir()) == []


def test_deleting_frees_space_on_a_full_disk(tmp_path):
    (home := tmp_path / "home").mkdir()
    script = 'cp -a "$0" "$0.copy" && mount -t tmpfs -o size=8m none "$0" && cp -a "$0.copy/." "$0"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{script} && exec "$@"']
    if subprocess.run([*small_disk[:3], "true"], capture_output=True).returncode:
        pytest.skip("a private mount namespace cannot be made here")
    with ApiAlone(home, [*small_disk, home]) as api:
        disk = Path(f"/proc/{api.process.pid}/root{home}")
        dataset = api.dataset(table(rows=10_000))
        for path in (f"/v1/jobs/{api.old.id('numeric-mosvm')}", f"/v1/datasets/{dataset}"):
            with (disk / "ballast").open("ab") as ballast:
                ballast.write(bytes(shutil.disk_usage(disk).free))
            assert (disk / "reserved-space").exists() == ("jobs" in path)
            # SQLite first uses up the room that its log already has.
            spec = {"dataset": api.old.id("numeric")}
            answers = (api.http.post("/v1/jobs", json=spec).status_code for _ in range(1000))
            assert next(status for status in answers if status != 202) == 507
            ok(api.http.post(api.predict_path, json=ROW))
            assert api.http.delete(path).status_code == 204
            assert api.http.get(path).status_code == 404
            assert list(disk.glob(f"storage{path.removeprefix('/v1')}")) == []
