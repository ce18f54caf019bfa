"""A new table, whose thresholds serve the targets that a user asks for. Nothing is trained."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.decisions.rule import needs_threshold
from labelfront.decisions.table import MODEL, Table
from labelfront.decisions.thresholds import (
    for_metric,
    for_probability,
    settled,
    shortfall,
    with_implied,
)
from labelfront.learners.opposites import mirrored
from labelfront.learners.result import LabelResult
from labelfront.selection.bands import Evidence, of_label, of_names
from labelfront.selection.params import Target
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import nearest, shown

OTHERS = "*"
_NONE_CAN = "No label can meet the target for '*'."


class TargetUnmet(InputError):
    """The label cannot take the threshold that was asked for."""

    @classmethod
    def of(cls, label: str, target: Target, reason: str) -> "TargetUnmet":
        return cls("wish_unmet", f"{shown(label)} cannot be given {target}: {reason}.")


def with_targets(
    table: Table, results: Sequence[LabelResult], targets: Mapping[str, Target]
) -> Table:
    """`targets` go by label, and `OTHERS` names the rest.

    A named label's target must be met. That of `OTHERS` must be met by some label. A new threshold
    lifts the ban of a label that is named, and of no other.
    """
    table, asked = table.copy(), dict(targets)
    others = asked.pop(OTHERS, None)
    named = dict(zip(indices_of(table, list(asked)), asked.values(), strict=True))
    rest = np.delete(np.arange(len(table)), list(named))
    table.banned[list(named)] = [bool(target.never) for target in named.values()]
    if others and others.never is not None:
        table.banned[rest], others = others.never, None
    moved = {label: target for label, target in named.items() if target.never is None}
    if len(moved) == 1 and not others:
        release_opposite(table, *moved)
    for label, target in moved.items():
        _insist(table, label, results[label], target)
    if others and len(rest):
        _give_others(table, rest, results, others)
    return _reconciled(table, results, list(moved))


def with_results(table: Table, results: Sequence[LabelResult], labels: Sequence[int]) -> Table:
    """For labels that have another scorer now: those that had a target get it again."""
    table = table.copy()
    for label in labels:
        if target := table.targets[label]:
            _give(table, label, results[label], target)
    return _reconciled(table, results, labels)


def indices_of(table: Table, names: Sequence[str]) -> list[int]:
    return indices_among(table.names.tolist(), names)


def indices_among(known: list[str], names: Sequence[str]) -> list[int]:
    wanted = set(names)
    indices = {name: index for index, name in enumerate(known) if name in wanted}
    for name in names:
        if name not in indices:
            message = f"The job has no label {shown(name)}.{nearest(name, known)}"
            raise InputError("unknown_label", message)
    return [indices[name] for name in names]


def release_opposite(table: Table, label: int) -> None:
    """A target for one of two opposite classes moves the threshold that they share.

    Only where each has a threshold of its own does the other class keep its target.
    """
    if table.opposite.any() and not all(map(needs_threshold, table.targets)):
        table.targets[1 - label] = None


def implied_rows(table: Table, results: Sequence[LabelResult], label: int) -> Array:
    """The held-out rows on which a descendant is predicted, and so the label too."""
    rows = [table.passes(each, results[each]) for each in table.setting.descendants(label)]
    return np.unique(np.concatenate([np.zeros(0, np.int64), *rows]))


def _insist(table: Table, label: int, result: LabelResult, target: Target) -> None:
    _give(table, label, result, target)
    if np.isinf(table.thresholds[label, MODEL]):
        reason = shortfall(result, target.min_precision, table.setting.split)
        raise TargetUnmet.of(result.name, target, reason)


def _give(
    table: Table, label: int, result: LabelResult, target: Target, implied: Array | None = None
) -> None:
    """Set the label's thresholds, which a promise that it cannot keep makes infinite."""
    split, heldout = table.setting.split, result.fit.heldout
    if reason := _obstacle(table, label):
        raise TargetUnmet.of(result.name, target, reason)
    if target.probability is not None:
        thresholds = settled(for_probability(table.calibration[label], target.probability), split)
    else:
        if implied is not None:
            heldout = with_implied(result.label, heldout, implied)
        if not (target.is_promise or result.label.truth(heldout.rows).any()):
            raise TargetUnmet.of(result.name, target, "its held-out scores have no positive")
        thresholds, table.signal[label] = for_metric(result.label, heldout, split, target.params)
        # A fold that may see no other keeps the threshold that it had.
        folds = split.heldout_folds.take(heldout.rows)
        alone = (folds.sees @ np.bincount(folds.ids, minlength=folds.count) == 0) & (
            np.isfinite(thresholds) & np.isfinite(table.thresholds[label])
        )
        thresholds[alone] = table.thresholds[label, alone]
    table.thresholds[label], table.targets[label] = thresholds, target
    table.target_skipped[label] = False


