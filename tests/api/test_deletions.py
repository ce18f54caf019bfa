"""A job or dataset that is deleted just after a request has looked it up."""

from contextvars import Context

import pytest
from fastapi.concurrency import run_in_threadpool

from labelfront_api.processes import child
from labelfront_api.processes.pool import ProcessPool
from labelfront_service import datasets, deletions, jobs, models

THRESHOLDS = {"labels": {"y0": {"probability": 0.9}}}
REQUESTS = {
    "thresholds": ("POST", "/v1/jobs/{job}/thresholds", THRESHOLDS),
    "reselect": ("POST", "/v1/jobs/{job}/reselect", {"members": {"y0": 0}}),
    "comparison": ("GET", "/v1/jobs/{job}/comparison?to={other}", None),
    "compared with": ("GET", "/v1/jobs/{other}/comparison?to={job}", None),
    "prediction": ("POST", "/v1/jobs/{job}/predict", {"rows": [{}]}),
    "suspects": ("GET", "/v1/jobs/{job}/suspects", None),
    "front": ("GET", "/v1/jobs/{job}/labels/0/front", None),
    "artifact": ("GET", "/v1/jobs/{job}/artifacts/labels.csv", None),
    "label page": ("GET", "/jobs/{job}/labels/0", None),
}


@pytest.fixture
def ask(old_api, monkeypatch):
    """Makes a request, with the children's work done in this process so that it can be watched."""
    released, api = old_api
    service, note_found = api.http.app.state.service, deletions.note_found
    ids = {"job": released.id("numeric-mosvm"), "other": released.id("numeric-auto")}

    async def run(_pool, _project, call, **_):
        return await run_in_threadpool(Context().run, child._call, service, *call)

    def ask(request, victim, delete):
        pending = [released.id(victim)]

        def delete_once_found(table, id):
            note_found(table, id)
            if id in pending:
                Context().run(delete, service, "default", pending.pop())

        monkeypatch.setattr(deletions, "note_found", delete_once_found)
        method, path, body = REQUESTS[request]
        answer = api.http.request(method, path.format(**ids), json=body)
        assert not pending
        return answer

    monkeypatch.setattr(ProcessPool, "run", run)
    monkeypatch.setattr(models, "_cache", {})
    return ask


@pytest.mark.parametrize("route", REQUESTS)
def test_a_deleted_job_is_not_found(ask, route):
    assert ask(route, "numeric-mosvm", jobs.delete).status_code == 404


@pytest.mark.parametrize("route", ["thresholds", "reselect", "comparison"])
def test_a_deleted_dataset_is_a_conflict(ask, route):
    answer = ask(route, "numeric-test", datasets.delete)
    assert (answer.status_code, answer.json()["code"]) == (409, "dataset_deleted")


def test_a_missing_file_is_still_damage_after_a_dataset_of_the_job_was_deleted(old_api):
    released, api = old_api
    api.http.delete(f"/v1/datasets/{released.id('numeric-test')}").raise_for_status()
    released.artifact("numeric-auto", "labels.csv").unlink()
    answer = api.http.get(f"/v1/jobs/{released.id('numeric-auto')}/artifacts/labels.csv")
    assert (answer.status_code, answer.json()["code"]) == (410, "damaged_file")
