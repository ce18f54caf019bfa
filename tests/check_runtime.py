"""`make wheel-demo` runs this on the demo, where `labelfront-runtime` alone is installed."""

import sys
from importlib import metadata, util
from pathlib import Path

import numpy as np
from pyarrow import csv

from labelfront_runtime import load_model

demo = Path(sys.argv[1])
model = load_model(demo)
scores = model.decision_function(csv.read_csv(demo / "data/demo-test.csv"))
served = csv.read_csv(demo / "predictions.csv")
np.testing.assert_array_equal(scores.T, np.float32([served[f"score:{x}"] for x in model.labels]))

heavy = ["labelfront", "ray", "numba", "sklearn", "lightgbm", "fastapi", "uvicorn"]
assert not list(filter(util.find_spec, heavy))
installed = [each for each in metadata.distributions() if each.name not in ("pip", "setuptools")]
megabytes = sum(file.locate().stat().st_size for each in installed for file in each.files) / 1e6
assert megabytes < 450, megabytes
print(f"labelfront-runtime gives the job's scores, and takes {megabytes:.0f} MB installed.")
