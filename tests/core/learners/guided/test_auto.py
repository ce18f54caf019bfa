import numpy as np
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from tests.core.views.models import checkerboard, trained


def test_it_learns_what_no_line_can_as_well_as_libsvm(tmp_path):
    X, y = checkerboard(2800)
    model, [result] = trained(tmp_path, X[:800], y[:800], method="auto")
    reached = f1_score(y[800:], model.predict(X[800:]))
    oracle = SVC(C=10, gamma=10).fit(X[:800], y[:800])
    assert list(result.fit.details["views"]) == ["linear", "additive", "trees", "kernel"]
    assert reached > f1_score(y[800:], oracle.predict(X[800:])) - 0.02
    heldout = result.fit.heldout.scores > np.median(result.fit.thresholds)
    assert abs(f1_score(y[:800], heldout) - reached) < 0.04


def test_on_a_table_it_gives_the_default_model(tmp_path):
    X, y = checkerboard(200)
    default, auto = (
        trained(tmp_path, X, y, method=method)[0].decision_function(X)
        for method in ("vmf-eda", "auto")
    )
    np.testing.assert_array_equal(default, auto)
