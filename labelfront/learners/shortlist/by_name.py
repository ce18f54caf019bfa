"""Labels that have no training row, and are suggested where their name occurs."""

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Predictor,
    TrainingData,
    held_rows,
)
from labelfront.selection.bands import Bands, of_names
from labelfront.selection.params import MetricParams
from labelfront.splits.weights import or_ones
from labelfront_runtime.arrays import Array, Matrix, csr

_ENOUGH_MATCHES = 30  # of the names of labels with one positive, in that positive
_PRIOR_LOG_ODDS, _PRIOR_WEIGHT = 1.0, 0.5  # of a label whose whole name occurs


def fit_names(data: TrainingData) -> dict[str, Array]:
    """A logistic regression, which gives each label its weights on the two matches of its name.

    It learns from cells whose label has no other positive, as a new row's would have none: the
    positives of labels with just one, and all rows of labels with none. Where those positives are
    too few, the other labels show how far a name can be trusted.
    """
    labelled = np.delete(np.arange(data.rows), data.unlabelled)
    truth, span = data.labels.tocsr()[labelled], data.layout.spans["names"]
    matches = sparse.vstack([block[:, span] for block in data.blocks], format="csr")[labelled]
    count, positives = truth.shape[1], (truth > 0).sum(axis=0)
    whole = sparse.coo_array(matches[:, :count])
    rows, labels = whole.coords
    y, first = _at(truth, rows, labels), _at(matches, rows, count + labels)
    # A name that many rows hold without having the label is likely an everyday word.
    totals = whole.sum(axis=0)
    doubt = np.log1p((totals[labels] - whole.data).clip(0))
    cells = (y >= 0) & (positives[labels] == y)
    matched = np.count_nonzero(y[cells])
    if matched < _ENOUGH_MATCHES:
        cells, doubt = (y >= 0) & (positives[labels] > 0), 0 * doubt
    unmatched = max(int(np.count_nonzero(positives == 1) - matched), 1)
    floor = -np.log1p(len(labelled) * max(int((positives == 0).sum()) / unmatched, 1))
    terms = np.c_[whole.data, first, whole.data * doubt]
    row_weights = or_ones(data.split.weights_of(labelled[rows]), len(rows))[cells]
    in_text, in_beginning, per_doubt = _regression(terms[cells], y[cells], row_weights, floor)
    weights = np.c_[in_text + per_doubt * np.log1p(totals), np.full(count, in_beginning)]
    return {"name_weights": weights.clip(0), "name_floor": np.array([floor])}


def from_name(data: TrainingData, label: Label, params: MetricParams) -> LabelFit:
    """No held-out row can have the label, so it lists none. A row without a match scores -1."""
    slope = -float(data.shared["name_floor"][0])
    span = data.layout.spans["names"]
    features = np.arange(span.start + label.column, span.stop, data.labels.shape[1], dtype="i4")
    weights = (data.shared["name_weights"][label.column] / slope).astype(np.float32)
    voter = csr(weights, features, np.array([0, len(features)], np.int32), data.features)
    held = len(data.once(held_rows)) - data.split.holdout[label.missing].sum()
    return LabelFit(
        Predictor(np.array([-1.0]), voter),
        HeldOutScores(np.zeros(0, np.int64), np.zeros(0, np.float32), int(held)),
        of_names(Bands.from_shared(data.shared), params, np.array([slope])),
        calibration=(slope, 0.0),
        details={"views": {"names": 1.0}},
    )


def _at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)


def _regression(terms: Array, y: Array, row_weights: Array, floor: float) -> Array:
    """The coefficients, where `floor` is the log odds without any match.

    No straight line fits both weak and whole matches, so a cell counts by its match.
    """
    prior, weights = np.array([_PRIOR_LOG_ODDS - floor, 0, 0]), row_weights * terms[:, 0] ** 2

    def loss(coefficients: Array) -> tuple[float, Array]:
        log_odds, shift = floor + terms @ coefficients, coefficients - prior
        value = weights @ (np.logaddexp(0, log_odds) - y * log_odds)
        gradient = (weights * (expit(log_odds) - y)) @ terms
        return value + _PRIOR_WEIGHT / 2 * shift @ shift, gradient + _PRIOR_WEIGHT * shift

    return np.asarray(optimize.minimize(loss, prior, jac=True).x)
