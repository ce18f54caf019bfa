"""The client against a scripted server on loopback, which fails as the real one seldom does."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from labelfront import Client
from labelfront.client import ApiError, ClientError, JobFailed, Unreachable

DROP = None


def reply(body, status=200, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return status, {"Content-Length": len(content), **headers}, content


def problem(status, code):
    body = {"code": code, "detail": f"because of {code}"}
    return reply(body, status, **{"Content-Type": "application/problem+json"})


def listing(name, content):
    sha256 = hashlib.sha256(content).hexdigest()
    return reply({"items": [{"name": name, "size": len(content), "sha256": sha256}], "next": None})


def job(state, done=0, error=None):
    progress = {"labels_done": done, "labels_total": 2}
    return reply({"id": "job_1", "state": state, "progress": progress, "error": error})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        if answer := self.server.script.pop(0):
            self.send_response(answer[0])
            for name, value in answer[1].items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer[2])

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.seen = []
        with Client(f"127.0.0.1:{server.server_port}", "secret") as client:

            def play(*script):
                server.script = list(script)
                return client, server.seen

            yield play
        server.shutdown()


def test_an_upload_is_retried_whole_under_one_key_and_followed_until_read(scripted, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,0\n")
    states = [reply({"id": "ds_1", "state": state}) for state in ("reading", "reading", "ready")]
    client, seen = scripted(problem(503, "unavailable"), DROP, *states, job("queued"))
    dataset = client.upload(tmp_path / "rows.csv", labels="y")
    client.submit(dataset)
    assert dataset["state"] == "ready"
    assert all(b"x,y\n1,0\n" in request.body for request in seen[:3])
    keys = [request.headers["Idempotency-Key"] for request in seen if request.command == "POST"]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert {request.headers["Authorization"] for request in seen} == {"Bearer secret"}


def test_a_dataset_that_fails_in_the_background_raises_its_cause(scripted):
    failed = {"id": "ds_1", "state": "failed", "error": {"code": "bad", "message": "Line 7."}}
    client, seen = scripted(reply({"id": "ds_1", "state": "reading"}, 202), reply(failed))
    with pytest.raises(ApiError, match="Line 7"):
        client.upload("s3://bucket/rows")
    assert b'name="url"' in seen[0].body


def test_a_refusal_is_not_retried(scripted):
    client, seen = scripted(problem(422, "unknown_label"))
    with pytest.raises(ApiError, match="because of unknown_label") as raised:
        client.submit("ds_1")
    assert (raised.value.status, raised.value.code, len(seen)) == (422, "unknown_label", 1)


def test_a_broken_download_resumes(scripted, tmp_path):
    cut = (200, {"Content-Length": 10}, b"0123")
    client, seen = scripted(listing("model", b"0123456789"), cut, reply(b"456789", 206))
    assert client.download("job_1", tmp_path)["model"].read_bytes() == b"0123456789"
    assert seen[-1].headers["Range"] == "bytes=4-"


def test_a_damaged_download_replaces_nothing(scripted, tmp_path):
    (tmp_path / "model").write_text("old")
    client, _ = scripted(listing("model", b"right"), reply(b"wrong"))
    with pytest.raises(ClientError, match="SHA-256"):
        client.download("job_1", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_artifact_stays_inside_its_folder(scripted, tmp_path):
    client, _ = scripted(listing("../model", b"x"))
    with pytest.raises(ClientError, match="no file name"):
        client.download("job_1", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_lists_follow_their_cursor(scripted):
    client, seen = scripted(reply({"items": [1], "next": "c"}), reply({"items": [2], "next": None}))
    assert list(client.jobs(state="failed")) == [1, 2]
    assert seen[1].path == "/v1/jobs?state=failed&cursor=c"


def test_waiting_shows_progress_outlasts_an_outage_and_raises_a_failure(scripted, capsys):
    error = {"code": "label_failed", "message": "'a' ran out of memory"}
    client, _ = scripted(job("running"), DROP, job("running", 1), job("failed", 1, error))
    with pytest.raises(JobFailed, match="ran out of memory"):
        client.wait("job_1")
    assert "Training: 1 of 2 labels, about 0:00:0" in capsys.readouterr().err


def test_waiting_can_time_out(scripted):
    client, _ = scripted(job("queued"))
    with pytest.raises(TimeoutError, match="queued"):
        client.wait("job_1", timeout=0)


def test_some_other_server_is_named_as_such(scripted):
    client, _ = scripted(reply(b"<html>"))
    with pytest.raises(Unreachable, match="no Labelfront service"):
        client.job("job_1")


def test_a_closed_port_is_reported():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{unused.getsockname()[1]}", retry_seconds=0)
        with pytest.raises(Unreachable, match="No service answers"):
            client.job("job_1")
