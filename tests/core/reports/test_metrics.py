from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from labelfront.reports.comparison import SharedLabels, compare
from labelfront.reports.evaluation import Evaluation, inverse_propensities
from labelfront.reports.label_table import LabelResults
from labelfront.reports.metrics import metrics_of
from tests.core.reports.rows import evaluated


def case(seed, rows=40, labels=7):
    rng = np.random.default_rng(seed)
    truth = (rng.random((rows, labels)) < np.linspace(0, 0.5, labels)).astype(np.int8)
    scores = (rng.normal(size=truth.shape) + truth - 1).round(1).astype(np.float32)
    return truth, scores, np.c_[rng.uniform(0.5, 2, labels), rng.normal(size=labels)]


@pytest.mark.parametrize("seed", range(4))
def test_metrics_are_scikit_learns(seed):
    truth, scores, calibration = case(seed)
    ours, said = metrics_of(evaluated(truth, scores, calibration)), scores > 0
    expected = {
        "hamming_loss": sk.hamming_loss(truth, said),
        "subset_accuracy": sk.accuracy_score(truth, said),
        "macro_f1_with_positives": sk.f1_score(
            truth, said, average="macro", labels=np.flatnonzero(truth.any(axis=0))
        ),
    }
    for average in ("macro", "micro", "samples"):
        found = sk.precision_recall_fscore_support(truth, said, average=average, zero_division=0)
        names = (f"{average.removesuffix('s')}_{name}" for name in ("precision", "recall", "f1"))
        expected |= dict(zip(names, found, strict=False))
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("label", [1, 3, 6])
def test_a_labels_metrics_are_scikit_learns(label):
    truth, scores, calibration = case(0)
    ours = LabelResults(evaluated(truth, scores, calibration)).metrics(label)
    counts = sk.confusion_matrix(truth[:, label], scores[:, label] > 0).ravel().tolist()
    assert [ours[name] for name in ("tn", "fp", "fn", "tp")] == counts
    oracles = {"mcc": sk.matthews_corrcoef}
    for name in ("f1", "precision", "recall", "accuracy", "balanced_accuracy", "mcc"):
        oracle = oracles.get(name) or getattr(sk, f"{name}_score")
        assert ours[name] == pytest.approx(oracle(truth[:, label], scores[:, label] > 0))


def test_a_label_without_a_positive_is_not_measured():
    truth, scores, calibration = case(0)
    ours = LabelResults(evaluated(truth, scores, calibration)).metrics(0)
    unmeasured = {"f1", "f1_low", "f1_high", "precision", "recall", "balanced_accuracy", "mcc"}
    assert {name for name, value in ours.items() if value is None} == unmeasured
    assert ours["fp"] == np.count_nonzero(scores[:, 0] > 0)


@given(st.integers(0, 1000))
def test_missing_values_count_in_no_metric(seed):
    truth, scores, calibration = case(seed)
    rng = np.random.default_rng(seed)
    truth[rng.random(truth.shape) < 0.3], truth[0] = -1, -1
    scores[rng.random(truth.shape) < 0.1] = np.nan
    known, said = (truth >= 0) & ~np.isnan(scores), scores > 0
    logits = scores * calibration[:, 0] + calibration[:, 1]
    rows = [
        (y[k], s[k], y[k][np.argsort(-z[k], kind="stable")])
        for y, s, z, k in zip(truth, said, logits, known, strict=True)
        if k.any()
    ]
    expected = {
        "rows": len(rows),
        "micro_f1": 2 * (truth & said)[known].sum() / (truth + said)[known].sum(),
        "hamming_loss": (truth != said)[known].mean(),
        "subset_accuracy": np.mean([(y == s).all() for y, s, _ in rows]),
        "sample_f1": np.mean([2 * (y & s).sum() / max((y + s).sum(), 1) for y, s, _ in rows]),
    }
    for k in (1, 3, 5, 10):
        expected[f"precision_at_{k}"] = np.mean([ranked[:k].sum() / k for _, _, ranked in rows])
    ours = metrics_of(evaluated(truth, scores, calibration))
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_without_scores_there_are_no_metrics():
    truth, scores, calibration = case(0)
    evaluation = evaluated(truth, scores * np.nan, calibration)
    assert metrics_of(evaluation) is None
    assert LabelResults(evaluation).metrics(0) is None


def test_counts_of_an_earlier_release_give_no_figure_at_10():
    new = evaluated(*case(0))
    old = Evaluation.from_bytes(replace(new, sums=new.sums[:, :20]).to_bytes())
    assert metrics_of(old) == {k: v for k, v in metrics_of(new).items() if "_at_10" not in k}
    shared = SharedLabels(list("abcdefg"), list("abcdefg"))
    with_old, with_new = (compare([each, new], shared, slice(0))["metrics"] for each in (old, new))
    assert with_new.keys() - with_old.keys() == {"precision_at_10"}


@pytest.mark.parametrize("k", [1, 3, 5, 10])
def test_ranking_metrics_are_those_of_their_definitions(k):
    truth, scores, _ = case(k, rows=200, labels=12)
    logits = (scores + np.random.default_rng(0).random(scores.shape) / 20).astype(np.float32)
    counts = np.arange(12) ** 2
    # Equation 5 of Jain, Prabhu and Varma (2016).
    propensity = 1 / (1 + (np.log(500) - 1) * 2.5**0.55 * np.exp(-0.55 * np.log(counts + 1.5)))
    weights = inverse_propensities(counts, 500)
    ours = metrics_of(evaluated(truth, logits, np.tile([1, 0], (12, 1)), weights))

    top = logits >= np.sort(logits, axis=1)[:, [-k]]
    gains = truth / propensity
    assert ours[f"ndcg_at_{k}"] == pytest.approx(sk.ndcg_score(truth, logits, k=k))
    assert ours[f"precision_at_{k}"] == pytest.approx(
        sk.precision_score(truth, top, average="samples")
    )
    assert ours[f"recall_at_{k}"] == pytest.approx(
        sk.recall_score(truth, top, average="samples", zero_division=0)
    )
    assert ours[f"psp_at_{k}"] == pytest.approx(gains[top].sum() / np.sort(gains)[:, -k:].sum())
