import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from labelfront.views.moments import MomentSums
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from tests.core.views.fitting import fit_blocks


def fit(X, form=np.asarray, **options):
    blocks = [RawBlock(form(part)) for part in np.array_split(np.asarray(X, float), 3)]
    return fit_blocks(Schema(format="npz", width=X.shape[1]), blocks, **options)


def features(X, form=np.asarray, **options):
    matrix = fit(X, form, **options).transform(RawBlock(form(np.asarray(X, float))))
    assert matrix.dtype == np.float32
    if isinstance(matrix, np.ndarray):
        assert matrix.flags.c_contiguous
        return matrix
    assert matrix.has_canonical_format
    assert matrix.indices.dtype == matrix.indptr.dtype == np.int32
    return matrix.toarray()


def counts(rows=400, columns=60):
    return np.random.default_rng(1).poisson(np.linspace(0.02, 0.25, columns), (rows, columns))


@given(arrays(float, (12, 3), elements=st.sampled_from([0, 0, 1, -2.5, 7, np.nan])))
def test_the_compiled_moments_are_numpys(X):
    moments = MomentSums.merged([*map(MomentSums.of, (X[:5], sparse.csr_array(X[5:])))]).finish()
    X = X[:, np.nan_to_num(X).any(axis=0)]
    ticks = np.nanmin(X, axis=0, initial=9) == np.nanmax(X, axis=0, initial=-9)
    X[:, ticks] = np.nan_to_num(X[:, ticks])
    mean = np.nanmean(X, axis=0)
    np.testing.assert_allclose(moments.mean, mean, atol=1e-12)
    np.testing.assert_allclose(moments.spread, np.where(np.isnan(X), mean, X).std(0), atol=1e-12)
    np.testing.assert_allclose(moments.density, (X != 0).mean(axis=0))


def test_measured_columns_are_imputed_and_standardised_whatever_their_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = StandardScaler().fit_transform(SimpleImputer().fit_transform(X)) / 2
    untidy = np.c_[X * [1e-6, 1, 1e6, 1] + [0, 0, 0, 1.7e9], np.full(300, 0.1), np.zeros(300)]
    np.testing.assert_allclose(features(untidy), expected, atol=1e-5)


def test_a_column_of_ticks_and_blanks_is_an_indicator():
    np.testing.assert_array_equal(features(np.array([[1, np.nan, np.nan, 1]]).T).T, [[2, 0, 0, 2]])


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.3, 1]), st.booleans())
def test_dense_and_sparse_input_give_the_same_bits(seed, density, scale):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 30)) * (rng.random((50, 30)) < density)  # has -0.0 too
    X[:, 3], X[:, 7], X[:, 9] = rng.normal(1e9, 5, 50), 2, X[:, 9] > 0
    X[rng.random(X.shape) < 0.02] = np.nan
    dense, csr = (features(X, form, scale=scale) for form in (np.asarray, sparse.csr_array))
    assert dense.tobytes() == csr.tobytes()


@pytest.mark.parametrize("X", [counts(), counts() > 0, counts() * 1e-5, counts() * 1e7])
def test_sparse_counts_stay_sparse_and_in_proportion(X):
    assert fit(X).sparse
    np.testing.assert_allclose(features(X), X / X.var(axis=0).sum() ** 0.5, rtol=1e-5)


def test_a_frequent_word_is_not_taken_for_a_measurement():
    X = np.c_[counts(), np.random.default_rng(0).poisson(1.5, 400)]
    np.testing.assert_allclose(features(X), X / X.var(axis=0).sum() ** 0.5, rtol=1e-5)


def test_measurements_beside_counts_are_centred_and_do_not_drown_them():
    measured = np.random.default_rng(0).normal([1.7e9, 0], [1e3, 1e-6], (400, 2))
    result = features(np.c_[measured, counts()]).astype(float)
    np.testing.assert_allclose(result[:, :2].mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(result[:, :2].var(axis=0), 0.1 / 1.2, rtol=1e-4)
    assert result[:, 2:].var(axis=0).sum() == pytest.approx(1 / 1.2, rel=1e-4)


@pytest.mark.parametrize("units", [np.logspace(-3, 3, 60), np.r_[1e6, np.ones(59)]])
def test_sparse_columns_in_other_units_are_brought_to_one(units):
    largest = features(counts() * units).max(axis=0)
    assert largest.max() < 10 * largest.min()


def test_without_scaling_values_stay_as_they_are():
    X = np.array([[1e3, 5, np.nan], [2e3, 5, 1], [4e3, 5, 2]])
    np.testing.assert_array_equal(features(X, scale=False), np.nan_to_num(X, nan=1.5))


@pytest.mark.parametrize("size", [1e-200, 1e300])
def test_extreme_values_give_finite_features(size):
    result = features(np.array([[1.0], [-1], [0.5]]) * size)
    assert np.isfinite(result).all()
    assert result.std() > 0.1


def test_memory_follows_the_features_that_occur():
    width = 2_000_000_000
    X = sparse.csr_array(([1.0, 2, 3], [5, width - 1, 5], [0, 2, 3, 3]), shape=(3, width))
    preprocessor = fit_blocks(Schema(format="libsvm", width=width), [RawBlock(X)])
    assert preprocessor.transform(RawBlock(X)).shape == (3, 2)
    assert preprocessor.feature_name(1) == "1999999999"
    assert len(pickle.dumps(preprocessor)) < 10_000


def test_data_in_which_nothing_varies_is_refused():
    with pytest.raises(InputError, match="no feature varies"):
        fit(np.ones((5, 2)))
