import io
from functools import cache, partial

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
from labelfront.learners.choose import takes_shortlists
from labelfront.learners.result import LabelResult, train_label
from labelfront.learners.rethreshold import WishUnmet, rethreshold
from labelfront.learners.wishes import grant
from labelfront.selection.params import SplitSpec, Wish
from labelfront.spec import JobSpec, parse_params
from labelfront.stages.checks import check_spec
from labelfront.stages.load import joined_pieces
from labelfront_runtime.errors import LimitError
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
    assert [each.counts() for each in results] == [each.counts() for each in plain]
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
    _, results, _ = run_job(tmp_path, from_arrays(X, Y))
    every, hits = listed(tmp_path), {each.name: each.confusion().tp for each in results}
    found = [hits[each["label"]] > 0 for each in every if each["probability"] == 0]
    assert np.mean(found[:30]) > 0.9 > 0.1 > np.mean(found[-30:])
    assert listed(tmp_path, chosen=slice(3, 9)) == every[3:9]


def test_no_order_of_labels_changes_a_model(job):
    order = np.random.default_rng(0).permutation(Y.shape[1])
    learner, preparation, data = prepared(X, Y[:, order], list(map(str, order)))
    for place in (400, 0, 33):
        again = train_label(learner, data, preparation.label(str(place)), None)
        own = job[0][place]
        assert (again.fit.predictor.weights != own.fit.predictor.weights).nnz == 0
        assert again.calibration == pytest.approx(own.calibration, abs=1e-6)


def said_yes(**params):
    learner, preparation, data = prepared(X, Y, **params)
    results = [train_label(learner, data, preparation.label(str(i)), None) for i in range(520)]
    rows = preparation.preprocessor.transform(from_arrays(X_NEW).block(0))
    predictors = [LabelResult.from_bytes(result.to_bytes()).fit.predictor for result in results]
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


def test_a_label_that_kept_no_promise_keeps_its_rank_and_takes_another_wish():
    results = []
    for params in ({}, {"metric": "recall_at_precision", "min_precision": 0.9999}):
        learner, preparation, data = prepared(X, Y, **params)
        results.append(train_label(learner, data, preparation.label("0", shortlists=True), None))
    usual, silent = results
    assert [notice.code for notice in silent.fit.notices] == ["precision_unmet"]
    assert silent.confusion().tp == silent.confusion().fp == 0
    promise, half = Wish(**params), Wish(probability=0.5)
    also_silent = rethreshold(usual, promise, data.split, named=False)
    expected = rethreshold(usual, half, data.split, named=True)
    chances = (
        r.calibration[0] * r.fit.shortlist.scores + r.calibration[1] for r in (usual, also_silent)
    )
    np.testing.assert_allclose(*chances, atol=1e-3)
    for each in (silent, also_silent):
        (slope, intercept), bias = each.calibration, each.fit.predictor.bias[0]
        assert slope * bias + intercept == pytest.approx(slope * expected.fit.predictor.bias[0])
        later = rethreshold(each, half, data.split, named=True)
        assert not later.fit.notices
        assert later.confusion() == expected.confusion()
        assert later.confusion().tp > 0


@cache
def trained_for(**params):
    """Every fourth label, and a way to give all of them a wish."""
    learner, preparation, data = prepared(X, Y, **params)
    names = preparation.info.labels[::4]
    results = [train_label(learner, data, preparation.label(name), None) for name in names]

    def wished(results, job_params=None, **wish):
        shared = partial(joined_pieces, preparation, learner, job_params)
        changed = grant(names, results, {"*": Wish(**wish)}, data.split, shared)
        return [changed.get(place, result) for place, result in enumerate(results)]

    return results, wished


def assert_alike(results, expected):
    for own, other in zip(results, expected, strict=True):
        assert own.fit.predictor.bias == pytest.approx(other.fit.predictor.bias)
        assert own.calibration == pytest.approx(other.calibration)
        assert list(own.fit.notices) == list(other.fit.notices)
    tp, other_tp = (sum(result.confusion().tp for result in each) for each in (results, expected))
    fp, other_fp = (sum(result.confusion().fp for result in each) for each in (results, expected))
    assert other_tp > 50
    assert (tp, fp) == pytest.approx((other_tp, other_fp), rel=0.02, abs=2)


