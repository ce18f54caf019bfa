"""Scoring jobs, suspects, comparisons and the report's recipe."""

import html
import re

import pandas as pd
import pytest
from sklearn.metrics import f1_score

from labelfront import load_model
from labelfront.client import ApiError, Client
from tests.core.jobs import tickets
from tests.services import ok


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url) as client:
        yield client


def finished(client, job):
    return client.wait(job, progress=False)


@pytest.fixture(scope="module")
def trained(client):
    data = client.upload(tickets(300), labels="is_*")
    return data, finished(client, client.submit(data, params={"views": ["linear"]}))


def refusal(call, *given, **named):
    with pytest.raises(ApiError) as raised:
        call(*given, **named)
    return raised.value.status, raised.value.code


def test_a_scoring_job_evaluates_labelled_rows_as_a_test_set_would(client, trained, tmp_path):
    (data, job), new = trained, tickets(4500, 1)
    new.loc[4400:, ["is_late", "is_big"]] = None
    rows = client.upload(new, labels="is_*", options={"columns": {"colour": "ignore"}})
    scored = finished(client, client.score(job, rows))
    assert (scored["parent"], scored["progress"]["rows_done"]) == (job["id"], 4500)
    assert scored["scoring"] == {"model": job["id"], "dataset": rows["id"], "top_k": None}
    tested = finished(client, client.submit(data, rows, params={"views": ["linear"]}))
    assert scored["metrics"]["test"] == pytest.approx(tested["metrics"]["test"])

    paths = client.download(scored, tmp_path)
    assert set(paths) == {
        *("predictions.parquet", "predictions.csv", "drift.json", "review.csv"),
        *("metrics.json", "labels.csv", "report.html"),
    }
    model = load_model(client.download(job, tmp_path / "model")["model.safetensors"])
    found = pd.read_parquet(paths["predictions.parquet"])
    assert list(found.ticket) == list(new.ticket)
    assert list(map(list, found.labels)) == model.predict_labels(new)
    assert (found.filter(like="probability:") == model.predict_proba(new)).all(axis=None)
    f1 = f1_score(new.is_big[:4400], found["score:is_big"][:4400] > 0)
    assert client.labels(scored)[1]["metrics"]["test"]["f1"] == pytest.approx(f1)
    review = pd.read_csv(paths["review.csv"])
    assert review.row.min() >= 4400
    assert list(review.body) == list(new.body[review.row])

    same = client.compare(scored, tested)
    assert (same["rows"], same["count"]) == ("test", 4400)
    assert {each["difference"]["value"] for each in same["metrics"].values()} == {0}
    assert not any(each["real"] for each in [*same["metrics"].values(), *same["labels"]])
    assert refusal(client.compare, scored, job) == (422, "different_rows")
    assert refusal(client.predict, scored, [{}])[0] == 409
    assert refusal(client.score, scored, rows) == (422, "no_model")


@pytest.mark.parametrize(
    "spec",
    [
        {"method": "mo-svm", "params": {"generations": 3}},
        {"method": "auto"},
        {"params": {"search": "paper", "generations": 20}},
    ],
    ids=["mo-svm", "auto", "paper"],
)
def test_every_method_is_scored_as_its_test_set_was(client, spec):
    data = client.upload(tickets(150), labels="is_*")
    rows = client.upload(tickets(80, 1), like=data)
    job = finished(client, client.submit(data, rows, **spec))
    scored = finished(client, client.score(job, rows))
    assert scored["metrics"]["test"] == pytest.approx(job["metrics"]["test"])


def test_a_prediction_may_name_its_decimal_mark_and_date_order(client, trained):
    row, job = {"batch": 1, "colour": "red", "body": "my parcel"}, trained[1]
    plain = client.predict(job, [row | {"size": 1.234, "opened": "2024-02-01"}])
    written = [row | {"size": "1,234", "opened": "01/02/2024"}]
    assert refusal(client.predict, job, written)[0] == 422
    assert client.predict(job, written, decimal=",", date_order="dmy") == plain
    assert client.predict(job, written, decimal=",", date_order="mdy") != plain


def test_rows_without_labels_are_scored_once_the_training_data_is_gone(client, tmp_path):
    data = client.upload(tickets(100), labels="is_*")
    job = finished(client, client.submit(data, params={"views": ["linear"]}))
    client.delete_dataset(data)
    rows = client.upload(tickets(30, 1).drop(columns=["is_late", "is_big"]), like=job)
    scored = finished(client, client.score(job, rows, top_k=2))
    paths = client.download(scored, tmp_path)
    assert set(paths) == {"predictions.parquet", "predictions.csv", "drift.json", "review.csv"}
    assert scored["metrics"]["test"] is None
    assert list(pd.read_parquet(paths["predictions.parquet"]).labels.map(len)) == [2] * 30
    assert all(each["ids"]["ticket"] for each in client.suspects(job))


def test_a_model_is_kept_for_its_scoring_job_which_can_be_cancelled_and_retried(old_api):
    released, api = old_api
    job, body = released.id("mixed-guided"), {"dataset": released.id("mixed-test")}
    queued = ok(api.http.post(f"/v1/jobs/{job}/score", json=body))
    for path in (f"jobs/{job}", f"datasets/{body['dataset']}"):
        assert api.http.delete(f"/v1/{path}").status_code == 409
    assert api.http.get(f"/v1/jobs/{queued['id']}/suspects").status_code == 422
    ok(api.http.post(f"/v1/jobs/{queued['id']}/cancel"))
    again = ok(api.http.post(f"/v1/jobs/{queued['id']}/retry"))
    assert (again["parent"], again["scoring"]) == (queued["id"], queued["scoring"])

    other = api.http.post(f"/v1/jobs/{job}/score", json={"dataset": released.id("numeric")})
    unfinished = api.http.post(f"/v1/jobs/{released.cancelled}/score", json=body)
    unknown = api.http.get(f"/v1/jobs/{job}/suspects", params={"label": "nothing"})
    assert [answer.status_code for answer in (other, unfinished, unknown)] == [422] * 3


