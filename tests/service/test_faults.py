"""`labelfront serve` under faults. Files in its home hold a label up, or make it crash."""

import os
import signal
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.service.hooked import hooked, noted, stalled
from tests.services import eventually, living, ok, table

DATA = table(rows=9000, labels=4)
ROWS = table(rows=50, labels=4, seed=1)
ENDLESS = {"search": "paper", "generations": 100_000, "population": 1000}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with hooked(tmp_path_factory.mktemp("faults"), background_bytes=0) as api:
        api.data, api.rows = api.dataset(DATA), api.dataset(ROWS)
        api.expected = api.scores(api.train(api.data)["id"], ROWS)
        yield api


@pytest.fixture
def api(running):
    # The last test may have killed a worker.
    eventually(lambda: len(running.find("ray::Worker")) == running.workers)
    running.wait_until_ready()
    (running.home / "trained").write_text("")
    yield running
    for flag in running.home.glob("*-y?"):
        flag.unlink()


def trained(api):
    return noted(api, "trained")


def held_at_last_label(api, **spec):
    """A job with three labels saved and the fourth under way, and that one's trainer."""
    (api.home / "hold-y3").touch()
    job = api.submit(api.data, **spec)
    api.wait(job, lambda job: job["progress"]["labels_done"] == 3)
    return job, psutil.Process(int(eventually(lambda: dict(trained(api)).get("y3"))))


def assert_undisturbed(api, job):
    (api.home / "hold-y3").unlink(missing_ok=True)
    assert api.wait(job)["state"] == "succeeded"
    assert api.scores(job, ROWS) == api.expected
    counts = Counter(name for name, _ in trained(api))
    assert [counts[name] for name in ("y0", "y1", "y2")] == [1, 1, 1]


def test_a_killed_trainer(api):
    job, trainer = held_at_last_label(api)
    assert [label["state"] for label in api.labels(job)] == [*["succeeded"] * 3, "pending"]
    trainer.kill()
    assert_undisturbed(api, job)


@pytest.mark.parametrize(
    "stage", ["read", "features", "prepare", "load", "decide", "score", "publish"]
)
def test_a_worker_killed_in_any_other_stage(api, stage):
    with stalled(api, stage) as wait:
        data = api.dataset(DATA)
        job = api.submit(data, test_dataset=api.rows)
        wait().kill()
    assert_undisturbed(api, job)


def test_a_killed_shard(api):
    job, trainer = held_at_last_label(api, fitness_shards=2)
    (shard,) = set(api.find("ray::Worker")) - {trainer}
    shard.kill()
    assert_undisturbed(api, job)
    assert Counter(name for name, _ in trained(api))["y3"] == 2


@pytest.mark.parametrize(("fault", "cause"), [("crash", "died"), ("exhaust", "out of memory")])
def test_a_label_that_keeps_failing_is_named_and_retry_trains_only_it(api, fault, cause):
    (api.home / f"{fault}-y3").touch()
    failed = api.wait(api.submit(api.data))
    assert (failed["state"], failed["error"]["code"]) == ("failed", "label_failed")
    assert "'y3'" in failed["error"]["message"]
    assert cause in api.labels(failed["id"])[3]["error"]
    assert Counter(name for name, _ in trained(api))["y3"] == 4

    (api.home / f"{fault}-y3").unlink()
    retried = ok(api.http.post(f"/v1/jobs/{failed['id']}/retry"))
    assert (retried["parent"], retried["progress"]["labels_done"]) == (failed["id"], 3)
    api.http.delete(f"/v1/jobs/{failed['id']}").raise_for_status()
    assert_undisturbed(api, retried["id"])


def test_cancelling_kills_a_worker_that_does_not_listen(api):
    job, trainer = held_at_last_label(api)
    assert ok(api.http.post(f"/v1/jobs/{job}/cancel"))["state"] == "cancelled"
    eventually(lambda: not living([trainer]), 60)
    assert_undisturbed(api, ok(api.http.post(f"/v1/jobs/{job}/retry"))["id"])


