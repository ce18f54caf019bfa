"""Real services for tests, and small datasets to give them."""

import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle, islice

import httpx
import numpy as np
import psutil

FINAL = ("succeeded", "failed", "cancelled")
_PORTS = cycle(20_000 + os.getpid() % 127 * 100 + offset for offset in range(100))


def table(rows=300, features=6, labels=3, seed=0):
    """A CSV file whose labels `y0`, `y1`, … are noisy half-spaces of its features."""
    weights = np.random.default_rng(0).normal(size=(features, labels))
    rng = np.random.default_rng([1, seed])
    x = rng.normal(size=(rows, features)).round(4)
    y = x @ weights + 0.3 * rng.normal(size=(rows, labels)) > 0.5
    header = ",".join([f"x{i}" for i in range(features)] + [f"y{i}" for i in range(labels)])
    out = io.BytesIO()
    np.savetxt(out, np.hstack([x, y]), "%g", ",", header=header, comments="")
    return out.getvalue()


def eventually(condition, seconds=240, pause=0.05):
    """The first true value of `condition()`. A refused connection counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(f"still false after {seconds} s")


@contextmanager
def sampling(sample, seconds):
    """Calls `sample()` in a thread at this interval, and once more when the block ends."""
    done = threading.Event()

    def watch():
        while not done.wait(seconds):
            sample()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        sample()


def ok(response):
    assert response.is_success, response.text
    return response.json()


class Api:
    """The HTTP API, as a program that follows the docs would use it."""

    def __init__(self, url, home=None, token=None, http=None):
        self.url, self.home = url, home
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = http or httpx.Client(base_url=url, timeout=120, trust_env=False)
        self.http.headers.update(headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def post_dataset(self, content, labels="y*", options=None, headers=None, **fields):
        fields |= {"labels": labels or "", "options": json.dumps(options or {})}
        files = {"file": ("data", content)}
        return self.http.post("/v1/datasets", files=files, data=fields, headers=headers)

    def dataset(self, content=None, **fields):
        return ok(self.post_dataset(table() if content is None else content, **fields))["id"]

    def submit(self, dataset, **spec):
        return ok(self.http.post("/v1/jobs", json={"dataset": dataset, **spec}))["id"]

    def job(self, id):
        return ok(self.http.get(f"/v1/jobs/{id}"))

    def wait(self, id, until=lambda job: job["state"] in FINAL):
        return eventually(lambda: until(job := self.job(id)) and job)

    def train(self, dataset, **spec):
        job = self.wait(self.submit(dataset, **spec))
        assert job["state"] == "succeeded", job["error"]
        return job

    def labels(self, id):
        return ok(self.http.get(f"/v1/jobs/{id}/labels?limit=1000"))["items"]

    def artifact(self, id, name):
        return self.http.get(f"/v1/jobs/{id}/artifacts/{name}").raise_for_status().content

    def scores(self, id, content):
        """Each label's scores for the rows of a file."""
        answer = ok(self.http.post(f"/v1/jobs/{id}/predict", files={"file": ("rows", content)}))
        return dict(zip(answer["labels"], np.transpose(answer["scores"]).tolist(), strict=True))

    def wait_until_ready(self):
        eventually(lambda: self.http.get("/readyz").is_success, pause=0.25)


def titled_job(api, labels=3):
    """A job whose label `p1` goes with the word `w1`, and so on. Also its dataset and its file."""
    rng = np.random.default_rng(0)
    lines = ["text,tags"]
    for row in range(90 + 4 * labels):
        tags = rng.choice(labels, 1 + row % 2, replace=False)
        words = [f"w{tag}" for tag in (tags if row % 30 else (tags + 1) % labels)]
        words += [f"filler{number}" for number in rng.integers(20, size=5)]
        lines.append(f'{" ".join(words)},"{",".join(f"p{tag}" for tag in tags)}"')
    rows = "\n".join(lines).encode()
    vocabulary = 'id,name,synonyms\np0,"=Cats, <b>big</b>",kitten|tomcat\np1,Äpfel,\n'.encode()
    files = {"file": rows, "label_file": vocabulary}
    dataset = ok(api.http.post("/v1/datasets", files=files, data={"labels": "tags"}))
    return api.train(dataset["id"], params={"views": ["linear"]})["id"], dataset, rows


def free_port():
    """A port that stays free until a server takes it, and while that server restarts.

    The system may give one from 32768 on to any new socket, and Ray opens hundreds. So each process
    of a test run goes round a range of its own below those.
    """
    for port in islice(_PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("none of this process's ports is free")


class Serve(Api):
    """`labelfront serve` as a process that a test may hurt and start again."""

    def __init__(self, home, workers=2, prefix=(), **settings):
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}", home)
        self._command = [*prefix, sys.executable, "-m", "labelfront_api.cli", "serve"]
        self._command += ["--port", str(port), "--home", str(home)]
        self.workers = workers
        self.settings = {f"LABELFRONT_{k.upper()}": str(v) for k, v in settings.items()}
        self.process = None

    def start(self):
        with (self.home / "service.log").open("a") as log:
            command = [*self._command, "--workers", str(self.workers)]
            self.process = subprocess.Popen(
                command, env=os.environ | self.settings, stdout=log, stderr=log
            )

    def family(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def find(self, text):
        """Its processes that have `text` in their command line."""
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if text in " ".join(process.cmdline()[:4]):
                    found.append(process)
        return found


@contextmanager
def serving(home, **options):
    with Serve(home, **options) as service:
        service.start()
        try:
            service.wait_until_ready()
            yield service
        finally:
            service.process.terminate()
            service.process.wait()


def living(processes):
    def lives(process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]
