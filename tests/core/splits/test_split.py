from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelfront.splits import split, stratify
from labelfront.splits.spec import SplitSpec
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.schema import Schema


def labels(rows=1000, seed=0, rates=(0.5, 0.3, 0.1, 0.05, 0.02, 0.01)):
    return np.random.default_rng(seed).random((rows, len(rates))) < rates


def stratified(Y, holdout=0.2, seed=0):
    return split.by_group(
        sparse.csc_array(Y.astype(np.int8)), np.arange(len(Y)), holdout, seed, large_groups=False
    )


def by(kind, key, holdout=0.2):
    key = np.asarray(key, dtype=float if np.asarray(key).dtype.kind in "if" else object)
    Y = sparse.csc_array(labels(len(key)).astype(np.int8))
    info = SimpleNamespace(rows=len(key), reading=Schema(format="npz"))
    dataset = SimpleNamespace(
        info=info, key=lambda _: key, row_hashes=lambda: np.arange(len(key)), weights=lambda: None
    )
    return split.make_split(dataset, Y, SplitSpec(**{kind: "key"}), holdout, 0)[0]


def plain_deal(counts, weights, order, lead, shares):
    dealt, parts = np.zeros((counts.shape[1], len(shares))), np.zeros(len(order), dtype=int)
    for unit in order:
        own = counts[unit][:, None]
        behind = (dealt[lead[unit]] + 0.5) / shares * (lead[unit] >= 0)
        cost = (weights[:, None] * own * (dealt + own / 2)).sum(axis=0) / shares
        parts[unit] = np.lexsort((cost, behind))[0]
        dealt[:, parts[unit]] += counts[unit]
    return parts


@given(st.integers(0, 1000), st.sampled_from([(0.2,) * 5, (0.75, 0.25)]))
def test_the_compiled_deal_is_the_plain_one(seed, shares):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.7, (40, 4)).astype(float)
    rest = (
        rng.integers(1, 9, 4) / 8,
        rng.permutation(40),
        rng.integers(-1, 4, 40),
        np.array(shares),
    )
    table = sparse.csr_array(counts)
    parts = stratify._deal(table.indptr.astype(np.int64), table.indices, table.data, *rest)
    np.testing.assert_array_equal(parts, plain_deal(counts, *rest))


def test_every_fold_and_the_holdout_get_their_share_of_every_label():
    Y = labels()
    result = stratified(Y)
    for part in [result.holdout, *(result.folds == fold for fold in range(5))]:
        np.testing.assert_allclose(Y[part].sum(axis=0), Y.sum(axis=0) / 5, atol=1.5)
        assert abs(part.sum() - 200) <= 2
    np.testing.assert_array_equal(result.trains[2, result.folds], result.folds != 2)


def test_the_positives_of_a_rare_label_fall_in_different_folds():
    Y = np.c_[labels(), np.arange(1000) < 4]
    assert len(set(stratified(Y).folds[:4])) == 4


def test_the_seed_matters_and_the_order_of_labels_does_not():
    Y = labels(rates=(0.1,) * 40, rows=100)
    first, shuffled = stratified(Y), stratified(Y[:, ::-1])
    np.testing.assert_array_equal(first.folds, shuffled.folds)
    np.testing.assert_array_equal(first.holdout, shuffled.holdout)
    assert (first.folds != stratified(Y, seed=1).folds).any()


@given(st.integers(2, 30), st.integers(0, 1000), st.sampled_from([0, 0.05, 0.2, 0.5]))
def test_tiny_data_has_no_empty_fold_and_keeps_a_positive_for_training(rows, seed, holdout):
    Y = labels(rows, seed, rates=(0.5, 0.2, 0.1, 0.1))
    result = stratified(Y, holdout)
    assert set(result.folds) == set(range(min(rows, 5))) == set(range(len(result.trains)))
    np.testing.assert_array_equal(Y[~result.holdout].any(axis=0), Y.any(axis=0))
    assert not result.holdout.all()
    assert holdout or not result.holdout.any()


@given(st.lists(st.integers(0, 12), min_size=2, max_size=80).filter(lambda k: len(set(k)) > 1))
def test_groups_stay_together(key):
    result = by("group", key)
    for group in set(key):
        own = np.equal(key, group)
        assert len(set(result.folds[own])) == len(set(result.holdout[own])) == 1
    assert set(result.folds) == set(range(min(len(set(key)), 5)))
    assert 0 < result.holdout.sum() < len(key)


def test_groups_give_even_folds_whether_they_are_numbers_or_text():
    key = np.random.default_rng(0).integers(120, size=1000)
    result = by("group", key)
    np.testing.assert_allclose([*np.bincount(result.folds), result.holdout.sum()], 200, atol=15)
    np.testing.assert_array_equal(result.folds, by("group", [f"g{k}" for k in key]).folds)


def test_groups_with_labels_of_their_own_still_give_a_holdout():
    groups = np.arange(100) // 5
    Y = sparse.csc_array(np.eye(20, dtype=np.int8)[groups])
    assert 15 <= split.by_group(Y, groups, 0.2, 0).holdout.sum() <= 25


def test_rows_without_a_group_are_groups_of_their_own():
    assert len(set(by("group", ["a"] * 5 + [None] * 20).folds)) == 5


@given(st.lists(st.integers(0, 20), min_size=2, max_size=80).filter(lambda k: len(set(k)) > 1))
def test_a_time_split_validates_on_strictly_later_rows(times):
    result, times = by("time", times), np.array(times)
    for fold, trains in enumerate(result.trains):
        assert times[trains[result.folds]].max() < times[result.folds == fold].min()
    assert times[~result.holdout].max() < times[result.holdout].min()


@pytest.mark.parametrize("times", [["10", "9"], ["2024-Q1", "2023-Q4"]])
def test_times_in_text_are_put_in_order(times):
    assert by("time", times).folds.tolist() == [0, -1]


def test_given_folds_are_kept():
    key = np.arange(100) % 10
    result = by("fold", key * 3)
    np.testing.assert_array_equal(result.folds, key)
    np.testing.assert_array_equal(result.holdout, key >= 8)


@pytest.mark.parametrize(
    ("kind", "key", "error", "says"),
    [
        ("group", [1, 1], InputError, "at least 2"),
        ("time", [1, 1], InputError, "at least 2"),
        ("fold", [1, 1], InputError, "at least 2"),
        ("time", [1, np.nan, 2], InputError, "first in row 2"),
        ("time", ["March", "April"], InputError, "dates or numbers"),
        ("fold", range(21), LimitError, "limit is 20"),
    ],
)
def test_a_column_that_cannot_split_is_refused(kind, key, error, says):
    with pytest.raises(error, match=says):
        by(kind, list(key))


@pytest.mark.parametrize("count", [100, 500])
def test_a_small_hold_out_gets_its_rows_though_every_label_is_too_rare_for_it(count):
    rows = np.arange(10 * count)
    labels = sparse.csc_array((np.ones(len(rows)), (rows, rows % count)))
    assert split.by_group(labels, rows, 0.01, 0, large_groups=False).holdout.sum() == count // 10
