import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, precision_score
from sklearn.neighbors import KNeighborsClassifier

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.decisions.targets import TargetUnmet
from labelfront.learners.base import LocalShards
from labelfront.learners.result import LabelResult, train_label
from labelfront.selection.params import Target
from labelfront.spec import JobSpec
from labelfront.splits.spec import SplitSpec
from labelfront.stages.checks import check_spec
from labelfront.stages.load import evidence_of
from labelfront_runtime.errors import LimitError
from tests.core.decisions.decided import decide_all, retargeted
from tests.core.jobs import run_job
from tests.core.learners.shortlist.problems import prepared, tagged
from tests.core.readers.files import read
from tests.core.reports.test_suspects import listed

X, Y = tagged(5000)
X_NEW, Y_NEW = tagged(2000, seed=1)


def precision_at_1(scores):
    return Y_NEW[np.arange(len(scores)), scores.argmax(axis=1)].mean()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    out = tmp_path_factory.mktemp("job")
    _, results, outcome = run_job(out, from_arrays(X, Y), from_arrays(X_NEW, Y_NEW))
    return results, outcome.metrics, load_model(out)


def test_it_ranks_as_well_as_a_linear_model_of_every_row(job):
    _, metrics, model = job
    words = TfidfTransformer(sublinear_tf=True).fit(X)
    rows = words.transform(X)
    ridge = Ridge(1.0, solver="cholesky").fit(rows.toarray().astype("f"), Y.toarray().astype("f"))
    ours = precision_at_1(model.predict_proba(X_NEW))
    assert ours >= precision_at_1(ridge.predict(words.transform(X_NEW))) > 0.5
    assert metrics["test"]["precision_at_1"] == pytest.approx(ours)
    said = f1_score(Y_NEW.toarray(), model.predict(X_NEW), average="micro")
    assert metrics["test"]["micro_f1"] == pytest.approx(said)


@pytest.mark.parametrize("metric", ["precision_at_1", "precision_at_3", "micro_f1"])
def test_validation_is_near_the_figure_of_new_rows(job, metric):
    _, metrics, _ = job
    assert metrics["validation"][metric] == pytest.approx(metrics["test"][metric], abs=0.04)


def test_probabilities_compare_between_rare_and_common_labels(job):
    chances, truth, counts = job[2].predict_proba(X_NEW), Y_NEW.toarray(), Y.sum(axis=0)
    for band in (counts < 8, counts > 50):
        likely = chances[:, band] > 0.1
        assert chances[:, band][likely].mean() == pytest.approx(
            truth[:, band][likely].mean(), abs=0.1
        )


def test_far_off_rows_are_as_unlikely_as_said(job):
    rare = Y.sum(axis=0) < 20
    chances, truth = job[2].predict_proba(X_NEW)[:, rare], Y_NEW.toarray()[:, rare]
    far = chances < 0.01
    assert 0.5 < chances[far].sum() / truth[far].sum() < 2


def test_a_rare_label_takes_a_few_hundred_bytes(job):
    rare = [result for result in job[0] if len(result.label.positives) < 4]
    assert np.mean([len(result.to_bytes()) for result in rare]) < 1000


@pytest.mark.parametrize("labelled", [1000, 5000])  # every score is kept, or each row's best
def test_unlabelled_rows_are_no_negatives_and_cost_no_label_anything(tmp_path, labelled):
    more = 800 if labelled == 1000 else 5000
    rows = sparse.vstack([X[:more], X[:labelled]], format="csr")
    truth = sparse.vstack([np.full((more, 520), -1), Y[:labelled]], format="csr")
    test = from_arrays(X_NEW, Y_NEW)
    _, plain, without = run_job(tmp_path / "a", from_arrays(X[:labelled], Y[:labelled]), test)
    _, results, outcome = run_job(tmp_path / "b", from_arrays(rows, truth), test)

    def size(own):
        return sum(len(result.to_bytes()) for result in own)

    assert size(results) < 1.2 * size(plain)
    assert [each.label.negatives for each in results] == [each.label.negatives for each in plain]
    assert outcome.metrics["validation"]["rows"] == pytest.approx(labelled / 5, rel=0.1)
    expected = without.metrics["test"]["precision_at_1"]
    assert outcome.metrics["test"]["precision_at_1"] == pytest.approx(expected, abs=0.03)
    stored = pd.read_parquet(tmp_path / "b" / "validation.parquet")
    unknown = stored["truth:0" if labelled == 1000 else "true_labels"].isna()
    assert unknown.tolist() == [True] * more + [False] * labelled


