import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.services import ok

PROMISE = {"metric": "recall_at_precision", "min_precision": 0.8}
LINEAR = {"views": ["linear"]}


def rows(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(900, 3)).round(3), columns=["a", "b", "c"])
    return frame, frame + 0.6 * rng.normal(size=frame.shape)


def tagged(seed=0):
    frame, risk = rows(seed)
    chance = np.random.default_rng([seed, 1]).random(len(frame)) < 0.2
    labels = {"y0": risk.a > 0.5, "y1": risk.b > 0.5, "y2": chance}
    return frame.join(pd.DataFrame(labels).astype(int)).to_csv(index=False).encode()


def classes(count, seed=0):
    frame, risk = rows(seed)
    kind = (risk + np.array([0.6, 0, 0])).iloc[:, :count].idxmax(axis=1)
    return frame.assign(y0="kind_" + kind).to_csv(index=False).encode()


def wish(api, job, **labels):
    labels = {"*" if name == "others" else name: each for name, each in labels.items()}
    return api.http.post(f"/v1/jobs/{job['id']}/thresholds", json={"labels": labels})


def predicted(api, job, content):
    answer = ok(api.http.post(f"/v1/jobs/{job['id']}/predict", files={"file": io.BytesIO(content)}))
    said = [[name in row for name in answer["labels"]] for row in answer["predictions"]]
    return (
        pd.DataFrame(table, columns=answer["labels"]) for table in (said, answer["probabilities"])
    )


@pytest.fixture(scope="module")
def job(service):
    return service.train(service.dataset(tagged()), params=LINEAR)


def test_a_label_takes_a_probability_and_the_old_job_stays_as_it_was(service, job):
    before, chances = predicted(service, job, tagged(1))
    response = wish(service, job, y0={"probability": 0.8})
    moved = ok(response)
    assert (response.status_code, moved["state"], moved["parent"]) == (201, "succeeded", job["id"])
    after, same_chances = predicted(service, moved, tagged(1))
    np.testing.assert_allclose(same_chances, chances, atol=1e-4)
    assert (after.y0 == (same_chances.y0 > 0.8)).all()
    assert after.y1.equals(before.y1)
    assert moved["metrics"]["validation"] != job["metrics"]["validation"]
    assert ok(service.http.get(f"/v1/jobs/{job['id']}")) == job


def test_a_probability_holds_for_rows_of_known_keys_too(service):
    frame, risk = rows(0)
    stores = np.arange(len(frame)) % 60
    table = frame.assign(store_id=100 + stores, y0=(risk.a + stores % 3 > 1.5).astype(int))
    content = table.to_csv(index=False).encode()
    job = service.train(service.dataset(content), params=LINEAR)
    moved = ok(wish(service, job, y0={"probability": 0.8}))
    said, chances = predicted(service, moved, content)
    assert chances.equals(list(predicted(service, job, content))[1])
    assert (said.y0 == (chances.y0 > 0.8)).all()
    before, after = (each["metrics"]["validation_known_keys"] for each in (job, moved))
    assert after["micro_precision"] > before["micro_precision"]


def test_of_all_other_labels_those_that_cannot_promise_are_named_in_a_warning(service, job):
    moved = ok(wish(service, job, y0={"metric": "fbeta", "beta": 3}, others=PROMISE))
    (said, _), truth = predicted(service, moved, tagged(1)), pd.read_csv(io.BytesIO(tagged(1)))
    assert truth.y1[said.y1].mean() > 0.8
    assert said.y0[truth.y0 == 1].mean() > 0.9
    assert not said.y2.any()
    assert "'y2'" in {w["code"]: w["message"] for w in moved["warnings"]}["precision_unmet"]


