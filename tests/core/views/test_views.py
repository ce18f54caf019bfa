import numpy as np
import onnxruntime
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import Label, LocalShards
from labelfront.learners.guided import batches, boosting, screening
from labelfront.learners.guided.families import Fitted, families_of
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.result import train_label
from labelfront.splits.spec import SplitSpec
from labelfront.stages.local import in_memory
from labelfront.views.kernel import fit_kernel
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.characters import ngrams, word_grams
from labelfront_runtime.views.trees import Forest
from tests.core.jobs import read_csv, tickets
from tests.core.model.test_explanations import assert_adds_up
from tests.core.views.models import checkerboard, texts, trained

ALL = ["linear", "additive", "trees", "kernel", "characters"]


def prepared(dataset, split=None, **params):
    learner = GuidedLearner(GuidedParams(**params))
    return learner, *in_memory(dataset, learner, split=split)


@pytest.mark.parametrize("view", ["additive", "trees", "kernel"])
def test_a_view_of_numbers_learns_a_bump_and_exports_it(view, tmp_path):
    X = np.random.default_rng(0).normal(size=(1600, 2)).astype(np.float32)
    y = np.abs(X[:, 0]) < 0.7
    model, [result] = trained(tmp_path, X[:600], y[:600], views=[view])
    assert result.fit.details["views"] == {view: 1.0}
    assert f1_score(y[600:], model.predict(X[600:])) > 0.93
    X[::7, 1], X[3, 0] = np.nan, 1e30
    session = onnxruntime.InferenceSession(tmp_path / "job" / "model.onnx")
    [scores] = session.run(["scores"], {"X": X})
    np.testing.assert_allclose(scores, model.decision_function(X), atol=2e-5)
    assert_adds_up(model, X)


def test_characters_see_a_stem_whatever_its_ending(tmp_path):
    _, new = texts(tmp_path, 200, seed=1)
    model, [result] = trained(tmp_path, texts(tmp_path, 200)[0])
    assert result.fit.details["views"]["characters"] > 0.7
    assert f1_score(new.is_late, model.predict(new[["body"]])) > 0.97
    [row] = model.answer(["my delayzzz box"], explain=1)["explanations"]
    assert row["is_late"][0]["word"] == "delayzzz"
    assert np.isfinite(model.decision_function(["", "?", "x"])).all()


def test_ngrams_are_those_of_scikit_learn():
    words = ["a", "at", "banana", "naïve", "bandana"]
    spelled = pa.array(words)
    [(_, hashes)] = ngrams(spelled)
    ours = word_grams(spelled, np.unique(hashes)).toarray()
    oracle = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(words).toarray()
    np.testing.assert_array_equal(ours @ ours.T, oracle @ oracle.T)


def test_all_views_work_on_a_mixed_table_and_each_row_stands_alone(tmp_path):
    model, results = trained(tmp_path, read_csv(tmp_path / "rows.csv", tickets(300)))
    new = tickets(60, seed=1)
    for result in results:
        assert list(result.fit.details["views"]) == ALL
        assert sum(result.fit.details["views"].values()) == pytest.approx(1, abs=1e-3)
    scores = model.decision_function(new)
    assert np.mean((scores > 0) == new[model.labels]) > 0.95
    alone = [model.decision_function(new[row : row + 1])[0] for row in range(8)]
    np.testing.assert_array_equal(alone, scores[:8])
    assert assert_adds_up(model, new) == {"batch", "size", "colour", "opened", "body"}


@pytest.mark.parametrize("split", [None, SplitSpec(time="opened")])
def test_shards_never_change_the_result(split, tmp_path):
    learner, preparation, data = prepared(read_csv(tmp_path / "rows.csv", tickets(200)), split)
    label = preparation.label("is_big")
    alone, shared = (train_label(learner, data, label, LocalShards(data, n)) for n in (1, 3))
    assert alone.fit.predictor.trees
    assert alone.to_bytes() == shared.to_bytes()


def test_the_views_that_were_chosen_give_the_same_model_when_named(tmp_path):
    dataset, results = from_arrays(*checkerboard(200)), []
    for views in (None, ["kernel", "trees", "linear", "additive"]):
        learner, preparation, data = prepared(dataset, views=views)
        results.append(train_label(learner, data, preparation.label("0"), LocalShards(data)))
    assert results[0].to_bytes() == results[1].to_bytes()