def test_a_small_job_passes_one_whose_labels_hold_every_worker(api):
    huge = api.submit(api.data, params=ENDLESS)
    eventually(lambda: len(trained(api)) == 2)
    small = api.train(api.data)
    assert api.job(huge)["state"] == "running"
    api.http.post(f"/v1/jobs/{huge}/cancel")
    assert api.scores(small["id"], ROWS) == api.expected


def test_kills_and_a_cancel_among_many_labels_change_no_model(api, public_data):
    """Of citeulike-t's 52,946 labels, the first 4,500."""
    content = (public_data / "extreme" / "citeulike-t" / "train.txt").read_bytes()
    data = api.dataset(content, labels=None)
    spec = {"labels": [str(label) for label in range(4500)]}
    expected = api.artifact(api.train(data, **spec)["id"], "model.safetensors")

    def held_at(job, label):
        api.wait(job, lambda job: job["progress"]["labels_done"] > label // 3)
        return psutil.Process(int(eventually(lambda: dict(trained(api)).get(str(label)))))

    (api.home / "trained").write_text("")
    flags = {label: api.home / f"hold-{label}" for label in (1500, 4100)}
    for flag in flags.values():
        flag.touch()
    job = api.submit(data, **spec)
    held_at(job, 1500).kill()
    flags[1500].unlink()
    trainer = held_at(job, 4100)
    api.find("labelfront_service.runner")[0].kill()
    eventually(lambda: not living([trainer]))
    api.wait_until_ready()
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    assert 0 < api.wait(job)["progress"]["labels_done"] < 4500
    flags[4100].unlink()
    retried = api.wait(ok(api.http.post(f"/v1/jobs/{job}/retry"))["id"])
    assert api.artifact(retried["id"], "model.safetensors") == expected


def test_everything_killed(api):
    job, _ = held_at_last_label(api)
    for process in api.family():
        with suppress(psutil.Error):
            process.kill()
    api.process.wait()
    api.workers = 1  # which also makes the restarts of the tests below cheaper
    api.start()
    assert_undisturbed(api, job)


@pytest.mark.parametrize("stage", ["prepare", "publish"])
def test_a_runner_killed_in_another_stage(api, stage):
    with stalled(api, stage) as wait:
        job = api.submit(api.dataset(DATA))
        worker = wait()
        api.find("labelfront_service.runner")[0].kill()
        eventually(lambda: not living([worker]))
    assert_undisturbed(api, job)


@pytest.mark.parametrize("victim", ["worker", "runner"])
def test_a_kill_changes_nothing_in_a_scoring_job(api, victim):
    def score():
        return ok(api.http.post(f"/v1/jobs/{model}/score", json={"dataset": api.data}))["id"]

    model = api.train(api.data)["id"]
    calm = api.wait(score())
    with stalled(api, "score_dataset") as wait:
        job, worker = score(), wait()
        (worker if victim == "worker" else api.find("labelfront_service.runner")[0]).kill()
        eventually(lambda: not living([worker]))
    assert api.wait(job)["metrics"] == calm["metrics"]
    for name in ("predictions.parquet", "drift.json", "review.csv"):
        assert api.artifact(job, name) == api.artifact(calm["id"], name)


@pytest.mark.parametrize("victim", ["labelfront_service.runner", "gcs_server"])
def test_a_killed_runner_or_head(api, victim):
    job, trainer = held_at_last_label(api)
    api.find(victim)[0].kill()
    eventually(lambda: not living([trainer]))
    assert_undisturbed(api, job)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_behind_and_a_restart_continues(api, number):
    job, _ = held_at_last_label(api)
    family = api.family()
    os.kill(api.process.pid, number)
    api.process.wait()
    if number == signal.SIGKILL:
        eventually(lambda: not living(family), 60)
    assert living(family) == []
    api.start()
    assert_undisturbed(api, job)


def test_a_worker_that_can_never_start_fails_the_job_by_its_cause(api):
    with stalled(api, "start"):
        for worker in api.find("ray::Worker"):
            worker.kill()
        error = api.wait(api.submit(api.data))["error"]
        assert (error["code"], api.http.get("/readyz").status_code) == ("no_workers", 503)
        assert "lacks a library" in error["message"]
    api.wait_until_ready()
    assert_undisturbed(api, api.submit(api.data))
