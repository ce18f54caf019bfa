"""The choice of member and threshold, and moving along a stored front."""

from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import sparse
from sklearn import metrics
from sklearn.svm import SVC

from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront.learners.mosvm.members import local_rows, select
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.selection.params import Metric
from tests.core.decisions.decided import decide
from tests.core.learners.mosvm.problems import blobs, train, training_data


@pytest.fixture(scope="module")
def trained():
    return train(*blobs(400, share=0.2), population=40)


def test_figures_are_those_of_the_members_predictor(trained):
    y, held = trained.y, trained.held
    for index, member in enumerate(trained.members):
        wrong, yes = (trained.decisions(index) > 0) != y, trained.scores(index) > 0
        assert member["train_error"] == pytest.approx(wrong[~held].mean())
        assert member["holdout_error"] == pytest.approx(wrong[held].mean())
        assert member["holdout_f1"] == pytest.approx(metrics.f1_score(y[held], yes[held]))


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("f1", metrics.f1_score),
        ("fbeta", lambda y, yes: metrics.fbeta_score(y, yes, beta=2)),
        ("mcc", metrics.matthews_corrcoef),
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_the_member_that_is_best_on_the_holdout_is_selected(metric, oracle):
    trained = train(*blobs(400, share=0.2), population=20, metric=metric)
    y, held = trained.y, trained.held
    reached = [oracle(y[held], trained.scores(k)[held] > 0) for k in range(len(trained.members))]
    assert trained.column("holdout_metric") == pytest.approx(reached)
    assert reached[trained.fit.details["front"]["selected"]] == pytest.approx(max(reached))


def test_held_out_and_missing_values_do_not_shape_the_front(trained):
    y = trained.y.copy()
    y[trained.held] = 1 - y[trained.held]
    flipped = train(trained.X, y, population=40)
    np.testing.assert_array_equal(flipped.column("quadratic"), trained.column("quadratic"))
    y[::3] = -1
    partial = train(trained.X, y, population=40).fit
    assert set(partial.arrays["index"]) <= set(np.flatnonzero((y >= 0) & ~trained.held))
    np.testing.assert_array_equal(np.isfinite(partial.heldout), (y >= 0) & trained.held)


def test_heldout_scores_do_not_flatter_noise():
    chosen, crossed = [], []
    for seed in range(30):
        noise = train(*blobs(200, shift=0, share=0.5, seed=seed), population=20, metric="mcc")
        y = noise.y[noise.held]
        chosen.append(metrics.matthews_corrcoef(y, noise.scores()[noise.held] > 0))
        crossed.append(metrics.matthews_corrcoef(y, noise.fit.heldout[noise.held] > 0))
    assert np.mean(crossed) < 0.1 < 0.2 < np.mean(chosen)


def test_without_a_holdout_its_figures_are_null():
    trained = train(*blobs(300), holdout=0, population=30)
    assert {m[name] for m in trained.members for name in ("holdout_error", "holdout_f1")} == {None}
    assert np.isnan(trained.fit.heldout).all()
    X, y = blobs(2000, seed=1)
    assert ((trained.scores(X=X) > 0) != y).mean() < 0.28  # the best possible is 0.23


@pytest.mark.parametrize("metric", get_args(Metric))
@pytest.mark.parametrize("positives", [[3], [290], [3, 290], [3, 9, 280, 290], [1, 2, 3, 4]])
def test_a_few_positives_do_not_flood(metric, positives):
    y = np.zeros(300, np.int8)
    y[positives] = 1
    trained = train(blobs(300)[0], y, metric=metric, population=20)
    assert (trained.scores(X=blobs(1000, seed=1)[0]) > 0).mean() < 0.15


def test_a_promised_precision_holds_on_new_rows():
    trained = train(*blobs(2000, shift=1.3), metric="recall_at_precision", population=30)
    X, y = blobs(5000, shift=1.3, seed=1)
    yes = trained.scores(X=X) > 0
    assert metrics.precision_score(y, yes) >= 0.9
    assert metrics.recall_score(y, yes) > 0.4
    assert not trained.fit.notices


