import json

import pytest

from tests.services import table


def test_each_option_is_a_wish(cli, service):
    job = service.train(service.dataset(table(labels=4)), params={"views": ["linear"]})["id"]
    options = ["--probability", "y0=0.9", "--precision", "y1=0.8", "--beta", "y2=3"]
    ended = cli(
        "jobs", "thresholds", job, *options, "--metric", "*=mcc", "--url", service.url, "--json"
    )
    wishes = {
        "y0": {"probability": 0.9},
        "y1": {"metric": "recall_at_precision", "min_precision": 0.8},
        "y2": {"metric": "fbeta", "beta": 3},
        "*": {"metric": "mcc"},
    }
    same = service.http.post(f"/v1/jobs/{job}/thresholds", json={"labels": wishes}).json()
    scores = service.scores(json.loads(ended.out)["id"], table())
    assert scores == service.scores(same["id"], table()) != service.scores(job, table())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "give --metric"),
        (["--probability", "0.9"], "LABEL=0.9"),
        (["--probability", "a=90"], "a.probability"),
        (["--metric", "a=f1", "--beta", "a=2"], "named twice"),
    ],
)
def test_a_slip_is_named_before_anything_is_sent(cli, options, words):
    ended = cli("jobs", "thresholds", "job_1", *options, "--url", "http://127.0.0.1:1")
    assert (ended.code, words in ended.err) == (2, True), ended.err