def test_a_word_that_only_held_out_rows_bring_into_the_vocabulary_flatters_nothing(tmp_path):
    classes, others = np.random.default_rng(0).integers(2500, size=(2, 9000))
    texts = [f"k{own}x w{n % 50} v{n // 50}" for own, n in zip(classes, others, strict=True)]
    rows = pd.DataFrame({"body": texts, "kind": classes})
    train = read(rows[:6000].to_csv(index=False), labels="kind")
    test = read(rows[6000:].to_csv(index=False), like=train)
    metrics = run_job(tmp_path, train.dataset, test.dataset)[2].metrics
    assert 0.5 < metrics["validation"]["precision_at_1"] < metrics["test"]["precision_at_1"] + 0.02


def test_of_the_positives_that_no_list_has_those_of_a_well_known_label_are_most_suspect(tmp_path):
    labels = run_job(tmp_path, from_arrays(X, Y))[2].labels
    every = listed(tmp_path)
    hits = {each["name"]: each["validation"]["tp"] for each in labels if each["validation"]}
    found = [hits[each["label"]] > 0 for each in every if each["probability"] == 0]
    assert np.mean(found[:30]) > 0.9 > 0.1 > np.mean(found[-30:])
    assert listed(tmp_path, chosen=slice(3, 9)) == every[3:9]


def test_no_order_of_labels_changes_a_model(job):
    order = np.random.default_rng(0).permutation(Y.shape[1])
    learner, preparation, data = prepared(X, Y[:, order], list(map(str, order)))
    for place in (400, 0, 33):
        again = train_label(
            learner, data, preparation.label(str(place), shortlists=True), LocalShards(data)
        )
        own = job[0][place]
        assert (again.fit.predictor.weights != own.fit.predictor.weights).nnz == 0
        assert again.fit.calibration == pytest.approx(own.fit.calibration, abs=1e-6)


def said_yes(**params):
    learner, preparation, data = prepared(X, Y, **params)
    results = [
        train_label(learner, data, preparation.label(str(i), shortlists=True), LocalShards(data))
        for i in range(520)
    ]
    rows = preparation.preprocessor.transform(from_arrays(X_NEW).block(0))
    stored = [LabelResult.from_bytes(result.to_bytes()) for result in results]
    predictors = [label.predictor for label in decide_all(stored, data.split)]
    scores = [
        p.bias + (np.zeros(2000) if p.weights is None else rows @ p.weights.toarray()[0])
        for p in predictors
    ]
    return np.transpose(scores) > 0


@pytest.mark.parametrize("metric", ["mcc", "balanced_accuracy", "fbeta", "accuracy"])
def test_no_metric_floods_the_rare_labels(metric):
    said, rare = said_yes(metric=metric), Y.sum(axis=0) < 8
    assert said.any()
    assert said[:, rare].sum() < 10 * Y_NEW[:, rare].sum()


def test_a_promised_precision_holds_over_all_labels():
    said = said_yes(metric="recall_at_precision", min_precision=0.8)
    assert said.sum() > 500
    assert precision_score(Y_NEW.toarray(), said, average="micro") >= 0.8


@cache
def trained_for(**params):
    """Every third label of those that train on shortlists."""
    learner, preparation, data = prepared(X, Y, **params)
    rare = np.flatnonzero(Y.sum(axis=0) < learner.budget.all_rows)
    labels = (preparation.label(str(index), shortlists=True) for index in rare[::3])
    results = [train_label(learner, data, label, LocalShards(data)) for label in labels]
    return decide_all(results, data.split, evidence_of(preparation, learner))


def wished(labels, **target):
    return retargeted(labels, {"*": Target(**target)})


