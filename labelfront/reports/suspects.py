"""Likely labelling mistakes: given values that a model which never saw the row finds improbable."""

from typing import Any

import numpy as np

from labelfront.reports.stored_scores import ValidationScores
from labelfront_runtime.arrays import Array

LEAST_DOUBT = 0.2  # the probability that a given value is wrong
_SUSPECT = np.dtype(
    [("doubt", "f8"), ("row", "i8"), ("label", "i8"), ("given", "?"), ("probability", "f8")]
)


def suspects(file: ValidationScores, label: int | None, chosen: slice) -> list[dict[str, Any]]:
    """The `chosen` part of the list of all values that are in doubt.

    A positive that is not listed has a probability of 0. Those of a label whose other positives
    are found tell most, and go first.
    """
    kept, (found, positives) = np.zeros(0, _SUSPECT), np.zeros((2, len(file.labels)))
    certain = []  # Their order is known only once all rows have been read.
    for cells in file.cells(None if label is None else [label]):
        chances = cells.probabilities.astype(np.float64)
        doubt = np.abs(cells.truth - chances)
        doubted = np.flatnonzero(doubt > LEAST_DOUBT)
        columns = doubt, cells.rows, cells.labels, cells.truth, chances
        new = np.rec.fromarrays([column[doubted] for column in columns], dtype=_SUSPECT)
        certain.append(new[new["doubt"] == 1])
        kept = np.concatenate([kept, new[new["doubt"] < 1]])
        kept = _first(kept, kept["doubt"], chosen.stop)
        np.add.at(found, cells.labels[cells.truth], chances[cells.truth])
        np.add.at(positives, cells.labels[cells.truth], 1)
    leading = np.concatenate([kept[:0], *certain])
    leading = _first(leading, (found / (positives + 1))[leading["label"]], chosen.stop)
    kept = np.concatenate([leading, kept])[chosen]
    return [
        {"row": row, "ids": ids, "label": file.labels[index], "given": given, "probability": chance}
        for (_, row, index, given, chance), ids in zip(
            kept.tolist(), file.ids(kept["row"].tolist()), strict=True
        )
    ]


def _first(found: Array, weights: Array, count: int) -> Array:
    """The `count` suspects with the highest weights, and among equals the earliest."""
    if 0 < count < len(found):
        high = weights >= np.partition(weights, -count)[-count]
        found, weights = found[high], weights[high]
    return np.asarray(found[np.lexsort((found["label"], found["row"], -weights))[:count]])
