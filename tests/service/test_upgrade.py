"""Today's service, started on the databases and the storage that each release left in mid-run."""

import hashlib
import re
import subprocess
from contextlib import ExitStack, suppress
from itertools import product

import numpy as np
import pytest

from labelfront.selection.params import Target
from labelfront.stages.derive import Change
from labelfront_service import datasets, derived, jobs, models
from labelfront_service.context import open_service
from labelfront_service.errors import NotFound
from labelfront_service.records import Caller
from labelfront_service.settings import Settings
from tests.api.test_one_source import Label, moved
from tests.cluster.postgres import postgres, postgres_programs
from tests.released import RELEASES, Released
from tests.service.in_process import in_process
from tests.services import ok


@pytest.fixture(scope="module", params=product(RELEASES, ["sqlite", "postgresql"]), ids="-".join)
def upgraded(request, tmp_path_factory):
    release, database = request.param
    old = Released(tmp_path_factory.mktemp("upgraded"), database, release)
    settings = {"runner_name": "runner"}
    with ExitStack() as stack:
        if database == "postgresql":
            url = settings["database_url"] = stack.enter_context(postgres())
            restore = [postgres_programs() / "psql", "-v", "ON_ERROR_STOP=1", url]
            dump = re.sub(rb"(?m)^\\.*", b"", (old.home / "dump.sql").read_bytes())  # for any psql
            subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
        yield old, stack.enter_context(in_process(old.home, **settings))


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
    np.testing.assert_allclose(
        np.transpose(list(scores.values())), said["scores"], atol=1e-5, err_msg=name
    )


def test_every_record_and_artifact_is_as_it_was(upgraded):
    old, api = upgraded
    for said in old.datasets.values():
        assert holds(ok(api.http.get(f"/v1/datasets/{said['id']}")), said)
    for said in old.models:
        assert holds(ok(api.http.get(f"/v1/models/{said['name']}")), said)
    for name, said in old.jobs.items():
        assert holds(api.labels(old.id(name)), said["labels"]), name
    for said in [*old.jobs.values(), *old.scorings.values()]:
        id = said["job"]["id"]
        assert holds(api.job(id), said["job"])
        for artifact in said["artifacts"]:
            content = api.artifact(id, artifact["name"])
            assert hashlib.sha256(content).hexdigest() == artifact["sha256"]


def test_every_job_scores_as_it_did_and_has_its_pages(upgraded):
    old, api = upgraded
    for name in old.jobs:
        assert_scores_alike(api, old.id(name), old, name)
        for page in ("", "/labels/0", "/try?row=1"):
            assert api.http.get(f"/jobs/{old.id(name)}{page}").status_code == 200, (name, page)


def test_a_models_name_predicts_with_its_job(upgraded):
    old, api = upgraded
    for model in old.models:
        (name,) = (name for name in old.jobs if old.id(name) == model["job"])
        files = {"file": old.rows(name).read_bytes()}
        answer = ok(api.http.post(f"/v1/models/{model['name']}/predict", files=files))
        assert answer["predictions"] == old.jobs[name]["predicted"]["predictions"]


def test_deriving_a_job_again_gives_the_model_that_it_gave(upgraded):
    old, api = upgraded
    for name, said in old.jobs.items():
        if "members" in said:
            route, body = "reselect", {"members": said["members"]}
        elif "thresholds" in said:
            route, body = "thresholds", {"labels": said["thresholds"]}
        else:
            continue
        again = ok(api.http.post(f"/v1/jobs/{said['job']['parent']}/{route}", json=body))
        # 0.2.0 weighed classes on scores less their thresholds, and ignored a member's threshold.
        if name not in ("mixed-moved", "kinds-moved", "pair-mosvm-reselected"):
            assert_scores_alike(api, again["id"], old, name)


def test_an_old_job_takes_other_thresholds(upgraded):
    old, api = upgraded
    # One job of each method. A class or a parent would also move with the other labels' thresholds.
    plain = [name for name in old.jobs if old.release == "0.1.0" or name.startswith("numeric")]
    for name in {name.partition("-")[2]: name for name in plain}.values():
        rows, route = old.rows(name).read_bytes(), f"/v1/jobs/{old.id(name)}/thresholds"
        before = api.scores(old.id(name), rows)
        wish = {"probability": 0.9} if "reselected" in name else {"metric": "fbeta", "beta": 5}
        after = api.scores(ok(api.http.post(route, json={"labels": {"*": wish}}))["id"], rows)
        shifts = np.array([np.subtract(after[label], before[label]) for label in before])
        assert np.ptp(shifts, axis=1).max() < 1e-3 < np.abs(shifts).max(), name

    # The slider of one of many classes previews what saving gives.
    for name in {"kinds-guided", "kinds-moved"} & set(old.jobs):
        job = old.jobs[name]["job"]
        for stop in Label(api, job, "t0").stops[3::4]:
            saved = Label(api, moved(api, job, t0={"probability": stop["probability"]}), "t0")
            assert (saved.metrics["fp"], saved.metrics["fn"]) == (stop["fp"], stop["fn"])


