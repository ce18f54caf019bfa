from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from labelfront.selection.objective import Goal
from labelfront.selection.params import MetricParams
from labelfront.selection.signal import has_signal
from labelfront.selection.thresholds import assured_threshold, choose_thresholds
from labelfront.splits.folds import Folds


def gaussians(rows, rate, apart, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < rate).astype(np.int8)
    return rng.normal(size=rows) + apart * y, y, Folds((np.arange(rows) % 5).astype(np.int8), 5)


def thresholds(metric, scores, y, folds):
    goal, signal = Goal.plain(MetricParams(metric=metric)), has_signal(scores[None], y, folds)
    return choose_thresholds(goal, scores[None, None], y, folds, signal).thresholds[:, 0]


def test_thresholds_come_close_to_bayes_rule_whatever_a_few_wild_rows_do():
    scores, y, folds = gaussians(20_000, 0.2, 2)
    scores[:40] *= 1e6
    assert thresholds("balanced_accuracy", scores, y, folds) == pytest.approx([1] * 6, abs=0.1)
    assert thresholds("accuracy", scores, y, folds)[-1] == pytest.approx(1 + np.log(4) / 2, abs=0.1)


def test_only_a_clear_signal_takes_a_rare_label_past_six_times_its_rate():
    for apart, expected in ((0.5, (0.002, 0.015)), (2, (0.06, 0.2))):
        scores, y, folds = gaussians(100_000, 0.002, apart)
        said = np.mean(scores > thresholds("balanced_accuracy", scores, y, folds)[-1])
        assert expected[0] < said < expected[1]


@given(st.integers(0, 1000), st.booleans())
def test_a_choice_takes_nothing_from_rows_that_it_does_not_see(seed, forward):
    scores, y, folds = gaussians(200, 0.3, 1, seed)
    folds = Folds(folds.ids, 5, forward)
    unseen = ~folds.seen_by(2)
    changed = np.where(unseen, 9 - 5 * scores, scores), np.where(unseen, 1 - y, y)
    assert thresholds("mcc", scores, y, folds)[2] == thresholds("mcc", *changed, folds)[2]


def test_chance_seldom_passes_for_a_signal_and_a_trend_never_does():
    found = []
    for seed in range(300):
        scores, _, folds = gaussians(500, 0.1, 0, seed)
        y = np.random.default_rng([seed, 1]).random(500) < 0.05 * (1 + folds.ids)
        found.append(has_signal((scores + folds.ids)[None], y, folds)[-1])
    assert np.mean(found) < 3 * norm.sf(2.5)


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 1, 1, 1])), max_size=60))
def test_a_promise_takes_the_most_recall_that_wilsons_bound_allows(pairs):
    scores, y = np.array([(1, 0), *pairs]).T

    def assured(said):
        test = binomtest(int(y[said].sum()), int(said.sum()), alternative="greater")
        return test.proportion_ci(0.975, "wilson").low >= 0.5

    recalls = [y[scores >= cut].sum() for cut in set(scores) if assured(scores >= cut)]
    said = scores > assured_threshold(0.5, scores, y)
    assert y[said].sum() == max(recalls, default=0)
    assert not said.any() or assured(said)


@pytest.mark.parametrize("metric", ["f1", "mcc", "accuracy", "fbeta"])
def test_weights_set_the_thresholds_of_repeated_rows(metric):
    scores, y, folds = gaussians(20_000, 0.2, 1.5)
    weights = np.where(y, 1, 3) * np.random.default_rng(1).integers(1, 4, len(y))
    rows = np.arange(len(y)).repeat(weights)
    weighted = thresholds(metric, scores, y, replace(folds, weights=weights / 1000))
    repeated = thresholds(metric, scores[rows], y[rows], folds.take(rows))
    assert weighted == pytest.approx(repeated, abs=0.1)
    assert weighted[-1] > thresholds(metric, scores, y, folds)[-1] + 0.2


def test_heavy_rows_neither_pass_for_a_signal_nor_break_a_promise():
    signals, kept = [], []
    for seed in range(300):
        noise, y, folds = gaussians(2000, 0.3, 0, seed)
        weights = np.random.default_rng([seed, 1]).lognormal(0, 1.5, len(y))
        signals.append(has_signal(noise[None], y, replace(folds, weights=weights))[-1])
        threshold = assured_threshold(0.7, noise + 2.5 * y, y, weights)
        if np.isfinite(threshold):
            tp, fp = 0.3 * norm.sf(threshold - 2.5), 0.7 * norm.sf(threshold)
            kept.append(tp / (tp + fp) >= 0.7)
    assert np.mean(signals) < 3 * norm.sf(2.5)
    assert len(kept) > 200
    assert np.mean(kept) > 0.93
