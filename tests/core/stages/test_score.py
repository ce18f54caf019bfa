"""What a test set and a scoring job count beyond the labels that the model has."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from labelfront import load_model
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.reports.recipe import Upload
from labelfront.stages.files import Stored
from labelfront.stages.score import StoredModel
from labelfront.stages.score_dataset import Scoring, score_dataset
from labelfront.stages.tasks import LocalExecutor
from tests.core.jobs import MadeUp, read_csv, run_job

KNOWN, NEW = [f"is_{name}" for name in "abcdef"], ["is_new", "is_newer"]


def table(rows, seed, labels=KNOWN):
    rng = np.random.default_rng(seed)
    features = pd.DataFrame(rng.normal(size=(rows, 3)).round(5), columns=["x", "y", "when"])
    return features.join(pd.DataFrame(rng.random((rows, len(labels))) < 0.3, columns=labels) * 1)


def trained(tmp_path, test=None, **spec):
    train = read_csv(tmp_path / "train.csv", table(120, 0))
    if test is not None:
        test = read_csv(tmp_path / "test.csv", test, like=train.info.reading)
    return train, run_job(tmp_path / "job", train, test, MadeUp([(1, None)]), **spec)[2]


def scored(tmp_path, job, frame, training=None, out=None):
    files = {file["name"]: Stored(**file) for file in job.artifacts}
    model = StoredModel(LocalStore(tmp_path / "job"), files["model.safetensors"])
    like = load_model(tmp_path / "job").preprocessor.input_schema
    rows, upload = read_csv(tmp_path / "rows.csv", frame, like=like), Upload(None, "")
    scoring = Scoring(
        "a", "b", model, files["labels.csv"], None, training, rows, upload, None, (), MemoryStore()
    )
    return score_dataset(LocalExecutor(), scoring, out or MemoryStore(), MemoryStore())


def test_true_labels_that_training_never_saw_are_missed(tmp_path):
    test = table(200, 1, KNOWN + NEW)
    train, job = trained(tmp_path, test)
    model, truth = load_model(tmp_path / "job"), test[KNOWN + NEW].to_numpy()
    said = np.pad(model.predict(test), ((0, 0), (0, 2)))
    ranks = np.pad(model.predict_proba(test), ((0, 0), (0, 2)), constant_values=-1)
    top = ranks >= np.sort(ranks, axis=1)[:, [-3]]
    counts = np.array([*train.info.label_counts, 0, 0])
    gains = truth * (1 + (np.log(120) - 1) * (2.5 / (counts + 1.5)) ** 0.55)
    expected = {
        "unseen_positives": test[NEW].sum(axis=None),
        "macro_f1": sk.f1_score(truth[:, :6], said[:, :6], average="macro"),
        "micro_f1": sk.f1_score(truth, said, average="micro"),
        "micro_recall": sk.recall_score(truth, said, average="micro"),
        "sample_f1": sk.f1_score(truth, said, average="samples", zero_division=0),
        "subset_accuracy": sk.accuracy_score(truth, said),
        "recall_at_3": sk.recall_score(truth, top, average="samples", zero_division=0),
        "ndcg_at_3": sk.ndcg_score(truth, ranks, k=3),
        "psp_at_3": gains[top].sum() / np.sort(gains)[:, -3:].sum(),
    }
    ours = job.metrics["test"]
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    assert ours["micro_recall_low"] < ours["micro_recall"] < ours["micro_recall_high"]
    assert scored(tmp_path, job, test).metrics["test"] == pytest.approx(ours)


def test_a_job_of_some_labels_is_measured_on_those_alone(tmp_path):
    _, job = trained(tmp_path, table(50, 1, KNOWN + NEW), labels=KNOWN[:2])
    assert job.metrics["test"]["unseen_positives"] == 0


@pytest.mark.parametrize("split", [None, {"time": "when"}])
def test_training_rows_are_known_without_the_training_data(tmp_path, split):
    _, job = trained(tmp_path, split=split)
    mixed = pd.concat([table(120, 0)[:30], table(70, 1)])
    found = scored(tmp_path, job, mixed)
    assert found.metrics["test"]["duplicate_rows"] == 30
    assert [notice.code for notice in found.notices] == ["duplicate_rows"]
    assert "30 of the 100 scored rows" in found.notices[0].message
    assert scored(tmp_path, job, mixed.drop(columns=KNOWN)).notices == []
    assert scored(tmp_path, job, table(70, 1)).notices == []


def test_a_model_of_an_earlier_release_gets_its_hashes_while_the_training_data_lasts(tmp_path):
    train, job = trained(tmp_path)
    (tmp_path / "job/training.hashes").unlink()
    found = [scored(tmp_path, job, table(120, 0), training) for training in (None, train, None)]
    assert [each.metrics["test"]["duplicate_rows"] for each in found] == [0, 120, 120]


def test_rows_of_weight_0_are_no_training_rows_to_compare_with(tmp_path):
    old, new = table(4200, 0).assign(x=100.0), table(300, 1)
    both = pd.concat([old.assign(w=0), new.assign(w=1)])
    train = read_csv(tmp_path / "train.csv", both, columns={"w": "weight"})
    job, out = run_job(tmp_path / "job", train, None, MadeUp([(1, None)]))[2], MemoryStore()
    assert scored(tmp_path, job, old[:200], out=out).metrics["test"]["duplicate_rows"] == 0
    columns = json.loads(out.read("drift.json"))["columns"]
    assert [(each["name"], each["outside"]) for each in columns if each["drifted"]] == [("x", 1)]
