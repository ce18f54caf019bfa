from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from labelfront.learners.guided.budget import UNLIMITED, budget_of


def budget(counts, rows=1_000_000):
    info = {"label_counts": list(counts), "label_missing": []}
    return budget_of(SimpleNamespace(rows=rows, features=10_000, by_name=False, **info))


def falling(labels):
    return 9000 - np.arange(labels)


def test_a_few_labels_afford_everything():
    assert budget(falling(50)) == UNLIMITED
    assert budget(falling(200)).all_rows == 0


@given(st.integers(20, 5000))
def test_a_tenth_more_labels_changes_little_of_the_costly_work(labels):
    fewer, more = falling(labels), falling(labels * 11 // 10)
    for kind in ("all_rows", "trees"):
        before, after = ((each >= getattr(budget(each), kind)).sum() for each in (fewer, more))
        assert abs(after - before) <= 1 + before / 8


def test_a_common_label_trains_on_all_rows_among_any_number_of_others():
    assert 5 < budget([10_000] * 300 + [5] * 100_000).all_rows <= 10_000


def test_a_label_without_a_positive_brings_no_hold_out():
    assert budget([20_000] * 300 + [0]).holdout == 0
