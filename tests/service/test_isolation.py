"""One project's data, damage and queue do no harm to another's, and what is damaged is remade."""

from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.service.hooked import hooked, noted, stalled
from tests.services import Api, eventually, living, ok, table

DATA, ROWS = table(rows=9000), table(rows=50, seed=1)
TOKENS = {"ours": "a" * 16, "theirs": "b" * 16}
MIB = 2**20


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    tokens = ",".join(f"{name}:{name}:{secret}" for name, secret in TOKENS.items())
    settings = {"tokens": tokens, "background_bytes": 0, "max_running_jobs": 8, "workers": 1}
    with hooked(tmp_path_factory.mktemp("isolation"), **settings) as api:
        api.http.headers["Authorization"] = f"Bearer {TOKENS['ours']}"
        api.expected = api.scores(api.train(api.dataset(DATA))["id"], ROWS)
        api.runner = api.find("labelfront_service.runner")[0]
        yield api


@pytest.fixture
def api(running):
    for trace in ("trained", "tasks"):
        (running.home / trace).write_text("")
    yield running
    assert living([running.runner]), "the runner has died"


def ready(api, content=DATA, **fields):
    id = api.dataset(content, **fields)
    eventually(lambda: ok(api.http.get(f"/v1/datasets/{id}"))["state"] == "ready")
    return id


def stored(api, pattern="**/*"):
    return sorted(path for path in (api.home / "storage").glob(pattern) if path.is_file())


def overwrite(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 512] = b"\xff" * 512
    file.write_bytes(content)


def cut(file):
    file.write_bytes(file.read_bytes()[:-10])


def test_a_second_job_on_the_same_data_and_split_starts_at_train(api):
    dataset = ready(api)
    api.train(dataset)
    assert "features" in dict(noted(api, "tasks"))
    (api.home / "tasks").write_text("")
    api.train(dataset, labels=["y1"], params={"views": ["linear"], "metric": "mcc"})
    assert "features" not in dict(noted(api, "tasks"))
    api.train(dataset, seed=1)
    assert "features" in dict(noted(api, "tasks"))


def test_a_preparation_goes_with_its_last_job(api):
    dataset = ready(api)
    before, jobs = stored(api), [api.train(dataset)["id"] for _ in range(2)]
    for job in jobs:
        assert stored(api, f"datasets/{dataset}/prepared/*/summary")
        api.http.delete(f"/v1/jobs/{job}").raise_for_status()
    assert stored(api) == before


def test_a_damaged_block_is_made_again_from_the_upload(api):
    dataset = ready(api)
    overwrite(stored(api, f"datasets/{dataset}/*/block-*")[1])
    assert api.scores(api.train(dataset)["id"], ROWS) == api.expected


def test_a_damaged_union_and_all_its_damaged_parts_are_made_again(api):
    parts = [ready(api, table(rows=40, seed=seed)) for seed in range(6)]
    expected = api.scores(api.train(parts)["id"], ROWS)
    (union,) = stored(api, "datasets/ds_union_*/*/block-000000.arrow")
    for file in (union, *(stored(api, f"datasets/{part}/*/block-*")[0] for part in parts)):
        cut(file)
    for prepared in stored(api, "datasets/ds_union_*/prepared/*/*"):
        prepared.unlink()
    assert api.scores(api.train(parts)["id"], ROWS) == expected


def test_a_damaged_block_without_its_upload_fails_its_job_by_name(api):
    dataset = ready(api)
    block = stored(api, f"datasets/{dataset}/*/block-*")[1]
    overwrite(block)
    (api.home / f"storage/datasets/{dataset}/source").unlink()
    error = api.wait(api.submit(dataset))["error"]
    assert error["code"] == "damaged_file"
    assert block.name in error["message"]
    assert dataset in error["message"]


@pytest.mark.parametrize("name", ["features-000001", "views", "split"])
def test_a_damaged_preparation_is_made_again(api, name):
    dataset = ready(api)
    api.train(dataset)
    (file,) = stored(api, f"datasets/{dataset}/prepared/*/{name}")
    whole = file.read_bytes()
    cut(file)
    assert api.scores(api.train(dataset)["id"], ROWS) == api.expected
    assert file.read_bytes() == whole


