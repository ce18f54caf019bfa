"""`labelfront-runtime` as a distribution of its own."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import labelfront
import labelfront_runtime
from labelfront_runtime.errors import InputError
from tests.core.jobs import read_csv, run_job, tickets

ROOT = Path(__file__).parents[3]
# Whatever the runtime does not declare, or get through what it declares, is not there.
ALONE = """
import json, sys
there = {*sys.stdlib_module_names, *sys.argv[3:], "labelfront_runtime"}
there |= {"pydantic_core", "annotated_types", "typing_extensions", "typing_inspection"}
class Alone:
    def find_spec(self, name, *_):
        if name.split(".")[0] not in there and not name.startswith("_sysconfigdata"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Alone())
from labelfront_runtime import load_model
print(json.dumps(load_model(sys.argv[1]).answer(json.loads(sys.argv[2]))["scores"]))
"""


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_it_has_labelfronts_version_and_some_of_its_requirements():
    whole, runtime = project(ROOT), project(ROOT / "runtime")
    assert runtime["version"] == whole["version"]
    assert set(runtime["dependencies"]) < set(whole["dependencies"])


def test_it_predicts_with_its_own_requirements_alone(tmp_path):
    run_job(tmp_path, read_csv(tmp_path / "train.csv", tickets(120)))
    rows = tickets(5, seed=1).to_json(orient="records", date_format="iso")
    needs = [each.split(">=")[0] for each in project(ROOT / "runtime")["dependencies"]]
    scores = subprocess.check_output([sys.executable, "-c", ALONE, tmp_path, rows, *needs])
    expected = labelfront.load_model(tmp_path).decision_function(json.loads(rows))
    np.testing.assert_array_equal(json.loads(scores), expected)
    with pytest.raises(InputError, match=r"labelfront\.load_model"):
        labelfront_runtime.load_model(tmp_path).predict(tmp_path / "train.csv")
