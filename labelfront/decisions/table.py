"""The table of a job's decisions, from which its model, its figures and its pages all follow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.calibration import sigmoids
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.rule import Rule
from labelfront.decisions.setting import Setting
from labelfront.decisions.thresholds import as_trained
from labelfront.learners.mosvm.members import is_reselected
from labelfront.learners.opposites import is_opposite
from labelfront.learners.result import LabelResult
from labelfront.selection.params import Target
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions

MODEL = -1  # the last column of a label's thresholds, sigmoids and offsets


@dataclass(frozen=True)
class Table:
    """Every array has a row for each label.

    Thresholds, sigmoids and offsets have a column for each fold, fitted without that fold's rows,
    and last the model's. Where the folds share the model's, there is only that column.
    """

    setting: Setting
    names: Array  # of strings
    positives: Array  # training rows
    negatives: Array
    held_out: Array  # held-out rows with a known value
    held_out_positives: Array
    opposite: Array  # whether the label's raw score is minus the other label's
    has_front: Array
    reselected: Array  # whether the user chose the member of its front
    signal: Array  # whether its held-out scores are any better than chance
    targets: Array  # what its threshold serves: a `Target`, or None for the job's metric
    kept: Array  # whether it could not take the last target that all other labels were given
    thresholds: Array  # float32, on the raw scores. Infinite where nothing is to be predicted
    sigmoids: Array  # labels × columns × (slope, intercept), before any temperature
    offsets: Array  # to the log probabilities of classes
    members: dict[str, int] = field(default_factory=dict)  # of fronts, as the user chose them
    temperature: Sequence[Sequence[float]] = ((1.0, 0.0),)  # each column's scale and shift

    @staticmethod
    def row(result: LabelResult, setting: Setting) -> tuple[object, ...]:
        """A label's cells as training left it, for `of_rows`."""
        label, fit, heldout = result.label, result.fit, result.fit.heldout
        y = label.truth(heldout.rows)
        thresholds, signal = as_trained(result, setting.split, setting.params)
        target = fit.details.get("wish")  # Only a result of format 2 has one.
        return (
            label.name,
            len(label.positives),
            label.negatives,
            len(y) + heldout.unlisted_negatives + heldout.unlisted_positives,
            np.count_nonzero(y) + heldout.unlisted_positives,
            is_opposite(result),
            "front" in fit.details,
            is_reselected(fit),
            signal,
            target and Target(**target),
            False,
            thresholds,
            sigmoids(result, y, setting.split.heldout_folds if setting.calibrates_folds else None),
            (0.0,),
        )

    @classmethod
    def of_rows(cls, setting: Setting, rows: Sequence[tuple[object, ...]]) -> Self:
        columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
        arrays = {name: (_objects if name in _OBJECTS else np.array)(c) for name, c in columns}
        return cls(setting, **arrays)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        return replace(parts[0], **arrays)  # type: ignore[arg-type]

    def copy(self) -> Self:
        """One whose arrays may be changed, until it is asked for its `decisions`."""
        return self.joined([self])

    def with_rows(self, labels: Sequence[int], other: Self) -> Self:
        """A copy in which these labels have the other table's rows. They keep their targets."""
        table = self.copy()
        for name in set(_COLUMNS) - {"targets"}:
            getattr(table, name)[labels] = getattr(other, name)[labels]
        return table

    def __len__(self) -> int:
        return len(self.names)

    @property
    def constant(self) -> Array:
        """A label that is suggested by its name has no positives either, but it has a slope."""
        one_class = (self.positives == 0) | (self.negatives == 0)
        return np.asarray(one_class & (self.sigmoids[:, MODEL, 0] == 0))

    @cached_property
    def calibration(self) -> Array:
        """The sigmoids that give the probabilities."""
        scales, shifts = np.transpose(self.temperature)
        return np.asarray(self.sigmoids * scales[:, None] + np.outer(shifts, [0, 1]))

    @cached_property
    def rule(self) -> Rule:
        return Rule.of(self.setting, self.targets, self.shares_threshold)

    @property
    def scales_probabilities(self) -> bool:
        """Whether a label's probability depends on the other labels' scores.

        The probabilities of two opposite classes sum to 1 as they are.
        """
        return self.setting.exclusive and self.setting.complete and not self.opposite.any()

    @cached_property
    def least_probabilities(self) -> Array | None:
        """The targets that no threshold on a raw score can serve, with 0 for the other labels."""
        if not self.scales_probabilities:
            return None
        least = np.array([(target and target.probability) or 0.0 for target in self.targets])
        return least if least.any() else None

    @property
    def shares_threshold(self) -> bool:
        """Whether the labels are two classes between which one threshold decides.

        So it is where just one of them has a target, and where a front lists the threshold.
        """
        if len(self) != 2 or not self.setting.exclusive:
            return False
        targets = sum(target is not None for target in self.targets)
        return targets == 1 or (not targets and bool(self.opposite.any() and self.has_front.any()))

    @property
    def leader(self) -> int:
        """The class that sets the threshold which two opposite classes share."""
        targeted = [target is not None for target in self.targets]
        return int(np.argmax(targeted if any(targeted) else ~self.opposite))

    def decisions(self, fold: int = MODEL) -> Decisions:
        """The model's, or those by which a fold's held-out rows are judged."""
        setting, rule = self.setting, self.rule
        offsets = _column(self.offsets, fold) + rule.precedence
        return Decisions(
            _column(self.calibration, fold),
            _column(self.thresholds, fold),
            exclusive=setting.exclusive,
            complete=setting.complete,
            abstains=rule.abstains,
            offsets=offsets if setting.exclusive else None,
            exempt=rule.exempt,
            ancestors=setting.ancestors,
            least_probabilities=self.least_probabilities,
        )

    def by_fold(self, rows: HeldOutRows) -> Iterator[tuple[Array, Decisions]]:
        """The indices of the scored rows in each fold, and the decisions that judge them."""
        folds = self.setting.split.heldout_folds.ids[rows.rows]
        for fold in np.unique(folds[rows.scored]).tolist():
            yield np.flatnonzero(rows.scored & (folds == fold)), self.decisions(fold)

    def passes(self, label: int, result: LabelResult) -> Array:
        """The held-out rows on which the label's raw score passes its fold's threshold."""
        rows, scores = result.fit.heldout.rows, result.fit.heldout.scores
        folds = self.setting.split.heldout_folds.ids[rows]
        return np.asarray(rows[scores > self.thresholds[label, folds]])

    def to_bytes(self) -> bytes:
        distinct = {id(target): target for target in self.targets.tolist()}
        numbers = {key: number for number, key in enumerate(distinct)}
        arrays = {name: getattr(self, name) for name in _COLUMNS if name not in _OBJECTS}
        arrays["targets"] = np.array([numbers[id(each)] for each in self.targets], np.int32)
        targets = [target and target.asked for target in distinct.values()]
        document = {"names": self.names.tolist(), "targets": targets}
        return pack(document | {name: getattr(self, name) for name in _OF_ALL}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes, setting: Setting) -> Self:
        document, arrays = unpack(content)
        targets = _objects(each and Target(**each) for each in document["targets"])
        arrays["targets"] = targets[arrays["targets"]]
        arrays["names"] = _objects(document["names"])
        values: dict[str, Any] = arrays | {name: document[name] for name in _OF_ALL}
        return cls(setting, **values)


_OF_ALL = ("members", "temperature")
_COLUMNS = [each.name for each in fields(Table) if each.name not in ("setting", *_OF_ALL)]
_OBJECTS = ("names", "targets")


def _objects(cells: Iterable[object]) -> Array:
    return np.fromiter(cells, object)


def _column(array: Array, fold: int) -> Array:
    return np.ascontiguousarray(array[:, fold % array.shape[1]])
