import io
import json
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from labelfront import load_model
from labelfront.cancel import Cancelled
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.reports import ranking
from labelfront.reports.predictions import BlockScorer
from labelfront.reports.recipe import Upload
from labelfront.stages.files import Stored
from labelfront.stages.score import StoredModel
from labelfront.stages.score_dataset import Scoring, score_dataset
from labelfront.stages.tasks import LocalExecutor
from tests.core.jobs import MadeUp, run_job

ROWS = 3 * 4096 + 5


def arrays(rows, seed):
    X = np.random.default_rng(seed).normal(size=(rows, 22))
    return X, X > 1.5


@pytest.fixture
def scoring(tmp_path):
    train = from_arrays(*arrays(300, 0))
    files = {
        f["name"]: Stored(**f)
        for f in run_job(tmp_path, train, None, MadeUp([(1, None)]))[2].artifacts
    }
    model = StoredModel(LocalStore(tmp_path), files["model.safetensors"])
    rows, upload = from_arrays(*arrays(ROWS, 1)), Upload(None, "")
    return Scoring(
        "a", "b", model, files["labels.csv"], None, train, rows, upload, None, (), MemoryStore()
    )


def scored(scoring, executor=None, progress=lambda *_: None):
    out = MemoryStore()
    return score_dataset(executor or LocalExecutor(), scoring, out, MemoryStore(), progress), out


def test_a_stopped_job_scores_only_what_is_missing_or_damaged(scoring, monkeypatch):
    clean, _ = scored(replace(scoring, kept=MemoryStore()))
    stop = threading.Event()
    with pytest.raises(Cancelled):
        scored(scoring, LocalExecutor(stop), lambda done, _: done > 2 * 4096 and stop.set())
    scoring.kept.write("rows-1", scoring.kept.read("rows-1")[:-1])
    blocks, score = [], BlockScorer.score
    monkeypatch.setattr(
        BlockScorer, "score", lambda *given: blocks.append(given[1]) or score(*given)
    )
    assert scored(scoring)[0].artifacts == clean.artifacts
    assert blocks == [1, 3]


def test_past_the_limit_a_row_has_its_best_labels(scoring, tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "FULL_CELLS", 1000)
    _, out = scored(replace(scoring, top_k=3))
    found, (X, Y) = pd.read_parquet(io.BytesIO(out.read("predictions.parquet"))), arrays(ROWS, 1)
    assert list(map(list, found.labels)) == load_model(tmp_path).predict_labels(X, top_k=3)
    assert list(found.true_labels.map(len)) == list(Y.sum(axis=1))
    text = pd.read_csv(io.BytesIO(out.read("predictions.csv")), dtype=str, keep_default_na=False)
    for column in ("labels", "true_labels", "best_labels"):
        assert list(text[column]) == list(found[column].map(",".join))


def drift(scoring, training):
    """Of rows in which one column has moved."""
    X, _ = arrays(2000, 2)
    X[:, 4] += 2
    _, out = scored(replace(scoring, training=training, dataset=from_arrays(X), kept=MemoryStore()))
    return json.loads(out.read("drift.json"))["columns"]


def test_drift_is_measured_even_if_the_training_rows_went_before_any_scoring(scoring):
    assert [column["name"] for column in drift(scoring, None) if column["drifted"]] == ["4"]


def test_a_missing_profile_is_made_again_while_the_training_rows_last(scoring, tmp_path):
    expected = drift(scoring, None)
    (tmp_path / "training.profile").unlink()
    assert {column["drifted"] for column in drift(scoring, None)} == {None}
    assert drift(scoring, scoring.training) == expected
    assert drift(scoring, None) == expected


@pytest.mark.parametrize("limit", ["CSV_ROWS", "CSV_BYTES"])
def test_past_a_spreadsheets_size_a_warning_stands_for_the_csv_file(scoring, monkeypatch, limit):
    monkeypatch.setattr(f"labelfront.stages.score_dataset.{limit}", 99)
    published, _ = scored(replace(scoring, dataset=from_arrays(*arrays(100, 1))))
    assert "predictions.csv" not in [each["name"] for each in published.artifacts]
    assert [notice.code for notice in published.notices] == ["no_csv"]
