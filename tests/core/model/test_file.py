import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront_runtime.errors import InputError
from tests.core.jobs import MadeUp, run_job

METADATA = {"format": "labelfront-model", "format_version": "1"}


def version_1():
    """A model spelled out from the format's description, with no help from the writer."""
    columns = [{"name": "x", "kind": "number"}, {"name": "note", "kind": "text"}]
    document = {
        "labels": ["linear", "kernel", "constant"],
        "kernels": [{"kind": "rbf", "gamma": 0.5, "degree": 3, "coef0": 1.0}],
        "preprocessing": {
            "schema": {"format": "csv", "columns": columns},
            "sparse": False,
            "split_column": None,
            "terms": [{"column": "note", "kind": "text", "factor": 1.0}],
        },
        "job": {},
    }
    return {
        "document": np.frombuffer(json.dumps(document).encode(), np.uint8),
        "numbers.columns": np.array([0]),
        "numbers.fill": np.array([12.0]),
        "numbers.offset": np.array([10.0]),
        "numbers.factor": np.array([0.5]),
        "terms.0.text": np.frombuffer(b"latevery late", np.uint8),
        "terms.0.starts": np.array([0, 4, 13]),
        "terms.0.weights": np.array([3.0, 4.0]),
        "labels.bias": np.array([0.0, -0.5, -1.0]),
        "labels.calibration": np.array([[1.0, 0.0], [2.0, 0.0], [0.0, -np.log(3)]]),
        "labels.voters": np.array([1, 0, 0]),
        "labels.kernel": np.array([-1, 0, -1]),
        "labels.terms": np.array([0, 1, 0]),
        "voters.weights": np.array([[1, 10, 100]], np.float32),
        "voters.bias": np.array([0.25]),
        "expansions.rows": np.array([7]),
        "expansions.coefficients": np.array([2.0]),
        "support.rows": np.array([7]),
        "support.vectors": np.array([[1, 0, 0]], np.float32),
    }


def test_a_version_1_file_predicts(tmp_path):
    save_file(version_1(), tmp_path / "m", METADATA)
    model = load_model(tmp_path / "m")
    (tmp_path / "m").unlink()
    rows = [{"x": None, "note": "fine"}, {"x": 14, "note": "Very LATE"}]
    expected = [[1.25, 1.5, -1], [2 + 6 + 80 + 0.25, 2 * np.exp(-1) - 0.5, -1]]
    np.testing.assert_allclose(model.decision_function(rows), expected, rtol=1e-6)
    np.testing.assert_allclose(model.predict_proba(rows)[:, 2], 0.25)


@pytest.mark.parametrize(
    "damage",
    [
        {"voters.weights": np.zeros((1, 2), np.float32)},
        {"voters.weights": np.full((1, 3), np.nan, np.float32)},
        {"labels.kernel": np.array([-1, 3, -1])},
        {"labels.voters": np.array([2, -1, 0])},
        {"labels.voters": np.array([1.0, 0, 0])},
        {"expansions.rows": np.array([8])},
        {"numbers.columns": np.array([1])},
        {"terms.0.starts": np.array([0, 4, 999])},
        {"terms.0.starts": np.array([0, 4, 13], np.int32)},
        {"support.vectors": np.zeros((1, 2), np.float32)},
        {"document": np.frombuffer(b"[]", np.uint8)},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_file_that_does_not_hold_together_is_refused(tmp_path, damage):
    save_file(version_1() | damage, tmp_path / "m", METADATA)
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m")


def test_other_files_are_refused(tmp_path):
    save_file(version_1(), tmp_path / "newer", METADATA | {"format_version": "4"})
    save_file({"w": np.zeros(3)}, tmp_path / "foreign")
    (tmp_path / "cut").write_bytes((tmp_path / "newer").read_bytes()[:-20])
    (tmp_path / "table").write_text("a,b\n1,2\n")
    (tmp_path / "empty").touch()
    reasons = {"newer": "Upgrade", "foreign": "another program", "absent": "no model file"}
    for name in [*reasons, "cut", "table", "empty"]:
        with pytest.raises(InputError, match=reasons.get(name, "not a Labelfront model")):
            load_model(tmp_path / name)


def test_equal_jobs_write_equal_files_whatever_their_test_sets(tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 7))
    for name, test in (("a", None), ("b", from_arrays(X * 9, X < 0))):
        _, results, _ = run_job(tmp_path / name, from_arrays(X, X > 0), test, MadeUp())
    first, second = (tmp_path / name / "model.safetensors" for name in "ab")
    assert first.read_bytes() == second.read_bytes()
    weights = load_file(first)["tables.0.dense"].T
    np.testing.assert_array_equal(weights[1:6], results[1].fit.predictor.weights)