def test_a_label_that_kept_no_promise_keeps_its_rank_and_takes_another_target():
    usual, silent = trained_for(), trained_for(metric="recall_at_precision", min_precision=0.9999)
    assert silent[0].codes == ["precision_unmet"]
    assert silent[0].confusion().tp == silent[0].confusion().fp == 0
    assert silent[0].calibration == usual[0].calibration
    later, expected = (wished(each, probability=0.5)[0] for each in (silent, usual))
    assert not later.codes
    assert later.confusion() == expected.confusion()
    assert later.confusion().tp > 0


def assert_alike(labels, expected):
    np.testing.assert_array_equal(labels[0].table.thresholds, expected[0].table.thresholds)
    assert [each.codes for each in labels] == [each.codes for each in expected]
    ours, theirs = (np.sum([each.confusion() for each in it], axis=0) for it in (labels, expected))
    assert theirs[0] > 50
    assert ours == pytest.approx(theirs, rel=0.02, abs=2)


@pytest.mark.parametrize(
    "wish",
    [{"metric": "fbeta", "beta": 3}, {"metric": "recall_at_precision", "min_precision": 0.8}],
)
def test_a_metric_for_all_labels_gives_the_model_that_training_for_it_gives(wish):
    usual = trained_for()
    assert_alike(wished(usual, **wish), trained_for(**wish))
    assert_alike(wished(wished(usual, **wish), metric="f1"), usual)


def test_a_promise_for_all_labels_holds_for_those_with_a_sigmoid_of_their_own():
    learner, preparation, data = prepared(X, Y)
    labels = (preparation.label(str(index), shortlists=True) for index in range(30))
    results = [train_label(learner, data, label, LocalShards(data)) for label in labels]
    assert all("convergence" in result.fit.details for result in results)
    usual = decide_all(results, data.split, evidence_of(preparation, learner))
    promised = wished(usual, metric="recall_at_precision", min_precision=0.9)
    rows = preparation.preprocessor.transform(from_arrays(X_NEW).block(0))
    predictors = [label.predictor for label in promised]
    said = np.transpose([p.bias + rows @ p.weights.toarray()[0] > 0 for p in predictors])
    assert said.sum() > 200
    assert precision_score(Y_NEW.toarray()[:, :30], said, average="micro") >= 0.9


def test_the_bands_are_found_again_where_storage_has_lost_them():
    learner, preparation, _ = prepared(X, Y)
    stored, files = evidence_of(preparation, learner), preparation.store.files
    (name,) = [name for name in files if name.startswith("joined")]
    del files[name]
    np.testing.assert_equal(evidence_of(preparation, learner)._asdict(), stored._asdict())


def test_a_promise_that_no_band_keeps_is_refused():
    with pytest.raises(TargetUnmet, match=r"no band .* precision of 0.9999"):
        wished(trained_for(), metric="recall_at_precision", min_precision=0.9999)


@pytest.mark.parametrize("rows", [4, 6, 8])
def test_labels_that_are_capped_at_a_few_rows_are_predicted_as_validation_says(tmp_path, rows):
    def texts(tags, rng):
        cues = np.random.default_rng(0).integers(20_000, size=(800, 5))
        words = np.c_[cues[tags[:, None], rng.integers(5, size=(len(tags), 3))], tags * 0 + 7]
        words = np.c_[words, rng.integers(20_000, size=(len(tags), 4))]
        cells = np.repeat(np.arange(len(tags)), 8), words.ravel()
        X = sparse.coo_array((np.ones(words.size), cells), (len(tags), 20_000)).tocsr()
        return from_arrays(X, np.eye(800, dtype=bool)[tags])

    rng = np.random.default_rng(1)
    train, test = rng.permutation(np.repeat(np.arange(800), rows)), rng.integers(800, size=1500)
    metrics = run_job(tmp_path, texts(train, rng), texts(test, rng))[2].metrics
    assert metrics["test"]["micro_f1"] > metrics["validation"]["micro_f1"] - 0.03 > 0.6


