"""Row weights in whole jobs. The solvers' and the thresholds' own oracles are in their files."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, precision_score

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.decisions.targets import with_targets
from labelfront.estimators.data import dataset_of
from labelfront.learners.base import LocalShards
from labelfront.learners.choose import make_learner
from labelfront.learners.result import train_label
from labelfront.selection.params import Target
from labelfront.spec import JobSpec, parse_params
from labelfront.splits.spec import SplitSpec
from labelfront.stages.checks import check_spec
from labelfront.stages.job import StoredJob
from labelfront.stages.local import in_memory
from labelfront_runtime.errors import InputError
from tests.core.jobs import read_csv, run_job, tickets
from tests.core.learners.shortlist.problems import tagged
from tests.core.views.test_rates import orders

LINEAR = {"views": ["linear"]}


def model_of(out, dataset, **spec):
    run_job(out, dataset, **spec)
    return load_model(out)


def logistic(rows, seed):
    """The first feature is the label's log odds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 2, (rows, 4))
    return X, (rng.logistic(size=rows) < X[:, 0]).astype(int)


@pytest.mark.parametrize("view", ["linear", "additive", "kernel", "trees"])
def test_each_view_follows_the_heavy_rows_against_more_light_ones(tmp_path, view):
    X = np.random.default_rng(0).normal(size=(900, 3))
    heavy, truth = np.arange(900) % 3 == 0, X[:, 0] > 0
    dataset = from_arrays(X, truth == heavy, weights=np.where(heavy, 50, 1))
    model = model_of(tmp_path, dataset, params={"views": [view]})
    assert accuracy_score(truth, model.predict(X)) > 0.9


def test_pairs_of_codes_follow_the_heavy_rows(tmp_path):
    frame, new = orders(12_000), orders(1000, seed=1)
    heavy = (frame.depot < 7 * 16) | (np.arange(len(frame)) % 2 == 0)
    frame = frame.assign(is_late=frame.is_late ^ ~heavy, w=np.where(heavy, 30, 1))
    dataset = read_csv(tmp_path / "a.csv", frame.drop(columns="is_big"), columns={"w": "weight"})
    model = model_of(tmp_path, dataset, params={"views": ["linear", "rates"]})
    contested = new[new.depot >= 7 * 16]
    assert accuracy_score(contested.is_late, model.predict(contested)) > 0.8


@pytest.mark.parametrize(("split", "error"), [(None, 0.02), (SplitSpec(time="3"), 0.07)])
def test_probabilities_and_thresholds_are_those_of_a_weighted_regression(tmp_path, split, error):
    """A regression without the weights is off by about 0.25."""
    (X, y), (new, truth) = logistic(4000, 0), logistic(4000, 1)
    weights = np.where(y, 1, 8)
    dataset, params = from_arrays(X, y, weights=weights), LINEAR | {"metric": "accuracy"}
    _, _, outcome = run_job(tmp_path, dataset, params=params, split=split)
    model, oracle = load_model(tmp_path), LogisticRegression().fit(X, y, weights)
    assert np.abs(model.predict_proba(new)[:, 0] - oracle.predict_proba(new)[:, 1]).mean() < error
    assert accuracy_score(oracle.predict(new), model.predict(new)) > 1 - 2 * error
    validation = outcome.labels[0]["validation"]
    by_row = accuracy_score(truth, model.predict(new))
    assert validation["accuracy"] == pytest.approx(by_row, abs=error + 0.02)


def test_thresholds_that_are_moved_later_still_follow_the_weights(tmp_path):
    (X, y), (new, truth) = logistic(6000, 0), logistic(20_000, 1)
    _, results, _ = run_job(tmp_path, from_arrays(X, y, weights=np.where(y, 1, 4)), params=LINEAR)
    table, raw = (
        StoredJob("job", results, LocalStore(tmp_path), MemoryStore()).table,
        load_model(tmp_path),
    )
    scores = raw.decision_function(new)[:, 0] + table.thresholds[0, -1]

    def said(**target):
        return scores > with_targets(table, results, {"*": Target(**target)}).thresholds[0, -1]

    assert accuracy_score(new[:, 0] > np.log(4), said(metric="accuracy")) > 0.96
    promised = said(metric="recall_at_precision", min_precision=0.7)
    assert 0.7 < precision_score(truth, promised, sample_weight=np.where(truth, 1, 4)) < 0.8


def test_classes_compete_as_with_repeated_rows(tmp_path):
    X, y = make_classification(
        6000, 6, n_informative=4, n_classes=3, n_clusters_per_class=1, class_sep=0.5, random_state=0
    )
    (X, new), y = np.split(X, [2000]), y[:2000]
    weights, shares = np.array([6, 1, 1])[y], []
    for rows, given in ((np.arange(2000), weights), (np.arange(2000).repeat(weights), None)):
        dataset, _, _ = dataset_of(X[rows], None, np.eye(3)[y[rows]], None, given, exclusive=True)
        shares.append(model_of(tmp_path, dataset, params=LINEAR).predict(new).mean(axis=0))
    np.testing.assert_allclose(*shares, atol=0.04)
    assert shares[0][0] > 0.45


