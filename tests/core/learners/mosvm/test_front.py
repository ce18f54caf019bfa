"""The front, against libsvm."""

import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC

from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront.learners.mosvm.members import member_predictor
from labelfront.learners.mosvm.nsga import hypervolume
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.synthetic import checkerboard, spiral
from labelfront_runtime.errors import InputError, LimitError
from tests.core.learners.mosvm.problems import blobs, train, training_data

KERNELS = ["rbf", "linear", "poly"]
SLIDES = {"search": "paper", "population": 60, "generations": 40}


@cache
def front(kernel, search="memetic"):
    return train(*blobs(), kernel=kernel, holdout=0, **(SLIDES if search == "paper" else {}))


def libsvm(trained, values_of_c):
    """Σα and αᵀQα at each C, on the scale where α is at most 1."""
    gram, points = trained.kernel(trained.X, trained.X), []
    for c in values_of_c:
        model = SVC(kernel="precomputed", C=c, tol=1e-4).fit(gram, trained.y)
        beta, rows = model.dual_coef_[0] / c, model.support_
        points.append((np.abs(beta).sum(), beta @ gram[np.ix_(rows, rows)] @ beta))
    return np.array(points)


def dual_shares(trained, values_of_c):
    alpha_sum, quadratic = trained.column("alpha_sum"), trained.column("quadratic")
    factor = np.minimum(values_of_c[:, None], alpha_sum / quadratic)
    best = (factor * alpha_sum - factor**2 * quadratic / 2).max(axis=1)
    exact = libsvm(trained, values_of_c)
    return best / (values_of_c * exact[:, 0] - values_of_c**2 * exact[:, 1] / 2)


@pytest.mark.parametrize("kernel", KERNELS)
def test_some_member_reaches_libsvms_dual_value_at_every_c(kernel):
    shares = dual_shares(front(kernel), np.geomspace(0.1, 100, 61))
    assert shares.min() >= 0.99
    assert shares.max() <= 1.001


def test_hypervolume_is_the_exact_fronts():
    trained = front("rbf")
    exact = libsvm(trained, np.geomspace(0.01, 1000, 400))
    ours = np.column_stack([trained.column("alpha_sum"), trained.column("quadratic")])
    assert hypervolume(ours, exact) >= 0.995 * hypervolume(exact, exact)
    assert trained.fit.details["convergence"] == sorted(trained.fit.details["convergence"])


@pytest.mark.parametrize("kernel", KERNELS)
def test_members_score_as_libsvm_does_at_their_c(kernel):
    trained = front(kernel)
    gram = trained.kernel(trained.X, trained.X)
    for member in (20, 90, 150):
        model = SVC(kernel="precomputed", C=trained.members[member]["C"]).fit(gram, trained.y)
        expected = model.decision_function(gram)
        assert np.abs(trained.decisions(member) - expected).mean() < 0.03 * expected.std()


@pytest.mark.parametrize("search", ["memetic", "paper"])
def test_members_are_feasible_and_as_described(search):
    trained = front("rbf", search)
    for index, member in enumerate(trained.members):
        expansion = member_predictor(trained.fit, index).expansion
        beta, rows = expansion.coefficients / member["C"], trained.X[expansion.rows]
        alpha = beta * (2 * trained.y[expansion.rows] - 1)
        quadratic = beta @ trained.kernel(rows, rows) @ beta
        assert 0 < alpha.min() <= alpha.max() <= 1 + 1e-12
        assert abs(beta.sum()) < 1e-5
        assert member["alpha_sum"] == pytest.approx(alpha.sum(), rel=1e-5)
        assert member["quadratic"] == pytest.approx(quadratic, rel=1e-3)
        assert member["margin"] == pytest.approx(1 / (member["C"] * quadratic**0.5), rel=1e-3)
        assert member["support_vectors"] == len(alpha)


