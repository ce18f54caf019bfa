"""A program that uses the libraries that can go online, with servers on loopback."""

import os
from pathlib import Path

import pyarrow as pa

from labelfront.stages.encoders import fetch
from labelfront_service.storage import Storage
from tests.core.views.tiny_encoder import hub, saved

saved(Path("served/some/model"))
with hub(Path("served")) as (url, asked):
    os.environ.update(HF_ENDPOINT=url, AWS_ENDPOINT_URL=url, AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY="secret")
    encoder = fetch("tiny", {"tiny": "some/model"}, Storage(str(Path("storage").resolve())))
    assert encoder.load().encode(pa.array(["dog"])).shape == (1, 6)
    # To S3's client, the same server has a bucket `some`.
    assert Storage("s3://some/model/resolve/main").read("tokenizer.json").startswith(b"{")
assert all(path.startswith("/some/model/resolve/") for path in asked), asked
