import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from labelfront import sphere
from labelfront.sphere import SphereOptimizer


def direction(dimensions):
    vector = np.random.default_rng(dimensions).normal(size=dimensions)
    return vector / np.linalg.norm(vector)


def scipy_sample(dimensions, kappa, size):
    """Around the first axis, since SciPy turns its draws to the mean with a d × d matrix."""
    rng = np.random.default_rng(1)
    if kappa == 0:
        return stats.uniform_direction(dimensions).rvs(size, random_state=rng)
    if dimensions > 3:
        return stats.vonmises_fisher._rejection_sampling(dimensions, kappa, size, rng)
    return stats.vonmises_fisher(np.eye(dimensions)[0], kappa).rvs(size, random_state=rng)


@pytest.mark.parametrize("kappa", [0, 0.5, 30, 1e4, 1e8, 1e12])
@pytest.mark.parametrize("dimensions", [2, 3, 8, 1000, 50_000])
def test_distances_from_the_mean_are_distributed_as_scipys(dimensions, kappa):
    size = min(3000, 5_000_000 // dimensions)
    mean = direction(dimensions)
    ours = sphere.sample(mean, kappa, size, seed=0)
    theirs = scipy_sample(dimensions, kappa, size)
    theirs[:, 0] -= 1
    np.testing.assert_allclose(np.linalg.norm(ours, axis=1), 1, atol=1e-12)
    distances = np.linalg.norm(ours - mean, axis=1), np.linalg.norm(theirs, axis=1)
    if kappa >= 1e8:  # κ‖x − μ‖² tends to χ² with d − 1 degrees of freedom
        assert stats.kstest(kappa * distances[0] ** 2, stats.chi2(dimensions - 1).cdf).pvalue > 1e-3
    if (dimensions, kappa) != (50_000, 1e12):  # where rounding puts SciPy's own draws 8% too far
        assert stats.ks_2samp(*distances).pvalue > 1e-3


def test_draws_favour_no_side_of_the_mean():
    mean = direction(5)
    points = sphere.sample(mean, 20, 20_000, seed=0)
    tangents = points - np.outer(points @ mean, mean)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    expected = (np.eye(5) - np.outer(mean, mean)) / 4
    np.testing.assert_allclose(tangents.T @ tangents / len(points), expected, atol=0.01)
    np.testing.assert_allclose(tangents.mean(axis=0), 0, atol=0.015)


@pytest.mark.parametrize("kappa", [0, 0.7, 1e12])
def test_one_dimension_has_two_points(kappa):
    points = sphere.sample([-1], kappa, 20_000, seed=0)
    assert set(points.ravel()) <= {-1, 1}
    assert points.mean() == pytest.approx(-np.tanh(kappa), abs=0.02)


@pytest.mark.parametrize(("dimensions", "kappa"), [(3, 50), (10, 20), (40, 100)])
def test_estimate_agrees_with_scipys_fit(dimensions, kappa):
    points = sphere.sample(direction(dimensions), kappa, 2000, seed=0)
    mean, fitted = sphere.estimate(points)
    expected_mean, expected = stats.vonmises_fisher.fit(points)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-12)
    assert fitted == pytest.approx(expected, rel=0.02)


def test_estimate_keeps_its_digits_at_a_huge_concentration():
    _, fitted = sphere.estimate(sphere.sample(direction(20), 1e20, 2000, seed=0))
    assert fitted == pytest.approx(1e20, rel=0.03)


def test_estimate_of_identical_and_of_opposite_points():
    assert sphere.estimate([[0, 1], [0, 1]])[1] == sphere.MAX_KAPPA
    assert sphere.estimate([[0, 1], [0, -1]])[1] == 0


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 30), st.integers(3, 40), st.floats(0, 1000), st.integers(0, 2**32))
def test_a_step_follows_the_papers_equations(dimensions, population, kappa, seed):
    optimizer = SphereOptimizer(dimensions, kappa=kappa, population=population, eta=0.3, seed=seed)
    points = optimizer.ask()
    fitness = np.random.default_rng(seed).integers(0, 5, population)
    optimizer.tell(points, fitness)

    p = np.maximum(0, np.log(1 + population / 2) - np.log(np.arange(1, population + 1)))
    resultant = p / p.sum() @ points[np.argsort(-fitness, kind="stable")]
    r = np.linalg.norm(resultant)
    estimate = r * (dimensions - r**2) / (1 - r**2)
    np.testing.assert_allclose(optimizer.mean, resultant / r, atol=1e-12)
    assert optimizer.kappa == pytest.approx(0.7 * kappa + 0.3 * estimate, rel=1e-5)
    assert optimizer.eta == pytest.approx(0.3 * 1.004)


@pytest.mark.parametrize("dimensions", [2, 10, 30])
def test_optimizer_finds_the_top_of_a_rayleigh_quotient(dimensions):
    basis = stats.ortho_group(dimensions, seed=0).rvs()
    matrix = basis @ np.diag([*np.linspace(0, 1, dimensions - 1), 2]) @ basis.T
    optimizer = SphereOptimizer(dimensions, seed=0)
    while not optimizer.collapsed:
        points = optimizer.ask()
        optimizer.tell(points, np.einsum("ij,jk,ik->i", points, matrix, points))
    assert optimizer.generation < 2000
    assert abs(optimizer.mean @ np.linalg.eigh(matrix).eigenvectors[:, -1]) > 0.999


def test_restarts_go_on_along_a_valley_in_which_one_run_collapses():
    eigenvalues = np.geomspace(1, 1000, 20)

    def function(points):
        return -np.square(points) @ eigenvalues

    once = SphereOptimizer(20, seed=0)
    while not once.collapsed:
        once.tell(points := once.ask(), function(points))
    found = SphereOptimizer(20, seed=0).maximize(function, evaluations=300_000)
    assert function(once.mean) < -1.1
    assert found.value == function(found.point[None]) > -1.005
    assert found.evaluations <= 300_000


def test_maximize_ends_on_a_flat_function_and_on_an_easy_one():
    assert SphereOptimizer(3, seed=0).maximize(lambda points: np.zeros(len(points))).converged
    found = SphereOptimizer(3, seed=0).maximize(lambda points: points[:, 0])
    assert (found.converged, found.runs) == (True, 3)
    np.testing.assert_allclose(found.point, [1, 0, 0], atol=1e-5)


@pytest.mark.parametrize(
    "wrong",
    [{"mean": [0, 0]}, {"mean": [1, 2, 3]}, {"kappa": -1}, {"population": 2}, {"eta": 0}],
    ids=str,
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        SphereOptimizer(2, **wrong)


def test_a_nan_fitness_is_refused():
    optimizer = SphereOptimizer(3, population=3)
    with pytest.raises(ValueError, match="NaN"):
        optimizer.tell(optimizer.ask(), [0, np.nan, 1])
