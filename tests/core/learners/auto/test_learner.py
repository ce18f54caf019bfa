import numpy as np
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from labelfront.learners.auto.learner import AutoLearner
from labelfront.learners.auto.params import AutoParams
from labelfront.stages.local import in_memory
from tests.core.views.models import checkerboard, texts, trained


def test_it_learns_what_no_line_can_as_well_as_libsvm(tmp_path):
    X, y = checkerboard(2800)
    model, [result] = trained(tmp_path, X[:800], y[:800], method="auto")
    reached = f1_score(y[800:], model.predict(X[800:]))
    oracle = SVC(C=10, gamma=10).fit(X[:800], y[:800])
    assert list(result.fit.details["views"]) == ["linear", "additive", "trees", "kernel"]
    assert reached > f1_score(y[800:], oracle.predict(X[800:])) - 0.02
    heldout = result.fit.heldout.scores > np.median(result.fit.thresholds)
    assert abs(f1_score(y[:800], heldout) - reached) < 0.04


def test_text_gets_no_kernel_and_a_notice(tmp_path):
    learner = AutoLearner(AutoParams())
    _, data = in_memory(texts(tmp_path, 150)[0], learner)
    assert data.layout.views == ("linear", "characters")
    assert [notice.code for notice in learner.notices(data)] == ["kernels_left_out"]
