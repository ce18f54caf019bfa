"""Names for models, on the jobs that 0.1.0 made."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.api.test_access import BLUE, RED
from tests.services import ok

ROWS = {"rows": [[0.1, 0.2, 0.3], [2, -1, 0]]}


def point(api, job, name="tickets"):
    return api.http.put(f"/v1/models/{name}", json={"job": job})


def test_a_name_moves_between_jobs_and_keeps_the_present_one(old_api):
    old, api = old_api
    first, second = old.id("numeric-guided"), old.id("numeric-mosvm")
    for job in (first, second, second, first):
        assert ok(point(api, job))["job"] == job
        own = ok(api.http.post(f"/v1/jobs/{job}/predict?top_k=2", json=ROWS))
        named = ok(api.http.post("/v1/models/tickets/predict?top_k=2", json=ROWS))
        assert named == own | {"job": job}
    model = ok(api.http.get("/v1/models/tickets"))
    assert [version["job"] for version in model["history"]] == [first, second, first]
    times = [version["since"] for version in model["history"]]
    assert times == sorted(times, reverse=True)

    refused = api.http.delete(f"/v1/jobs/{first}")
    assert (refused.status_code, refused.json()["code"]) == (409, "job_in_use")
    assert api.http.delete(f"/v1/jobs/{second}").status_code == 204
    assert api.http.delete("/v1/models/tickets").status_code == 204
    assert api.http.post("/v1/models/tickets/predict", json=ROWS).status_code == 404
    assert api.http.delete(f"/v1/jobs/{first}").status_code == 204


def test_names_are_listed_in_pages_and_belong_to_a_project(old_api, idle_api):
    old, _ = old_api
    own, other = (idle_api(s, tokens=f"a:default:{RED},b:blue:{BLUE}") for s in (RED, BLUE))
    for name in ("c", "a", "b.v2"):
        ok(point(own, old.id("mixed-auto"), name))
    first = ok(own.http.get("/v1/models?limit=2"))
    second = ok(own.http.get("/v1/models", params={"cursor": first["next"]}))
    assert [model["name"] for model in first["items"] + second["items"]] == ["a", "b.v2", "c"]
    assert ok(other.http.get("/v1/models"))["items"] == []
    for method, path in (("GET", "a"), ("DELETE", "a"), ("POST", "a/predict")):
        assert other.http.request(method, f"/v1/models/{path}").status_code == 404
    assert point(other, old.id("mixed-auto")).json()["code"] == "job_not_found"


@pytest.mark.parametrize("name", ["tickets", "a b", "job_1"])
def test_a_wrong_name_or_an_unfinished_job_is_refused(old_api, name):
    old, api = old_api
    refused = point(api, old.interrupted if name == "tickets" else old.id("mixed-auto"), name)
    assert refused.status_code == 422
    assert ("is running" if name == "tickets" else "name") in refused.json()["detail"]


def test_under_load_a_switch_fails_no_request_and_mixes_no_two_models(old_api):
    old, api = old_api
    jobs = [old.id(name) for name in old.jobs if name.startswith("numeric")]
    own = {job: ok(api.http.post(f"/v1/jobs/{job}/predict", json=ROWS)) for job in jobs}
    ok(point(api, jobs[0]))
    answered, stop = threading.Semaphore(0), threading.Event()

    def ask():
        answers = []
        while not stop.is_set():
            answers.append(api.http.post("/v1/models/tickets/predict", json=ROWS))
            answered.release()
        return answers

    with ThreadPoolExecutor(4) as threads:
        asking = [threads.submit(ask) for _ in range(4)]
        try:
            for before, job in pairwise(jobs):
                for _ in range(8):
                    answered.acquire()
                ok(point(api, job))
                api.http.delete(f"/v1/jobs/{before}").raise_for_status()
        finally:
            stop.set()
    answers = [ok(answer) for each in asking for answer in each.result()]
    assert len({answer["job"] for answer in answers}) > 1
    assert all(answer == own[answer["job"]] | {"job": answer["job"]} for answer in answers)
