import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from labelfront.reports.intervals import difference
from labelfront.reports.metrics import f1_estimates, headline_estimates, metrics_of
from tests.core.reports.rows import evaluated

RATES = np.array([0.4, 0.2, 0.1, 0.04])


def sample(rng, units, size=1):
    """Rows in groups of `size`, which share their labels and most of their noise."""
    truth = np.repeat(rng.random((units, 4)) < RATES, size, axis=0).astype(np.int8)
    noise = np.repeat(rng.normal(size=(units, 4)), size, axis=0)
    scores = 2 * truth - 1.3 + 0.96 * noise + 0.28 * rng.normal(size=truth.shape)
    return truth, scores.astype(np.float32)


def population_f1():
    """Each label's, then macro and micro."""
    tp, fp = RATES * stats.norm.sf(-0.7), (1 - RATES) * stats.norm.sf(1.3)
    each = 2 * tp / (tp + fp + RATES)
    return np.r_[each, each.mean(), 2 * tp.sum() / (tp + fp + RATES).sum()]


@pytest.mark.parametrize(("units", "size"), [(300, 1), (120, 8)])
def test_intervals_hold_the_true_figure_about_19_times_in_20(units, size):
    rng, true, held = np.random.default_rng(0), population_f1(), []
    groups = np.arange(units).repeat(size) if size > 1 else ()
    for _ in range(150):
        evaluation = evaluated(*sample(rng, units, size), groups=groups)
        labels, whole = f1_estimates(evaluation), headline_estimates(evaluation)
        low, high = np.r_[labels.low, whole.low[:2]], np.r_[labels.high, whole.high[:2]]
        held.append((low <= true) & (true <= high))
    assert np.mean(held, axis=0).min() > 0.89
    assert 0.93 < np.mean(held) < 0.98


def test_an_interval_is_as_wide_as_the_bootstraps():
    truth, scores = sample(np.random.default_rng(1), 3000)
    ours = metrics_of(evaluated(truth, scores))

    def micro_f1(rows):
        y, said = truth[rows], scores[rows] > 0
        return 2 * (y & said).sum() / (y + said).sum()

    rows = (np.arange(3000),)
    theirs = stats.bootstrap(rows, micro_f1, n_resamples=500, method="percentile", rng=0)
    found = ours["micro_f1_low"], ours["micro_f1_high"]
    assert found == pytest.approx(tuple(theirs.confidence_interval), abs=0.003)


def test_a_few_rows_without_a_mistake_prove_little():
    truth = np.eye(4, dtype=np.int8).repeat(2, axis=0)
    evaluation = evaluated(truth, truth.astype(np.float32) - 0.5)
    ours = metrics_of(evaluation)
    assert ours["micro_f1"] == ours["micro_f1_high"] == 1
    assert ours["micro_f1_low"] < 0.75
    assert f1_estimates(evaluation).low.max() < 0.6


def test_pairing_finds_a_gain_that_the_two_intervals_hide():
    truth, scores = sample(np.random.default_rng(2), 1500)
    better = scores + np.float32(0.08) * (2 * truth - 1)
    first, second = (headline_estimates(evaluated(truth, each)) for each in (scores, better))
    gain, low, _ = difference(first, second)
    macro = [f1_score(truth, each > 0, average="macro") for each in (scores, better)]
    assert gain[0] == pytest.approx(macro[1] - macro[0])
    assert second.low[0] < first.high[0]
    assert low[0] > 0


def test_equally_good_models_seldom_differ():
    rng, alarms = np.random.default_rng(3), []
    for _ in range(80):
        truth, scores = sample(rng, 300)
        pair = [evaluated(truth, scores + rng.normal(0, 0.4, scores.shape)) for _ in "ab"]
        for estimates in (headline_estimates, f1_estimates):
            _, low, high = difference(*map(estimates, pair))
            alarms += list((low > 0) | (high < 0))
    assert 0.015 < np.mean(alarms) < 0.07
