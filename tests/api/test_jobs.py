import hashlib
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from labelfront_service.events import change_job
from tests.service.records import stored_files
from tests.services import ok, table

TEST = table(seed=1)


@pytest.fixture(scope="module")
def job(service):
    return service.train(service.dataset(), test_dataset=service.dataset(TEST))


def events(api, id, **headers):
    text = api.http.get(f"/v1/jobs/{id}/events", headers=headers).text
    fields = [dict(line.split(": ", 1) for line in e.splitlines()) for e in text.split("\n\n") if e]
    return [(int(event["id"]), json.loads(event["data"])) for event in fields]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"labels": ["y0", "y9"]}, "y9"),
        ({"labels": ["y0", "y0"]}, "2 times"),
        ({"labels": []}, "labels"),
        ({"metod": "auto"}, "metod"),
        ({"params": {"kernel": "rbf"}}, "params.kernel"),
        ({"params": {"search": "paper", "generations": 10**9}}, "params.generations"),
        ({"split": {"group": "customer"}}, "customer"),
        ({"fitness_shards": 0}, "fitness_shards"),
        ({"test_dataset": "ds_none"}, "ds_none"),
    ],
)
def test_what_is_knowably_wrong_is_refused_now(idle_api, spec, cause):
    api = idle_api()
    answer = api.http.post("/v1/jobs", json={"dataset": api.dataset(), **spec})
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


def test_a_test_set_without_a_feature_is_refused_now(idle_api):
    api = idle_api()
    spec = {"dataset": api.dataset(), "test_dataset": api.dataset(table(features=5))}
    assert "x5" in api.http.post("/v1/jobs", json=spec).json()["detail"]


def test_a_reconnect_after_the_last_event_is_told_to_stop(idle_api):
    api = idle_api()
    id = api.http.post("/v1/jobs", json={"dataset": api.dataset()}).json()["id"]
    api.http.post(f"/v1/jobs/{id}/cancel")
    last, data = events(api, id)[-1]
    assert events(api, id, **{"Last-Event-ID": str(last - 1)}) == [(last, data)]
    again = api.http.get(f"/v1/jobs/{id}/events", headers={"Last-Event-ID": str(last)})
    assert (data["state"], again.status_code) == ("cancelled", 204)


def test_a_queued_job_shows_its_defaults_and_can_be_cancelled(idle_api):
    api = idle_api(max_queued_jobs=1)
    spec = {"dataset": api.dataset()}
    answer = api.http.post("/v1/jobs", json=spec)
    place, filled = answer.headers["Location"], answer.json()["spec"]
    assert answer.status_code == 202
    assert (filled["labels"], filled["params"]["search"]) == (["y0", "y1", "y2"], "guided")
    full = api.http.post("/v1/jobs", json=spec)
    assert (full.status_code, "Retry-After" in full.headers) == (429, True)
    assert api.http.get("/readyz").status_code == 503
    for method, route in [("delete", ""), ("post", "/retry"), ("post", "/predict")]:
        assert api.http.request(method, place + route).status_code == 409
    assert ok(api.http.post(f"{place}/cancel"))["finished_at"]
    assert api.http.delete(place).status_code == 204
    assert api.http.get(place).status_code == 404


def test_test_metrics_are_those_of_the_predictions(service, job):
    truth = pd.read_csv(io.BytesIO(TEST)).filter(like="y")
    predicted = pd.DataFrame(service.scores(job["id"], TEST)) > 0
    for average in ("macro", "micro"):
        expected = f1_score(truth, predicted, average=average)
        assert job["metrics"]["test"][f"{average}_f1"] == pytest.approx(expected)
        assert expected > 0.85
    per_label = [label["metrics"]["test"]["f1"] for label in service.labels(job["id"])]
    assert per_label == pytest.approx(f1_score(truth, predicted, average=None))


def test_the_test_set_has_no_influence_on_the_model(service, job):
    without = service.train(job["spec"]["dataset"])
    assert service.scores(without["id"], TEST) == service.scores(job["id"], TEST)


def test_a_test_set_is_read_with_the_training_columns(service, job):
    shuffled = pd.read_csv(io.BytesIO(TEST)).iloc[:, ::-1].assign(extra="x").to_csv(index=False)
    again = service.train(job["spec"]["dataset"], test_dataset=service.dataset(shuffled.encode()))
    assert again["metrics"] == job["metrics"]


