"""The table of a job's decisions, from which its model, its figures and its pages all follow."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.calibration import sigmoids
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.rule import Rule
from labelfront.decisions.setting import Setting
from labelfront.decisions.thresholds import as_trained
from labelfront.learners.columns import ResultColumns
from labelfront.learners.mosvm.members import is_reselected
from labelfront.learners.opposites import OPPOSITE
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
    target_skipped: Array  # whether it could not take the last target that was given to '*'
    banned: Array  # whether it is never predicted. It keeps its threshold, for when that is lifted
    thresholds: Array  # float32, on the raw scores. Infinite where nothing is to be predicted
    sigmoids: Array  # labels × columns × (slope, intercept), before any temperature
    offsets: Array  # to the log probabilities of classes
    floors: Array  # float32: the raw score of a row in which the label sees nothing
    members: dict[str, int] = field(default_factory=dict)  # of fronts, as the user chose them
    temperature: Sequence[Sequence[float]] = ((1.0, 0.0),)  # each column's scale and shift

    @classmethod
    def of(cls, results: ResultColumns, setting: Setting) -> Self:
        """The labels as training left them."""
        count, split, truth = len(results), setting.split, results.truth
        found = np.diff(np.searchsorted(np.flatnonzero(truth.values), truth.starts))
        has_front, reselected = results.has_detail("front"), np.zeros(count, bool)
        for index in np.flatnonzero(has_front).tolist():
            reselected[index] = is_reselected(results.labels[index].fit())
        thresholds, signal = as_trained(results, split, setting.params)
        # Only a result of format 2 has a wish.
        targets = _objects((wish := d.get("wish")) and Target(**wish) for d, _ in results.remarks)
        return cls(
            setting,
            _objects(results.cells("name")),
            results.positives.lengths,
            results.negatives,
            results.listed.lengths + results.unlisted,
            found + results.column("unlisted_positives"),
            results.has_detail(OPPOSITE),
            has_front,
            reselected,
            signal,
            targets[results.remark_indices],
            np.zeros(count, bool),
            np.zeros(count, bool),
            thresholds,
            sigmoids(results, split, by_fold=setting.calibrates_folds),
            np.zeros((count, 1)),
            results.floors,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        return replace(parts[0], **arrays)  # type: ignore[arg-type]

    def copy(self) -> Self:
        """One whose arrays may be changed, until it is asked for its `decisions`."""
        return self.joined([self])

    def with_rows(self, labels: Sequence[int], other: Self) -> Self:
        """A copy in which these labels have the other table's rows, but for targets and bans."""
        table = self.copy()
        for name in set(_COLUMNS) - {"targets", "banned"}:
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
        return Rule.of(self.setting, self.targets, self.shares_threshold, self.banned)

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
        made: dict[int, Decisions] = vars(self).setdefault("_made", {})
        if fold not in made:
            made[fold] = self._decisions(fold)
        return made[fold]

    def _decisions(self, fold: int) -> Decisions:
        setting, rule = self.setting, self.rule
        return Decisions(
            _column(self.calibration, fold),
            _column(self.thresholds, fold),
            exclusive=setting.exclusive,
            complete=setting.complete,
            abstains=rule.abstains,
            offsets=_column(self.offsets, fold) + rule.precedence if setting.exclusive else None,
            exempt=rule.exempt,
            ancestors=setting.ancestors,
            least_probabilities=self.least_probabilities,
            banned=self.banned if self.banned.any() else None,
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
        """Rare labels have few different rows between them, each of which is stored once."""
        firsts, numbers = _distinct({"id": np.fromiter(map(id, self.targets), np.intp, len(self))})
        targets = [target and target.asked for target in self.targets[firsts]]
        shared = {name: getattr(self, name) for name in _COLUMNS if name not in _UNSHARED}
        shared["targets"] = numbers
        firsts, rows = _distinct(shared)
        arrays = {name: column[firsts] for name, column in shared.items()}
        document = {"names": pack(self.names.tolist(), {}), "targets": targets}
        document |= {name: getattr(self, name) for name in _OF_ALL}
        return pack(document, arrays | {"rows": rows, "floors": self.floors})

    @classmethod
    def from_bytes(cls, content: bytes, setting: Setting) -> Self:
        document, arrays = unpack(content)
        targets = _objects(each and Target(**each) for each in document["targets"])
        arrays["targets"] = targets[arrays["targets"]]
        rows, floors = arrays.pop("rows").astype(np.intp), arrays.pop("floors")
        values: dict[str, Any] = {name: each.take(rows, axis=0) for name, each in arrays.items()}
        values |= {name: document[name] for name in _OF_ALL}
        return cls(setting, _objects(unpack(document["names"])[0]), floors=floors, **values)

    @staticmethod
    def members_in(content: bytes) -> dict[str, int]:
        """Those of a stored table, of which nothing else is unpacked."""
        return dict(unpack(content)[0]["members"])


_OF_ALL = ("members", "temperature")
_COLUMNS = [each.name for each in fields(Table) if each.name not in ("setting", *_OF_ALL)]
_UNSHARED = ("names", "floors")


def _distinct(columns: dict[str, Array]) -> tuple[Array, Array]:
    """The first of each set of equal rows, and each row's index among those."""
    kind = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in columns.items()])
    rows = np.rec.fromarrays(list(columns.values()), kind)
    buffers = [None, pa.py_buffer(np.asarray(rows).view(np.uint8))]
    cells = pa.Array.from_buffers(pa.binary(kind.itemsize), len(rows), buffers)
    indices = cells.dictionary_encode().indices.to_numpy()
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(indices), prepend=-1))
    return firsts, indices.astype(np.min_scalar_type(len(firsts)))


def _objects(cells: Iterable[object]) -> Array:
    return np.fromiter(cells, object)


def _column(array: Array, fold: int) -> Array:
    return np.ascontiguousarray(array[:, fold % array.shape[1]])
