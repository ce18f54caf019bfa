"""Any member of a stored front as a model, with no data and no training.

`LabelFit.arrays` holds:

- `index`: the training rows, or for a linear kernel the features, that coefficients belong to;
- `changed`, `values`: one bit per member and index, and the coefficients (over C) whose bit is
  set. The others are those of the member before, as is every α that stays at a bound;
- `held`, `heldout`: the held-out rows, and each member's decision values on them;
- `local`, `local_starts`: each member's local rows, end to end;
- `refit_index`, `refit_values`: the coefficients of the chosen member once it has learned from
  every row, if it has;
- `chosen`, `chosen_heldout`, `chosen_thresholds`: the search's own choice, with held-out scores and
  thresholds that allow for that choice having been made on the same rows.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labelfront.learners.base import Expansion, HeldOutScores, LabelFit, Predictor
from labelfront_runtime.arrays import Array
from labelfront_runtime.kernels import Kernel


def select(fit: LabelFit, member: int) -> LabelFit:
    """`fit` with this member of its front.

    A member other than the search's own choice is used exactly as the front lists it.
    """
    front, arrays = fit.details["front"], fit.arrays
    if member == arrays["chosen"][0]:
        scores, thresholds = arrays["chosen_heldout"], arrays["chosen_thresholds"]
    else:
        threshold = front["members"][member]["threshold"]
        scores = arrays["heldout"][member]
        thresholds = np.array([np.inf if threshold is None else threshold])
    refit = front.get("refit")
    if refit and refit["member"] == member:
        values = arrays["refit_values"].astype(np.float64)
        predictor = _predictor(fit, refit, arrays["refit_index"], values)
    else:
        predictor = member_predictor(fit, member)
    return replace(
        fit,
        predictor=predictor,
        heldout=HeldOutScores(arrays["held"].astype(np.int64), scores),
        thresholds=thresholds,
        calibration=None,
        details={**fit.details, "front": {**front, "selected": member}},
    )


def is_reselected(fit: LabelFit) -> bool:
    """Whether the label has a front, and uses another member than the search chose."""
    return "front" in fit.details and fit.details["front"]["selected"] != fit.arrays["chosen"][0]


def member_predictor(fit: LabelFit, member: int) -> Predictor:
    """The member's decision value, as it was trained without the held-out rows."""
    figures = fit.details["front"]["members"][member]
    return _predictor(fit, figures, fit.arrays["index"], _unpack(fit, member))


def _predictor(fit: LabelFit, figures: Mapping[str, Any], index: Array, values: Array) -> Predictor:
    kernel, coefficients = fit.details["kernel"], figures["C"] * values
    bias = np.array([figures["intercept"]])
    if kernel["kind"] == "linear":
        weights = np.zeros((1, kernel["features"]), np.float32)
        weights[0, index] = coefficients
        return Predictor(bias, weights)
    used = coefficients != 0
    if not used.any():
        return Predictor(bias)
    rows = index[used].astype(np.int64)
    return Predictor(bias, expansion=Expansion(Kernel(**kernel), rows, coefficients[used]))


def local_rows(fit: LabelFit, member: int) -> Array:
    """The training rows that the member gets right and the more global one before it does not.

    The first member is the global model, and has none.
    """
    start, stop = fit.arrays["local_starts"][member : member + 2]
    return fit.arrays["local"][start:stop].astype(np.int64)


def _unpack(fit: LabelFit, member: int) -> Array:
    coefficients = np.zeros(len(fit.arrays["index"]))
    start = 0
    for bits in fit.arrays["changed"][: member + 1]:
        changed = np.unpackbits(bits, count=len(coefficients)).view(bool)
        stop = start + int(np.count_nonzero(changed))
        coefficients[changed] = fit.arrays["values"][start:stop]
        start = stop
    return coefficients