@pytest.mark.parametrize("rows", ["validation", "test"])
def test_jobs_of_the_first_release_are_compared(old_api, rows):
    released, api = old_api
    pair = [released.jobs[f"numeric-{method}"]["job"] for method in ("guided", "auto")]
    query = {"to": pair[1]["id"], "rows": rows}
    found = ok(api.http.get(f"/v1/jobs/{pair[0]['id']}/comparison", params=query))
    del found["metrics"]["precision_at_10"]  # It is counted anew, and that release had none.
    for name, each in found["metrics"].items():
        values = [job["metrics"][rows][name] for job in pair]
        assert [each["first"]["value"], each["second"]["value"]] == pytest.approx(values)
        assert each["difference"]["low"] <= values[1] - values[0] <= each["difference"]["high"]


def test_suspects_of_the_first_release_come_in_pages(old_api):
    released, api = old_api
    path = f"/v1/jobs/{released.id('mixed-mosvm')}/suspects"
    every, first = (ok(api.http.get(path, params={"limit": limit})) for limit in (1000, 1))
    rest = ok(api.http.get(path, params={"cursor": first["next"], "limit": 1000}))
    assert first["items"] + rest["items"] == every["items"]
    held = pd.read_parquet(released.artifact("mixed-mosvm", "validation.parquet"))
    for each in every["items"]:
        assert held[f"truth:{each['label']}"][each["row"]] == each["given"]


def test_the_reports_recipe_gives_the_same_model(client, service, tmp_path, monkeypatch):
    frame = tickets(120)[["batch", "size", "body"]].assign(kinds=["0", "1;2", "2", "0;1"] * 30)
    frame.to_csv(tmp_path / "it's.csv", index=False, sep="|", decimal=",")
    (tmp_path / "names").write_text("zéro\none\ntwo\n")
    how = {"labels": "kinds", "label_file": tmp_path / "names", "options": {"decimal": ","}}
    data = client.upload(tmp_path / "it's.csv", name="it's.csv", **how)
    test = client.upload(tmp_path / "it's.csv", name="it's.csv", like=data)
    spec = {"method": "mo-svm", "params": {"population": 6, "generations": 2}, "seed": 5}
    spec |= {"labels": ["two", "zéro"], "split": {"group": "batch"}, "name": "</pre>'"}
    job = finished(client, client.submit(data, test, **spec))
    for label in ("zéro", "two"):
        job = client.reselect(job, {label: int(client.front(job, label)["selected"] == 0)})
    job = client.thresholds(job, {"two": {"metric": "mcc"}})
    paths = client.download(job, tmp_path / "first")
    for dataset in (test, data):
        client.delete_dataset(dataset)
    (tmp_path / "names").unlink()

    recipe = re.search(r"<pre[^>]*>(.*)</pre>", paths["report.html"].read_text(), re.S)[1]
    assert data["sha256"] in recipe
    assert "ds_" not in recipe
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABELFRONT_URL", service.url)
    names = {}
    exec(html.unescape(recipe), names)
    names["client"].close()
    for name in ("model.safetensors", "predictions.csv"):
        assert (tmp_path / "results" / name).read_bytes() == paths[name].read_bytes()


def test_a_recipe_has_what_was_reselected_under_the_first_release(old_api):
    released, api = old_api
    job = released.id("numeric-mosvm-reselected")
    wishes = {"labels": {"*": {"probability": 0.5}}}
    child = ok(api.http.post(f"/v1/jobs/{job}/thresholds", json=wishes))
    recipe = html.unescape(api.artifact(child["id"], "report.html").decode())
    assert re.findall(r"client\.(reselect|thresholds)", recipe) == ["reselect", "thresholds"]


def as_tags(rows, column):
    flags = rows.filter(like="is_").astype(bool)
    tags = ["|".join(flags.columns[row]) for row in flags.to_numpy()]
    return rows.drop(columns=flags.columns).assign(**{column: tags})


@pytest.fixture(scope="module")
def tagged(client):
    data = client.upload(as_tags(tickets(300), "tags"), labels="tags")
    return finished(client, client.submit(data, params={"views": ["linear"]}))


def test_new_rows_may_have_their_labels_in_other_columns(client, trained, tagged):
    new = tickets(200, 1)
    forms = [(new, "is_*"), (as_tags(new, "tags"), "tags"), (as_tags(new, "topics"), "topics")]
    datasets = [client.upload(rows, labels=labels) for rows, labels in forms]
    for job in (trained[1], tagged):
        answer = client.predict(job, new)
        said = [[name in row for name in answer["labels"]] for row in answer["predictions"]]
        expected = f1_score(new[answer["labels"]].astype(bool), said, average="macro")
        for dataset in datasets:
            scored = finished(client, client.score(job, dataset))
            assert scored["metrics"]["test"]["macro_f1"] == pytest.approx(expected)


def test_rows_whose_tag_column_was_never_filled_in_are_not_evaluated(client, tagged, tmp_path):
    rows = client.upload(as_tags(tickets(200, 1), "tags").assign(tags=""), like=tagged)
    scored = finished(client, client.score(tagged, rows))
    assert scored["metrics"]["test"] is None
    assert len(pd.read_csv(client.download(scored, tmp_path)["review.csv"])) > 0
