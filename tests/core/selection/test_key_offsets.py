import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit

from labelfront.selection.key_offsets import fit_key
from labelfront.splits.folds import Folds

STORES, ROWS = 200, 3000


def problem(spread, seed=0):
    rng = np.random.default_rng(seed)
    stores, logits = rng.integers(STORES, size=ROWS), rng.normal(-1, 1, ROWS)
    y = rng.random(ROWS) < expit(logits + rng.normal(0, spread, STORES)[stores])
    return stores, logits, y.astype(np.int8)


def fit(stores, logits, y, forward=False):
    periods = (5 * np.arange(ROWS) // ROWS).astype(np.int8)
    return fit_key(stores, STORES + 1, logits, y, Folds(periods, 5, forward))


def test_an_offset_is_the_posterior_mean_under_the_spread_that_made_the_data():
    stores, logits, y = problem(2.0)
    offsets = fit(stores, logits, y).offsets
    for store in range(5):
        rows = stores == store

        def density(offset, rows=rows):
            chances = stats.bernoulli.pmf(y[rows], expit(logits[rows] + offset))
            return stats.norm.pdf(offset, 0, 2) * chances.prod(axis=-1, keepdims=True)

        grid = np.linspace(-12, 12, 2001)[:, None]
        mean = integrate.simpson(grid * density(grid), axis=0) / integrate.simpson(
            density(grid), axis=0
        )
        assert offsets[store] == pytest.approx(mean[0], abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_key_that_tells_nothing_gets_no_offsets(seed):
    assert fit(*problem(0.0, seed)) is None


@pytest.mark.parametrize("forward", [False, True])
def test_a_rows_own_label_never_feeds_its_held_out_offset(forward):
    stores, logits, y = problem(2.0)
    row = ROWS // 2
    before = fit(stores, logits, y, forward).heldout
    y[row] = 1 - y[row]
    changed = np.abs(fit(stores, logits, y, forward).heldout - before) > 1e-9
    others = (stores == stores[row]) & (np.arange(ROWS) != row)
    np.testing.assert_array_equal(changed, others & (np.arange(ROWS) >= forward * 0.6 * ROWS))


def test_nothing_is_kept_of_a_value_with_under_five_rows_or_of_a_missing_one():
    stores, logits, y = problem(2.0)
    stores[:4], stores[4:50] = STORES, -1
    fitted = fit(stores, logits, y)
    assert np.isnan(fitted.offsets[STORES])
    assert np.isnan(fitted.heldout[:50]).all()
    stores[4] = STORES
    assert np.isfinite(fit(stores, logits, y).offsets[STORES])


def test_an_offset_follows_its_heavy_rows():
    stores, logits, y = problem(2.0)
    twice = np.tile(stores, 2), np.tile(logits, 2), np.append(y, 1 - y)
    folds = Folds(np.zeros(2 * ROWS, np.int8), 5, weights=np.repeat([1e3, 1e-3], ROWS))
    weighted = fit_key(twice[0], STORES + 1, *twice[1:], folds)
    np.testing.assert_allclose(weighted.offsets, fit(stores, logits, y).offsets, atol=0.01)
