"""What a finished job is judged by."""

import hashlib
import json
from collections import Counter

import safetensors.numpy

from tests.services import ok


def corrupt_artifacts(api, job):
    """The artifacts whose download differs from the size and checksum that the service lists."""
    listed = ok(api.http.get(f"/v1/jobs/{job}/artifacts"))["items"]
    assert "model.safetensors" in [item["name"] for item in listed]

    def intact(item):
        content = api.artifact(job, item["name"])
        return (len(content), hashlib.sha256(content).hexdigest()) == (item["size"], item["sha256"])

    return [item["name"] for item in listed if not intact(item)]


def model_of(api, job):
    """The model's arrays, its scores on the test set and its metrics, all to the last bit."""
    arrays = safetensors.numpy.load(api.artifact(job, "model.safetensors"))
    return {
        "arrays": {name: array.tobytes() for name, array in arrays.items() if array.dtype != "u1"},
        "scores": api.artifact(job, "predictions.csv"),
        "metrics": json.dumps(api.job(job)["metrics"], sort_keys=True),
    }


def times_trained(stack):
    """How often a worker has begun each slow label, by the hooks' traces."""
    traces = stack.traces("trained").values()
    return Counter(name for trace in traces for name in trace.read_text().split())
