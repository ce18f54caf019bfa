from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import sparse
from scipy.special import expit
from sklearn import metrics

from labelfront.learners.base import Label, LabelFit, Predictor, Shortlist, no_scores
from labelfront.learners.mosvm.members import reselect
from labelfront.learners.result import LabelResult
from labelfront.learners.rethreshold import WishUnmet, rethreshold
from labelfront.selection.params import Wish
from labelfront.selection.split import by_group
from tests.core.learners.trained import METHODS, codes, train

PROMISE = Wish(metric="recall_at_precision", min_precision=0.8)


@cache
def trained(method, **params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    split, (result,) = train(method, X, X[:, :1] + 0.5 * rng.normal(size=(2000, 1)) > 0.6, **params)
    return split, result


def granted(result, wish, split, named=True):
    return LabelResult.from_bytes(rethreshold(result, wish, split, named=named).to_bytes())


def moved_by(before, after):
    return before.fit.predictor.bias[0] - after.fit.predictor.bias[0]


@pytest.mark.parametrize("method", METHODS)
def test_any_method_takes_a_metric_a_promise_or_a_probability(method):
    split, result = trained(method)
    eager = granted(result, Wish(metric="fbeta", beta=4), split)
    careful = granted(result, PROMISE, split)
    likely = granted(result, Wish(probability=0.9), split)
    assert moved_by(result, eager) < 0 < moved_by(result, likely)
    usual = result.confusion().metrics()
    assert eager.confusion().metrics()["recall"] > usual["recall"]
    assert careful.confusion().metrics()["precision"] >= 0.8
    assert expit(likely.calibration[1]) == pytest.approx(0.9)
    slope, intercept = result.calibration
    assert eager.calibration == pytest.approx((slope, intercept + slope * moved_by(result, eager)))


def test_a_wish_does_not_depend_on_the_wishes_before_it():
    split, result = trained("guided")
    silent = granted(result, Wish(metric="recall_at_precision", min_precision=0.999), split, False)
    assert codes(silent) == ["precision_unmet"]
    assert silent.fit.predictor.weights is None
    direct = granted(result, Wish(metric="mcc"), split)
    for detour in (silent, granted(result, PROMISE, split)):
        later = granted(detour, Wish(metric="mcc"), split)
        assert not codes(later)
        np.testing.assert_allclose(later.fit.heldout, direct.fit.heldout, atol=1e-4)
        np.testing.assert_allclose(later.fit.predictor.bias, direct.fit.predictor.bias, atol=1e-4)


@pytest.mark.parametrize("method", ["guided", "paper", "mo-svm"])
def test_a_label_that_kept_no_promise_takes_a_lesser_one(method):
    split, result = trained(method, metric="recall_at_precision", min_precision=0.999)
    lesser = granted(result, PROMISE, split)
    assert (codes(result), codes(lesser)) == (["precision_unmet"], [])
    assert lesser.confusion().metrics()["recall"] > 0.1


@pytest.mark.parametrize("wish", [Wish(metric="mcc"), PROMISE, Wish(probability=0.3)])
def test_a_rows_own_truth_has_no_part_in_its_new_score(wish):
    split, result = trained("guided")
    own = split.folds == 2
    other = replace(result, label=Label.of("0", np.where(own, 1 - result.y, result.y)))
    first, second = (granted(r, wish, split, False).fit for r in (result, other))
    if "withheld" in second.arrays:
        second = LabelResult.from_bytes(second.arrays["withheld"].tobytes()).fit
    np.testing.assert_array_equal(first.heldout[own], second.heldout[own])
    assert (first.heldout != second.heldout).any()


def test_reselect_starts_again_from_the_members_own_threshold():
    split, result = trained("mo-svm")
    chosen = result.fit.details["front"]["selected"]
    wished = granted(result, Wish(probability=0.9), split).fit
    back = reselect(reselect(wished, result.y, chosen - 1 if chosen else 1), result.y, chosen)
    np.testing.assert_array_equal(back.heldout, result.fit.heldout)
    assert back.predictor.bias == result.fit.predictor.bias
    assert "wish" not in back.details


@pytest.mark.parametrize(
    ("precision", "says"), [(0.999, "at least 3,838 held-out"), (0.99, r"precision of 0.9\d? at")]
)
def test_a_promise_out_of_reach_is_refused_with_its_cause(precision, says):
    split, result = trained("guided")
    with pytest.raises(WishUnmet, match=f"'0' cannot be given a promised precision.*{says}"):
        granted(result, Wish(metric="recall_at_precision", min_precision=precision), split)


def test_a_label_without_held_out_scores_is_refused():
    with pytest.raises(WishUnmet, match="no held-out scores"):
        granted(trained("mo-svm", holdout=0)[1], Wish(probability=0.5), trained("guided")[0])


def test_a_shortlist_gets_the_threshold_of_all_its_held_out_rows():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.02).astype(np.int8)
    scores = (rng.normal(size=len(y)) + 3.5 * y - 3).astype(np.float32)
    split = by_group(sparse.csc_array(y[:, None]), np.arange(len(y)), 0.5, 0, lumps=False)
    held = split.holdout
    rows = np.flatnonzero(held & (scores > -1.5))
    listed = Shortlist(rows, scores[rows], int(y[held].sum()), int((1 - y[held]).sum()))
    fit = LabelFit(Predictor(np.zeros(1)), no_scores(len(y)), shortlist=listed, calibration=(3, 2))
    result = LabelResult.calibrated(Label.of("a", y), fit)

    def mcc(threshold):
        return metrics.matthews_corrcoef(y[held], scores[held] > threshold)

    best = granted(result, Wish(metric="mcc"), split)
    assert mcc(moved_by(result, best)) > max(map(mcc, np.arange(-1, 1, 0.1))) - 0.015
    assert best.confusion().metrics()["mcc"] == pytest.approx(mcc(moved_by(result, best)), abs=0.03)
    assert granted(result, PROMISE, split).confusion().metrics()["precision"] > 0.8
    assert moved_by(result, granted(result, Wish(probability=0.5), split)) == pytest.approx(-2 / 3)
    silent = granted(result, Wish(metric="recall_at_precision", min_precision=0.99), split, False)
    assert silent.confusion().tp == 0
    assert granted(silent, Wish(metric="mcc"), split).confusion() == best.confusion()


@pytest.mark.parametrize(
    "given", [{}, {"min_precision": 0.8}, {"metric": "f1", "probability": 0.5}, {"probability": 1}]
)
def test_a_wish_is_one_thing(given):
    with pytest.raises(ValidationError):
        Wish(**given)