@pytest.mark.parametrize(
    ("labels", "says"),
    [
        ({"y7": PROMISE}, "no label 'y7'"),
        ({"y2": PROMISE}, "'y2' cannot be given a minimum precision of 0.8"),
        ({"others": PROMISE | {"min_precision": 0.999}}, "No label can meet"),
        ({"y0": {"min_precision": 0.8}}, "either a metric or a probability"),
        ({}, "labels"),
    ],
)
def test_a_wish_that_cannot_be_met_is_refused_with_its_cause(service, job, labels, says):
    response = wish(service, job, **labels)
    assert response.status_code == 422
    assert says in response.json()["detail"]


@pytest.mark.parametrize("name", ["kind_a", "kind_b"])
def test_either_of_two_classes_moves_the_threshold_that_they_share(service, name):
    job = service.train(service.dataset(classes(2), labels="y0"), params=LINEAR)
    said, chances = predicted(
        service, ok(wish(service, job, **{name: {"probability": 0.8}})), classes(2, 1)
    )
    assert (said.sum(axis=1) == 1).all()
    assert (said[name] == (chances[name] > 0.8)).all()


@pytest.mark.parametrize("spec", [{}, {"method": "mo-svm", "params": {}}], ids=["views", "kernel"])
def test_each_of_two_classes_keeps_a_wish_of_its_own(service, spec):
    job = service.train(service.dataset(classes(2), labels="y0"), **spec)
    _, before = predicted(service, job, classes(2, 1))
    sure, surer = {"probability": 0.7}, {"probability": 0.9}
    for wishes, least in (({"others": sure}, 0.7), ({"kind_a": surer, "others": sure}, [0.9, 0.7])):
        said, chances = predicted(service, ok(wish(service, job, **wishes)), classes(2, 1))
        np.testing.assert_allclose(chances, before, atol=1e-4)
        assert said.equals(chances > least)
        assert set(said.sum(axis=1)) == {0, 1}


@pytest.fixture(scope="module")
def family(service):
    """`y0` and `y1` are under `any`. `y1` is hard to tell, so its F1 takes many wrong rows."""
    frame, risk = rows(0)
    noise = np.random.default_rng(1).normal(size=len(frame))
    flags = pd.DataFrame({"y0": risk.a > 0.8, "y1": risk.b + 2.5 * noise > 2}).astype(int)
    files = {"file": frame.join(flags).to_csv(index=False), "label_file": "y0,any\ny1,any\n"}
    dataset = ok(service.http.post("/v1/datasets", files=files, data={"labels": "y*"}))
    return service.train(dataset["id"], params=LINEAR)


def held_out(service, job, name):
    return {label["name"]: label for label in service.labels(job["id"])}[name]["metrics"][
        "validation"
    ]


def test_a_parents_promise_counts_the_rows_that_its_children_bring_it_on(service, family):
    promise = PROMISE | {"min_precision": 0.7}
    refused = wish(service, family, any=promise)
    assert (refused.status_code, "labels under it" in refused.json()["detail"]) == (422, True)
    kept = ok(wish(service, family, any=promise, y1={"probability": 0.6}))
    assert held_out(service, kept, "any")["precision"] > 0.7
    assert held_out(service, kept, "any")["recall"] > 0.3
    later = wish(service, kept, y1={"probability": 0.05})
    assert (later.status_code, "'any' cannot be given" in later.json()["detail"]) == (422, True)


def test_a_silent_parent_is_not_brought_along_against_its_promise(service):
    files = {"file": tagged(), "label_file": "id,parent\ny2,any\n"}
    dataset = ok(service.http.post("/v1/datasets", files=files, data={"labels": "y*"}))
    job = service.train(dataset["id"], params=LINEAR | PROMISE)
    assert held_out(service, job, "any")["tp"] == 0
    refused = wish(service, job, y2={"metric": "f1"})
    assert (refused.status_code, "'any' cannot be given" in refused.json()["detail"]) == (422, True)


def test_a_parents_page_previews_what_saving_gives(service, family):
    page = service.http.get(f"/jobs/{family['id']}/labels/2").text
    strictest = json.loads(html.unescape(re.search(r'data-stops="([^"]*)"', page)[1]))[0]
    saved = ok(wish(service, family, any={"probability": strictest["probability"]}))
    got = held_out(service, saved, "any")
    assert (got["precision"], got["recall"]) == pytest.approx(
        (strictest["precision"], strictest["recall"]), abs=0.04
    )


