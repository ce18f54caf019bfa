"""Any member of a stored front as a model, with no data and no training.

`LabelFit.arrays` holds:

- `index`: the training rows, or for a linear kernel the features, that coefficients belong to;
- `changed`, `values`: one bit per member and index, and the coefficients (over C) whose bit is
  set. The others are those of the member before, as is every α that stays at a bound;
- `held`, `heldout`: the held-out rows, and each member's cross-fitted scores on them;
- `part_offsets`, `calibrations`: each member's `offsets` and sigmoid. Format 1 has neither, and is
  calibrated on its held-out scores;
- `local`, `local_starts`: each member's local rows, end to end;
- `refit_index`, `refit_values`: the coefficients of the chosen member once it has learned from
  every row, if it has;
- `chosen`, `chosen_heldout`: the search's own choice, and its held-out scores, which allow for
  that choice having been made on the same rows. Format 1 has them only once reselected.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labelfront.learners.base import Expansion, Label, LabelFit, Predictor
from labelfront.learners.thresholded import silenced, without_threshold_state
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.kernels import Kernel

RESELECTED = Notice(
    code="reselected",
    message="The member was picked by hand. If it was picked by its hold-out or test figures, "
    "those are no longer held out, and the job's metrics flatter it: judge it on new rows.",
)


def member_predictor(fit: LabelFit, member: int) -> Predictor:
    """The member of the front with its own threshold, so that a score above 0 is a yes."""
    _check(fit, member)
    threshold = fit.details["front"]["members"][member]["threshold"]
    return Predictor(np.array([-1.0])) if threshold is None else _as_trained(fit, member, threshold)


def _as_trained(fit: LabelFit, member: int, threshold: float) -> Predictor:
    figures = fit.details["front"]["members"][member]
    return _predictor(fit, figures, threshold, fit.arrays["index"], _unpack(fit, member))


def _at_its_best(fit: LabelFit, member: int, threshold: float) -> Predictor:
    figures = fit.details["front"].get("refit")
    if not figures or figures["member"] != member:
        return _as_trained(fit, member, threshold)
    values = fit.arrays["refit_values"].astype(np.float64)
    return _predictor(fit, figures, threshold, fit.arrays["refit_index"], values)


def _predictor(
    fit: LabelFit, figures: Mapping[str, Any], threshold: float, index: Array, values: Array
) -> Predictor:
    kernel, coefficients = fit.details["kernel"], figures["C"] * values
    bias = np.array([figures["intercept"] - threshold])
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
    _check(fit, member)
    start, stop = fit.arrays["local_starts"][member : member + 2]
    return fit.arrays["local"][start:stop].astype(np.int64)


def reselect(fit: LabelFit, y: Array, member: int) -> LabelFit:
    """The label's fit with another member of its front."""
    _check(fit, member)
    if member == fit.details["front"]["selected"]:
        return fit
    return select(without_threshold_state(with_own_choice(fit)), y, member)


def reselected(fit: LabelFit) -> int | None:
    """The member that the user chose in place of the search's own, if any."""
    selected: int = fit.details["front"]["selected"]
    return selected if "chosen" in fit.arrays and fit.arrays["chosen"][0] != selected else None


def with_own_choice(fit: LabelFit) -> LabelFit:
    """`fit` with the search's choice on record, if it has a front, before its scores change."""
    if "front" not in fit.details:
        return fit
    chosen = np.array([fit.details["front"]["selected"]])
    record = {"chosen": chosen, "chosen_heldout": fit.heldout[fit.arrays["held"]]}
    return replace(fit, arrays={**record, **fit.arrays})


def select(fit: LabelFit, y: Array, member: int) -> LabelFit:
    """`fit` with the member's predictor and held-out scores, and what must be said about it."""
    front, arrays = {**fit.details["front"], "selected": member}, fit.arrays
    threshold, is_chosen = front["members"][member]["threshold"], member == arrays["chosen"][0]
    heldout = np.full(len(y), np.nan, np.float32)
    crossed = is_chosen and threshold is not None
    heldout[arrays["held"]] = arrays["chosen_heldout"] if crossed else arrays["heldout"][member]
    notices = [notice for notice in fit.notices if notice != RESELECTED]
    fit = LabelFit(
        _at_its_best(fit, member, threshold or 0.0),
        heldout,
        {**fit.details, "front": front},
        arrays,
        notices if is_chosen else [*notices, RESELECTED],
    )
    if len(arrays.get("calibrations", ())):
        slope, intercept = arrays["calibrations"][member].tolist()
        offsets = arrays["part_offsets"][-1 if crossed else member]
        fit = replace(fit, arrays={**arrays, "offsets": offsets}, calibration=(slope, intercept))
    return silenced(fit, Label.of("", y), forward=False) if threshold is None else fit


def _check(fit: LabelFit, member: int) -> None:
    if "front" not in fit.details:
        raise InputError("no_front", "The label has no front.")
    count = len(fit.details["front"]["members"])
    if not 0 <= member < count:
        raise InputError("unknown_member", f"The front has members 0 to {count - 1}, not {member}.")


def _unpack(fit: LabelFit, member: int) -> Array:
    coefficients = np.zeros(len(fit.arrays["index"]))
    start = 0
    for bits in fit.arrays["changed"][: member + 1]:
        changed = np.unpackbits(bits, count=len(coefficients)).view(bool)
        stop = start + int(np.count_nonzero(changed))
        coefficients[changed] = fit.arrays["values"][start:stop]
        start = stop
    return coefficients
