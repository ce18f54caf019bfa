import re
import subprocess
import sys
import time

import pytest

from labelfront_api.access import SESSION_COOKIE
from labelfront_service import sessions
from labelfront_service.settings import Settings
from tests.services import ok, table

RED, ALSO_RED, BLUE = "r" * 20, "s" * 20, "b" * 20
TOKENS = f"one:red:{RED},two:red:{ALSO_RED},three:blue:{BLUE}"
BODIES = {  # by the method, or by the end of the path
    "patch": {"name": "mine"},
    "reselect": {"members": {"y0": 0}},
    "predict": {"rows": []},
    "score": {"dataset": "ds_x"},
}


def operations(api):
    paths = ok(api.http.get("/openapi.json"))["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:9", "[::1]:8000"])
def test_loopback_hosts_are_served(idle_api, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert idle_api().http.get("/v1/jobs", headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "other.example", 400),
        ("Host", "localhost.other.example", 400),
        ("Host", "[", 400),
        ("Origin", "https://other.example", 403),
        ("Origin", "http://localhost:3000", 403),
        ("Origin", "null", 403),
    ],
)
def test_another_site_cannot_drive_a_local_service(idle_api, header, value, status):
    api = idle_api()
    assert api.post_dataset(table(), headers={header: value}).status_code == status
    assert ok(api.http.get("/v1/datasets"))["items"] == []


@pytest.mark.parametrize("bearer", [None, RED[:-1], RED + "r"])
def test_tokens_guard_all_but_health(idle_api, bearer):
    stranger = idle_api(bearer, tokens=TOKENS)
    routes = [*operations(idle_api(RED, tokens=TOKENS)), ("get", "/openapi.json"), ("get", "/")]
    answers = {route: stranger.http.request(*route).status_code for route in routes}
    assert {path for (_, path), status in answers.items() if status != 401} == {
        "/healthz",
        "/readyz",
    }


def test_no_route_shows_a_project_anothers_things(idle_api):
    red, blue = idle_api(RED, tokens=TOKENS), idle_api(BLUE, tokens=TOKENS)
    dataset = red.dataset(headers={"Idempotency-Key": "same"})
    job = red.submit(dataset)
    for method, path in operations(red):
        if "{id}" in path:
            url = re.sub(r"{\w+}", "0", path.replace("{id}", job if "jobs" in path else dataset))
            body = BODIES.get(method) or BODIES.get(path.rpartition("/")[2])
            answer = blue.http.request(method, url, json=body)
            assert answer.json()["code"] in ("job_not_found", "dataset_not_found"), path
    assert (
        ok(blue.http.get("/v1/jobs"))["items"] == ok(blue.http.get("/v1/datasets"))["items"] == []
    )
    assert 'labelfront_jobs{state="queued"} 0.0' in blue.http.get("/metrics").text
    own = blue.dataset(headers={"Idempotency-Key": "same"})
    for answer in (
        blue.http.post("/v1/jobs", json={"dataset": dataset}),
        blue.http.post("/v1/jobs", json={"dataset": own, "test_dataset": dataset}),
        blue.post_dataset(table(), options={"like": dataset}),
    ):
        assert answer.json()["code"] == "dataset_not_found"
    assert idle_api(ALSO_RED, tokens=TOKENS).job(job)["state"] == "queued"


def test_a_session_works_only_from_our_pages_until_it_expires(idle_api, monkeypatch):
    http = idle_api(tokens=TOKENS).http
    cookie = sessions.begin(Settings(tokens=TOKENS).tokens[0])

    def status(value, **headers):
        return http.get("/v1/jobs", headers={"Cookie": f"{SESSION_COOKIE}={value}", **headers})

    assert status(cookie).status_code == 200
    assert status(cookie, Origin="http://localhost:3000").status_code == 403
    assert status("9" + cookie).status_code == 401
    later = time.time() + sessions.SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert status(cookie).status_code == 401


def test_signing_out_ends_that_session_in_every_api_process(idle_api):
    first, second, elsewhere = (idle_api(tokens=TOKENS).http for _ in range(3))
    for browser in (first, elsewhere):
        assert browser.post("/sign-in", data={"token": RED}).status_code == 303
    second.cookies = first.cookies
    assert second.get("/v1/jobs").status_code == 200
    assert first.post("/sign-out").status_code == 303
    assert SESSION_COOKIE in second.cookies
    assert second.get("/v1/jobs").status_code == 401
    assert second.post("/sign-out").headers["Location"] == "./sign-in"
    assert elsewhere.get("/v1/jobs").status_code == 200


@pytest.mark.parametrize(
    ("host", "origin", "site", "status"),
    [
        ("ml.example", "https://ml.example:8443", "", 200),
        ("api:8000", "https://ml.example", "same-origin", 200),
        ("ml.example", "https://ml.example:8443", "same-site", 403),
        ("ml.example:8443", "https://ml.example:9000", "", 403),
        ("ml.example", "https://other.example", "", 403),
        ("", "null", "", 403),
    ],
)
def test_a_proxy_may_change_the_host(idle_api, host, origin, site, status):
    cookie = f"{SESSION_COOKIE}={sessions.begin(Settings(tokens=TOKENS).tokens[0])}"
    headers = {"Host": host, "Origin": origin, "Sec-Fetch-Site": site, "Cookie": cookie}
    assert idle_api(tokens=TOKENS).http.get("/v1/jobs", headers=headers).status_code == status


def test_no_link_leaves_a_proxys_path(old_api):
    old, api = old_api
    job, other = old.id("numeric-mosvm"), old.id("numeric-auto")
    pages = ["/", "/datasets", f"/new?dataset={old.id('mixed')}", f"/compare?job={job}&job={other}"]
    for page in [*pages, "/jobs/none", *(f"/jobs/{job}{p}" for p in ("", "/try", "/labels/0"))]:
        assert re.findall(r'=["\']/[^>]*', api.http.get(page).text) == [], page
    answer = api.post_dataset(table(), headers={"X-Forwarded-Prefix": "/ml"})
    assert answer.headers["Location"] == f"/ml/v1/datasets/{answer.json()['id']}"


def test_serve_refuses_another_address_without_a_token(tmp_path):
    command = [sys.executable, "-m", "labelfront_api.cli", "serve", "--home", tmp_path / "home"]
    ended = subprocess.run(
        [*command, "--host", "0.0.0.0"], capture_output=True, text=True, timeout=60
    )
    assert ended.returncode != 0
    assert "LABELFRONT_TOKEN" in ended.stderr
    assert "Traceback" not in ended.stderr
