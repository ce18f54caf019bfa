"""Whether two jobs differ on the same rows by more than chance would make them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront.reports.evaluation import DUPLICATES, FN, MISSING, TP, UNSEEN, Evaluation
from labelfront.reports.intervals import Estimates, difference
from labelfront.reports.metrics import HEADLINES, LABEL_HEADLINES, f1_estimates, headline_estimates
from labelfront.reports.summaries import containing
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError

_ROUNDING = 1e-9
_MOST_NAMED = 1000  # of the labels that only one job has


class SharedLabels:
    """The labels that two jobs both have, in the first job's order."""

    def __init__(self, first: Any, second: Any, titles: Sequence[Any] = ()) -> None:
        """The jobs' names and titles, as Arrow arrays. The second job's title comes first."""
        first, second = (pa.array(names, pa.large_string()) for names in (first, second))
        in_second = np.arange(len(first))
        if not first.equals(second):
            in_second = pc.index_in(first, second).fill_null(-1).to_numpy()
        in_first = np.flatnonzero(in_second >= 0)
        self.indices = np.column_stack([in_first, in_second[in_first]])  # in each job
        self.names = first.take(in_first)
        not_in_first = np.delete(np.arange(len(second)), self.indices[:, 1])
        others = np.flatnonzero(in_second < 0), not_in_first
        self.unshared: dict[str, Any] = {
            "only_first": first.take(others[0][:_MOST_NAMED]).to_pylist(),
            "only_second": second.take(others[1][:_MOST_NAMED]).to_pylist(),
            "only_counts": tuple(map(len, others)),
        }
        given = [each.take(at) for each, at in zip(titles, self.indices.T, strict=False)]
        self._titles = pc.coalesce(*given[::-1], pa.nulls(len(in_first), pa.large_string()))

    def listed(self, f1: Array, real: Array | None, search: str) -> Array:
        """The labels whose name or title contains `search`, in upper or lower case.

        Real differences come first, then the others by size, and last the labels that were not
        measured. `f1` has a pair for each.
        """
        size = np.abs(f1[:, 1] - f1[:, 0])
        order = np.lexsort([-size] if real is None else [-size, ~real])
        return np.asarray(order[containing(search, self.names, self._titles)[order]])

    def entry(self, label: int) -> dict[str, Any]:
        name, indices = self.names[label].as_py(), tuple(self.indices[label].tolist())
        return {"name": name, "title": self._titles[label].as_py(), "indices": indices}


def compare(
    evaluations: Sequence[Evaluation], shared: SharedLabels, chosen: slice, search: str = ""
) -> dict[str, Any]:
    """`labels` has the `chosen` ones of `shared.listed`. `f1` has a pair for each shared label."""
    if not len(shared.names):
        raise InputError("no_common_labels", "The two jobs have no label in common.")
    first, second = (each.take(at) for each, at in zip(evaluations, shared.indices.T, strict=True))
    if not all(map(np.array_equal, _truths(first), _truths(second))):
        raise InputError(
            "different_rows",
            "The two jobs were not judged on the same rows, labels and groups. Score one labelled "
            "dataset with each, and compare the two scoring jobs.",
        )
    # A figure that is taken row by row means another thing where other labels count.
    same_unseen = np.array_equal(evaluations[0].sums[:, UNSEEN], evaluations[1].sums[:, UNSEEN])
    all_labels = same_unseen and not any(shared.unshared["only_counts"])
    # Rows that a model was trained on can move a figure by about their share of all rows.
    duplicates = [int(each.sums[:, DUPLICATES].sum()) for each in evaluations]
    margin = max(duplicates) / first.rows
    whole = evaluations if all_labels else (first, second)
    headlines = _Differences(headline_estimates(whole[0]), headline_estimates(whole[1]), margin)
    measured = first.by_label[TP] + first.by_label[FN] > 0
    labels = _Differences(f1_estimates(first), f1_estimates(second), margin, measured)
    order = shared.listed(labels.values, labels.real, search)
    return {
        "count": first.rows,
        "grouped": first.grouped,
        "basis": "all_labels" if all_labels else "common_labels",
        "common_labels": len(shared.names),
        **shared.unshared,
        "duplicate_rows": duplicates,
        "matches": len(order),
        "f1": labels.values,
        "metrics": {
            name: headlines.of(index)
            for index, name in enumerate(HEADLINES if all_labels else LABEL_HEADLINES)
            if not np.isnan(headlines.values[index]).any()  # An earlier release counted fewer.
        },
        "labels": [shared.entry(label) | labels.of(label) for label in order[chosen]],
    }


def _truths(evaluation: Evaluation) -> list[Array]:
    """What no model has a part in. It is equal only for the same rows in the same buckets."""
    label, bucket, counts = evaluation.by_bucket
    table = np.array([label, bucket, counts[TP] + counts[FN], counts[MISSING]])
    return [evaluation.sums[:, 0], table[:, table[2:].any(axis=0)]]


class _Differences:
    """A difference is real where all of its interval lies further than `margin` from 0."""

    def __init__(
        self, first: Estimates, second: Estimates, margin: float, measured: Array | bool = True
    ) -> None:
        sides = [(each.values, each.low, each.high) for each in (first, second)]
        # First, second and difference × value, low and high × figures, with NaN where not measured.
        self._table = np.where(measured, np.array([*sides, difference(first, second)]), np.nan)
        self.values = self._table[:2, 0].T
        _, low, high = self._table[2]
        self.real = np.maximum(low, -high) > margin + _ROUNDING

    def of(self, index: int) -> dict[str, Any]:
        rows = np.ma.masked_invalid(self._table[:, :, index]).tolist()  # with None for NaN
        figures = (dict(zip(("value", "low", "high"), row, strict=True)) for row in rows)
        named = dict(zip(("first", "second", "difference"), figures, strict=True))
        return named | {"real": bool(self.real[index])}
