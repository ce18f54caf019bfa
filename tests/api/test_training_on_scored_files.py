"""A file that was read `like` other data has its own new labels once a job trains on it."""

import numpy as np
import pytest

from tests.service.in_process import in_process
from tests.services import ok

QUICK = {"params": {"views": ["linear"]}}


def month(topics, seed):
    """The file, and each label's positives."""
    rng = np.random.default_rng(seed)
    tags = [rng.choice(topics, 1 + row % 2, replace=False).tolist() for row in range(60)]
    lines = [f"about {' and '.join(each)} no{n},{'|'.join(each)}" for n, each in enumerate(tags)]
    positives = {topic: sum(topic in each for each in tags) for topic in topics}
    return "\n".join(["message,tags", *lines]).encode(), positives


@pytest.mark.parametrize("background_bytes", [10**6, 1], ids=["at once", "in the background"])
def test_the_new_label_is_trained_beside_other_data_or_alone(tmp_path, background_bytes):
    (old, _), (new, expected) = month(["late", "bill"], 1), month(["late", "bill", "refund"], 2)
    with in_process(tmp_path, background_bytes=background_bytes) as api:
        january = api.dataset(old, labels="tags")
        first = api.train(january, **QUICK)["id"]
        february = api.dataset(new, labels=None, options={"like": first})
        for dataset in (february, [january, february]):
            job = api.train(dataset, **QUICK)
            refund = next(each for each in api.labels(job["id"]) if each["name"] == "refund")
            assert refund["positives"] == expected["refund"]
            assert refund["positives"] + refund["negatives"] == 60
            assert job["spec"]["dataset"] == dataset
            assert "unknown_labels" not in [warning["code"] for warning in job["warnings"]]

        scoring = ok(api.http.post(f"/v1/jobs/{first}/score", json={"dataset": february}))
        warnings = api.wait(scoring["id"])["warnings"]
        assert "unknown_labels" in [warning["code"] for warning in warnings]


def test_a_file_to_score_needs_neither_labels_nor_weights(tmp_path):
    content, _ = month(["late", "bill"], 1)
    texts = [line.split(",")[0] for line in content.decode().splitlines()[1:]]
    with in_process(tmp_path) as api:
        job = api.train(api.dataset(content, labels="tags"), **QUICK)["id"]
        for header, rest in (("message", ""), ("message,tags,w", ",,")):
            file = "\n".join([header, *(text + rest for text in texts)]).encode()
            options = {"like": job, "columns": {"w": "weight"} if rest else {}}
            body = {"dataset": api.dataset(file, labels=None, options=options)}
            scoring = api.wait(ok(api.http.post(f"/v1/jobs/{job}/score", json=body))["id"])
            assert (scoring["state"], scoring["warnings"]) == ("succeeded", [])
