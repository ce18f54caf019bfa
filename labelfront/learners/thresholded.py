"""The last step of every learner: a model and its cross-fitted thresholds become a `LabelFit`.

Two entries of `LabelFit.arrays` let a label take another threshold later:

- `offsets`: each part's threshold less the model's. With them added, held-out scores all stand
  against the model's own threshold;
- `withheld`, where a promised precision is unmet: the stored label that would have predicted.
  A label of a shortlist keeps its model instead, with a threshold out of reach, and so its rank.
"""

from dataclasses import replace

import numpy as np

from labelfront.learners.base import Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront.selection.calibration import calibrate
from labelfront.selection.crossfit import Parts
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

NO_SIGNAL = Notice(
    code="no_signal",
    message="Held-out rows show no sign that the features predict the label: it has too few "
    "positives, or they look like any other row. It is predicted no more often than it occurs.",
)
PRECISION_UNMET = Notice(
    code="precision_unmet",
    message="Held-out rows cannot assure the minimum precision, so nothing is predicted.",
)
_OUT_OF_REACH = 16.0  # a shortlist's classes lie near -1 and 1


def thresholded(
    fit: LabelFit, y: Array, parts: Parts, thresholds: Array, *, signal: bool
) -> LabelFit:
    """`fit`, whose predictor and held-out scores have no threshold yet, with one for each choice.

    `parts` covers all rows.
    """
    rows = np.flatnonzero(np.isfinite(fit.heldout) & (y >= 0))
    unseen, parts = fit.heldout[rows], parts.take(rows)
    own = float(thresholds[-1]) if np.isfinite(thresholds[-1]) else 0.0
    by_part = parts.finite(thresholds, unseen)
    heldout = np.full(len(y), np.nan, np.float32)
    heldout[rows] = unseen - by_part.take(parts.of_row)
    fit = replace(
        fit,
        predictor=replace(fit.predictor, bias=fit.predictor.bias - own),
        heldout=heldout,
        arrays={**fit.arrays, "offsets": by_part - own},
        notices=[*fit.notices, *([] if signal else [NO_SIGNAL])],
        calibration=calibrate(unseen - own, y[rows]) if len(rows) else None,
    )
    return (
        fit
        if np.isfinite(thresholds[-1])
        else silenced(fit, Label.of("", y), forward=parts.forward)
    )


def without_threshold_state(fit: LabelFit) -> LabelFit:
    """`fit` without what it has stored or said about its present threshold."""
    return replace(
        fit,
        details={name: each for name, each in fit.details.items() if name != "wish"},
        arrays={name: a for name, a in fit.arrays.items() if name not in ("offsets", "withheld")},
        notices=[notice for notice in fit.notices if notice.code != PRECISION_UNMET.code],
    )


def silenced(fit: LabelFit, label: Label, *, forward: bool) -> LabelFit:
    """The fit of a label that predicts nothing, since it cannot keep its promise.

    Periods of time keep their held-out scores, on which later rows have no say.
    """
    notices = [*(notice for notice in fit.notices if notice != NO_SIGNAL), PRECISION_UNMET]
    if fit.shortlist:
        return replace(_raised(fit, _OUT_OF_REACH), notices=notices)
    kept = {name: array for name, array in fit.arrays.items() if name == "offsets"}
    ranking = replace(fit, details={}, arrays=kept, notices=())
    stored = LabelResult.calibrated(label, ranking).to_bytes()
    if not forward:
        fit = replace(fit, heldout=np.where(np.isnan(fit.heldout), np.nan, -1).astype(np.float32))
    return replace(
        fit,
        predictor=Predictor(np.array([-1.0])),
        arrays={**fit.arrays, "withheld": np.frombuffer(stored, np.uint8)},
        notices=notices,
        calibration=(0.0, label.log_odds),
    )


def is_silent(fit: LabelFit) -> bool:
    return any(notice.code == PRECISION_UNMET.code for notice in fit.notices)


def unsilenced(result: LabelResult) -> LabelResult | None:
    """A silent label as it would have predicted. Release 0.1.0 kept nothing of that."""
    fit, rest = result.fit, without_threshold_state(result.fit)
    if fit.shortlist:
        return result.with_fit(replace(_raised(fit, -_OUT_OF_REACH), notices=rest.notices))
    if "withheld" not in fit.arrays:
        return None
    kept = LabelResult.from_bytes(fit.arrays["withheld"].tobytes())
    arrays = {**rest.arrays, **kept.fit.arrays}
    fit = replace(kept.fit, details=rest.details, arrays=arrays, notices=rest.notices)
    return replace(kept, label=result.label, fit=fit)


def _raised(fit: LabelFit, by: float) -> LabelFit:
    """A shortlist's fit with a higher threshold, and the same probabilities."""
    assert fit.shortlist
    assert fit.calibration
    slope, intercept = fit.calibration
    return replace(
        fit,
        predictor=replace(fit.predictor, bias=fit.predictor.bias - by),
        shortlist=replace(fit.shortlist, scores=fit.shortlist.scores - np.float32(by)),
        calibration=(slope, intercept + slope * by),
    )