def test_rows_of_weight_0_and_the_unit_of_the_weights_leave_no_trace(tmp_path):
    frame, new = tickets(300), tickets(50, seed=1)
    frame["w"] = np.random.default_rng(0).choice([0, 0.3, 1, 7], 300)
    other, void = frame.assign(w=frame.w * 1234.5), frame.w == 0
    other.loc[void, ["size", "colour", "body"]] = 1e12, "mauve", "a secret that is late!"
    other.loc[void, ["is_late", "is_big"]] = 1 - other.loc[void, ["is_late", "is_big"]]
    scores = []
    for each in (frame, other):
        dataset = read_csv(tmp_path / "rows.csv", each, columns={"w": "weight"})
        outcome = run_job(tmp_path, dataset)[2]
        scores.append(load_model(tmp_path).decision_function(new))
    np.testing.assert_array_equal(*scores)
    validation = outcome.labels[0]["validation"]
    assert sum(validation[cell] for cell in ("tp", "fp", "fn", "tn")) == (~void).sum()


def test_equal_weights_are_none(tmp_path):
    X, y = logistic(200, 0)
    datasets = from_arrays(X, y), from_arrays(X, y, weights=np.full(200, 0.3))
    models = [model_of(tmp_path, each, params=LINEAR).decision_function(X) for each in datasets]
    np.testing.assert_array_equal(*models)


def test_shards_do_not_change_a_weighted_model():
    X, y = logistic(9000, 0)
    dataset = from_arrays(X, y, weights=np.random.default_rng(0).lognormal(0, 3, 9000))
    learner = make_learner(parse_params("vmf-eda", LINEAR), dataset.info)
    preparation, data = in_memory(dataset, learner)
    label = preparation.label_at(0)
    fits = [train_label(learner, data, label, LocalShards(data, size)) for size in (1, 3)]
    assert fits[0].to_bytes() == fits[1].to_bytes()


def test_rare_labels_follow_the_heavy_rows(tmp_path):
    (X, Y), (light, wrong), (new, truth) = (tagged(2000, 260, seed) for seed in range(3))
    wrong = wrong[:, np.roll(np.arange(260), 1)]
    X, Y = sparse.vstack([X, light]), sparse.vstack([Y, wrong])
    scores = []
    for weights in (None, np.repeat([30, 1], 2000)):
        _, results, _ = run_job(tmp_path, from_arrays(X, Y, weights=weights))
        rare = [index for index, each in enumerate(results) if len(each.label.positives) < 30]
        said = load_model(tmp_path).predict(new)
        scores.append(f1_score(truth[:, rare], said[:, rare], average="micro"))
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("spec", [{"method": "mo-svm"}, {"params": {"search": "paper"}}])
def test_the_papers_methods_refuse_weights(tmp_path, spec):
    dataset = read_csv(tmp_path / "a.csv", tickets(20).assign(w=2), columns={"w": "weight"})
    with pytest.raises(InputError, match="read 'w' as `ignore`") as refusal:
        check_spec(dataset.info, JobSpec(dataset="a", **spec))
    assert refusal.value.code == "weights_unsupported"


def test_labelled_rows_need_some_weight(tmp_path):
    X, y = logistic(20, 0)
    dataset = from_arrays(X, np.where(np.arange(20) < 10, y, -1), weights=np.arange(20) >= 10)
    with pytest.raises(InputError, match="Every row that has labels has the weight 0"):
        run_job(tmp_path, dataset)


def test_two_classes_of_which_one_has_no_weight(tmp_path):
    X, y = logistic(40, 0)
    frame = pd.DataFrame({"x": X[:, 0], "is_kind": np.where(y, "cat", "dog"), "w": y})
    dataset = read_csv(tmp_path / "a.csv", frame, columns={"w": "weight"})
    model = model_of(tmp_path, dataset)
    assert model.predict_labels(frame[["x"]]) == [["cat"]] * 40


@pytest.mark.parametrize("split", [SplitSpec(time="month"), SplitSpec(fold="month")])
def test_months_of_weight_0_take_no_period_or_fold_from_the_others(tmp_path, split):
    (X, y), month = logistic(900, 0), np.arange(900) // 50
    frame = pd.DataFrame({"x": X[:, 0], "month": month, "is_y": y, "w": 1 * (month >= 14)})
    figures = []
    for rows in (frame, frame[frame.w > 0]):
        dataset = read_csv(tmp_path / "a.csv", rows, columns={"w": "weight"})
        figures.append(run_job(tmp_path, dataset, params=LINEAR, split=split)[2].labels[0])
    with_them, without = (each["validation"] for each in figures)
    assert with_them["tp"] + with_them["fn"] == without["tp"] + without["fn"]
    assert with_them["f1"] == pytest.approx(without["f1"], abs=0.03)
