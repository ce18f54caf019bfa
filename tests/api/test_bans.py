"""Bans on what release 0.2.0 trained, which has a job of every kind at no cost."""

import io

import pandas as pd
import pytest

from tests.released import Released
from tests.service.in_process import in_process
from tests.services import ok


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    released = Released(tmp_path_factory.mktemp("bans"), release="0.2.0")
    with in_process(released.home) as api:
        for job in ok(api.http.get("/v1/jobs"))["items"]:
            api.http.post(f"/v1/jobs/{job['id']}/cancel")
        yield released, api


@pytest.mark.parametrize(
    "name", ["tags-unmet", "pair-mosvm", "tree-guided", "many-guided", "kinds-guided"]
)
def test_the_commonest_label_leaves_every_ranking_and_file(old, name):
    released, api = old

    def derived(job, targets):
        return ok(api.http.post(f"/v1/jobs/{job}/thresholds", json={"labels": targets}))["id"]

    def top(job, k):
        files, query = {"file": released.rows(name).read_bytes()}, {"top_k": k}
        answer = ok(api.http.post(f"/v1/jobs/{job}/predict", files=files, params=query))
        return answer["predictions"]

    # This job is of the newest format, and has scores of the test rows to pass on.
    parent = derived(released.id(name), {"*": {"never": False}})
    label = max(api.labels(parent), key=lambda each: each["positives"])
    banned, before = derived(parent, {label["name"]: {"never": True}}), top(parent, 4)
    assert any(label["name"] in row for row in before)
    assert top(banned, 3) == [[each for each in row if each != label["name"]][:3] for row in before]

    for rows, counts in api.labels(banned)[label["index"]]["metrics"].items():
        assert counts["tp"] + counts["fp"] == 0 < counts["fn"], rows
    assert api.http.get(f"/jobs/{banned}/labels/{label['index']}").status_code == 200
    suspects = [
        ok(api.http.get(f"/v1/jobs/{job}/suspects", params={"label": label["name"]}))["items"]
        for job in (parent, banned)
    ]
    assert len(suspects[1]) <= len(suspects[0])
    written = pd.read_csv(io.BytesIO(api.artifact(banned, "predictions.csv")), dtype=str)
    for cells in written.filter(["labels", "best_labels"]).fillna("").to_numpy().ravel():
        assert label["name"] not in cells.split(",")
