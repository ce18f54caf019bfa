"""Made-up rows, on their way through the counts that metrics are taken from."""

import numpy as np
from scipy import sparse

from labelfront.reports import heldout, predictions, validation
from labelfront.reports.decisions import CrossFitted
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.heldout import HeldOut
from labelfront.stages import gather, publish
from labelfront_runtime import model
from labelfront_runtime.decisions import Decisions


def evaluated(truth, scores, calibration=None, weights=None, groups=()):
    """In two parts, one of which is stored and read again."""
    count, labels = truth.shape
    calibration = np.ones((labels, 2)) if calibration is None else calibration
    weights = np.ones(labels) if weights is None else weights
    scored = ~np.isnan(scores).all(axis=1)
    truth = sparse.csr_array(truth, dtype=np.int8)
    rows = HeldOut(np.arange(count), truth, scores, scored, np.zeros(count, bool))
    fitted = CrossFitted([Decisions(calibration)])
    first, rest = (
        validation.evaluate(rows.take(part), fitted, np.array(groups, int), weights)
        for part in (slice(15), slice(15, None))
    )
    return Evaluation.merged([Evaluation.from_bytes(first.to_bytes()), rest])


def in_pieces(monkeypatch):
    """Have a small job take the way of a large one."""
    monkeypatch.setattr(publish, "SMALL_SCORES", 0)
    monkeypatch.setattr(gather, "TASK_SCORES", 1000)
    monkeypatch.setattr(gather, "TASK_LABELS", 4)
    monkeypatch.setattr(gather, "MANY_TASKS", 3)
    monkeypatch.setattr(heldout, "CHUNK_SCORES", 300)
    monkeypatch.setattr(validation, "GROUP_SCORES", 400)
    monkeypatch.setattr(predictions, "RUN_SCORES", 9000)
    monkeypatch.setattr(predictions, "RUN_ROWS", 30)
    monkeypatch.setattr(model, "CHUNK_SCORES", 6000)
