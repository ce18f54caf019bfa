import json
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.result import LabelResult
from labelfront.model import onnx_limits
from labelfront.reports import predictions, validation
from labelfront.spec import JobSpec
from labelfront.stages import files, finish, grid
from labelfront.stages.checks import expected_of_test
from labelfront_runtime.errors import Notice
from tests.core.jobs import MadeUp, published, read_csv, run_job, tickets
from tests.core.reports.rows import in_pieces

NAMES = ["=SUM(A1)", "<b>x", "../x", "日本語", "never", "always"]


def arrays(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.c_[X + rng.normal(size=X.shape) > 0.5, np.zeros(rows), np.ones(rows)]


def dataset(rows, seed=0):
    return from_arrays(*arrays(rows, seed), NAMES)


def columns(frame, kind, names=NAMES):
    return frame[[f"{kind}:{name}" for name in names]].to_numpy(np.float32, na_value=np.nan)


@pytest.fixture(params=["whole", "in pieces"])
def _pieces(request, monkeypatch):
    if request.param == "in pieces":
        in_pieces(monkeypatch)


@pytest.mark.usefixtures("_pieces")
def test_the_artifacts_agree_with_the_model_and_with_each_other(tmp_path):
    _, results, outcome = run_job(tmp_path, dataset(200), dataset(4200, 1), MadeUp())
    assert {file["name"] for file in outcome.artifacts} == {
        *("model.safetensors", "model.onnx", "metrics.json", "labels.csv"),
        *("predictions.csv", "validation.parquet", "report.html"),
    }
    assert json.loads((tmp_path / "metrics.json").read_text()) == outcome.metrics | {
        "format_version": 2
    }
    X, Y = arrays(4200, 1)
    scores = columns(pd.read_csv(tmp_path / "predictions.csv"), "score")
    np.testing.assert_array_equal(scores, load_model(tmp_path).decision_function(X))

    held = pd.read_parquet(tmp_path / "validation.parquet")
    np.testing.assert_array_equal(columns(held, "truth"), arrays(200)[1])
    np.testing.assert_array_equal(
        columns(held[held.holdout], "score")[:, 1], results[1].fit.heldout.scores
    )
    assert (~held.holdout.to_numpy() == np.isnan(columns(held, "score")).T).all()
    held = held[held.holdout]

    table = pd.read_csv(tmp_path / "labels.csv")
    assert list(table.label) == ["'=SUM(A1)", *NAMES[1:]]
    assert list(table.positives) == list(arrays(200)[1].sum(axis=0))
    parts = {"test": (Y, scores), "validation": (columns(held, "truth"), columns(held, "score"))}
    for part, (truth, found) in parts.items():
        each = f1_score(truth, found > 0, average=None, zero_division=0)
        measured = np.where(truth.any(axis=0), each, np.nan)
        np.testing.assert_allclose(table[f"{part}_f1"], measured)
        listed = [label[part]["f1"] for label in outcome.labels]
        assert listed == [None if np.isnan(f1) else pytest.approx(f1) for f1 in measured]
        assert outcome.metrics[part]["macro_f1"] == pytest.approx(each.mean())


def test_a_job_of_some_labels_is_scored_on_those(tmp_path):
    X, Y = arrays(300, 1)
    Y[::3, 3] = np.nan
    test = from_arrays(X, Y, NAMES)
    _, _, outcome = run_job(tmp_path, dataset(200), test, MadeUp(), labels=["日本語", "<b>x"])
    known, said = ~np.isnan(Y[:, 3]), load_model(tmp_path).predict(X)
    assert outcome.labels[0]["test"]["f1"] == pytest.approx(f1_score(Y[known, 3], said[known, 0]))
    assert outcome.labels[1]["test"]["f1"] == pytest.approx(f1_score(Y[:, 1], said[:, 1]))


def test_test_rows_without_labels_are_predicted_and_not_scored(tmp_path):
    _, _, outcome = run_job(tmp_path, dataset(50), from_arrays(arrays(9, 1)[0]), MadeUp())
    assert outcome.metrics["test"] is None
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 9


def test_ids_come_back_and_a_test_set_needs_no_split_column(tmp_path):
    frame, new = (tickets(100, seed).rename(columns={"batch": "fold"}) for seed in (0, 1))
    train = read_csv(tmp_path / "train.csv", frame, columns={"fold": "number"})
    spec = {"split": {"fold": "fold"}}
    like = expected_of_test(train.info, JobSpec(dataset="ds", **spec)).reading
    test = read_csv(tmp_path / "test.csv", new.drop(columns="fold"), like)
    run_job(tmp_path, train, test, MadeUp(), **spec)
    held = pd.read_parquet(tmp_path / "validation.parquet")
    assert held[["ticket", "fold"]].values.tolist() == frame[["ticket", "fold"]].values.tolist()
    found = pd.read_csv(tmp_path / "predictions.csv")
    assert list(found.ticket) == list(new.ticket)
    scores = columns(found, "score", ["is_late", "is_big"])
    np.testing.assert_array_equal(scores, load_model(tmp_path).decision_function(new))


def test_an_id_column_never_hides_one_of_ours(tmp_path):
    frame = tickets(50).rename(columns={"ticket": "row"})
    run_job(tmp_path, read_csv(tmp_path / "in.csv", frame), learner=MadeUp())
    held = pd.read_parquet(tmp_path / "validation.parquet")
    assert (list(held["id:row"]), list(held.row)) == (list(frame.row), list(range(50)))


def test_many_labels_are_stored_as_lists(tmp_path, monkeypatch):
    run_job(tmp_path / "wide", dataset(100), learner=MadeUp())
    monkeypatch.setattr(validation, "WIDE_LABELS", 3)
    run_job(tmp_path / "lists", dataset(100), learner=MadeUp())
    wide, lists = (pd.read_parquet(tmp_path / n / "validation.parquet") for n in ("wide", "lists"))
    for kind in ("truth", "score"):
        np.testing.assert_array_equal(np.stack(lists[kind]), columns(wide, kind))


def test_warnings_are_grouped(tmp_path):
    run, results, _ = run_job(tmp_path, dataset(100), dataset(30), MadeUp())
    notices = [Notice(code="own", message="Said by the learner.")]
    results[:2] = [replace(r, fit=replace(r.fit, notices=notices)) for r in results[:2]]
    found = published(tmp_path, run, results).notices
    assert [notice.code for notice in found] == ["own", "constant_labels", "duplicate_rows"]
    assert "2 labels: '=SUM(A1)', '<b>x'" in found[0].message
    assert "2 labels: 'never', 'always'" in found[1].message
    assert "30 of the 30 test rows" in found[2].message
    assert "`split`" in found[2].message
    assert "<code>split</code>" in (tmp_path / "report.html").read_text()


def test_fronts_are_written_and_no_holdout_means_no_validation(tmp_path):
    params = {"holdout": 0, "population": 6}
    _, results, outcome = run_job(tmp_path, dataset(40), method="mo-svm", params=params)
    assert outcome.metrics == {"validation": None}
    assert "uncalibrated" in [notice.code for notice in outcome.notices]
    fronts = json.loads((tmp_path / "fronts.json").read_text())["fronts"]
    assert fronts == {result.name: result.fit.details["front"] for result in results[:4]}


class Repeated(Sequence):
    """One result under many names, made afresh at each access as if read from storage."""

    def __init__(self, content, names):
        self.content, self.names = content, names

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        if isinstance(index, slice):
            return Repeated(self.content, self.names[index])
        result = LabelResult.from_bytes(self.content)
        return replace(result, label=replace(result.label, name=str(self.names[index])))


def test_memory_does_not_grow_with_the_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(finish, "SMALL_SCORES", 0)
    monkeypatch.setattr(grid, "TASK_SCORES", 100_000)
    monkeypatch.setattr(files, "CHUNK_BYTES", 100_000)
    monkeypatch.setattr(predictions, "RUN_SCORES", 50_000)
    monkeypatch.setattr(onnx_limits, "MAX_BYTES", 0)
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    data = from_arrays(X, np.tile(X[:, :1] > 2, 120))
    run, [result], _ = run_job(tmp_path, data, data, MadeUp(), labels=["0"])
    peaks = []
    for count in (20, 120, 120):  # twice, since any run may meet the growth of a table of Python's
        names = list(map(str, range(count)))
        run = replace(run, spec=run.spec.model_copy(update={"labels": names}))
        tracemalloc.start()
        published(tmp_path, run, Repeated(result.to_bytes(), names))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert min(peaks[1:]) - peaks[0] < 0.6 * 100 * 20_000 * 4  # of the added held-out scores
