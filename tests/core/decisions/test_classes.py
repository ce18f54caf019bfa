from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from labelfront import load_model
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import HeldOutScores, LabelFit, Predictor
from labelfront.learners.mosvm import members
from labelfront.reports import ranking
from labelfront.stages.read import ingest
from tests.core.jobs import MadeUp, published, run_job
from tests.core.reports.rows import in_pieces

WINES = ["red", "rose", "white"]


def wines(rows, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.choice(3, rows, p=[0.7, 0.08, 0.22])
    values = rng.normal(size=(rows, 3)) + 1.2 * np.eye(3)[classes]
    return pd.DataFrame(values.round(3), columns=[*"abc"]).assign(wine=np.array(WINES)[classes])


def read(path, frame, like=None, labels="wine", **more):
    frame.to_csv(path, index=False)
    folder = MemoryStore()
    ingest([path], folder, labels=labels, like=like and like.info.reading, **more)
    return StoredDataset(folder)


def table(frame, kind, names=WINES):
    return frame[[f"{kind}:{name}" for name in names]].to_numpy(float, na_value=np.nan)


@pytest.mark.parametrize("method", ["vmf-eda", "mo-svm"])
def test_every_row_gets_one_class_in_every_artifact(tmp_path, monkeypatch, method):
    train, new = read(tmp_path / "a.csv", wines(300)), wines(500, 1)
    test = read(tmp_path / "b.csv", new, train)
    params = {"population": 8, "generations": 3}
    run, results, outcome = run_job(tmp_path, train, test, method=method, params=params)
    if method == "mo-svm":
        results[0] = replace(results[0], fit=members.select(results[0].fit, 0))
        outcome = published(tmp_path, run, results)

    said = pd.read_csv(tmp_path / "predictions.csv").labels
    assert [[name] for name in said] == load_model(tmp_path).predict_labels(new)
    assert outcome.metrics["test"]["macro_f1"] == pytest.approx(
        f1_score(new.wine, said, average="macro")
    )
    held = pd.read_parquet(tmp_path / "validation.parquet").dropna()
    assert ((table(held, "score") > 0).sum(axis=1) == 1).all()
    np.testing.assert_allclose(table(held, "probability").sum(axis=1), 1, rtol=1e-5)
    each = f1_score(table(held, "truth"), table(held, "score") > 0, average=None)
    np.testing.assert_allclose([label["validation"]["f1"] for label in outcome.labels], each)

    in_pieces(monkeypatch)
    again = published(tmp_path / "pieces", run, results)
    assert again.labels == outcome.labels
    assert again.metrics["validation"] == pytest.approx(outcome.metrics["validation"])
    models = (folder / "model.safetensors" for folder in (tmp_path, tmp_path / "pieces"))
    assert len({path.read_bytes() for path in models}) == 1


def test_the_class_serves_the_jobs_metric(tmp_path):
    train, new, found = read(tmp_path / "a.csv", wines(1500)), wines(5000, 1), {}
    for metric in ("accuracy", "f1"):
        run_job(tmp_path, train, params={"metric": metric})
        said = np.ravel(load_model(tmp_path).predict_labels(new))
        found[metric] = (said == new.wine).mean(), f1_score(new.wine, said, average="macro")
    assert found["accuracy"][0] > found["f1"][0]
    assert found["f1"][1] > found["accuracy"][1] + 0.01


class Noise(MadeUp):
    """Held-out scores that say nothing, and never depend on a label's values."""

    holdout = 0.0

    def fit(self, data, label, shards):
        scores = label.rng(0).normal(size=data.rows).astype(np.float32)
        heldout = HeldOutScores.of(np.where(data.split.folds < 0, np.nan, scores), label.y)
        return LabelFit(Predictor(np.zeros(1)), heldout)


@pytest.mark.parametrize("kind", ["fold", "time"])
def test_no_rows_class_is_chosen_with_its_own_or_a_later_truth(tmp_path, kind):
    frame, scores = wines(600).assign(day=np.arange(600) // 100), []
    last = frame.day == 5
    for wine in (frame.wine, frame.wine.mask(last, "rose")):
        run_job(
            tmp_path,
            read(tmp_path / "a.csv", frame.assign(wine=wine)),
            None,
            Noise(),
            split={kind: "day"},
        )
        scores.append(table(pd.read_parquet(tmp_path / "validation.parquet"), "score"))
    same = np.isclose(*scores, equal_nan=True).all(axis=1)
    assert same[last].all()
    assert same[~last].all() if kind == "time" else not same[~last].any()


@pytest.mark.parametrize(
    "spec",
    [{"labels": WINES[1:]}, {"params": {"metric": "recall_at_precision", "min_precision": 0.75}}],
)
def test_some_classes_or_a_promise_give_a_row_one_class_or_none(tmp_path, spec):
    run_job(tmp_path, read(tmp_path / "a.csv", wines(900)), **spec)
    model, held = load_model(tmp_path), pd.read_parquet(tmp_path / "validation.parquet")
    far = pd.DataFrame(np.random.default_rng(0).normal(0, 4, (500, 3)), columns=[*"abc"])
    assert set(model.predict(far).sum(axis=1)) == {0, 1}
    assert (table(held, "score", model.labels) > 0).sum(axis=1).max() == 1


def test_a_child_brings_its_parent_in_validation_and_test(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=200), "tags": rng.choice(["cat", "pet", "car"], 200)}
    )
    frame.loc[::5, "tags"] = "cat|car"
    (tmp_path / "tree").write_text("id,parent\ncat,pet\n")
    data = read(tmp_path / "a.csv", frame, labels="tags", label_file=tmp_path / "tree")
    _, results, outcome = run_job(tmp_path, data, data, MadeUp())
    labels = {label["name"]: label for label in outcome.labels}
    raw = {result.name: result.fit.heldout.scores for result in results}
    held = pd.read_parquet(tmp_path / "validation.parquet")
    np.testing.assert_array_equal(held["score:pet"].dropna(), np.maximum(raw["pet"], raw["cat"]))
    tested = pd.read_csv(tmp_path / "predictions.csv")
    for rows, scores in (("validation", held[held.holdout]), ("test", tested)):
        truth = frame.tags[scores.index] != "car"
        assert (scores["score:pet"] >= scores["score:cat"]).all()
        assert labels["pet"][rows]["f1"] == pytest.approx(f1_score(truth, scores["score:pet"] > 0))


def test_no_later_truth_ranks_a_periods_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "FULL_CELLS", 0)
    truth = np.random.default_rng(0).random((300, 24)) < 0.2
    found, days = [], np.arange(300) // 50
    for last in (truth[250:], ~truth[250:]):
        frame = pd.DataFrame(np.vstack([truth[:250], last]).astype(int)).add_prefix("is_")
        data = read(tmp_path / "a.csv", frame.assign(day=days, x=days % 2), labels="is_*")
        run_job(tmp_path, data, None, Noise(), split={"time": "day"})
        found.append(pd.read_parquet(tmp_path / "validation.parquet").best_labels[100:].str[0])
    assert found[0].notna().all()
    assert found[0].equals(found[1])