def test_a_precision_out_of_reach_predicts_nothing():
    trained = train(*blobs(shift=0.2), metric="recall_at_precision", population=20)
    for fit in (trained.fit, trained.reselected(0)):
        assert [n.code for n in fit.notices if n.code != "reselected"] == ["precision_unmet"]
        assert fit.predictor.expansion is None
        assert fit.predictor.bias < 0


def test_a_precision_cannot_be_promised_without_a_holdout():
    with pytest.raises(ValidationError, match="held-out rows"):
        MoSvmParams(metric="recall_at_precision", holdout=0)


def test_reselect_gives_the_member_and_its_own_heldout_scores(trained):
    before, held = trained.fit.details["front"]["selected"], trained.held
    fit = trained.reselected(35)
    assert fit.details["front"] == trained.fit.details["front"] | {"selected": 35}
    assert trained.fit.details["front"]["selected"] == before != 35
    assert len(fit.predictor.expansion.rows) == trained.members[35]["support_vectors"]
    np.testing.assert_allclose(fit.heldout[held], trained.scores(35)[held], atol=1e-3)
    assert fit.confusion().metrics()["f1"] == pytest.approx(trained.members[35]["holdout_f1"])
    assert np.isnan(fit.heldout[~held]).all()


def test_a_member_picked_by_hand_says_so_until_the_own_choice_is_back(trained):
    moved = trained.reselected(35)
    back = select(moved.result.fit, trained.fit.details["front"]["selected"])
    back = decide(back, trained.y, trained.data.split)
    assert ([notice.code for notice in moved.notices], back.notices) == (["reselected"], [])
    np.testing.assert_array_equal(back.heldout, trained.fit.heldout)
    np.testing.assert_array_equal(
        back.predictor.expansion.rows, trained.fit.predictor.expansion.rows
    )


@pytest.mark.parametrize(
    "params", [{}, {"kernel": "linear"}, {"kernel": "linear", "memory_mib": 1}]
)
def test_the_chosen_member_is_libsvms_on_every_row(params):
    trained = train(*blobs(600), population=20, **params)
    front = trained.fit.details["front"]
    member, gram = front["members"][front["selected"]], trained.kernel(trained.X, trained.X)
    expected = SVC(C=member["C"], kernel="precomputed").fit(gram, trained.y).decision_function(gram)
    np.testing.assert_allclose(trained.scores() + member["threshold"], expected, atol=0.1)
    assert np.abs(trained.decisions(front["selected"]) - expected).max() > 0.1


def test_gamma_follows_the_boundary_and_never_the_holdout():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    stripes, half = (np.sin(12 * X[:, 0]) > 0).astype(np.int8), (X[:, 0] > 0).astype(np.int8)
    learner = MoSvmLearner(MoSvmParams())
    winding, straight = (training_data(X, learner, y).shared["gamma"] for y in (stripes, half))
    assert winding > 2 * straight
    stripes[400:], X[400:] = 0, 9
    assert training_data(X, learner, stripes).shared["gamma"] == winding


@pytest.mark.parametrize("sparse_rows", [False, True])
def test_the_linear_kernel_shares_no_copy_of_the_rows(sparse_rows):
    X, y = blobs(2000, features=60)
    learner = MoSvmLearner(MoSvmParams(kernel="linear", memory_mib=1))
    data = training_data(sparse.csr_array(X) if sparse_rows else X, learner, y)
    assert sum(array.size for array in data.shared.values()) < 2 * len(X)


def test_local_rows_are_newly_right(trained):
    right = np.array([(trained.decisions(k) > 0) == trained.y for k in range(40)]) & ~trained.held
    gained = right[1:] & ~right[:-1]
    assert gained.sum() > 20
    assert len(local_rows(trained.fit, 0)) == 0
    for member, expected in enumerate(gained, 1):
        np.testing.assert_array_equal(local_rows(trained.fit, member), np.flatnonzero(expected))