@pytest.mark.parametrize("search", ["memetic", "paper"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_no_member_dominates_another(kernel, search):
    trained = front(kernel, search)
    assert len(trained.members) >= 20
    assert (np.diff(trained.column("alpha_sum")) < 0).all()
    assert (np.diff(trained.column("quadratic")) < 0).all()


@pytest.mark.parametrize("make", [spiral, checkerboard])
def test_front_runs_evenly_from_widest_margin_to_lowest_error(make):
    X, y = make(200)
    trained = train(X / X.std(), y, gamma=10, holdout=0)
    gaps = np.diff(np.log(trained.column("C")))
    assert len(trained.members) == 200
    assert gaps.max() < 2.5 * np.median(gaps)
    assert trained.members[0]["alpha_sum"] == pytest.approx(2 * np.bincount(y).min())
    assert trained.column("margin").argmax() == 0
    assert trained.members[-1]["train_error"] == trained.column("train_error").min() < 0.01


def test_the_slides_search_improves_and_stays_behind():
    history = front("rbf", "paper").fit.details["convergence"]
    assert history[-1] > history[0]
    assert dual_shares(front("rbf", "paper"), np.array([100.0])) < 0.9


@pytest.mark.parametrize("params", [{}, SLIDES, {"memory_mib": 1}, {"kernel": "linear"}])
def test_the_number_of_shards_changes_nothing(params):
    X, y = blobs(600)
    alone, shared = (train(X, y, shards=shards, **params).fit for shards in (1, 3))
    assert alone.details == shared.details
    np.testing.assert_equal(alone.arrays, shared.arrays)
    np.testing.assert_array_equal(alone.heldout, shared.heldout)


@pytest.mark.parametrize("memory_mib", [1, 512])
@pytest.mark.parametrize("kernel", KERNELS)
def test_sparse_rows_give_the_dense_front(kernel, memory_mib):
    X, y = blobs(600, 6)
    X[X < 0.5] = 0
    X[:, 2] = 0
    params = {"kernel": kernel, "memory_mib": memory_mib, "max_c": 10, "population": 30}
    dense, thin = train(X, y, **params), train(sparse.csr_array(X), y, **params)
    near = [np.abs(np.log(each.column("C"))).argmin() for each in (dense, thin)]
    assert np.corrcoef(dense.decisions(near[0]), thin.decisions(near[1]))[0, 1] > 0.995
    wrong = (thin.decisions(near[1]) > 0) != y
    assert thin.members[near[1]]["train_error"] == pytest.approx(wrong[~thin.held].mean())


def test_past_the_budget_nystrom_features_stand_in():
    X, y = spiral(1000)
    exact, approximate = (train(X, y, gamma=0.2, memory_mib=mib) for mib in (512, 1))
    assert exact.learner.notices(exact.data) == []
    assert "nystrom" in [notice.code for notice in approximate.learner.notices(approximate.data)]
    assert max(array.nbytes for array in approximate.data.shared.values()) <= 2**20
    assert set(approximate.fit.predictor.expansion.rows) <= set(np.flatnonzero(~exact.held))
    fresh, truth = spiral(2000, seed=1)
    errors = [((each.scores(X=fresh) > 0) != truth).mean() for each in (exact, approximate)]
    assert errors[1] < errors[0] + 0.02 < 0.13


def test_a_linear_kernel_stays_exact_past_the_budget():
    trained = train(*blobs(600), kernel="linear", holdout=0, memory_mib=1)
    assert "gram" not in trained.data.shared
    assert trained.fit.predictor.expansion is None
    assert dual_shares(trained, np.geomspace(0.1, 100, 7)).min() >= 0.99


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("search", ["memetic", "paper"])
def test_features_that_are_all_zero_give_a_constant_model(form, kernel, search):
    params = {"memory_mib": 1, "coef0": 0, "population": 4, "generations": 2}
    trained = train(form(np.zeros((600, 2))), blobs(600)[1], kernel=kernel, search=search, **params)
    json.dumps(trained.fit.details, allow_nan=False)
    assert np.ptp(trained.scores()) == 0


def test_a_margin_wider_than_the_working_set_is_still_solved(monkeypatch):
    monkeypatch.setattr("labelfront.learners.mosvm.spaces.GramSpace.working_set", 96)
    trained = train(*blobs(300, 20, shift=0.3), holdout=0, gamma=1.0)
    assert trained.members[-1]["support_vectors"] > 2 * 96
    assert dual_shares(trained, np.geomspace(0.1, 100, 7)).min() >= 0.99


def test_a_solver_that_cannot_finish_stops_and_says_so(monkeypatch):
    monkeypatch.setattr("labelfront.learners.mosvm.spaces.GramSpace.tolerance", -1)
    assert [notice.code for notice in train(*blobs(shift=2)).fit.notices] == ["front_cut_short"]


def test_a_kernel_that_overflows_is_refused():
    X, y = blobs()
    with pytest.raises(InputError, match="Scale the features"):
        train(X * 1e6, y, kernel="poly", gamma=1.0, degree=10)


def test_rows_that_leave_no_room_for_landmarks_are_refused():
    with pytest.raises(LimitError, match="memory_mib"):
        training_data(np.zeros((17_000, 1)), MoSvmLearner(MoSvmParams(memory_mib=1)))


@settings(max_examples=150)
@given(
    st.integers(2, 30),
    st.integers(1, 4),
    st.sampled_from([0, 1e-20, 1e-4, 1, 1e6]),
    st.sampled_from([0, 1000]),
    st.fixed_dictionaries(
        {
            "kernel": st.sampled_from(KERNELS),
            "search": st.sampled_from(["memetic", "paper"]),
            "metric": st.sampled_from(["f1", "mcc", "accuracy", "recall_at_precision"]),
            "gamma": st.sampled_from([None, 1e-9, 1e-3]),
            "population": st.sampled_from([4, 20]),
        }
    ),
    st.booleans(),
    st.integers(0, 99),
)
def test_any_small_label_gets_a_finite_front(rows, features, size, offset, params, thin, seed):
    """Repeated rows with opposite labels, constant features, missing values and extreme scales."""
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(rows, features)) * size + offset
    y = rng.permutation(np.r_[0, 1, rng.integers(-1, 2, rows - 2)])
    trained = train(sparse.csr_array(X) if thin else X, y, generations=3, degree=2, **params)
    json.dumps(trained.fit.details, allow_nan=False)
    assert 1 <= len(trained.members) <= params["population"]
    assert (trained.column("C") > 0).all()
    assert np.isfinite(trained.scores()).all()
    assert np.isfinite(trained.fit.heldout[trained.fit.arrays["held"]]).all()
    assert np.isnan(trained.fit.heldout[y == -1]).all()
