"""Made-up rows, on their way through the counts that metrics are taken from."""

import numpy as np
from scipy import sparse

from labelfront.decisions import rows as held_out
from labelfront.learners import columns
from labelfront.reports import predictions, validation
from labelfront.reports.evaluation import Evaluation
from labelfront.stages import finish, grid
from labelfront_runtime import model
from labelfront_runtime.decisions import Decisions


def evaluated(truth, scores, calibration=None, weights=None, groups=()):
    """In two parts, one of which is stored and read again."""
    count, labels = truth.shape
    calibration = np.ones((labels, 2)) if calibration is None else calibration
    weights = np.ones(labels) if weights is None else weights
    scored = ~np.isnan(scores).all(axis=1)
    truth = sparse.csr_array(truth, dtype=np.int8)
    rows = held_out.HeldOutRows(np.arange(count), truth, scores, scored, np.zeros(count, bool))
    decisions = Decisions(calibration, np.zeros(labels, np.float32))
    first, rest = (
        validation.judge(rows.take(part), decisions, np.array(groups, int), weights)
        for part in np.split(np.flatnonzero(scored), [15])
    )
    return Evaluation.merged([Evaluation.from_bytes(first.to_bytes()), rest])


def in_pieces(monkeypatch):
    """Have a small job take the way of a large one."""
    monkeypatch.setattr(finish, "SMALL_SCORES", 0)
    monkeypatch.setattr(grid, "TASK_SCORES", 1000)
    monkeypatch.setattr(grid, "TASK_LABELS", 4)
    monkeypatch.setattr(columns, "BATCH_LABELS", 3)
    monkeypatch.setattr(grid, "MANY_TASKS", 3)
    monkeypatch.setattr(held_out, "CHUNK_SCORES", 300)
    monkeypatch.setattr(validation, "GROUP_SCORES", 400)
    monkeypatch.setattr(predictions, "RUN_SCORES", 9000)
    monkeypatch.setattr(predictions, "RUN_ROWS", 30)
    monkeypatch.setattr(model, "CHUNK_SCORES", 6000)
