"""Label results of formats 1 and 2, as the labels and fits of the newest.

Those formats took the model's threshold off its bias, and each fold's off its held-out scores. The
bias stays as it is, with a threshold of 0. `offsets` has each fold's threshold on that scale.
"""

from typing import Any

import numpy as np

from labelfront.dataset.codec import unpack
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.packed import extras_in
from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.errors import Notice

# These warnings told of a label's threshold, which the table of decisions now does.
_OF_THRESHOLDS = ("no_signal", "precision_unmet", "threshold_kept", "brought_along", "reselected")
_DROPPED = ("fit.offsets", "fit.withheld", "fit.part_offsets", "fit.calibrations")


def upgraded(
    document: dict[str, Any], arrays: dict[str, Array], folds: Array | None
) -> tuple[Label, LabelFit]:
    """Without each row's fold, a held-out score stays less its fold's threshold, which is then 0.

    The details keep the `wish` that the label was last given.
    """
    codes, details = {notice["code"] for notice in document["notices"]}, document["details"]
    notices = [notice for notice in document["notices"] if notice["code"] not in _OF_THRESHOLDS]
    front = _front(details["front"], arrays, folds) if "front" in details else {}
    if "y" in arrays:
        y = arrays["y"]
        document = document | {"rows": len(y)}
        arrays = arrays | {"positives": np.flatnonzero(y == 1), "missing": np.flatnonzero(y < 0)}
    known = arrays["positives"], arrays["missing"]
    label = Label(document["name"], document["rows"], *known, document.get("unlabelled", 0))
    if "fit.withheld" in arrays:  # It holds the model of a label whose promise was unmet.
        document, kept = unpack(arrays["fit.withheld"].tobytes())
        arrays = arrays | kept

    if "shortlist" in document:
        rows, scores = arrays["listed"], arrays["scores"]
        positives, negatives = document["shortlist"]
        found = np.count_nonzero(np.isin(rows, arrays["positives"]))
        unlisted = negatives - (len(rows) - found), positives - found
    else:
        every = arrays.get("heldout", np.zeros(0, np.float32))
        rows = np.setdiff1d(np.flatnonzero(np.isfinite(every)), arrays["missing"], True)
        scores, unlisted = every[rows], (0, 0)
    scores, thresholds = _restored(scores, rows, arrays.get("fit.offsets"), folds)
    if "precision_unmet" in codes:
        thresholds[-1] = np.inf

    arrays = {name: array for name, array in arrays.items() if name not in _DROPPED}
    expansion, trees, of_fit = extras_in(document.get("kernel"), arrays | front)
    weights: Matrix = arrays.get("weights")
    if "sparse" in document:
        features, starts, step = document["sparse"]
        values = arrays["values"] * np.float32(step)
        weights = csr(values, arrays["features"], np.array(starts, np.int32), features)
    return label, LabelFit(
        Predictor(arrays["bias"], weights, expansion, trees),
        HeldOutScores(rows, scores, *unlisted),
        thresholds,
        "no_signal" not in codes,
        document["calibration"],
        details,
        of_fit,
        [Notice(**notice) for notice in notices],
    )


def _restored(
    scores: Array, rows: Array, offsets: Array | None, folds: Array | None
) -> tuple[Array, Array]:
    """The scores of these rows on the model's scale, and the thresholds on that scale."""
    if offsets is None or folds is None:
        return scores.astype(np.float32), np.zeros(1, np.float32)
    thresholds = np.append(offsets, 0).astype(np.float32)
    return scores.astype(np.float32) + thresholds[folds[rows]], thresholds


def _front(
    front: dict[str, Any], arrays: dict[str, Array], folds: Array | None
) -> dict[str, Array]:
    """The members' held-out scores, and those of the search's own choice, as decision values."""
    rows, members = arrays["fit.held"], front["members"]
    offsets = arrays.get("fit.part_offsets", [None] * (len(members) + 1))
    by_member = [
        _restored(scores, rows, offset, folds)[0] + np.float32(member["threshold"] or 0)
        for member, scores, offset in zip(members, arrays["fit.heldout"], offsets, strict=False)
    ]
    chosen = arrays.get("fit.chosen", np.array([front["selected"]]))
    crossed = arrays.get("fit.chosen_heldout", arrays["heldout"][rows])
    scores, thresholds = _restored(crossed, rows, offsets[-1], folds)
    if (threshold := members[chosen[0]]["threshold"]) is None:
        scores, thresholds, threshold = by_member[chosen[0]], np.full(1, np.inf), 0
    return {
        "fit.heldout": np.array(by_member),
        "fit.chosen": chosen,
        "fit.chosen_heldout": scores + np.float32(threshold),
        "fit.chosen_thresholds": thresholds + np.float32(threshold),
    }
