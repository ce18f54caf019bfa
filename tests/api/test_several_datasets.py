import io

import pandas as pd

from labelfront.client import Client
from tests.services import ok, table


def without(content, column):
    return pd.read_csv(io.BytesIO(content)).drop(columns=column).to_csv(index=False).encode()


def test_a_label_that_came_later_is_learned_from_the_later_rows(service):
    old = service.dataset(without(table(200, seed=1), "y2"), name="January")
    new = service.dataset(table(300, seed=2))
    test = service.dataset(table(200, seed=3), options={"like": old})
    # Other tests leave unions of their own in this service.
    earlier = set(service.home.glob("**/ds_union_*"))
    with Client(service.url) as client:
        job = client.wait(client.submit([old, new], test), progress=False)
    assert job["spec"]["dataset"] == [old, new]
    labels = {label["name"]: label for label in service.labels(job["id"])}
    rows = {name: label["positives"] + label["negatives"] for name, label in labels.items()}
    assert rows == {"y0": 500, "y1": 500, "y2": 300}
    assert labels["y2"]["metrics"]["test"]["f1"] > 0.8
    absent = next(each for each in job["warnings"] if each["code"] == "absent_labels")
    assert absent["message"].startswith("January never names 'y2'")
    (union,) = set(service.home.glob("**/ds_union_*")) - earlier
    blocks = f"**/{union.name}/**/*.arrow"
    assert list(service.home.glob(blocks))
    assert service.http.delete(f"/v1/datasets/{new}").status_code == 204
    assert not list(service.home.glob(blocks))
    assert len(service.scores(job["id"], table(5))["y2"]) == 5


def test_the_datasets_are_checked_and_kept_while_the_job_waits(idle_api):
    api = idle_api()
    first, second, narrow = api.dataset(), api.dataset(), api.dataset(table(features=5))
    for spec, words in [
        ({"dataset": [first, narrow]}, "lacks 'x5'"),
        ({"dataset": [first, first]}, "2 times"),
        ({"dataset": [first, "ds_none"]}, "ds_none"),
        ({"dataset": [first, second], "labels": ["y9"]}, "y9"),
        ({"dataset": []}, "dataset"),
    ]:
        answer = api.http.post("/v1/jobs", json=spec)
        assert (answer.status_code, words in answer.json()["detail"]) == (422, True)
    job = api.submit([first, second])
    assert len(ok(api.http.get("/v1/datasets"))["items"]) == 3
    assert api.http.delete(f"/v1/datasets/{second}").status_code == 409
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    assert api.http.delete(f"/v1/datasets/{second}").status_code == 204
    assert api.http.post(f"/v1/jobs/{job}/retry").status_code == 422
