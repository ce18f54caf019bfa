import numpy as np
import pandas as pd

from labelfront import VMFClassifier
from labelfront.selection.signal import has_signal
from labelfront.splits.folds import Folds
from tests.core.splits.test_related import moments, sentences


def test_copies_are_no_further_evidence_of_a_signal():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100), 8)
    folds = Folds((groups % 5).astype(np.int8), 5, groups=groups)

    def share_with_signal(lift):
        labels = rng.random((100, 100)) < 0.3
        scores = rng.normal(lift * labels)
        pairs = zip(scores[:, None, groups], labels[:, groups].astype(np.int8), strict=True)
        return np.mean([has_signal(each, y, folds)[-1] for each, y in pairs])

    assert share_with_signal(0) <= 0.03
    assert share_with_signal(1.5) >= 0.95


def test_a_search_among_directions_of_noise_validates_at_chance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"text": sentences(120, 14), "received": moments()[:120]})
    Y = (rng.random((120, 40)) < 0.2).astype(int)
    fitted = VMFClassifier(views=["linear", "additive", "kernel", "characters"]).fit(X, Y)
    assert np.mean([each["f1"] for each in fitted.validation_]) < 0.225
