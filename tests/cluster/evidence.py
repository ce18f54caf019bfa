"""What a finished job is judged by."""

import hashlib
import json
import re
from collections import Counter

import safetensors.numpy

from tests.cluster.stack import BUCKET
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


def times_stored(stack, job):
    """How often each label's result reached S3. A worker stores every result that it makes."""
    counts = Counter()
    for key in stack.objects(f"state/parts/{job}/"):
        content = stack.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        counts.update(name.decode() for name in re.findall(rb'"name": "(y\d+)"', content))
    return counts