def test_json_rows_score_like_a_file(service, job):
    rows = pd.read_csv(io.BytesIO(TEST)).filter(like="x").head(5)
    expected = pd.DataFrame(service.scores(job["id"], TEST)).head(5).to_numpy()
    route = f"/v1/jobs/{job['id']}/predict"
    for form in (rows.to_dict("records"), rows.to_numpy().tolist()):
        answer = ok(service.http.post(route, json={"rows": form}))
        np.testing.assert_allclose(answer["scores"], expected, atol=1e-6)
        assert answer["predictions"] == [[f"y{i}" for i in np.flatnonzero(r > 0)] for r in expected]
    top = ok(service.http.post(route, json={"rows": form}, params={"top_k": 1}))
    assert top["predictions"] == [[f"y{i}"] for i in np.argmax(top["probabilities"], axis=1)]


def test_events_tell_the_whole_story_and_resume(service, job):
    story = events(service, job["id"])
    assert [number for number, _ in story] == list(range(1, len(story) + 1))
    assert story[0][1]["state"] == "queued"
    assert story[-1][1] == {"state": "succeeded", "labels_done": 3, "labels_total": 3}
    assert events(service, job["id"], **{"Last-Event-ID": "2"}) == story[2:]


def test_artifacts_match_their_listing_and_take_ranges(service, job):
    route = f"/v1/jobs/{job['id']}/artifacts"
    listed = {item["name"]: item for item in ok(service.http.get(route))["items"]}
    assert set(listed) == {
        *("model.safetensors", "model.onnx", "metrics.json", "report.html"),
        *("labels.csv", "predictions.csv", "validation.parquet"),
    }
    for name, item in listed.items():
        content = service.artifact(job["id"], name)
        assert (len(content), hashlib.sha256(content).hexdigest()) == (item["size"], item["sha256"])

    def get(**headers):
        return service.http.get(f"{route}/{name}", headers=headers)

    for spelled, part in [("3-9", slice(3, 10)), ("5-", slice(5, None)), ("-4", slice(-4, None))]:
        answer = get(Range=f"bytes={spelled}")
        assert (answer.status_code, answer.content) == (206, content[part])
    assert get(Range=f"bytes={len(content)}-").status_code == 416
    assert get(**{"Range": "bytes=3-9", "If-Range": '"other"'}).content == content
    assert get(**{"If-None-Match": get().headers["ETag"]}).status_code == 304


def test_a_one_class_label_gets_a_constant_predictor_and_a_warning(service):
    content = pd.read_csv(io.BytesIO(table())).assign(y1=0, y2=1).to_csv(index=False).encode()
    job = service.train(service.dataset(content))
    scores = service.scores(job["id"], TEST)
    assert max(scores["y1"]) < 0 < min(scores["y2"])
    assert any("y1" in w["message"] and "y2" in w["message"] for w in job["warnings"])


def test_a_model_outlives_its_dataset_and_deleting_frees_storage(service):
    dataset = service.dataset()
    job = service.train(dataset)["id"]
    assert service.http.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert len(service.scores(job, TEST)["y0"]) == 300
    assert service.http.delete(f"/v1/jobs/{job}").status_code == 204
    assert [file for file in stored_files(service.home) if job in file or dataset in file] == []


def test_logs_and_metrics_tell_of_the_job(service, job):
    lines = (service.home / "service.log").read_text().splitlines()
    about = [json.loads(line) for line in lines if job["id"] in line]
    assert {(entry["job_id"], entry["message"]) for entry in about} >= {(job["id"], "started")}
    metrics = service.http.get("/metrics").text
    assert "labelfront_workers 2.0" in metrics
    assert 'labelfront_request_seconds_count{operation="create_job",status="202"}' in metrics


def test_a_long_story_comes_whole(idle_api, monkeypatch):
    api = idle_api()
    job = api.submit(api.dataset())
    with api.http.app.state.service.database.write() as connection:
        for state in ["running"] * 6 + ["failed"]:
            change_job(connection, job, "state", state=state)
    monkeypatch.setattr("labelfront_service.events.EVENTS_AT_ONCE", 3)
    told = api.http.get(f"/v1/jobs/{job}/events").text
    assert re.findall(r"id: (\d+)", told) == list("12345678")
