import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics as sk

from labelfront.decisions.offsets import fit_offsets, rarity
from labelfront.selection.objective import Objective
from labelfront.selection.params import MetricParams

SHARES = np.array([0.7, 0.2, 0.07, 0.03])


def rows(count, seed):
    """Overlapping classes, and their exact log probabilities."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, count, p=SHARES)
    seen = rng.normal(size=(count, 4)) + np.eye(4)[truth]
    return truth, log_softmax(seen + np.log(SHARES), axis=1)


def fitted(metric, truth, logs):
    candidates = np.tile(np.arange(4), (len(truth), 1))
    objective = Objective.of(MetricParams(metric=metric))
    right, counts = candidates == truth[:, None], np.bincount(truth, minlength=4)
    weights = {"weights": np.ones(len(logs)), "totals": counts}
    return fit_offsets(
        objective, candidates, logs, right, counts, rarities=rarity(counts), **weights
    )


@pytest.mark.parametrize(
    ("metric", "oracle", "gain"),
    [
        ("f1", lambda y, said: sk.f1_score(y, said, average="macro"), 0.04),
        ("fbeta", lambda y, said: sk.fbeta_score(y, said, beta=2, average="macro"), 0.07),
        ("balanced_accuracy", sk.balanced_accuracy_score, 0.12),
        ("accuracy", sk.accuracy_score, -0.003),
    ],
)
def test_offsets_serve_the_metric_on_new_rows(metric, oracle, gain):
    offsets, (truth, logs) = fitted(metric, *rows(1500, 0)), rows(20_000, 1)
    likeliest, chosen = logs.argmax(axis=1), (logs + offsets).argmax(axis=1)
    assert oracle(truth, chosen) > oracle(truth, likeliest) + gain


def test_a_class_that_never_occurs_or_is_never_listed_gets_no_offset():
    truth, logs = rows(300, 0)
    logs[:, 2] = -np.inf
    offsets = fitted("f1", truth[truth < 2], logs[truth < 2])
    assert np.isfinite(offsets).all()
    assert not offsets[2:].any()
    assert not fitted("f1", truth[:0], logs[:0]).any()
