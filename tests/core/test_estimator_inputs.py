"""The estimators with weights and with lists of tags, and the plots of their fronts."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import load_iris, make_classification, make_multilabel_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import MultiLabelBinarizer

from labelfront import MOSVMClassifier, VMFClassifier, load_model
from labelfront.synthetic import spiral
from tests.core.jobs import tickets

X, Y = make_multilabel_classification(150, 12, n_classes=3, random_state=0)
NAMES = np.array(["bug", "refund", "ärger"])
TAGS = [NAMES[row > 0][::-1].tolist() for row in Y]


def linear(**params):
    return VMFClassifier(views=["linear"], **params)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, "table"])
def test_a_row_of_weight_0_is_a_row_left_out_whatever_the_unit(form):
    rng = np.random.default_rng(0)
    rows = tickets(150)[["size", "colour", "body"]] if form == "table" else form(X)
    weights, groups = rng.choice([0, 0.2, 1, 3], 150), np.arange(150) // 3
    y, kept = np.where(weights, Y[:, 0], 2), weights > 0
    given = linear().fit(rows, y, groups, sample_weight=weights * 1e40)
    without = linear().fit(rows[kept], y[kept], groups[kept], sample_weight=weights[kept])
    np.testing.assert_array_equal(given.decision_function(rows), without.decision_function(rows))
    assert given.classes_.tolist() == [0, 1]


def test_a_search_routes_the_weights_to_every_fit():
    X, y = make_classification(400, class_sep=0.3, random_state=0)
    weights = np.where(y, 20, 1)
    with config_context(enable_metadata_routing=True):
        estimator = (
            linear().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        )
        search = GridSearchCV(estimator, {"metric": ["accuracy"]}, cv=2).fit(
            X, y, sample_weight=weights
        )
    assert search.best_score_ > 0.9
    assert search.predict(X).mean() > 0.8


@pytest.mark.parametrize("wrong", [-1, np.nan, np.inf, "heavy"])
def test_wrong_weights_are_refused(wrong):
    with pytest.raises(ValueError, match=r"sample_weight|heavy"):
        linear().fit(X, Y, sample_weight=[wrong] + [1] * 149)


@pytest.mark.parametrize("estimator", [MOSVMClassifier(), VMFClassifier(search="paper")], ids=str)
def test_the_papers_methods_refuse_unequal_weights(estimator):
    with pytest.raises(ValueError, match="count every row once"):
        estimator.fit(X, Y, sample_weight=np.arange(150))


def test_bagging_draws_rows_for_the_method_that_takes_no_weights():
    X, y = load_iris(return_X_y=True)
    assert BaggingClassifier(MOSVMClassifier(), 2, random_state=0).fit(X, y).score(X, y) > 0.9


def test_weights_that_leave_few_rows_a_say_are_warned_of():
    with pytest.warns(UserWarning, match="150 rows teach only as much as 2 rows"):
        linear().fit(X, Y, sample_weight=[1e6, 1e6] + [1] * 148)


def test_fit_checks_the_spec():
    with pytest.raises(ValueError, match="An encoder needs a column of text"):
        VMFClassifier(encoder="no-such-encoder").fit(X, Y)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pa.array,
        lambda rows: tuple(map(frozenset, rows)),
        lambda rows: pd.Series(map(np.array, rows)),
    ],
)
def test_tags_give_the_model_of_their_matrix(form, tmp_path):
    binarizer = MultiLabelBinarizer()
    tagged, plain = linear().fit(X, form(TAGS)), linear().fit(X, binarizer.fit_transform(TAGS))
    assert tagged.classes_.tolist() == binarizer.classes_.tolist()
    np.testing.assert_array_equal(tagged.predict_proba(X), plain.predict_proba(X))
    expected = list(map(list, binarizer.inverse_transform(plain.predict(X))))
    assert tagged.predict(X) == expected == load_model(tagged.save(tmp_path)).predict_labels(X)
    weights = np.arange(150)
    assert tagged.score(X, form(TAGS), weights) == accuracy_score(
        Y, plain.predict(X), sample_weight=weights
    )
    assert tagged.score(X, [[*row, "unseen"] for row in TAGS]) == 0


def test_numbers_as_tags_and_a_single_tag():
    numbered = [set(10 ** np.flatnonzero(row)) for row in Y]
    search = GridSearchCV(linear(), {"metric": ["f1"]}, cv=KFold(2)).fit(X, numbered)
    assert search.classes_.tolist() == [1, 10, 100]
    assert {tag for row in search.predict(X) for tag in row} == {1, 10, 100}
    texts = ["it crashed", "all is well"] * 20
    single = linear().fit(texts, [["bug", "bug"], []] * 20)
    assert single.predict(texts[:2]) == [["bug"], []]


def test_even_rows_of_numbers_stay_a_matrix():
    fitted = linear().fit(X, pd.Series(Y.tolist()))
    assert fitted.predict(X).shape == Y.shape
    assert fitted.score(X, pd.Series(Y.tolist())) == accuracy_score(Y, fitted.predict(X))


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["a"], None], "None at position 1"),
        ([["a"], "b"], "single tag in a list"),
        ([["a"], [1]], "mix names and numbers"),
        ([["a"], [np.nan]], "nan at position 1"),
        ([[], []], "no tag"),
    ],
)
def test_wrong_tags_are_refused(rows, words):
    with pytest.raises(ValueError, match=words):
        linear().fit(X, rows * 75)


def test_a_front_draws_the_papers_plots(tmp_path):
    points, y = spiral(200)
    fitted = MOSVMClassifier(population=12).fit(points, pd.Series(y, name="<arm> & 日本"))
    (front,) = pickle.loads(pickle.dumps(fitted)).fronts_
    assert json.loads(json.dumps(front))["selected"] == front["selected"]
    last = len(front["members"]) - 1
    for picture, words in (
        (front.plot_front(), "<arm> & 日本: the front"),
        (front.plot_errors(), f"Selected: {front['selected']}"),
        (front.plot_regions(), f"Member {front['selected']} (selected)"),
        (front.plot_regions(-1), f"Decision regions of member {last}"),
    ):
        file = picture.save(tmp_path / "plots" / "plot.svg")
        assert words in "".join(ElementTree.parse(file).getroot().itertext())
        assert picture._repr_svg_() == file.read_text(encoding="utf-8")
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        picture.save(tmp_path / "plot.png")
    with pytest.raises(ValueError, match=f"members 0 to {last}"):
        front.plot_regions(last + 1)
    with pytest.raises(ValueError, match="this model has 12 features"):
        MOSVMClassifier(population=4).fit(X, TAGS).fronts_[0].plot_regions()


def test_weights_in_the_place_of_the_groups_are_pointed_out():
    with pytest.warns(UserWarning, match="give them as `sample_weight=`"):
        linear().fit(X, Y, np.linspace(0.5, 2, len(X)))


def test_tags_may_be_a_table_of_one_column():
    assert list(linear().fit(X, pd.DataFrame({"tags": TAGS})).classes_) == list(NAMES)


def test_equally_long_lists_of_numbered_tags_are_refused_with_the_remedy():
    with pytest.raises(ValueError, match="give each as a set"):
        linear().fit(X, [[1, 2], [2, 3], [1, 3]] * 50)
