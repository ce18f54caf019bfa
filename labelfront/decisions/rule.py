"""Which classes compete for a row, and in what order, given what their thresholds serve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelfront.decisions.setting import Setting
from labelfront.selection.params import MetricParams, Target
from labelfront_runtime.arrays import Array

_PRECEDENCE = 30.0  # an offset above any difference in log probability that counts


@dataclass(frozen=True)
class Rule:
    abstains: bool = False  # A class competes only above its threshold,
    exempt: Array | None = None  # except these. Without any, a row may get no class.
    precedence: Array | float = 0.0  # Of the classes that compete, one with a higher value wins.

    @classmethod
    def of(cls, setting: Setting, targets: Array, shares_threshold: bool, banned: Array) -> "Rule":
        if not setting.exclusive:
            return cls()
        asked: Sequence[Target | MetricParams] = [each or setting.params for each in targets]
        exempt = np.array([not needs_threshold(each) for each in asked])
        if shares_threshold:
            # Beside a banned class, the other takes every row, unless it has a threshold to keep.
            return cls(abstains=not (setting.complete and banned.any() and exempt[~banned].all()))
        if setting.complete and exempt.all():
            return cls()
        # A few classes would be flooded with all the rows that the others turn down.
        take_the_rest = setting.complete and exempt.sum() >= max(len(asked) / 2, 2)
        turns = [_turn(each, metrics_last=take_the_rest) for each in asked]
        precedence = _PRECEDENCE * np.unique(turns, return_inverse=True)[1]
        return cls(True, exempt if take_the_rest else None, precedence)

    @property
    def fits_offsets(self) -> bool:
        """Whether some classes compete for every row, so that their offsets decide."""
        return not self.abstains or self.exempt is not None


def needs_threshold(asked: Target | MetricParams | None) -> bool:
    """A probability and a promise do. An offset serves any other metric."""
    return asked is not None and asked.metric in (None, "recall_at_precision")


def _turn(asked: Target | MetricParams, *, metrics_last: bool) -> float:
    """Of the classes that pass their thresholds, the one with the highest turn gets the row.

    A low probability asks for rows that a likelier class would take. A promise loses nothing by
    giving rows up, so it yields to any class that does not compete for every row.
    """
    if isinstance(asked, Target) and asked.probability is not None:
        return 3 - asked.probability
    return float((asked.metric == "recall_at_precision") == metrics_last)
