"""A vocabulary's names follow the labels into every output, also once the dataset is deleted."""

import io
import json
import re

import pandas as pd
import pytest

from labelfront import load_model
from labelfront.client import Client
from tests.services import ok, titled_job

TITLES = {"p0": "=Cats, <b>big</b>", "p1": "Äpfel"}  # The label p2 has none.


@pytest.fixture(scope="module")
def trained(service):
    job, dataset, rows = titled_job(service)
    assert dataset["label_titles"] == TITLES
    service.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    return job, rows


def read_csv(service, job, name):
    return pd.read_csv(io.BytesIO(service.artifact(job, name)), keep_default_na=False)


def test_a_job_and_those_made_from_it_have_the_titles(service, trained):
    job, rows = trained
    body = {"labels": {"*": {"probability": 0.7}}}
    moved = ok(service.http.post(f"/v1/jobs/{job}/thresholds", json=body))["id"]
    body = {"dataset": service.dataset(rows, labels=None, options={"like": job})}
    scored = service.wait(ok(service.http.post(f"/v1/jobs/{job}/score", json=body))["id"])["id"]
    in_csv = {"p0": "'" + TITLES["p0"], "p1": TITLES["p1"], "p2": ""}
    for id in (job, moved, scored):
        assert {each["name"]: each["title"] for each in service.labels(id)} == TITLES | {"p2": None}
        table = read_csv(service, id, "labels.csv")
        assert dict(zip(table["label"], table["title"], strict=True)) == in_csv
        for page in (service.artifact(id, "report.html"), service.http.get(f"/jobs/{id}").content):
            assert b"Cats, &lt;b&gt;big" in page
    review = read_csv(service, scored, "review.csv")
    assert set(review["label_title"]) == {in_csv[label] for label in review["label"]} != set()
    compared = ok(service.http.get(f"/v1/jobs/{job}/comparison?to={moved}"))["labels"]
    for labels in (compared, json.loads(service.artifact(scored, "drift.json"))["labels"]):
        assert {each["name"]: each["title"] for each in labels} == TITLES | {"p2": None}
    suspects = ok(service.http.get(f"/v1/jobs/{job}/suspects"))["items"]
    assert [each["title"] for each in suspects] == [TITLES.get(s["label"]) for s in suspects] != []


def test_an_answer_has_the_titles_of_its_predictions(service, trained, tmp_path):
    with Client(service.url) as client:
        model = load_model(client.download(trained[0], tmp_path)["model.safetensors"])
        assert model.titles == TITLES
        for text, top_k, expected in (("w1", 1, ["p1"]), ("w2", 1, []), ("w2", 3, ["p0", "p1"])):
            answer = client.predict(trained[0], [{"text": text}], top_k)
            assert answer == model.answer([{"text": text}], top_k=top_k)
            assert answer["titles"] == {label: TITLES[label] for label in expected}


@pytest.mark.parametrize(("search", "found"), [("äPF", "p1"), ("tomcat", "p0"), ("P2", "p2")])
def test_the_search_finds_labels_titles_and_synonyms(service, trained, search, found):
    page = service.http.get(f"/jobs/{trained[0]}", params={"search": search}).text
    assert re.findall(r'/labels/\d+">.*?(p\d)<', page) == [found]


def test_a_queued_jobs_labels_have_titles_from_annifs_file(idle_api):
    api = idle_api()
    rows = "text,tags\n" + "a cat,http://x.org/1\na dog,http://x.org/2\n" * 10
    files = {"file": rows, "label_file": "<http://x.org/1>\tCats\n<http://x.org/2>\tDogs\n"}
    dataset = ok(api.http.post("/v1/datasets", files=files, data={"labels": "tags"}))
    assert [each["title"] for each in api.labels(api.submit(dataset["id"]))] == ["Cats", "Dogs"]
    files["label_file"] = files["label_file"].replace("Dogs", "Do\0gs")
    refusal = api.http.post("/v1/datasets", files=files, data={"labels": "tags"})
    assert refusal.json()["code"] == "bad_label_file"
