"""Files and metrics where not every score can be kept."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.learners.base import HeldOutScores, LabelFit, Predictor
from labelfront.learners.in_use import InUse
from labelfront.reports import ranking
from labelfront.reports.stored_scores import ValidationScores
from labelfront.selection.params import Target
from labelfront.stages.derive import Change, Parent, derive
from labelfront.stages.job import StoredJob
from labelfront.stages.listed_scores import ListedScores
from labelfront_runtime import label_search
from tests.core.decisions.decided import decide_all
from tests.core.jobs import MadeUp, published, run_job
from tests.core.reports.rows import in_pieces

NAMES = [f"tag{index}" for index in range(40)]


def arrays(rows, seed):
    rng = np.random.default_rng(seed)
    Y = (rng.random((rows, 40)) < 0.06).astype(float)
    Y[rng.random(Y.shape) < 0.02], Y[:, 7], Y[3] = np.nan, 0, np.nan
    return rng.normal(size=(rows, 30)), Y


class Listing(MadeUp):
    def fit(self, data, label, shards):
        rng, held = label.rng(0), data.split.holdout & (label.y >= 0)
        scores = rng.normal(2 * label.y - 1.5).astype(np.float32)
        rows = np.flatnonzero(held & (scores > -1.7))
        unlisted = np.bincount(label.y[held & (scores <= -1.7)], minlength=2).tolist()
        listed = HeldOutScores(rows, scores[rows], *unlisted)
        weights = sparse.random_array((1, data.features), density=0.2, rng=rng, dtype=np.float32)
        predictor = Predictor(np.array([-2.0]), weights.tocsr())
        return LabelFit(predictor, listed, np.zeros(1), calibration=(1.0, -1.0))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    out = tmp_path_factory.mktemp("listed")
    train, test = (from_arrays(*arrays(rows, rows), NAMES) for rows in (300, 80))
    return out, *run_job(out, train, test, Listing())


def test_shortlists_count_as_dense_scores_do(job, tmp_path):
    out, run, results, outcome = job
    held = pd.read_parquet(out / "validation.parquet")
    for decided, label in zip(
        decide_all(results, run.preparation.split), outcome.labels, strict=True
    ):
        if not label["constant"]:
            assert label["validation"].items() >= decided.confusion()._asdict().items()

    def every_score(result):
        scores = held[f"score:{result.name}"].to_numpy().clip(-1000)
        return replace(result.fit, heldout=HeldOutScores.of(scores, result.label.y))

    dense = [r if r.label.constant else replace(r, fit=every_score(r)) for r in results]
    ours, theirs = (
        each.metrics["validation"] for each in (outcome, published(tmp_path, run, dense))
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("learner", [Listing, lambda: MadeUp([(1, None)])])
def test_past_the_limit_files_hold_each_rows_best_labels_and_its_true_ones(
    job, tmp_path, monkeypatch, learner
):
    run, results, outcome = run_job(tmp_path, job[1].dataset, job[1].test, learner())
    full = pd.read_parquet(tmp_path / "validation.parquet")
    in_pieces(monkeypatch)
    monkeypatch.setattr("labelfront.stages.grid.SECTION_LABELS", 16)
    monkeypatch.setattr(ranking, "FULL_CELLS", 1000)
    monkeypatch.setattr(ranking, "FULL_CELLS_IF_SPARSE", 1000)
    again = published(tmp_path, run, results)
    assert again.labels == outcome.labels
    for rows, metrics in outcome.metrics.items():
        assert again.metrics[rows] == pytest.approx(metrics)

    held, Y = pd.read_parquet(tmp_path / "validation.parquet"), arrays(300, 300)[1]
    assert list(held.best_labels.notna()) == list(full.holdout)
    assert held.true_labels[3] is None
    for row in held.drop(index=3).itertuples():
        assert list(row.true_labels) == list(np.compress(Y[row.row] == 1, NAMES))
        assert list(row.missing_labels) == list(np.compress(np.isnan(Y[row.row]), NAMES))
        if row.holdout:
            scores = {name: full[f"score:{name}"][row.row] for name in NAMES}
            assert [scores[name] for name in row.best_labels] == list(row.scores)
            assert list(row.labels) == [name for name in NAMES if scores[name] > 0]
            assert {n for n in row.true_labels if scores[n] > -np.inf} <= set(row.best_labels)

    (X, Y), model = arrays(80, 80), load_model(tmp_path)
    found = pd.read_csv(tmp_path / "predictions.csv", keep_default_na=False)
    assert list(found.labels) == list(map(",".join, model.predict_labels(X)))
    rows = zip(
        found.itertuples(), model.predict_labels(X, 10), model.predict_proba(X), Y, strict=True
    )
    for row, best, chances, truth in rows:
        names, true = row.best_labels.split(","), list(np.compress(truth == 1, NAMES))
        assert names[:10] == best
        assert row.true_labels == ",".join(true)
        assert set(names) == {*best, *true, *row.labels.split(",")} - {""}
        expected = [chances[NAMES.index(name)] for name in names]
        np.testing.assert_array_equal(np.float32(row.probabilities.split(",")), expected)


def test_searching_the_labels_gives_what_scoring_all_gives(job, tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "FULL_CELLS_IF_SPARSE", 1000)
    monkeypatch.setattr("labelfront.reports.predictions.SEARCHED_SCORES", 1000)
    monkeypatch.setattr("labelfront.stages.score.cached", lambda key, make: make())
    found = []
    for many in (1000, 10):
        monkeypatch.setattr(label_search, "MANY_LABELS", many)
        metrics = published(tmp_path, job[1], job[2]).metrics
        assert bool(load_model(tmp_path).search) == (many == 10)
        kept = ListedScores(LocalStore(tmp_path)).read(0).toarray().tolist()
        found.append((metrics, (tmp_path / "predictions.csv").read_bytes(), kept))
        (tmp_path / "test-scores-0").unlink()
    assert found[0] == found[1]


@pytest.mark.parametrize("probability", [0.06, 0.01])
def test_kept_test_scores_give_what_scoring_again_gives(job, tmp_path, monkeypatch, probability):
    monkeypatch.setattr(ranking, "FULL_CELLS_IF_SPARSE", 1000)
    _, results, _ = run_job(tmp_path, job[1].dataset, job[1].test, Listing())
    scores, folder = (tmp_path / "validation.parquet").read_bytes(), LocalStore(tmp_path)
    parent = Parent(
        StoredJob("job", InUse(results), folder, folder),
        load_model(tmp_path).file,
        ValidationScores(lambda start, end: scores[start:end], len(scores)),
        (),
        lambda: job[1].test,
    )
    change, found = Change(targets={"*": Target(probability=probability)}), []
    for _ in range(2):
        child = StoredJob("child", InUse(results), MemoryStore(), MemoryStore())
        found.append((derive(parent, child, change).metrics, child.folder.read("predictions.csv")))
        (tmp_path / "test-scores-0").unlink(missing_ok=len(found) == 2)
    assert found[0] == found[1]
    assert found[0][0]["test"]["micro_recall"] > 0
