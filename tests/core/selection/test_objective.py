import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from labelfront.selection.objective import Objective, precision_bound, value
from labelfront.selection.params import MetricParams


def wilson(tp, fp):
    return binomtest(tp, tp + fp, alternative="greater").proportion_ci(method="wilson").low


def recall_at_precision(y, predicted):
    tp, fp = int(y[predicted].sum()), int((1 - y[predicted]).sum())
    return tp / y.sum() if tp and wilson(tp, fp) >= 0.4 else 0.0


ORACLES = {
    "f1": metrics.f1_score,
    "fbeta": lambda y, predicted: metrics.fbeta_score(y, predicted, beta=0.5),
    "mcc": metrics.matthews_corrcoef,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "recall_at_precision": recall_at_precision,
}


@given(st.integers(1, 500), st.integers(0, 500))
def test_the_bound_is_wilsons(tp, fp):
    assert precision_bound(float(tp), float(fp)) == pytest.approx(wilson(tp, fp))


@settings(max_examples=30)
@given(
    st.sampled_from(sorted(ORACLES)),
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1)), max_size=30),
)
def test_each_metric_is_scikit_learns(metric, pairs):
    scores, y = np.array([(1, 0), (3, 1), *pairs]).T
    objective = Objective.of(MetricParams(metric=metric, beta=0.5, min_precision=0.4))
    for cut in range(-1, 5):
        counts = y[scores > cut].sum(), (1 - y[scores > cut]).sum(), y.sum(), (1 - y).sum()
        expected = ORACLES[metric](y, scores > cut)
        assert value(objective, *map(float, counts)) == pytest.approx(expected)
