import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from labelfront.reports.metrics import Tally
from labelfront.selection.confusion import Confusion


def case(seed, rows=40, labels=7):
    rng = np.random.default_rng(seed)
    truth = (rng.random((rows, labels)) < np.linspace(0, 0.5, labels)).astype(np.int8)
    scores = (rng.normal(size=truth.shape) + truth - 1).round(1).astype(np.float32)
    return truth, scores, np.c_[rng.uniform(0.5, 2, labels), rng.normal(size=labels)]


def tallied(truth, scores, calibration):
    tally = Tally(calibration)
    for rows in (slice(0, 15), slice(15, None)):
        tally.add(truth[rows].T, scores[rows].T)
    return tally


@pytest.mark.parametrize("seed", range(4))
def test_metrics_are_scikit_learns(seed):
    truth, scores, calibration = case(seed)
    ours, said = tallied(truth, scores, calibration).metrics(), scores > 0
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


@pytest.mark.parametrize("label", [0, 3, 6])
def test_a_labels_metrics_are_scikit_learns(label):
    truth, scores, calibration = case(0)
    ours = tallied(truth, scores, calibration).label(label)
    assert ours == Confusion.of(truth[:, label], scores[:, label]).metrics()
    oracles = {"mcc": sk.matthews_corrcoef}
    for name in ("f1", "precision", "recall", "accuracy", "balanced_accuracy", "mcc"):
        oracle = oracles.get(name) or getattr(sk, f"{name}_score")
        with warnings.catch_warnings(action="ignore"):  # about a label without positives
            assert ours[name] == pytest.approx(oracle(truth[:, label], scores[:, label] > 0))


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
    for k in (1, 3, 5):
        expected[f"precision_at_{k}"] = np.mean([ranked[:k].sum() / k for _, _, ranked in rows])
    ours = tallied(truth, scores, calibration).metrics()
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_without_scores_there_are_no_metrics():
    truth, scores, calibration = case(0)
    tally = tallied(truth, scores * np.nan, calibration)
    assert tally.metrics() is None
    assert tally.label(3) is None
