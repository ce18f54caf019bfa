from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from labelfront.learners.base import Label, LocalShards
from labelfront.learners.paper.learner import PaperLearner
from labelfront.learners.paper.params import PaperParams
from labelfront_runtime.errors import LimitError
from tests.core.decisions.decided import decide
from tests.core.learners.paper.problems import linear, scores, training_data


def fit(X, y, *, shards=1, csr=False, **params):
    data = training_data(X, csr=csr)
    learner = PaperLearner(PaperParams(**{"generations": 200, **params}))
    return decide(learner.fit(data, Label.of("a", y), LocalShards(data, shards)), y, data.split)


def test_five_unit_vectors_vote_and_find_the_plane():
    found = fit(*linear(noise=0), generations=1000)
    X, y = linear(noise=0, seed=1)
    assert metrics.f1_score(y, scores(found.predictor, X) > 0) > 0.95
    np.testing.assert_allclose(np.linalg.norm(found.predictor.weights, axis=1), [1] * 5, rtol=1e-6)
    last = found.details["generations"]
    assert all(each % 10 == 0 or each == last for each in found.details["voters"])
    assert found.details["convergence"][-1] > found.details["convergence"][0]


@pytest.mark.parametrize(("generations", "voters"), [(1, 1), (20, 1), (25, 3), (41, 5)])
def test_a_short_search_has_an_odd_number_of_voters(generations, voters):
    assert len(fit(*linear(), generations=generations).predictor.bias) == voters


@pytest.mark.parametrize("population", [None, 45, 130])
def test_shards_do_not_change_the_result(population):
    X, y = linear(density=0.3)
    one, three = (
        fit(X, y, shards=shards, csr=True, generations=30, population=population)
        for shards in (1, 3)
    )
    np.testing.assert_array_equal(one.predictor.weights, three.predictor.weights)
    np.testing.assert_array_equal(one.predictor.bias, three.predictor.bias)
    np.testing.assert_array_equal(one.heldout, three.heldout)


@pytest.mark.parametrize("metric", ["f1", "recall_at_precision"])
def test_a_rows_own_label_has_no_part_in_its_held_out_score(metric):
    X, y = linear(noise=0.4, positives=0.5)
    split = training_data(X).split
    part = split.holdout & (split.folds == 0)
    changed = np.where(part & (np.arange(len(y)) % 3 == 0), 1 - y, y).astype(np.int8)
    first, second = (fit(X, v, metric=metric, min_precision=0.7) for v in (y, changed))
    np.testing.assert_array_equal(np.isfinite(first.heldout), split.holdout)
    np.testing.assert_array_equal(first.heldout[part], second.heldout[part])
    assert (first.heldout != second.heldout)[split.holdout].any()


def test_rows_with_a_missing_label_count_for_nothing():
    X, y = linear()
    y[::3] = -1
    other = np.where(y[:, None] < 0, np.float32(77), X)
    first, second = fit(X, y, generations=50), fit(other, y, generations=50)
    np.testing.assert_array_equal(first.predictor.weights, second.predictor.weights)
    assert np.isnan(first.heldout[y < 0]).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_one_feature_is_enough_and_the_search_stops_at_once(sign):
    X = np.linspace(-1, 1, 100, dtype=np.float32)[:, None]
    y = (sign * X[:, 0] > 0.2).astype(np.int8)
    found = fit(X, y)
    assert found.details["generations"] == 1
    assert metrics.accuracy_score(y, scores(found.predictor, X) > 0) > 0.96


def test_each_metric_does_best_by_its_own_measure():
    measures = {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "mcc": metrics.matthews_corrcoef,
        "fbeta": lambda y, said: metrics.fbeta_score(y, said, beta=2),
    }
    train, (X, y) = (linear(6000, 5, positives=0.06, noise=0.7, seed=seed) for seed in (0, 1))
    said = {m: scores(fit(*train, metric=m, generations=150).predictor, X) > 0 for m in measures}
    for metric, measure in measures.items():
        assert measure(y, said[metric]) > max(measure(y, other) for other in said.values()) - 0.015
    assert said["accuracy"].sum() < said["fbeta"].sum() < said["balanced_accuracy"].sum()


def test_a_promised_precision_holds_on_new_rows():
    found = fit(*linear(5000), metric="recall_at_precision")
    X, y = linear(20_000, seed=1)
    said = scores(found.predictor, X) > 0
    assert metrics.precision_score(y, said) >= 0.9
    assert metrics.recall_score(y, said) > 0.5
    assert not found.notices


def test_a_precision_out_of_reach_predicts_nothing_and_says_so():
    X, y = linear(noise=5)
    found = fit(X, y, metric="recall_at_precision")
    assert (scores(found.predictor, X) < 0).all()
    assert [notice.code for notice in found.notices] == ["precision_unmet"]


@pytest.mark.parametrize("positives", [[1], [0], [0, 1], [0, 5], [1, 2, 3, 5], [1, 2, 3, 4]])
def test_a_handful_of_positives_does_not_flood(positives):
    X, _ = linear(1000, 30)
    y = np.isin(np.arange(1000), positives).astype(np.int8)
    said = scores(fit(X, y, generations=300).predictor, linear(1000, 30, seed=1)[0]) > 0
    assert said.mean() < 0.03


def test_the_papers_own_settings_can_be_varied():
    X, y = linear()
    usual = fit(X, y)
    assert len(fit(X, y, voters=9).predictor.bias) == 9
    for quicker in ({"eta": 0.5}, {"eta_growth": 1.1}):
        assert fit(X, y, **quicker).details["kappa"][5] > 3 * usual.details["kappa"][5]
    assert fit(X, y, class_margin=0.5).details["convergence"] != usual.details["convergence"]
    with pytest.raises(ValueError, match="odd"):
        PaperParams(voters=4)


def test_identical_rows_give_finite_scores():
    X, y = np.zeros((20, 3), np.float32), (np.arange(20) % 2).astype(np.int8)
    assert np.isfinite(scores(fit(X, y).predictor, X)).all()


def test_a_population_too_large_for_memory_is_refused():
    data = replace(training_data(linear()[0]), features=10_000_000)
    with pytest.raises(LimitError, match="population"):
        PaperLearner(PaperParams()).share(data)
