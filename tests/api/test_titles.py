"""A vocabulary's names follow the labels into every output, also once the dataset is deleted."""

import io
import json
import re

import pandas as pd
import pytest

from labelfront import load_model
from labelfront.client import Client
from tests.core.vocabulary import NAMES, VOCABULARY, rows_about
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


def test_a_new_metric_cuts_a_label_with_no_row_as_training_for_it_does(service):
    rows = rows_about(["p1", "p2"], 200).replace({"Glacier": "ice", "Volcano": "lava"}, regex=True)
    names = "\n".join(["id,name", *map(",".join, NAMES.items())])
    files = {"file": rows.to_csv(index=False), "label_file": names}
    dataset = ok(service.http.post("/v1/datasets", files=files, data={"labels": "tags"}))["id"]
    promise = {"metric": "recall_at_precision", "min_precision": 0.8}
    first, trained = (
        service.train(dataset, labels=VOCABULARY, params=params | {"views": ["linear"]})["id"]
        for params in ({}, promise)
    )
    body = {"labels": {"*": promise}}
    moved = ok(service.http.post(f"/v1/jobs/{first}/thresholds", json=body))["id"]
    before, after, expected = (
        service.scores(id, b"body\na map of the lagoon\n")["p5"][0]
        for id in (first, moved, trained)
    )
    assert before > 0 > after == pytest.approx(expected, abs=1e-6)


def test_a_job_may_have_the_labels_that_no_row_has(service, tmp_path):
    paths = [tmp_path / name for name in ("train.csv", "test.csv", "names.csv")]
    rows_about(["p1", "p2", "p3"], 150).to_csv(paths[0], index=False)
    new = rows_about([*NAMES], 50)
    new.to_csv(paths[1], index=False)
    paths[2].write_text("\n".join(["id,name", *map(",".join, NAMES.items())]))
    with Client(service.url) as client:
        train = client.upload(paths[0], labels="tags", label_file=paths[2])
        test = client.upload(paths[1], like=train)
        assert (train["labels"], train["labels_unused"]) == (["p1", "p2", "p3"], 2)
        job = client.submit(train, test, labels=VOCABULARY, params={"views": ["linear"]})
        job = client.wait(job, progress=False)
        assert job["spec"]["labels"] == VOCABULARY
        assert not {"unknown_labels", "constant_labels"} & {w["code"] for w in job["warnings"]}
        answer = client.predict(job, [{"body": "a map of the lagoon"}])
        assert (answer["predictions"], answer["titles"]) == ([["p5"]], {"p5": "Lagoon"})
        scored = client.wait(client.score(job, test), progress=False)
    body = {"labels": {"*": {"metric": "fbeta", "beta": 2}, "p4": {"probability": 0.3}}}
    moved = ok(service.http.post(f"/v1/jobs/{job['id']}/thresholds", json=body))
    in_new = [new["tags"].str.contains(name).sum() for name in ("p4", "p5")]
    for each, (p4, p5) in [(job, (0, 0)), (moved, (0, 0)), (scored, in_new)]:
        labels = service.labels(each["id"])[3:]
        assert [(x["name"], x["positives"], x["constant"]) for x in labels] == [
            ("p4", p4, False),
            ("p5", p5, False),
        ]
    assert service.labels(job["id"])[4]["metrics"]["test"]["f1"] > 0.9
    drift = json.loads(service.artifact(scored["id"], "drift.json"))["labels"]
    assert [(x["drifted"], x["rate"]["training"]) for x in drift[3:]] == [(False, None)] * 2
    assert b"vocabulary" in service.artifact(job["id"], "report.html")
    for index in (3, 4):
        page = service.http.get(f"/jobs/{job['id']}/labels/{index}").text
        assert "name, in the text" in page
        assert not re.search("Not measured|deleted", page)
    service.http.delete(f"/v1/datasets/{train['id']}").raise_for_status()
