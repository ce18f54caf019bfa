import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.services import ok, table

TRUTH = pd.read_csv(io.BytesIO(table()))["y0"].to_numpy() == 1


@pytest.fixture(scope="module")
def job(service):
    dataset = service.dataset()
    return service.train(dataset, test_dataset=service.dataset(table(seed=1)), method="mo-svm")


def front(api, id, index=0):
    return ok(api.http.get(f"/v1/jobs/{id}/labels/{index}/front"))


def reselect(api, id, **members):
    return api.http.post(f"/v1/jobs/{id}/reselect", json={"members": members})


def test_the_route_and_the_artifact_give_the_same_front(service, job):
    members = front(service, job["id"])["members"]
    assert [m["C"] for m in members] == sorted(m["C"] for m in members)
    assert json.dumps(members[3]["alpha_sum"]).encode() in service.artifact(
        job["id"], "fronts.json"
    )


def test_reselecting_changes_one_label_and_going_back_restores_it(service, job):
    original, before = front(service, job["id"]), service.scores(job["id"], table())
    last = len(original["members"]) - 1
    member = last if original["selected"] != last else 0
    moved = ok(reselect(service, job["id"], y0=member))
    after = service.scores(moved["id"], table())
    assert (moved["state"], moved["parent"]) == ("succeeded", job["id"])
    assert front(service, moved["id"])["selected"] == member
    assert not np.allclose(after["y0"], before["y0"])
    np.testing.assert_allclose(after["y1"], before["y1"], atol=1e-5)

    back = ok(reselect(service, moved["id"], y0=original["selected"]))
    assert service.http.delete(f"/v1/jobs/{moved['id']}").status_code == 204
    assert service.scores(back["id"], table()) == before
    assert back["metrics"] == job["metrics"]


def test_local_rows_account_for_the_fall_in_training_error(service, job):
    members, route = front(service, job["id"])["members"], f"/v1/jobs/{job['id']}/labels/0/front"
    falls = -np.diff([member["train_error"] for member in members])
    member = int(falls.argmax()) + 1
    rows = ok(service.http.get(f"{route}/{member}/local"))["rows"]
    assert len(TRUTH) > len(rows) >= falls.max() * 0.75 * len(TRUTH) > 0


@pytest.mark.parametrize("members", [{"y9": 0}, {"y0": 10**4}, {"y0": -1}, {}])
def test_a_wrong_choice_is_refused(service, job, members):
    assert reselect(service, job["id"], **members).status_code == 422


def test_other_methods_have_no_front(service, job):
    linear = service.train(job["spec"]["dataset"])["id"]
    assert service.http.get(f"/v1/jobs/{linear}/labels/0/front").json()["code"] == "no_front"
    assert reselect(service, linear, y0=0).json()["code"] == "no_front"
