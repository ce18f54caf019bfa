"""`train` without a URL."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from labelfront_api.cli import local_client
from labelfront_service.errors import Unavailable
from labelfront_service.runner import in_process
from tests.services import table

TRAIN = ["train", "train.csv", "--labels", "y*"]


def results(folder):
    """Each file's bytes, and of those that name the job, what does not hang on ids and times."""
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    job = json.loads(files["job.json"])
    for key in ("id", "created_at", "started_at", "finished_at", "sha256"):
        del job[key]
    del job["spec"]["dataset"], job["spec"]["test_dataset"]
    return files | {"job.json": job, "report.html": files["report.html"].count(b"<")}


@pytest.mark.parametrize(
    "more", [["--test", "test.csv"], ["test.csv", "--method", "mo-svm", "--only", "y1"]]
)
def test_the_results_are_those_of_a_service(cli, service, more):
    here = cli(*TRAIN, *more, "--workers", 2, "--out", "here")
    there = cli(*TRAIN, *more, "--url", service.url, "--out", "there")
    assert (here.code, there.code) == (0, 0)
    assert "Starting" not in here.err
    assert results("here") == results("there")
    assert here.out.replace("/here", "/there").splitlines()[1:] == there.out.splitlines()[1:]


def test_a_small_job_loads_no_server_and_ignores_another_services_settings(tmp_path):
    (tmp_path / "train.csv").write_bytes(table())
    script = """
import atexit, sys
from labelfront_api.cli import main
atexit.register(lambda: print({"fastapi", "ray", "sklearn", "pandas"} & set(sys.modules)))
main()
"""
    other = {"HOME": "other", "DATABASE_URL": "sqlite:///other.db", "STORAGE_URL": "other"}
    other |= {"URL": "", "TOKEN": "short"}
    shown = subprocess.check_output(
        [sys.executable, "-c", script, *TRAIN, "--out", "out"],
        cwd=tmp_path,
        env=os.environ | {f"LABELFRONT_{name}": value for name, value in other.items()},
    )
    assert shown.endswith(b"set()\n")
    assert sorted(os.listdir(tmp_path)) == ["out", "train.csv"]


def test_a_pipe_is_read_and_a_bad_test_file_is_named(cli):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[table()], daemon=True).start()
    Path("narrow.csv").write_text("x0,y0,y1,y2\n1,0,1,0\n")
    ended = cli("train", "pipe", "--labels", "y*", "--test", "narrow.csv", "--out", "out")
    assert (ended.code, Path("out").exists()) == (2, False)
    assert "Read pipe: " in ended.err
    assert "Error: narrow.csv: " in ended.err


def test_workers_read_and_train_what_is_large(cli, monkeypatch):
    assert "Starting" not in cli(*TRAIN, "--test", "test.csv", "--out", "small").err
    monkeypatch.setattr(local_client, "SMALL_FILE_BYTES", 100)
    assert "Starting" in cli(*TRAIN, "--test", "test.csv", "--workers", 1, "--out", "large").err
    assert results("large") == results("small")


def test_work_that_is_left_for_a_runner_is_done_all_the_same(cli, monkeypatch):
    failures, run_job = [Unavailable("storage_unavailable", "Try later.")], in_process.run_job

    def fail_once(attempt):
        if failures:
            raise failures.pop()
        run_job(attempt)

    monkeypatch.setattr(in_process, "run_job", fail_once)
    monkeypatch.setenv("LABELFRONT_LEASE_SECONDS", "2")
    monkeypatch.setenv("LABELFRONT_BACKGROUND_BYTES", "0")
    ended = cli(*TRAIN, "--out", "out")
    assert (ended.code, failures, "Starting" in ended.err) == (0, [], False)


def test_the_files_stay_until_interrupted_work_has_stopped(cli, monkeypatch):
    had_files, shown = [], threading.Event()

    def interrupt(attempt):
        shown.wait()
        time.sleep(local_client.POLL_SECONDS / 2)  # The command is then most likely waiting.
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        attempt.stop.wait()
        time.sleep(0.2)
        had_files.append(attempt.service.settings.home.exists())

    monkeypatch.setattr(in_process, "run_job", interrupt)
    monkeypatch.setattr(local_client, "job_progress", lambda: nullcontext(lambda _: shown.set()))
    assert (cli(*TRAIN, "--out", "out").code, had_files) == (128 + signal.SIGTERM, [True])


def test_a_signal_stops_a_small_job_and_leaves_no_file(tmp_path):
    (tmp_path / "train.csv").write_bytes(table(1000, 50, 60))
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "labelfront_api.cli", *TRAIN, "--out", "out"]
    with subprocess.Popen(
        [*command, "--param", "search=paper", "--param", "population=1000", "--workers", "2"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch), "LABELFRONT_URL": ""},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any(line.startswith("Training") for line in process.stderr)
        process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, os.listdir(scratch)) == (128 + signal.SIGTERM, [])
