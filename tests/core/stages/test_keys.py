import json

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.metrics import f1_score, precision_score

from labelfront import VMFClassifier, load_model
from labelfront_runtime.keys import key_hashes
from tests.core.jobs import read_csv, run_job

LABELS = ["is_returned", "is_large", "is_noise"]
LINEAR = {"views": ["linear"]}


def sales(rows, seed):
    """Returns depend on the store and a little on the price. Large sales depend on the price."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(0, 2.5, 120)
    stores, price = rng.integers(120, size=rows), rng.normal(size=rows).round(3)
    return pd.DataFrame(
        {
            "customer_id": [f"C{seed}-{each}" for each in rng.integers(rows // 2, size=rows)],
            "store_id": 700_000 + stores,
            "price": price,
            "is_returned": rng.random(rows) < expit(effects[stores] + price - 2),
            "is_large": rng.random(rows) < expit(4 * price),
            "is_noise": rng.random(rows) < 0.3,
        }
    ).astype(dict.fromkeys(LABELS, int))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    out, train, test = tmp_path_factory.mktemp("keys"), sales(2400, 0), sales(2400, 1)
    train.loc[:3, "store_id"] = 555_555
    dataset = read_csv(out / "train.csv", train)
    new = read_csv(out / "test.csv", test, like=dataset.info.reading)
    run_job(out, dataset, new, params=LINEAR)
    return out, load_model(out), test


@pytest.fixture(scope="module")
def metrics(job):
    return pd.read_json(job[0] / "metrics.json")


def test_known_keys_validate_as_they_test_and_new_keys_as_validation_says(job, metrics):
    _, model, test = job
    known, new = (
        f1_score(test[LABELS], model.predict(rows), average="macro")
        for rows in (test, test.drop(columns="store_id"))
    )
    assert known > new + 0.06
    assert metrics.test.macro_f1 == pytest.approx(known)
    assert metrics.validation_known_keys.macro_f1 == pytest.approx(known, abs=0.03)
    assert metrics.validation_known_keys.rows == 2400  # with the four of the rare store
    assert metrics.validation.macro_f1 == pytest.approx(new, abs=0.03)


def test_a_new_blank_or_rare_key_is_scored_as_by_a_model_without_it(job):
    out, model, test = job
    rows = test[["store_id", "price"]][:40]
    graph = onnxruntime.InferenceSession(out / "model.onnx")
    (expected,) = graph.run(["scores"], {"X": rows[["price"]].to_numpy(np.float32)})
    for other in (rows[["price"]], *(rows.assign(store_id=key) for key in (1, None, 555_555))):
        np.testing.assert_allclose(model.decision_function(other), expected, atol=1e-4)
    changed = np.abs(model.decision_function(rows) - expected).max(axis=0) > 1e-3
    assert changed.tolist() == [True, False, False]


def test_a_model_holds_only_hashes_of_values_with_five_rows(job):
    out, model, test = job
    (key,) = model.decisions.keys
    stores = pa.array([*test.store_id.unique(), 555_555]).cast(pa.string())
    held = np.isin(key_hashes(stores), key.hashes)
    assert (key.column, held.sum(), held[-1]) == ("store_id", len(key.hashes), False)
    assert b"700017" not in (out / "model.safetensors").read_bytes()


def test_a_key_is_the_same_however_it_is_typed_and_adds_to_the_log_odds(job):
    _, model, test = job
    rows = test[["store_id", "price"]][:5]
    chances = model.predict_proba(rows)
    for other in (rows.astype({"store_id": float}), rows.astype(str), rows.to_dict("records")):
        np.testing.assert_array_equal(model.predict_proba(other), chances)
    one_store = rows.assign(store_id=700_003)
    offsets = logit(model.predict_proba(one_store)) - logit(model.predict_proba(rows[["price"]]))
    assert np.ptp(offsets[:, 0]) < 1e-3 < abs(offsets[0, 0])
    best = np.array(LABELS)[model.predict_proba(test).argmax(axis=1)]
    assert model.predict_labels(test, top_k=1) == best[:, None].tolist()


def assert_explanations_add_up(model, rows):
    answer, columns = model.answer(rows, top_k=2, explain=99), set()
    for scores, bases, parts in zip(
        answer["scores"], answer["base_values"], answer["explanations"], strict=True
    ):
        for label, base in bases.items():
            total = base + sum(part["contribution"] for part in parts[label])
            assert total == pytest.approx(scores[model.labels.index(label)], abs=1e-3)
            columns |= {part["column"] for part in parts[label]}
    assert columns == {"store_id", "price"}


def test_explanations_add_up_and_name_the_key(job):
    assert_explanations_add_up(job[1], job[2][:20])


@pytest.mark.parametrize("classes", [2, 4])
def test_a_key_decides_among_classes(classes):
    table = sales(1200, 0)[["store_id", "price"]]
    y = table.store_id % classes
    with pytest.warns(UserWarning, match="learned from the key 'store_id'"):
        fitted = VMFClassifier(**LINEAR).fit(table[:1000], y[:1000])
    assert fitted.score(table[1000:], y[1000:]) > 0.9
    if classes > 2:
        assert_explanations_add_up(fitted.model_, table[1000:1020])


@pytest.mark.parametrize("split", [None, {"time": "day"}])
def test_a_promised_precision_holds_for_known_keys(tmp_path, split):
    train, test = sales(2400, 0).assign(day=np.arange(2400) // 10), sales(2400, 1).assign(day=240)
    params = LINEAR | {"metric": "recall_at_precision", "min_precision": 0.75}
    dataset = read_csv(tmp_path / "train.csv", train)
    outcome = run_job(tmp_path, dataset, params=params, split=split, labels=LABELS[:1])[2]
    predicted = load_model(tmp_path).predict(test)[:, 0]
    assert predicted.sum() > 100
    assert precision_score(test.is_returned, predicted) > 0.75
    assert {"learned_key", "onnx_without_keys"} <= {notice.code for notice in outcome.notices}


def test_the_model_and_figures_do_not_depend_on_how_tasks_are_cut(job, tmp_path, monkeypatch):
    monkeypatch.setattr("labelfront.stages.grid.TASK_SCORES", 3000)
    out = job[0]
    dataset = read_csv(tmp_path / "train.csv", pd.read_csv(out / "train.csv"))
    outcome = run_job(tmp_path, dataset, params=LINEAR)[2]
    assert (tmp_path / "model.safetensors").read_bytes() == (out / "model.safetensors").read_bytes()
    whole = json.loads((out / "metrics.json").read_text())["validation_known_keys"]
    assert outcome.metrics["validation_known_keys"] == pytest.approx(whole)


def test_a_key_that_helps_no_label_leaves_no_trace(tmp_path):
    dataset = read_csv(tmp_path / "train.csv", sales(1200, 0))
    outcome = run_job(tmp_path, dataset, params=LINEAR, labels=LABELS[1:])[2]
    assert list(outcome.metrics) == ["validation"]
    assert not load_model(tmp_path).decisions.keys
