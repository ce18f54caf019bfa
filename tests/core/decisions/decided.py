"""Labels as a table of decisions has them, in the terms that tests compare."""

from dataclasses import dataclass, replace

import numpy as np

from labelfront.decisions.notices import notices
from labelfront.decisions.setting import Setting
from labelfront.decisions.table import Table
from labelfront.decisions.targets import with_targets
from labelfront.learners.base import Label, Predictor
from labelfront.learners.columns import ResultColumns
from labelfront.learners.result import LabelResult
from labelfront.selection.confusion import Confusion
from labelfront.selection.params import MetricParams


@dataclass(frozen=True)
class Decided:
    """One label of a table."""

    result: LabelResult
    table: Table
    index: int = 0

    def __getattr__(self, name):
        return getattr(self.result.fit, name)

    @property
    def threshold(self):
        return float(self.table.thresholds[self.index, -1])

    @property
    def calibration(self):
        return tuple(self.table.calibration[self.index, -1])

    @property
    def predictor(self):
        """One whose scores are above 0 where the label is predicted."""
        raw = self.result.fit.predictor
        if np.isinf(self.threshold):
            return Predictor(np.array([-1.0]))
        return replace(raw, bias=raw.bias - self.threshold)

    @property
    def heldout(self):
        """Each row's held-out score less its fold's threshold, or NaN."""
        heldout, scores = self.result.fit.heldout, np.full(self.result.label.rows, np.nan, "f")
        folds = self.table.setting.split.heldout_folds.ids[heldout.rows]
        margins = heldout.scores - self.table.thresholds[self.index, folds]
        scores[heldout.rows] = np.where(np.isinf(margins), -1, margins)
        return scores

    @property
    def notices(self):
        decided = [each for each, labels in notices(self.table).items() if self.index in labels]
        return [*self.result.fit.notices, *decided]

    @property
    def codes(self):
        return [notice.code for notice in self.notices]

    def confusion(self):
        heldout, y, scores = self.result.fit.heldout, self.result.label.y, self.heldout
        tp, fp, fn, tn = (
            int(np.count_nonzero(said & (y == truth)))
            for said in (scores > 0, scores <= 0)
            for truth in (1, 0)
        )
        return Confusion(tp, fp, fn + heldout.unlisted_positives, tn + heldout.unlisted_negatives)


def decide_all(results, split, evidence=None):
    setting = Setting(MetricParams(), split, False, True, np.zeros((0, 2), np.int32), evidence)
    table = Table.of(ResultColumns([result.packed() for result in results]), setting)
    return [Decided(result, table, index) for index, result in enumerate(results)]


def decide(fit, y, split):
    return decide_all([LabelResult(Label.of("a", y), fit)], split)[0]


def retargeted(labels, targets):
    """All labels of a table, under these targets by name. The new table has been stored."""
    results, table = [label.result for label in labels], labels[0].table
    table = Table.from_bytes(with_targets(table, results, targets).to_bytes(), table.setting)
    return [replace(label, table=table) for label in labels]