def test_the_interrupted_job_finishes_and_the_cancelled_one_can_be_retried(upgraded):
    old, api = upgraded
    retried = ok(api.http.post(f"/v1/jobs/{old.cancelled}/retry"))["id"]
    jobs = [api.wait(id) for id in (old.interrupted, retried)]
    assert [job["state"] for job in jobs] == ["succeeded"] * 2, jobs
    rows = old.file("numeric-test").read_bytes()
    assert api.scores(old.interrupted, rows) == api.scores(retried, rows)
    assert api.labels(old.interrupted)[2]["metrics"]["validation"]["f1"] > 0.7


def held_out_counts(labels, without):
    figures = (
        label["metrics"]["validation"] or {} for label in labels if label["index"] != without
    )
    return [[each.get(count) for count in ("tp", "fp", "fn")] for each in figures]


def test_every_job_takes_thresholds_and_scores_a_dataset(upgraded):
    old, api = upgraded
    for name, said in old.jobs.items():
        index = min(2, len(said["labels"]) - 1)
        job, label = f"/v1/jobs/{old.id(name)}", said["labels"][index]["name"]
        body = {"labels": {label: {"probability": 0.7}}}
        moved = ok(api.http.post(f"{job}/thresholds", json=body))["id"]
        answer = ok(
            api.http.post(f"/v1/jobs/{moved}/predict", files={"file": old.rows(name).read_bytes()})
        )
        before, after = (
            "duplicate_rows" in [warning["code"] for warning in each["warnings"]]
            for each in (said["job"], api.job(moved))
        )
        assert after or not before, name
        chances = np.array(said["predicted"]["probabilities"])
        hidden = np.ptp(chances, axis=0) == 0  # An unmet promise hid a label's model until now.
        chances[:, hidden] = np.array(answer["probabilities"])[:, hidden]
        # Hundreds of classes have their temperature fitted again.
        tolerance = 0.02 if name.startswith("kinds") else 1e-4
        np.testing.assert_allclose(answer["probabilities"], chances, atol=tolerance, err_msg=name)
        # Classes compete for a row, and a parent is predicted with its children.
        if old.release == "0.1.0" or not name.startswith(("mixed", "kinds", "tree")):
            predicted = [label in row for row in answer["predictions"]]
            assert predicted == list(chances[:, index] > 0.7), name
            if not name.startswith("pair"):
                assert held_out_counts(api.labels(moved), index) == held_out_counts(
                    said["labels"], index
                ), name

        scoring = ok(api.http.post(f"{job}/score", json={"dataset": old.id(said["rows"])}))["id"]
        scored = api.wait(scoring)
        assert scored["state"] == "succeeded", (name, scored["error"])
        if test := said["job"]["metrics"].get("test"):
            assert scored["metrics"]["test"]["macro_f1"] == pytest.approx(test["macro_f1"]), name
        ok(api.http.get(f"{job}/suspects"))


def test_old_data_trains_a_new_job(upgraded):
    old, api = upgraded
    kind = "mixed" if "mixed" in old.datasets else "pair"
    job = api.train(old.id(kind), test_dataset=old.id(f"{kind}-test"))
    assert job["metrics"]["test"]["macro_f1"] > 0.6


def test_a_job_whose_data_was_deleted_before_the_upgrade_takes_thresholds(tmp_path):
    old, service = Released(tmp_path, "sqlite", "0.2.0"), open_service(Settings(home=tmp_path))
    jobs.cancel(service, "default", old.interrupted)
    for name in ("tags-guided", "many-guided", "numeric-paper", "numeric-mosvm"):
        said, caller = old.jobs[name], Caller("default")
        for dataset in filter(None, map(said["job"]["spec"].get, ("dataset", "test_dataset"))):
            with suppress(NotFound):  # Two of the jobs share their data.
                datasets.delete(service, caller.project, dataset)
        change = Change(targets={said["labels"][0]["name"]: Target(probability=0.3)})
        child = derived.create(service, caller, old.id(name), change)
        before, after = said["job"]["metrics"]["validation"], child.metrics["validation"]
        assert after["rows"] == before["rows"]
        assert after["micro_f1"] == pytest.approx(before["micro_f1"], abs=0.1)
        assert "test" not in child.metrics
        chances = models.of(service, child).predict_proba(old.rows(name))
        np.testing.assert_allclose(chances, said["predicted"]["probabilities"], atol=1e-4)