def test_a_parent_that_is_predicted_below_its_probability_says_so(service, family):
    sure = {"probability": 0.8}
    alone = ok(wish(service, family, any=sure))
    assert "'any'" in {w["code"]: w["message"] for w in alone["warnings"]}["brought_along"]
    together = ok(wish(service, alone, y0=sure, y1=sure))
    assert "brought_along" not in [warning["code"] for warning in together["warnings"]]
    said, chances = predicted(service, together, tagged(1))
    assert said.equals(chances > 0.8)


def test_a_metric_for_both_of_two_classes_is_served_as_in_training(service):
    job = service.train(service.dataset(classes(2), labels="y0"), params=LINEAR)
    eager = ok(wish(service, job, kind_a={"metric": "fbeta", "beta": 4}))
    back = ok(wish(service, eager, others={"metric": "f1"}))
    usual, more, again = (
        next(predicted(service, each, classes(2, 1))).kind_a for each in (job, eager, back)
    )
    assert (usual != again).mean() < 0.02 < (usual != more).mean()


def test_a_class_takes_another_metric_and_each_row_keeps_one_class(service):
    job = service.train(service.dataset(classes(3), labels="y0"), params=LINEAR)
    eager = ok(wish(service, job, kind_c={"metric": "fbeta", "beta": 4}))
    careful = ok(wish(service, job, others=PROMISE))
    usual, more, fewer = (
        next(predicted(service, each, classes(3, 1))) for each in (job, eager, careful)
    )
    assert (more.sum(axis=1) == 1).all()
    assert more.kind_c.sum() > 1.2 * usual.kind_c.sum()
    assert set(fewer.sum(axis=1)) == {0, 1}


@pytest.mark.parametrize("least", [0.1, 0.9])
def test_one_class_is_predicted_above_its_probability_and_the_others_share_the_rest(service, least):
    job = service.train(service.dataset(classes(3), labels="y0"), params=LINEAR)
    before, chances = predicted(service, job, classes(3, 1))
    moved = ok(wish(service, job, kind_c={"probability": least}))
    said, _ = predicted(service, moved, classes(3, 1))
    assert (said.sum(axis=1) == 1).all()
    assert (said.kind_c == (chances.kind_c > least)).all()
    neither = ~said.kind_c & ~before.kind_c
    assert (said.kind_a == before.kind_a)[neither].mean() > 0.97


def test_a_promise_takes_no_rows_from_other_wishes(service):
    loose = PROMISE | {"min_precision": 0.3}
    job = service.train(service.dataset(classes(3), labels="y0"), params=LINEAR | loose)
    before, chances = predicted(service, job, classes(3, 1))
    again, _ = predicted(service, ok(wish(service, job, kind_a=loose)), classes(3, 1))
    assert (again == before).all(axis=1).mean() > 0.97
    eager = ok(wish(service, job, kind_c={"metric": "fbeta", "beta": 4}))
    assert next(predicted(service, eager, classes(3, 1))).kind_c.sum() > 1.2 * before.kind_c.sum()
    low = ok(wish(service, job, kind_c={"probability": 0.1}, others={"probability": 0.5}))
    said, _ = predicted(service, low, classes(3, 1))
    assert (said.kind_c == (chances.kind_c > 0.1)).all()


def test_a_labels_convergence_is_in_the_api(service, job):
    params = {"search": "paper", "generations": 35, "voters": 3}
    paper = service.train(job["spec"]["dataset"], labels=["y0"], params=params)
    course = ok(service.http.get(f"/v1/jobs/{paper['id']}/labels/0/convergence"))
    assert course["generations"] == [10, 20, 30, 35]
    assert len(course["values"]) == len(course["kappa"]) == len(course["voters"]) + 1
    assert ok(service.http.get(f"/v1/jobs/{job['id']}/labels/1/convergence"))["values"]