def test_data_beyond_one_batch_and_one_sample_still_learns(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_VALUES", 20_000)
    monkeypatch.setattr(boosting, "MOST_ROWS", 1000)
    X, y = checkerboard(6000)
    model, _ = trained(tmp_path, X[:5000], y[:5000], views=["additive", "trees"])
    assert f1_score(y[5000:], model.predict(X[5000:])) > 0.85


def test_a_bag_of_words_gets_the_linear_view_alone():
    X = sparse.random_array((300, 200), density=0.03, format="csr", rng=0)
    assert prepared(from_arrays(X, np.arange(300) % 2))[2].layout.views == ("linear",)


def test_a_view_that_the_data_cannot_have_is_named():
    dataset = from_arrays(*checkerboard(50))
    learner, _, data = prepared(dataset, views=["linear", "characters"])
    assert [n.message for n in learner.notices(data)] == [
        "Left out: `characters` needs a text column."
    ]
    with pytest.raises(InputError, match="`characters` needs a text column"):
        prepared(dataset, views=["characters"])


@pytest.mark.parametrize("curved", [False, True])
def test_the_trial_drops_the_views_that_do_not_pay(curved, monkeypatch):
    monkeypatch.setattr(screening, "FEWEST_ROWS", 500)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    Y = X @ rng.normal(size=(6, 4)) > 0.5
    if curved:
        Y[:, 3] = X[:, 0] * X[:, 1] > 0
    views = prepared(from_arrays(X, Y))[2].layout.views
    assert {"linear", "trees", "kernel"} <= set(views) if curved else views == ("linear",)


def test_the_trial_keeps_a_view_that_is_weak_alone_and_helps_in_a_small_share(monkeypatch):
    rng = np.random.default_rng(0)
    strong, weak, noise = rng.normal(size=(3, 5000))
    label = Label.of("label", (strong + 0.2 * weak + 0.1 * noise > 1).astype(np.int8))
    data = prepared(from_arrays(np.c_[strong, weak], label.y), views=["linear", "trees"])[2]
    parts = [
        Fitted(family, scores[:, None], None)
        for family, scores in zip(families_of(data), (strong, weak), strict=True)
    ]
    monkeypatch.setattr(screening, "fit_families", lambda *_: parts)
    trial = screening.Trial(data, [label])
    assert trial.unpaying_views([trial.gains(slice(None))]) == []


def test_a_small_job_runs_no_task_of_the_trial(monkeypatch):
    monkeypatch.delattr("labelfront.stages.features._try")
    assert "trees" in prepared(from_arrays(*checkerboard(150)))[2].layout.views


@pytest.mark.parametrize(("positives", "most_nodes"), [(30, 5250), (4000, 16_450)])
def test_a_labels_trees_are_small_where_its_rows_are_few_and_bounded(positives, most_nodes):
    X = np.random.default_rng(0).normal(size=(8000, 2))
    y = (X[:, 0] * X[:, 1] + 0.1 * np.sin(1000 * X[:, 0])).argsort().argsort() < positives
    learner, preparation, data = prepared(from_arrays(X, y), views=["trees"])
    fit = train_label(learner, data, preparation.label("0"), LocalShards(data)).fit
    trees = fit.predictor.trees
    assert most_nodes / 2 < len(trees) <= most_nodes
    scores = Forest(trees, np.array([len(trees)])).scores(data.take(np.arange(8000)))[:, 0]
    assert np.polyfit(scores, fit.heldout.scores, 1)[0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("grid", [False, True])
def test_landmarks_are_no_rows_and_their_features_give_the_kernel(grid):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(400, 2)) if grid else rng.normal(size=(400, 2))
    X = np.repeat(X, 3, axis=0).astype(np.float32)
    kernel = fit_kernel(X, np.arange(2), 100, rng)
    assert cdist(kernel.landmarks, X).min() > 1e-4
    features = kernel.of(kernel.landmarks) + kernel.centre
    gram = features @ features.T
    expected = rbf_kernel(kernel.landmarks, gamma=kernel.gamma)
    np.testing.assert_allclose(gram / gram.diagonal().mean(), expected, atol=5e-3)


@settings(max_examples=25)
@given(st.data())
def test_any_tiny_problem_gives_a_finite_model_in_every_view(choices):
    rows, rng = (
        choices.draw(st.integers(3, 40)),
        np.random.default_rng(choices.draw(st.integers(0, 999))),
    )
    values = choices.draw(
        st.sampled_from([[0, 1], [0, 0, 0, 2], [-1, 0.3, 1e300, np.nan], range(50)])
    )
    X = np.c_[np.arange(rows) % 2, np.arange(rows), rng.choice(values, (rows, 2))]
    y = rng.permutation([0, 1, *rng.integers(-1, 2, rows - 2)])
    split = choices.draw(st.sampled_from([None, SplitSpec(time="1")]))
    learner, preparation, data = prepared(from_arrays(X, y), split, views=ALL)
    result = train_label(learner, data, preparation.label("0"), LocalShards(data))
    assert sum(result.fit.details["views"].values()) == pytest.approx(1, abs=1e-3)
    if trees := result.fit.predictor.trees:
        forest = Forest(trees, np.array([len(trees)]))
        forest.check(data.features)
        assert np.isfinite(forest.scores(data.blocks[0])).all()


def test_where_lightgbm_cannot_load_the_other_views_train_and_the_job_says_so(monkeypatch):
    def failing(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("labelfront.views.trees.import_module", failing)
    learner, _, data = prepared(from_arrays(*checkerboard(150)))
    assert data.layout.views == ("linear", "additive", "kernel")
    assert "libgomp1" in learner.notices(data)[0].message
