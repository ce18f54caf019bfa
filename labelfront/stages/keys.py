"""The end of the stage `decide`, for data with keys: what each label learns from them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.keys import KeyValues, learn_keys
from labelfront.decisions.rows import HeldOutRows
from labelfront.decisions.table import MODEL
from labelfront.stages.job import StoredJob
from labelfront.stages.outputs import Output
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.errors import Notice
from labelfront_runtime.keys import Key, KeyOffsets
from labelfront_runtime.messages import shown


class _Stored(NamedTuple):
    label: int
    key: int
    offsets: Array  # the model's for each value, or held out for each row of a run
    thresholds: Array
    seen: Array  # for each row of a run, whether another row has its value


def learn(job: StoredJob, run: int) -> None:
    """Store what a run of labels learns, and their held-out offsets for each run of rows."""
    grid, keys = job.record.grid, KeyValues.of(job.record.setting.split)
    labels = grid.labels_of(run)
    learned = learn_keys(job.table, keys, labels.start, job.results[labels])
    thresholds = {f"thresholds.{each.label}": each.thresholds for each in learned}
    offsets = {f"offsets.{each.label}": each.offsets for each in learned}
    which = [(each.label, each.key) for each in learned]
    _output(job, run, "model").write(pack(which, thresholds | offsets))
    seen = {f"seen.{key}": keys[key].seen for key in {each.key for each in learned}}
    for row_run in range(grid.row_runs):
        rows = grid.rows_of(row_run)
        heldout = {f"offsets.{each.label}": each.heldout[rows] for each in learned}
        heldout |= {name: mask[rows] for name, mask in seen.items()}
        _output(job, run, row_run).write(pack(which, thresholds | heldout))


def decisions_of(job: StoredJob) -> Decisions:
    """The model's: those of its table, with the offsets of its keys."""
    setting, learned, keys = job.record.setting, list(_learned(job, "model")), []
    for index, values in enumerate(KeyValues.of(setting.split) if learned else ()):
        if of_key := [each for each in learned if each.key == index]:
            labels = np.array([each.label for each in of_key])
            offsets = np.column_stack([each.offsets for each in of_key])
            thresholds = np.array([each.thresholds[MODEL] for each in of_key])
            kept = ~np.isnan(offsets).all(axis=1)
            column, hashes = setting.keys[index], values.hashes[kept]
            keys.append(Key(column, hashes, labels, offsets[kept], thresholds))
    return replace(job.table.decisions(), keys=tuple(keys))


def with_known_keys(job: StoredJob, run: int, rows: HeldOutRows) -> HeldOutRows | None:
    """A run's rows whose key was seen, with their held-out offsets, or None if no key helps.

    A value with too few rows for an offset was seen too, and so counts in the figures.
    """
    if not (learned := list(_learned(job, run))):
        return None
    folds = job.record.setting.split.heldout_folds.ids[rows.rows]
    keyed = KeyOffsets(*np.full((2, *rows.raw.shape), np.nan, np.float32))
    seen = np.zeros(len(folds), bool)
    for each in learned:
        keyed.offsets[:, each.label] = each.offsets
        keyed.thresholds[:, each.label] = each.thresholds[folds]
        seen |= each.seen
    return replace(rows, keyed=keyed).take(np.flatnonzero(seen))


def key_notices(job: StoredJob) -> dict[Notice, list[str]]:
    """The names of the labels that have learned from each key."""
    labels: dict[Notice, list[str]] = {}
    for label, key, *_ in _learned(job, "model"):
        message = (
            f"The model has learned from the key {shown(job.record.setting.keys[key])}, so give "
            "new rows that column. `validation_known_keys` has the figures for values that "
            "training has seen. `validation` and the other warnings about a label do without the "
            "key, as for a new value."
        )
        notice = Notice(code="learned_key", message=message)
        labels.setdefault(notice, []).append(job.table.names[label])
    return labels


def _learned(job: StoredJob, part: int | str) -> Iterator[_Stored]:
    """What was stored for each label that a key helps. `part` is a run of rows, or "model"."""
    for run in range(job.record.key_runs):
        which, arrays = unpack(_output(job, run, part).read())
        for label, key in which:
            seen = arrays.get(f"seen.{key}", np.zeros(0, bool))
            yield _Stored(
                label, key, arrays[f"offsets.{label}"], arrays[f"thresholds.{label}"], seen
            )


def _output(job: StoredJob, run: int, part: int | str) -> Output:
    return Output(job.scratch, f"keys-{run}-{part}")
