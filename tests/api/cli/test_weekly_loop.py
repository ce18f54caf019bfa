"""Bans, names, advice and scoring, through the API, the client and the command line."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score

from labelfront import load_model
from labelfront.client import ApiError, Client, JobFailed
from tests.core.jobs import tickets
from tests.services import ok, table

LINEAR = {"params": {"views": ["linear"]}}


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture(autouse=True)
def url(service, cli, monkeypatch):
    monkeypatch.setenv("LABELFRONT_URL", service.url)


@pytest.fixture(scope="module")
def trained(client):
    data = client.upload(tickets(200), labels="is_*", name="january.csv")
    return client.wait(client.submit(data, name="tickets", **LINEAR), progress=False)


def scored(client, job, rows, **asked):
    data = client.upload(rows, like=job, name="february.csv")
    return client.wait(client.score(job, data, **asked), progress=False)


def test_a_ban_holds_everywhere_until_it_is_lifted(cli, client, service, trained):
    rows, moved = tickets(40, 1), client.thresholds(trained, {"is_big": {"probability": 0.9}})
    banned = json.loads(cli("jobs", "thresholds", moved["id"], "--never", "is_big", "--json").out)
    assert banned["name"] == "tickets (is_big: banned)"
    assert [label["banned"] for label in client.labels(banned)] == [False, True]
    assert "banned" in [warning["code"] for warning in banned["warnings"]]
    still = client.thresholds(banned, {"*": {"metric": "mcc"}})
    assert client.predict(still, rows, top_k=2)["predictions"] == [["is_late"]] * 40
    scoring = scored(client, banned, rows, top_k=2)
    for name, column in (("predictions.csv", "labels"), ("review.csv", "label")):
        found = pd.read_csv(io.BytesIO(service.artifact(scoring["id"], name)))
        assert set(found[column]) == {"is_late"}
    assert service.http.get(f"/jobs/{banned['id']}/labels/1").status_code == 200

    lifted = json.loads(cli("jobs", "thresholds", banned["id"], "--allow", "*", "--json").out)
    models = [service.artifact(job["id"], "model.safetensors") for job in (lifted, moved)]
    assert models[0] == models[1]
    named = client.thresholds(banned, {"is_big": {"probability": 0.9}})
    assert client.predict(named, rows) == client.predict(moved, rows)

    nothing = scored(client, client.thresholds(trained, {"*": {"never": True}}), rows)
    assert len(service.artifact(nothing["id"], "review.csv").splitlines()) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_the_rows_of_a_banned_class_go_to_the_others(client, classes):
    X = np.random.default_rng(0).normal(size=(150, classes))
    data = client.upload(X, np.array(list("abc"))[X.argmax(axis=1)])
    job = client.wait(client.submit(data, **LINEAR), progress=False)
    if classes == 2:  # They then share one threshold.
        job = client.thresholds(job, {"a": {"probability": 0.7}})
    banned = client.thresholds(job, {"a": {"never": True}})
    before, after = (client.predict(each, X)["predictions"] for each in (job, banned))
    assert ["a"] in before
    for old, new in zip(before, after, strict=True):
        assert new in (["b"], ["c"]) if old == ["a"] else new == old


def test_a_scoring_job_tells_of_the_scored_file(cli, client, trained, tmp_path):
    rows = tickets(60, 1).assign(ticket=[f"=T{row}" for row in range(60)])
    job = scored(client, trained, rows)
    assert job["name"] == "february.csv scored with tickets"
    model = load_model(client.download(trained, tmp_path / "model")["model.safetensors"])
    model.export(rows, expected := io.BytesIO(), probabilities=True)
    written = client.download(job, tmp_path / "scored")["predictions.csv"].read_bytes()
    assert written == expected.getvalue()
    assert b"\n'=T0," in written
    big, precision = client.labels(job)[1], precision_score(rows.is_big, model.predict(rows)[:, 1])
    assert (big["positives"], big["negatives"]) == (rows.is_big.sum(), 60 - rows.is_big.sum())
    assert big["metrics"]["test"]["precision"] == pytest.approx(precision)
    assert "training positives" not in cli("jobs", "show", job["id"]).out


def test_the_terminal_says_how_the_columns_moved(cli, trained):
    rows = tickets(400, 1).assign(batch=3).drop(columns=["is_late", "is_big"])
    rows.loc[:115, "colour"] = "pink"
    rows.to_csv("march.csv", index=False)
    printed = cli("jobs", "score", trained["id"], "march.csv", "--out", "march").out
    assert f"3 in {100 * (tickets(200).batch == 3).mean():.3g}% → 100%" in printed
    assert "New: 'pink' (29%)" in printed


def test_jobs_and_datasets_are_renamed(cli, client, service):
    parts = [service.dataset(table(60, seed=seed), name=f"{seed}.csv") for seed in (1, 2)]
    job = client.submit(parts, **LINEAR)
    assert job["name"] == "1.csv + 2.csv"
    assert cli("jobs", "rename", job["id"], "Spring").code == 0
    assert client.wait(job, progress=False)["name"] == "Spring"
    assert client.thresholds(job, {"y0": {"metric": "mcc"}})["name"] == "Spring (y0: best mcc)"
    assert cli("datasets", "rename", parts[0], "[b]März").code == 0
    assert parts[0] in cli("datasets", "list", "--name", "[b]März").out
    assert client.rename_dataset(parts[0], None)["name"] is None
    for body in ({}, {"name": " "}, {"name": "a\nb"}, {"name": "a", "state": "failed"}):
        assert service.http.patch(f"/v1/jobs/{job['id']}", json=body).status_code == 422
    with pytest.raises(ApiError, match="no dataset"):
        client.rename_dataset(job, "a")


def test_a_failure_that_would_repeat_says_what_to_change(cli, client):
    data = client.upload(tickets(300).assign(batch=np.arange(300) // 2), labels="is_*")
    with pytest.raises(JobFailed) as failed:
        client.wait(job := client.submit(data, split={"fold": "batch"}), progress=False)
    assert (failed.value.code, failed.value.retryable) == ("too_many_folds", False)
    shown, waited = cli("jobs", "show", job["id"]), cli("jobs", "show", job["id"], "--wait")
    for text in (shown.out, waited.err):
        assert failed.value.remedy in text
        assert "Try again" not in text


def test_moving_a_name_to_other_columns_warns_or_asks(cli, client, service, trained, monkeypatch):
    rows = tickets(100).drop(columns="colour").assign(price=np.arange(100) % 7 / 2)
    other = client.wait(client.submit(client.upload(rows, labels="is_*"), **LINEAR), progress=False)
    assert cli("models", "set", "moving", trained["id"]).err == ""
    assert client.column_changes("moving", trained)["message"] is None
    found = ok(service.http.get("/v1/models/moving/changes", params={"job": other["id"]}))
    assert (found["added"], found["dropped"], found["changed"]) == (["price"], ["colour"], [])
    assert "also needs 'price'" in cli("models", "set", "moving", other["id"]).err

    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert cli("models", "rollback", "moving").code == 1
    assert client.model("moving")["job"] == other["id"]
    assert cli("models", "rollback", "moving", "--yes").code == 0
    assert client.model("moving")["job"] == trained["id"]
    client.delete_model("moving")


def test_a_job_behind_others_says_so(cli, client, service, capsys):
    data, endless = (
        service.dataset(),
        {"search": "paper", "generations": 100_000, "population": 1000},
    )
    hogs = [service.submit(data, labels=["y0"], params=endless, fitness_shards=1) for _ in range(2)]
    try:
        for hog in hogs:
            assert not service.wait(hog, lambda job: job["stage"] == "train")["progress"]["waiting"]
        job = service.submit(data, **LINEAR)
        service.wait(job, lambda job: job["state"] == "running" and job["progress"]["waiting"])
        with pytest.raises(TimeoutError):
            client.wait(job, timeout=0)
        assert "Waiting behind other jobs" in capsys.readouterr().err
        assert "waiting behind other jobs" in cli("jobs", "show", job).out
    finally:
        for hog in hogs:
            client.cancel(hog)
    assert service.wait(job)["progress"]["waiting"] is False
    assert '"waiting": true' in service.http.get(f"/v1/jobs/{job}/events").text