@pytest.mark.parametrize("harm", [cut, Path.unlink])
def test_a_retry_trains_again_the_labels_of_a_damaged_part(api, harm):
    (api.home / "hold-y2").touch()
    job = api.submit(ready(api))
    api.wait(job, lambda job: job["progress"]["labels_done"] == 2)
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    (api.home / "hold-y2").unlink()
    harm(max(stored(api, f"parts/{job}/*"), key=lambda part: part.stat().st_mtime_ns))  # y1's
    assert api.http.get(f"/jobs/{job}/labels/1").status_code != 200
    retried = ok(api.http.post(f"/v1/jobs/{job}/retry"))["id"]
    assert api.wait(retried)["state"] == "succeeded"
    assert api.scores(retried, ROWS) == api.expected
    names = [name for name, _ in noted(api, "trained")]
    assert (names.count("y0"), names.count("y1")) == (1, 2)


def test_deleting_a_dataset_that_is_being_read_stops_the_work_and_leaves_nothing(api):
    before = stored(api)
    with stalled(api, "read") as wait:
        dataset = api.dataset(DATA)
        worker = wait()
        api.http.delete(f"/v1/datasets/{dataset}").raise_for_status()
        assert_stopped(api, worker)
    eventually(lambda: stored(api) == before, 30)


@pytest.mark.parametrize("stage", ["features", "publish"])
def test_cancelling_stops_the_work_and_leaves_only_what_a_retry_needs(api, stage):
    dataset = ready(api)
    before = set(stored(api))
    with stalled(api, stage) as wait:
        job = api.submit(dataset)
        worker = wait()
        assert api.job(job)["stage"] == stage.replace("features", "prepare")
        ok(api.http.post(f"/v1/jobs/{job}/cancel"))
        assert_stopped(api, worker)
    if stage == "publish":
        before |= {*stored(api, f"parts/{job}/*"), *stored(api, f"datasets/{dataset}/prepared/*/*")}
    eventually(lambda: set(stored(api)) == before, 30)


def assert_stopped(api, worker):
    """It does not listen, so it is killed. Its temporary file, under TMPDIR, goes too."""
    file = Path(noted(api, "stalled")[0][0])
    assert file.is_relative_to(api.home / "tmp")
    eventually(lambda: not living([worker]), 30)
    eventually(lambda: not file.exists())


def test_the_runners_memory_does_not_follow_the_jobs(api):
    """Eight jobs on a small LIBSVM file whose indices run to 16 million."""
    rng = np.random.default_rng(0)
    indices = np.sort(rng.choice(16_000_000, (2000, 20), replace=False) + 1)
    lines = (
        f"{n % 2} 0:{n % 2 + 1} " + " ".join(f"{i}:1" for i in row) for n, row in enumerate(indices)
    )
    dataset = ready(api, "\n".join(lines).encode(), labels=None)
    before = peak(api.runner)
    jobs = [api.submit(dataset, seed=seed) for seed in range(8)]
    assert [api.wait(job)["state"] for job in jobs] == ["succeeded"] * 8
    assert peak(api.runner) - before < 50 * MIB
    assert max(map(peak, api.find("ray::Worker"))) < 1024 * MIB


def peak(process: psutil.Process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def test_projects_take_turns(api):
    with Api(api.url, token=TOKENS["theirs"]) as other:
        ours, theirs = ready(api, ROWS), ready(other, ROWS)
        (api.home / "hold-y0").touch()
        queue = [api.submit(ours, labels=["y0"]) for _ in range(30)]
        eventually(lambda: noted(api, "trained") and api.job(queue[7])["state"] == "running")
        single = other.submit(theirs, labels=["y1"])
        other.wait(single, lambda job: job["state"] == "running")
        assert Counter(api.job(job)["state"] for job in queue) == {"running": 8, "queued": 22}
        (api.home / "hold-y0").unlink()
        finished = other.wait(single)["finished_at"]
    assert sum(api.wait(job)["finished_at"] < finished for job in queue) <= 8


def test_two_exclusive_classes_train_one_model(api):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400).round(3)
    verdicts = np.where(x + 0.3 * rng.normal(size=400) > 0.5, "good", "bad")
    content = "\n".join(["x,verdict", *map("{},{}".format, x, verdicts)]).encode()
    job = api.train(ready(api, content, labels="verdict"))
    assert [name for name, _ in noted(api, "trained")] == ["good"]
    assert job["progress"] == job["progress"] | {"labels_done": 2, "labels_total": 2}
    scores = api.scores(job["id"], content)
    assert (np.greater(scores["good"], 0) != np.greater(scores["bad"], 0)).all()
    assert np.mean(np.greater(scores["good"], 0) == (verdicts == "good")) > 0.85