@pytest.mark.parametrize("params", [{}, {"metric": "recall_at_precision", "min_precision": 0.6}])
def test_among_many_classes_none_floods_and_the_likeliest_is_as_likely_as_said(tmp_path, params):
    def classes(Y):
        """Each row's rarest tag, so that the other one misleads."""
        return Y.indices[Y.indptr[1:] - 1]

    (X, Y), (X_new, Y_new) = tagged(6000, labels=700), tagged(3000, labels=700, seed=1)
    X_new = X_new.multiply(np.arange(3000)[:, None] % 5 > 0).tocsr()  # some rows tell nothing
    y, y_new = classes(Y), classes(Y_new)
    dump_svmlight_file(sparse.csr_matrix(X), y, file := io.BytesIO())
    _, results, _ = run_job(tmp_path, read(file.getvalue()).dataset, params=params)
    model = load_model(tmp_path)
    assert model.exclusive
    assert not results[0].fit.heldout.lists_all
    names, chances = np.array(model.labels, int), model.predict_proba(X_new)
    said, counts = model.predict(X_new).sum(axis=0), np.bincount(y)[names]
    assert said[counts < 10].max() < 40
    told = np.arange(3000) % 5 > 0
    right = names[chances.argmax(axis=1)] == y_new
    assert chances.max(axis=1)[told].mean() == pytest.approx(right[told].mean(), abs=0.1)
    held = pd.read_parquet(tmp_path / "validation.parquet").query("holdout")
    best = held.probabilities.map(lambda own: own[0] if len(own) else 0)
    assert best.mean() == pytest.approx(chances.max(axis=1)[told].mean(), abs=0.1)


def test_hundreds_of_labels_are_told_apart_in_a_few_columns(tmp_path):
    points = np.random.default_rng(0).normal(size=(3000, 4))
    nearest = np.eye(400, dtype=bool)[cdist(points, points[:400]).argmin(axis=1)]
    train, test = (from_arrays(points[s], nearest[s]) for s in (slice(2000), slice(2000, None)))
    _, results, outcome = run_job(tmp_path, train, test)
    assert not results[0].fit.heldout.lists_all
    peer = KNeighborsClassifier(5).fit(points[:2000], nearest[:2000].argmax(axis=1))
    expected = peer.score(points[2000:], nearest[2000:].argmax(axis=1))
    assert outcome.metrics["test"]["precision_at_1"] > expected - 0.05 > 0.4


def test_under_a_time_split_no_later_label_changes_what_a_period_is_told():
    timed = sparse.hstack([X, np.arange(1, 5001)[:, None]], format="csr")
    later = sparse.vstack([Y[:4800], Y[4800:][::-1]], format="csr")
    said = []
    for labels in (Y, later):
        learner, preparation, data = prepared(timed, labels, split=SplitSpec(time="3000"))
        results = [
            train_label(
                learner, data, preparation.label(str(i), shortlists=True), LocalShards(data)
            )
            for i in range(60)
        ]
        margins = np.array([label.heldout[:4800] for label in decide_all(results, data.split)])
        said.append(np.argwhere(margins > 0).tolist())
    assert len(said[0]) > 200
    assert said[0] == said[1]


def test_dense_rows_with_negative_values_are_learned():
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(520, 64)), rng.integers(520, size=4000)
    rows = centres[classes] + 0.7 * rng.normal(size=(4000, 64))
    learner, preparation, data = prepared(rows, np.eye(520)[classes])
    results = [
        train_label(learner, data, preparation.label(str(i), shortlists=True), LocalShards(data))
        for i in range(0, 520, 4)
    ]
    tp, fp, fn, _ = np.sum([each.confusion() for each in decide_all(results, data.split)], axis=0)
    assert 2 * tp / (2 * tp + fp + fn) > 0.85


def test_a_job_that_would_keep_too_many_cells_is_refused():
    info = from_arrays(X, Y).info
    huge = info.model_copy(update={"rows": 10**8})
    assert len(check_spec(huge, JobSpec(dataset="ds"))) == 520
    with pytest.raises(LimitError, match="at most 171 `labels`"):
        check_spec(huge, JobSpec(dataset="ds", method="mo-svm"))