def _obstacle(table: Table, label: int) -> str | None:
    if table.constant[label]:
        return "all its training rows are of one class"
    if not table.held_out[label]:
        return "it has no held-out scores"
    if table.calibration[label, MODEL, 0] <= 0:
        return "its model gives every row the same score"
    return None


def _give_others(
    table: Table, labels: Array, results: Sequence[LabelResult], target: Target
) -> None:
    """Labels that cannot take the target keep their thresholds."""
    slopes, evidence = table.calibration[labels, MODEL, 0], table.setting.evidence
    able = labels[~table.constant[labels] & (table.held_out[labels] > 0) & (slopes > 0)]
    table.target_skipped[labels] = ~table.constant[labels]
    if not len(able) or not (target.probability or evidence):
        _give_each(table, labels, results, target)
        return
    if target.probability is not None:
        thresholds = for_probability(table.calibration[able], target.probability)
    elif evidence:
        thresholds = _by_band(table, able, evidence, target)
    if np.isinf(thresholds[:, MODEL]).all():
        reason = f"The held-out rows of no band of like labels assure {target}."
        raise TargetUnmet("wish_unmet", f"{_NONE_CAN} {reason}")
    table.thresholds[able] = settled(thresholds, table.setting.split)
    table.target_skipped[able] = False
    table.targets[able] = np.fromiter([target], object)


def _by_band(table: Table, labels: Array, evidence: Evidence, target: Target) -> Array:
    """Most of very many labels are too rare for a threshold of their own, as in training."""
    bands = evidence.bands(target.params, table.setting.split)
    counts = np.c_[table.positives[labels], table.held_out_positives[labels]]
    distinct, inverse = np.unique(counts[:, 0] << 32 | counts[:, 1], return_inverse=True)
    thresholds = [of_label(bands, *divmod(each, 2**32))[2] for each in distinct.tolist()]
    # A label that has a sigmoid of its own is cut at the same log odds as its band.
    slopes, intercepts = table.sigmoids[labels, MODEL].T
    origins = (bands.intercepts.take(counts[:, 0], mode="clip") - intercepts) / slopes
    factors = bands.slopes.take(counts[:, 0], mode="clip") / slopes
    cuts: Array = factors[:, None] * np.array(thresholds)[inverse] + origins[:, None]
    by_name = counts[:, 0] == 0
    cuts[by_name] = of_names(bands, target.params, slopes[by_name])[:, None]
    return cuts


def _give_each(table: Table, labels: Array, results: Sequence[LabelResult], target: Target) -> None:
    chosen, met = set(labels.tolist()), False
    for label, result in enumerate(results):
        checkpoint()
        if label in chosen:
            with suppress(TargetUnmet):
                _give(table, label, result, target)
                met = met or np.isfinite(table.thresholds[label, MODEL])
    if not met:  # The label with the most positives tells best why.
        most = int(labels[table.positives[labels].argmax()])
        try:
            _insist(table, most, results[most], target)
        except TargetUnmet as error:
            raise TargetUnmet(error.code, f"{_NONE_CAN} {error}") from None


def _reconciled(table: Table, results: Sequence[LabelResult], changed: Sequence[int]) -> Table:
    """The table, in which the labels that depend on the changed ones follow them."""
    if table.shares_threshold and table.opposite.any():
        table.thresholds[1 - table.leader] = mirrored(table.thresholds[table.leader])
    below, above = table.setting.ancestors.T
    parents = set(above[np.isin(below, changed) | np.isin(above, changed)].tolist())
    depths = np.bincount(below, minlength=len(table))
    for parent in sorted(parents, key=lambda label: (-depths[label], label)):
        _keep_promise(table, results, parent, again=parent in changed)
    return table


def _keep_promise(
    table: Table, results: Sequence[LabelResult], parent: int, *, again: bool
) -> None:
    """A parent's promise counts the rows on which a descendant is predicted."""
    asked = table.targets[parent] or table.setting.params
    if asked.metric != "recall_at_precision" or table.constant[parent]:
        return
    promise, result = (
        Target(metric=asked.metric, min_precision=asked.min_precision),
        results[parent],
    )
    implied = np.setdiff1d(implied_rows(table, results, parent), result.label.missing)
    passed = table.passes(parent, result)
    if not len(np.setdiff1d(implied, passed)):
        return
    rows = np.union1d(passed, implied)
    precision = np.average(result.label.truth(rows), weights=table.setting.split.weights_of(rows))
    if again or precision < promise.min_precision:
        _give(table, parent, result, promise, implied)
        if np.isinf(table.thresholds[parent, MODEL]):
            reason = (
                "the labels under it are predicted on too many rows where it is wrong; give them "
                "that precision too, or give it another target"
            )
            raise TargetUnmet.of(result.name, promise, reason)
