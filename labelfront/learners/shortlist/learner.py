"""The default for very many labels. docs/methods/many-labels.md describes it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelfront.learners.base import (
    Label,
    LabelFit,
    Predictor,
    Shards,
    Shortlist,
    TrainingData,
    no_scores,
)
from labelfront.learners.shortlist.bands import FLOOR, Bands, fit_bands
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import scratch_for
from labelfront.learners.shortlist.solver import ROUNDS, refit, validate
from labelfront.learners.thresholded import PRECISION_UNMET
from labelfront.selection.objective import goal_of
from labelfront.selection.params import MetricParams
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.weights import rounded

HELD_SHARE, HELD_ROWS = 0.2, 5000  # the hold-out is the smaller of these
LEAST_LOG_ODDS = -6.0  # of a listed row: a probability of a quarter of a percent
_NEVER = 16.0  # a threshold that no row is to pass
_HAIR = np.float32(1e-4)


@dataclass(frozen=True)
class ShortlistLearner:
    params: MetricParams
    rows: int
    version = "shortlist-1"
    features = FeatureSettings(unit_counts=True)

    @property
    def holdout(self) -> float:
        return min(HELD_SHARE, HELD_ROWS / self.rows)

    def notices(self, data: TrainingData) -> list[Notice]:
        return []

    def round_seconds(self, data: TrainingData) -> float:
        return 0.0

    def share(self, data: TrainingData) -> dict[str, Array]:
        corpus = Corpus.of(data)
        bands = fit_bands(data, corpus, goal_of(self.params, data.split))
        return corpus._asdict() | bands._asdict()

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        """A first model scores the held-out rows. The second starts from its shortlist."""
        corpus, bands = Corpus.from_shared(data.shared), Bands.from_shared(data.shared)
        scratch, seed = scratch_for(corpus), int(label.rng(data.seed).integers(2**63))
        positives, missing, holdout = label.positives, label.missing, data.split.holdout
        learned = positives[~holdout[positives]]
        first, rows, scores = validate(corpus, scratch, learned, missing, seed, FLOOR)
        rounds = 0 if len(learned) == len(positives) else 1 if len(learned) else ROUNDS
        negatives = np.concatenate([first.support, rows])
        model = refit(corpus, scratch, positives, missing, negatives, rounds, seed)

        slope, intercept, thresholds = bands.of_label(len(positives))
        threshold = min(thresholds.item(-1), _NEVER)
        intercept += slope * threshold
        ends = np.array([0, len(model.weights)], np.int32)
        cells = rounded(model.weights, 8), model.features.view(np.int32), ends
        predictor = Predictor(
            np.array([model.bias - threshold]),
            sparse.csr_array(cells, shape=(1, data.features)),
        )
        rows, logits, said = _judged(bands, len(learned), rows, scores, data)
        # On the predictor's scale, each on the side of 0 that its own part's threshold gives.
        scores = ((logits - intercept) / slope).astype(np.float32)
        scores = np.where(said, np.maximum(scores, _HAIR), np.minimum(scores, -_HAIR))
        held = len(positives) - len(learned)
        known = len(corpus.held) - int(np.count_nonzero(holdout[missing]))
        return LabelFit(
            predictor,
            no_scores(data.rows),
            notices=[PRECISION_UNMET] if threshold == _NEVER else (),
            shortlist=Shortlist(rows, scores, held, known - held),
            calibration=(slope, intercept),
        )


def _judged(
    bands: Bands, positives: int, rows: Array, scores: Array, data: TrainingData
) -> tuple[Array, Array, Array]:
    """The held-out rows that are likely enough to list, their log odds, and which are a yes."""
    slope, intercept, thresholds = bands.of_label(positives)
    logits = slope * scores + intercept
    said = scores > thresholds[data.split.by_part.of_row[rows]]
    listed = said | (logits > LEAST_LOG_ODDS)
    return rows[listed], logits[listed], said[listed]
