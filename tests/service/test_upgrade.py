"""Today's service, started on the databases and the storage that 0.1.0 left in mid-run."""

import hashlib
import re
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from labelfront_api.local import local_service
from tests.cluster.postgres import postgres, postgres_programs
from tests.released import Released
from tests.services import Api, ok


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgraded(request, tmp_path_factory):
    old, settings = (
        Released(tmp_path_factory.mktemp("upgraded"), request.param),
        {"runner_name": "runner"},
    )
    with ExitStack() as stack:
        if request.param == "postgresql":
            url = settings["database_url"] = stack.enter_context(postgres())
            restore = [postgres_programs() / "psql", "-v", "ON_ERROR_STOP=1", url]
            dump = re.sub(rb"(?m)^\\.*", b"", (old.home / "dump.sql").read_bytes())  # for any psql
            subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
        url = stack.enter_context(local_service(old.home, 1, settings=settings))
        yield old, stack.enter_context(Api(url, old.home))


def holds(new, old):
    """Whether an answer of today has all that the old one had."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_scores_alike(api, id, old, name):
    said = old.jobs[name]["predicted"]
    scores = api.scores(id, old.rows(name).read_bytes())
    assert list(scores) == said["labels"]
    np.testing.assert_allclose(np.transpose(list(scores.values())), said["scores"], atol=1e-5)


def test_every_record_and_artifact_is_as_it_was(upgraded):
    old, api = upgraded
    for said in old.datasets.values():
        assert holds(ok(api.http.get(f"/v1/datasets/{said['id']}")), said)
    for name, said in old.jobs.items():
        id = old.id(name)
        assert holds(api.job(id), said["job"])
        assert holds(api.labels(id), said["labels"])
        for artifact in said["artifacts"]:
            content = api.artifact(id, artifact["name"])
            assert hashlib.sha256(content).hexdigest() == artifact["sha256"]


def test_every_job_scores_as_it_did_and_has_its_pages(upgraded):
    old, api = upgraded
    for name in old.jobs:
        assert_scores_alike(api, old.id(name), old, name)
        for page in ("", "/labels/0", "/try?row=1"):
            assert api.http.get(f"/jobs/{old.id(name)}{page}").status_code == 200, (name, page)


def test_reselecting_gives_the_model_that_it_gave(upgraded):
    old, api = upgraded
    for name in [name for name in old.jobs if name.endswith("-reselected")]:
        body, parent = {"members": old.jobs[name]["members"]}, old.jobs[name]["job"]["parent"]
        again = ok(api.http.post(f"/v1/jobs/{parent}/reselect", json=body))
        assert_scores_alike(api, again["id"], old, name)


def test_an_old_job_takes_other_thresholds(upgraded):
    old, api = upgraded
    for name in {name.partition("-")[2]: name for name in old.jobs}.values():  # one of each method
        rows, route = old.rows(name).read_bytes(), f"/v1/jobs/{old.id(name)}/thresholds"
        before = api.scores(old.id(name), rows)
        wish = {"probability": 0.9} if "reselected" in name else {"metric": "fbeta", "beta": 5}
        after = api.scores(ok(api.http.post(route, json={"labels": {"*": wish}}))["id"], rows)
        shifts = np.array([np.subtract(after[label], before[label]) for label in before])
        assert np.ptp(shifts, axis=1).max() < 1e-3 < np.abs(shifts).max(), name


def test_the_interrupted_job_finishes_and_the_cancelled_one_can_be_retried(upgraded):
    old, api = upgraded
    retried = ok(api.http.post(f"/v1/jobs/{old.cancelled}/retry"))["id"]
    jobs = [api.wait(id) for id in (old.interrupted, retried)]
    assert [job["state"] for job in jobs] == ["succeeded"] * 2, jobs
    rows = old.file("numeric-test").read_bytes()
    assert api.scores(old.interrupted, rows) == api.scores(retried, rows)
    assert api.labels(old.interrupted)[2]["metrics"]["validation"]["f1"] > 0.7


def test_every_job_takes_thresholds_and_scores_a_dataset(upgraded):
    old, api = upgraded
    for name, said in old.jobs.items():
        job, label = f"/v1/jobs/{old.id(name)}", said["labels"][2]["name"]
        body = {"labels": {label: {"probability": 0.7}}}
        moved = ok(api.http.post(f"{job}/thresholds", json=body))["id"]
        answer = ok(
            api.http.post(f"/v1/jobs/{moved}/predict", files={"file": old.rows(name).read_bytes()})
        )
        chances = np.array(said["predicted"]["probabilities"])
        np.testing.assert_allclose(answer["probabilities"], chances, atol=1e-4, err_msg=name)
        assert [label in row for row in answer["predictions"]] == list(chances[:, 2] > 0.7), name

        scoring = ok(api.http.post(f"{job}/score", json={"dataset": old.id(said["rows"])}))["id"]
        scored = api.wait(scoring)
        assert scored["state"] == "succeeded", (name, scored["error"])
        if test := said["job"]["metrics"].get("test"):
            assert scored["metrics"]["test"]["macro_f1"] == pytest.approx(test["macro_f1"]), name
        ok(api.http.get(f"{job}/suspects"))


def test_old_data_trains_a_new_job(upgraded):
    old, api = upgraded
    job = api.train(old.id("mixed"), test_dataset=old.id("mixed-test"))
    assert job["metrics"]["test"]["macro_f1"] > 0.6
