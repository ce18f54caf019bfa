"""The forms of an answer, and stored files that have been damaged."""

import json

import pytest

from labelfront import load_model
from labelfront_service import models, records, tables
from labelfront_service.context import open_service
from labelfront_service.settings import Settings
from tests.released import JOBS, Released
from tests.services import ok


@pytest.mark.parametrize(
    "query", [{}, {"scores": "predicted", "top_k": 2}, {"scores": "predicted", "explain": 3}]
)
def test_every_methods_answer_is_that_of_its_model_file(old_api, query):
    old, api = old_api
    for name in JOBS:
        url, files = f"/v1/jobs/{old.id(name)}/predict", {"file": old.rows(name).read_bytes()}
        answer = ok(api.http.post(url, params=query, files=files))
        assert answer == load_model(old.artifact(name)).answer(old.rows(name), **query), name
        assert ("labels" in answer, "explanations" in answer) == (not query, "explain" in query)


def test_a_large_answer_is_whole_and_only_predicted_scores_have_no_limit(old_api, idle_api):
    old, api = old_api
    url = f"/v1/jobs/{old.id('numeric-guided')}/predict"
    rows = [[row / 7000, 1 / 3, -1 / 7] for row in range(25_000)]
    answer = api.http.post(url, json={"rows": rows})
    assert len(json.dumps(rows)) > 2**20 < len(answer.content)
    assert ok(answer) == load_model(old.artifact("numeric-guided")).answer(rows)
    limited, body = idle_api(max_predict_cells=10).http, {"rows": rows[:3]}
    assert limited.post(url, json=body).json()["code"] == "too_many_predictions"
    assert len(ok(limited.post(f"{url}?scores=predicted", json=body))["scores"]) == 3
    assert ok(limited.post(f"{url}?scores=predicted", json={"rows": []}))["predictions"] == []


@pytest.mark.parametrize("harm", ["missing", "cut short", "changed"])
def test_a_damaged_model_or_artifact_is_named(old_api, harm):
    old, api = old_api
    job, file = f"/jobs/{old.id('numeric-guided')}", old.artifact("numeric-guided")
    content = file.read_bytes()
    file.write_bytes(content[:-8] + bytes([content[-8] ^ 1]) * 8 * (harm == "changed"))
    if harm == "missing":
        file.unlink()
    for answer in (
        api.http.post(f"/v1{job}/predict", json={"rows": [[1, 2, 3]]}),
        api.http.get(f"/v1{job}/artifacts/model.safetensors"),
        api.http.get(f"{job}/try"),
    ):
        assert (answer.status_code, "model.safetensors" in answer.text) == (410, True), answer.text
    file.write_bytes(content)
    ok(api.http.post(f"/v1{job}/predict", json={"rows": [[1, 2, 3]]}))


def test_the_cache_keeps_the_models_used_last_within_its_bytes(tmp_path, monkeypatch):
    old, loads = Released(tmp_path), []
    service = open_service(Settings(home=tmp_path, model_cache_bytes=40 * 2**20))
    monkeypatch.setattr(models, "_cache", {})
    monkeypatch.setattr(
        models, "load_model", lambda file, mmap: loads.append(file) or load_model(file)
    )
    a, b, c = JOBS[:3]
    for name in (a, b, a, c, a, b):
        models.of(service, records.get(service, tables.jobs, "default", old.id(name)))
    assert loads == [old.artifact(name) for name in (a, b, c, b)]
