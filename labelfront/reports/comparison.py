"""Whether two jobs differ on the same rows by more than chance would make them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelfront.reports.evaluation import FN, MISSING, TP, Evaluation
from labelfront.reports.intervals import Estimates, difference
from labelfront.reports.metrics import HEADLINES, LABEL_HEADLINES, f1_estimates, headline_estimates
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError


def compare(
    evaluations: Sequence[Evaluation],
    names: Sequence[Sequence[str]],
    chosen: slice,
    search: str = "",
) -> dict[str, Any]:
    """Of two jobs' common labels. `labels` has the `chosen` ones of those whose name holds
    `search`, in any case, from the greatest difference on. `f1` has a pair for each common one."""
    theirs = {name: place for place, name in enumerate(names[1])}
    pairs = [(place, theirs[name]) for place, name in enumerate(names[0]) if name in theirs]
    if not pairs:
        raise InputError("no_common_labels", "The two jobs have no label in common.")
    places = np.array(pairs).T
    first, second = (each.take(own) for each, own in zip(evaluations, places, strict=True))
    if not all(map(np.array_equal, _truths(first), _truths(second))):
        raise InputError(
            "different_rows",
            "The two jobs were not judged on the same rows, labels and groups. Score one labelled "
            "dataset with each, and compare the two scoring jobs.",
        )
    # What is taken row by row means another thing with other labels.
    shown = HEADLINES if len(names[0]) == len(names[1]) == len(pairs) else LABEL_HEADLINES
    whole = _Differences(headline_estimates(first), headline_estimates(second))
    each = _Differences(f1_estimates(first), f1_estimates(second))
    order = np.lexsort((-np.abs(each.gain), ~each.real)).tolist()
    if wanted := search.casefold():
        order = [place for place in order if wanted in names[0][pairs[place][0]].casefold()]
    return {
        "count": first.rows,
        "grouped": first.grouped,
        "common_labels": len(pairs),
        "matches": len(order),
        "f1": each.values,
        "metrics": {name: whole.of(place) for place, name in enumerate(shown)},
        "labels": [
            {"name": names[0][pairs[place][0]], "indices": pairs[place], **each.of(place)}
            for place in order[chosen]
        ],
    }


def _truths(evaluation: Evaluation) -> list[Array]:
    """What no model has a part in. It is equal only for the same rows in the same buckets."""
    label, bucket, counts = evaluation.by_bucket
    table = np.array([label, bucket, counts[TP] + counts[FN], counts[MISSING]])
    return [evaluation.sums[:, 0], table[:, table[2:].any(axis=0)]]


class _Differences:
    def __init__(self, first: Estimates, second: Estimates) -> None:
        self._pair = first, second
        self.values = np.column_stack([first.values, second.values])
        self.gain, self._low, self._high = difference(first, second)
        self.real = (self._low > 1e-9) | (self._high < -1e-9)

    def of(self, place: int) -> dict[str, Any]:
        figures = [(each.values, each.low, each.high) for each in self._pair]
        figures.append((self.gain, self._low, self._high))
        return {
            name: {
                "value": value[place].item(),
                "low": low[place].item(),
                "high": high[place].item(),
            }
            for name, (value, low, high) in zip(
                ("first", "second", "difference"), figures, strict=True
            )
        } | {"real": bool(self.real[place])}
