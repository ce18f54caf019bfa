"""Nothing that a user sends is dropped in silence."""

import re

import pytest

from tests.services import ok, table


def refusal(answer):
    assert answer.status_code == 422, answer.text
    return answer.json()["detail"]


def test_every_route_refuses_an_unknown_parameter_and_a_body_that_it_would_not_read(idle_api):
    http = idle_api().http
    for path, methods in ok(http.get("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            url = re.sub(r"{\w+}", "0", path)
            assert "'topk'" in refusal(http.request(method, url, params={"topk": 3})), path
            if "requestBody" not in operation:
                assert "no body" in refusal(http.request(method, url, json={"seed": 1})), path
    assert http.post("/v1/jobs/0/cancel", json={}).status_code == 404
    assert http.get("/?curser=1").status_code == 422


def test_a_repeated_query_parameter_is_refused(idle_api):
    http = idle_api().http
    assert "'state' is given 2 times" in refusal(http.get("/v1/jobs?state=queued&state=failed"))
    assert "'cursor', 'limit'" in refusal(http.get("/v1/jobs?status=queued"))


@pytest.mark.parametrize(
    ("part", "named"),
    [
        (("file", ("more.csv", table())), "'file' is given 2 times"),
        (("labels", (None, "x0")), "'labels' is given 2 times"),
        (("test_file", ("test.csv", table())), "test_file"),
        (("options", (None, '{"header": true, "header": false}')), "'header' is given 2 times"),
    ],
    ids=["file", "field", "unknown file", "option"],
)
def test_a_further_part_of_an_upload_is_refused(idle_api, part, named):
    http = idle_api().http
    parts = [("file", ("data.csv", table())), ("labels", (None, "y*")), part]
    assert named in refusal(http.post("/v1/datasets", files=parts))
    assert ok(http.get("/v1/datasets"))["items"] == []


def test_a_repeated_key_in_json_is_refused(idle_api):
    api = idle_api()
    body = f'{{"dataset": "{api.dataset()}", "params": {{"metric": "mcc", "metric": "f1"}}}}'
    answer = api.http.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert "'metric' is given 2 times" in refusal(answer)


def test_a_prediction_reads_all_that_it_is_sent(old_api):
    old, api = old_api
    url = f"/v1/jobs/{old.id('numeric-guided')}/predict"
    file = "file", ("rows.csv", old.file("numeric-test").read_bytes())
    assert "'file' is given 2 times" in refusal(api.http.post(url, files=[file, file]))
    assert "'top_k'" in refusal(api.http.post(url, files=[file], data={"top_k": "1"}))
    row = '{"rows": [{"a": 1, "b": 2, "c": 3, "a": 4}]}'
    assert "'a' is given 2 times" in refusal(api.http.post(url, content=row))


def test_artifacts_are_paged_and_filtered_like_any_list(old_api):
    old, api = old_api

    def page(**query):
        answer = ok(api.http.get(f"/v1/jobs/{old.id('mixed-auto')}/artifacts", params=query))
        return answer["items"], answer["next"]

    first, cursor = page(limit=2)
    assert first + page(cursor=cursor)[0] == old.jobs["mixed-auto"]["artifacts"]
    assert page(name=first[1]["name"]) == (first[1:], None)
