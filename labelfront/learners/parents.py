"""New thresholds in a hierarchy, where a label is also predicted wherever one under it is."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from labelfront.learners.result import LabelResult
from labelfront.learners.rethreshold import BROUGHT_ALONG, rethreshold
from labelfront.learners.thresholded import is_silent
from labelfront.selection.params import MetricParams, Wish
from labelfront.selection.split import Split
from labelfront_runtime.arrays import Array

_ROUNDING = 1e-6  # in log odds


def with_parents(
    results: Sequence[LabelResult],
    changed: Mapping[int, LabelResult],
    named: Collection[int],
    ancestry: Array,
    params: MetricParams,
    split: Split,
) -> dict[int, LabelResult]:
    """`changed`, where each parent at or above a `named` label still keeps what it has promised.

    `ancestry` has pairs of a label and one of its ancestors, and `params` are the job's.
    """
    changed, (below, above) = dict(changed), ancestry.T
    touched = np.isin(below, list(named)) | np.isin(above, list(named))
    depths = np.bincount(below, minlength=len(results))
    for place in sorted(set(above[touched].tolist()), key=lambda place: (-depths[place], place)):
        parent = changed.get(place) or results[place]
        wish = _standing_wish(parent, params)
        if wish is None or parent.constant:
            continue
        under = [changed.get(each) or results[each] for each in below[above == place].tolist()]
        if wish.probability is not None:
            changed[place] = _warned(parent, under)
            continue
        brought, own = brought_rows(parent, under), _said(parent)
        if not len(np.setdiff1d(brought, own)):
            continue
        precision = np.isin(np.union1d(own, brought), parent.label.positives).mean()
        if place in named or precision < wish.min_precision:
            changed[place] = rethreshold(parent, wish, split, named=True, brought=brought)
    return changed


def brought_rows(parent: LabelResult, under: Iterable[LabelResult]) -> Array:
    """The held-out rows on which the labels under it predict the parent, and its value is known."""
    return np.setdiff1d(np.concatenate(list(map(_said, under))), parent.label.missing)


def _warned(parent: LabelResult, under: Sequence[LabelResult]) -> LabelResult:
    """With a notice for as long as a label under it is predicted from a lower probability."""
    speaking = (each for each in under if not (each.constant or is_silent(each.fit)))
    lower = any(each.calibration[1] < parent.calibration[1] - _ROUNDING for each in speaking)
    notices = [notice for notice in parent.fit.notices if notice != BROUGHT_ALONG]
    return replace(parent, fit=replace(parent.fit, notices=notices + [BROUGHT_ALONG] * lower))


def _standing_wish(result: LabelResult, params: MetricParams) -> Wish | None:
    """The promise or the probability that the label's threshold serves."""
    trained = {"metric": params.metric, "min_precision": params.min_precision}
    asked = result.fit.details.get("wish", trained)
    return Wish(**asked) if asked.get("metric") in (None, "recall_at_precision") else None


def _said(result: LabelResult) -> Array:
    """The held-out rows on which the label is predicted by its own score."""
    if listed := result.fit.shortlist:
        return np.asarray(listed.rows[listed.scores > 0])
    return np.flatnonzero(result.fit.heldout > 0)
