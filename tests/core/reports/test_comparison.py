from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from labelfront.reports.comparison import SharedLabels, compare
from labelfront.reports.evaluation import DUPLICATES, UNSEEN
from tests.core.reports.rows import evaluated

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((600, 4)) < [0, 0.3, 0.3, 0.3]).astype(np.int8)
NOISE = RNG.normal(size=TRUTH.shape)
WORSE, BETTER = ((signal * (TRUTH - 0.5) + NOISE).astype(np.float32) for signal in (1, 3))


def compared(first, second, names=("abcd", "abcd")):
    return compare([first, second], SharedLabels(*names), slice(None))


def with_sum(evaluation, column, share):
    """With this share of each bucket's rows in that sum."""
    sums = evaluation.sums.copy()
    sums[:, column] = share * sums[:, 0]
    return replace(evaluation, sums=sums)


def test_a_label_without_a_positive_is_not_measured_and_comes_last():
    found = compared(evaluated(TRUTH, WORSE), evaluated(TRUTH, BETTER))
    assert [label["real"] for label in found["labels"]] == [True, True, True, False]
    assert found["labels"][-1]["name"] == "a"
    assert set(found["labels"][-1]["difference"].values()) == {None}
    macro = f1_score(TRUTH, WORSE > 0, average="macro", zero_division=0)
    assert found["metrics"]["macro_f1"]["first"]["value"] == pytest.approx(macro)


def test_of_very_many_labels_that_only_one_job_has_the_first_are_named_and_all_are_counted():
    names = list(map(str, range(3000)))
    assert SharedLabels(names[:2], names[1:]).unshared == {
        "only_first": ["0"],
        "only_second": names[2:1002],
        "only_counts": (1, 2998),
    }


def test_jobs_with_different_labels_are_compared_on_those_that_both_have():
    first = with_sum(evaluated(TRUTH[:, :3], WORSE[:, :3]), UNSEEN, 1)
    found = compared(first, evaluated(TRUTH[:, 1:], BETTER[:, 1:]), ("abc", "bcd"))
    assert found["basis"] == "common_labels"
    assert (found["only_first"], found["only_second"]) == (["a"], ["d"])
    assert "sample_f1" not in found["metrics"]
    for side, scores in (("first", WORSE), ("second", BETTER)):
        for average in ("macro", "micro"):
            expected = f1_score(TRUTH[:, 1:3], scores[:, 1:3] > 0, average=average)
            assert found["metrics"][f"{average}_f1"][side]["value"] == pytest.approx(expected)


def test_labels_that_neither_job_saw_are_missed_by_both():
    pair = [with_sum(evaluated(TRUTH, scores), UNSEEN, 1) for scores in (WORSE, BETTER)]
    found = compared(*pair)
    truth, said = np.c_[TRUTH, np.ones(600)], np.c_[BETTER > 0, np.zeros(600)]
    assert found["basis"] == "all_labels"
    micro = f1_score(truth, said, average="micro")
    assert found["metrics"]["micro_f1"]["second"]["value"] == pytest.approx(micro)


@pytest.mark.parametrize(("share", "real"), [(0.01, True), (0.5, False), (1, False)])
def test_a_gain_that_the_training_rows_could_explain_is_not_real(share, real):
    second = with_sum(evaluated(TRUTH, BETTER), DUPLICATES, share)
    found = compared(evaluated(TRUTH, WORSE), second)
    assert found["duplicate_rows"] == [0, pytest.approx(600 * share, abs=1)]
    assert {each["real"] for each in [found["metrics"]["micro_f1"], *found["labels"][:3]]} == {real}