@pytest.mark.parametrize(
    "wish",
    [{"metric": "fbeta", "beta": 3}, {"metric": "recall_at_precision", "min_precision": 0.8}],
)
def test_a_metric_for_all_labels_gives_the_model_that_training_for_it_gives(wish):
    usual, wished = trained_for()
    assert_alike(wished(usual, **wish), trained_for(**wish)[0])
    assert_alike(wished(wished(usual, **wish), metric="f1"), usual)


def test_the_bands_are_found_again_where_storage_has_lost_them():
    usual, wished = trained_for()
    assert_alike(wished(usual, "never stored", metric="mcc"), wished(usual, metric="mcc"))


def test_a_promise_that_no_band_keeps_is_refused():
    usual, wished = trained_for()
    with pytest.raises(WishUnmet, match=r"no band .* precision of 0.9999"):
        wished(usual, metric="recall_at_precision", min_precision=0.9999)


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
    assert results[0].fit.shortlist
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
    points = np.random.default_rng(0).normal(size=(7000, 4))
    nearest = np.eye(600, dtype=bool)[cdist(points, points[:600]).argmin(axis=1)]
    train, test = (from_arrays(points[s], nearest[s]) for s in (slice(6000), slice(6000, None)))
    _, results, outcome = run_job(tmp_path, train, test)
    assert results[0].fit.shortlist
    peer = KNeighborsClassifier(5).fit(points[:6000], nearest[:6000].argmax(axis=1))
    expected = peer.score(points[6000:], nearest[6000:].argmax(axis=1))
    assert outcome.metrics["test"]["precision_at_1"] > expected - 0.05 > 0.4


def test_under_a_time_split_no_later_label_changes_what_a_period_is_told():
    timed = sparse.hstack([X, np.arange(1, 5001)[:, None]], format="csr")
    later = sparse.vstack([Y[:4800], Y[4800:][::-1]], format="csr")
    said = []
    for labels in (Y, later):
        learner, preparation, data = prepared(timed, labels, split=SplitSpec(time="3000"))
        lists = [learner.fit(data, preparation.label(str(i)), None).shortlist for i in range(60)]
        said.append({(i, r) for i, s in enumerate(lists) for r in s.rows[s.scores > 0] if r < 4800})
    assert len(said[0]) > 200
    assert said[0] == said[1]


def test_dense_rows_with_negative_values_are_learned():
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(520, 64)), rng.integers(520, size=4000)
    rows = centres[classes] + 0.7 * rng.normal(size=(4000, 64))
    learner, preparation, data = prepared(rows, np.eye(520)[classes])
    results = [train_label(learner, data, preparation.label(str(i)), None) for i in range(520)]
    tp, fp, fn, _ = np.sum([result.confusion() for result in results], axis=0)
    assert 2 * tp / (2 * tp + fp + fn) > 0.85


@pytest.mark.parametrize(
    ("labels", "rate", "params", "expected"),
    [
        (499, 0.001, {}, False),
        (500, 0.009, {}, True),
        (1999, 0.02, {}, False),
        (2000, 0.02, {}, True),
        (2000, 0.001, {"search": "paper"}, False),
    ],
)
def test_the_datas_shape_picks_the_learner(labels, rate, params, expected):
    info = from_arrays(X[:1000], sparse.random_array((1000, labels), density=rate).sign()).info
    assert takes_shortlists(parse_params("vmf-eda", params), info) == expected


def test_a_job_that_would_keep_too_many_cells_is_refused():
    info = from_arrays(X, Y).info
    huge = info.model_copy(update={"rows": 10**8})
    assert len(check_spec(huge, JobSpec(dataset="ds"))) == 520
    with pytest.raises(LimitError, match="at most 171 `labels`"):
        check_spec(huge, JobSpec(dataset="ds", method="mo-svm"))
