import gzip
import hashlib

import pytest

from labelfront_api import handover
from tests.service.in_process import in_process
from tests.service.records import stored_files
from tests.services import eventually, ok, table


def test_a_dataset_says_how_it_was_read(idle_api):
    api, content = idle_api(), gzip.compress(table(rows=50))
    answer = api.post_dataset(content, name="first")
    dataset = answer.json()
    assert answer.status_code == 201
    assert dataset["sha256"] == hashlib.sha256(content).hexdigest()
    assert (dataset["state"], dataset["rows"], dataset["features"]) == ("ready", 50, 6)
    assert dataset["labels"] == list(dataset["label_counts"]) == ["y0", "y1", "y2"]
    assert ok(api.http.get(answer.headers["Location"])) == dataset


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (b"", {}, "empty"),
        (table(rows=9000) + b"1,2,oops,4,5,6,0,1,0\n", {}, "oops"),
        (table(), {"labels": "z"}, "y0"),
        (table(), {"options": {"colums": {}}}, "colums"),
        (table(), {"url": "/data"}, "either"),
        (table(), {"lables": "y*"}, "lables"),
    ],
    ids=["empty", "late word", "wrong labels", "unknown option", "file and url", "unknown field"],
)
def test_bad_input_is_named_and_leaves_nothing(idle_api, content, fields, cause):
    api = idle_api()
    answer = api.post_dataset(content, **fields)
    assert (answer.status_code, answer.headers["content-type"]) == (422, "application/problem+json")
    assert cause in answer.json()["detail"]
    assert stored_files(api.home) == ok(api.http.get("/v1/datasets"))["items"] == []


def test_a_repeated_key_returns_the_original_or_a_conflict(idle_api):
    api, key = idle_api(), {"Idempotency-Key": "k"}
    assert api.dataset(headers=key) == api.dataset(headers=key)
    assert api.post_dataset(table(seed=1), headers=key).status_code == 409


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(idle_api):
    api = idle_api(max_upload_bytes=1000, max_json_bytes=100)
    assert api.post_dataset(table()).json()["code"] == "request_too_large"
    chunks = (b" " * 60 for _ in range(3))
    answer = api.http.post("/v1/jobs", content=chunks, headers={"Content-Type": "application/json"})
    assert answer.status_code == 413


def test_rows_that_are_posted_as_a_job_are_refused_unparsed(idle_api):
    answer = idle_api().http.post("/v1/jobs", json={"rows": [[1, 2]] * 400_000})
    assert (answer.status_code, answer.json()["code"]) == (413, "request_too_large")


def test_lists_page_and_filter(idle_api):
    api = idle_api()
    ids = [api.dataset(name="<b>日本語" if i % 2 else "even") for i in range(5)]
    first = ok(api.http.get("/v1/datasets", params={"limit": 3}))
    second = ok(api.http.get("/v1/datasets", params={"limit": 3, "cursor": first["next"]}))
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    named = ok(api.http.get("/v1/datasets", params={"name": "<b>日本語", "state": "ready"}))
    assert [item["id"] for item in named["items"]] == [ids[3], ids[1]]


def test_large_data_and_urls_are_read_in_the_background(tmp_path):
    parts, home = tmp_path / "parts", tmp_path / "home"
    parts.mkdir()
    home.mkdir()
    header, *lines = table().splitlines(keepends=True)
    (parts / "0.csv").write_bytes(b"".join([header, *lines[:100]]))
    (parts / "1.csv").write_bytes(b"".join([header, *lines[100:]]))
    with in_process(home, background_bytes=100, allowed_sources=str(parts)) as api:
        uploaded = api.post_dataset(table())
        by_url = api.http.post("/v1/datasets", data={"url": str(parts), "labels": "y*"})
        assert (uploaded.status_code, by_url.status_code) == (202, 202)
        jobs = [api.train(answer.json()["id"]) for answer in (uploaded, by_url)]
        assert api.scores(jobs[0]["id"], table()) == api.scores(jobs[1]["id"], table())

        bad = f"/v1/datasets/{api.dataset(labels='z')}"
        assert "y0" in eventually(lambda: ok(api.http.get(bad))["error"])["message"]
        refused = api.http.post("/v1/jobs", json={"dataset": bad.rpartition("/")[2]})
        assert refused.json()["code"] == "dataset_failed"


def test_idle_workers_read_a_middling_upload_within_its_request(service):
    header, *lines = table().splitlines(keepends=True)
    rows = b"".join(lines)
    times = handover.LEAST_BYTES * 3 // 2 // len(rows)
    answer = service.post_dataset(header + rows * times)
    assert (answer.status_code, answer.json()["rows"]) == (201, len(lines) * times)
    home = service.home / "storage" / "datasets" / answer.json()["id"]
    assert [path.parent.name for path in home.glob("*/dataset.json")] not in ([], ["blocks"])
    assert not [path for path in home.glob("*/segments/**/*") if path.is_file()]

    before = ok(service.http.get("/v1/datasets"))["items"]
    refused = service.post_dataset(header + rows * times, labels="z")
    assert (refused.status_code, refused.json()["code"]) == (422, "unknown_label")
    assert ok(service.http.get("/v1/datasets"))["items"] == before
