"""Likely labelling mistakes: given values that a model which never saw the row finds improbable."""

from typing import Any

import numpy as np
from scipy.special import expit

from labelfront.reports.stored_scores import ValidationScores
from labelfront_runtime.arrays import Array

LEAST_DOUBT = 0.2  # the probability that a given value is wrong
_SUSPECT = np.dtype(
    [("doubt", "f8"), ("row", "i8"), ("label", "i8"), ("given", "?"), ("probability", "f8")]
)


def suspects(
    file: ValidationScores, calibration: Array, label: int | None, chosen: slice
) -> list[dict[str, Any]]:
    """The `chosen` part of the list of all values that are in doubt.

    Shortlists give a probability of 0 to every positive that they miss. Those of a label whose
    other positives are found tell most, and go first.
    """
    kept, (found, positives) = np.zeros(0, _SUSPECT), np.zeros((2, len(file.labels)))
    for cells in file.cells(label):
        if cells.scores is None:
            chances = np.asarray(cells.probabilities, np.float64)
        else:
            slopes, intercepts = calibration[cells.labels].T
            logits = slopes * np.maximum(cells.scores, -1e30) + intercepts
            chances = np.where(np.isneginf(cells.scores), 0, expit(logits))
        doubt = np.abs(cells.truth - chances)
        own = np.flatnonzero(doubt > LEAST_DOUBT)
        columns = doubt, cells.rows, cells.labels, cells.truth, chances
        new = np.rec.fromarrays([column[own] for column in columns], dtype=_SUSPECT)
        kept = np.concatenate([kept, new])
        kept = kept[np.lexsort((kept["label"], kept["row"], -kept["doubt"]))]
        kept = kept[: max(chosen.stop, np.count_nonzero(kept["doubt"] == 1))]
        np.add.at(found, cells.labels[cells.truth], chances[cells.truth])
        np.add.at(positives, cells.labels[cells.truth], 1)
    known = (found / (positives + 1))[kept["label"]] * (kept["doubt"] == 1)
    kept = kept[np.lexsort((-known, -kept["doubt"]))][chosen]
    return [
        {"row": row, "ids": ids, "label": file.labels[own], "given": given, "probability": chance}
        for (_, row, own, given, chance), ids in zip(
            kept.tolist(), file.ids(kept["row"].tolist()), strict=True
        )
    ]
