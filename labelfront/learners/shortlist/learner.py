"""The default for very many labels. docs/methods/many-labels.md describes it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.pooling import FLOOR, pool
from labelfront.learners.shortlist.search import Scratch, scratch_for
from labelfront.learners.shortlist.solver import refit, rounds_for, validate
from labelfront.selection.bands import EDGES, Bands, Evidence, Pooled, of_label
from labelfront.selection.params import MetricParams
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.weights import rounded

HELD_SHARE, HELD_ROWS = 0.2, 5000  # the hold-out is the smaller of these
LEAST_LOG_ODDS = -6.0  # Rows are listed down to a probability of a quarter of a percent.
_SURPRISE = -0.8  # a held-out negative above this score is worth learning from


@dataclass(frozen=True)
class ShortlistLearner(Learner):
    params: MetricParams
    rows: int  # that have labels
    kernel: bool = False
    version = "shortlist-5"
    shortlists = True
    pieces = len(EDGES)

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(
            unit_counts=True, views=("linear", "kernel") if self.kernel else ("linear",)
        )

    @property
    def holdout(self) -> float:
        return min(HELD_SHARE, HELD_ROWS / self.rows)

    def share(self, data: TrainingData) -> dict[str, Array]:
        return Corpus.of(data)._asdict()

    def share_piece(self, data: TrainingData, index: int) -> Pooled:
        return pool(data, Corpus.from_shared(data.shared), index)

    def join_pieces(self, data: TrainingData, pieces: list[Pooled]) -> dict[str, Array]:
        corpus, holdout = Corpus.from_shared(data.shared), data.split.holdout
        positives = np.array([~holdout, holdout], np.int64) @ (data.labels > 0)
        share = len(corpus.held) / max(len(corpus.labelled), 1)
        evidence = Evidence.of(pieces, data.split, positives, share)
        return evidence._asdict() | evidence.bands(self.params, data.split)._asdict()

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        corpus, bands = Corpus.from_shared(data.shared), Bands.from_shared(data.shared)
        seed, folds = label.seed(data.seed), data.split.heldout_folds.ids
        features, weights, bias, thresholds, calibration, listed = _train(
            corpus, scratch_for(corpus), bands, folds, label.positives, label.missing, seed
        )
        cells = rounded(weights, 8), features, np.array([0, len(weights)], np.int32)
        predictor = Predictor(np.array([bias]), sparse.csr_array(cells, shape=(1, data.features)))
        return LabelFit(predictor, HeldOutScores(*listed), thresholds, calibration=calibration)


@compiled()
def _train(
    corpus: Corpus,
    scratch: Scratch,
    bands: Bands,
    folds: Array,
    positives: Array,
    missing: Array,
    seed: int,
) -> tuple[Array, Array, float, Array, tuple[float, float], tuple[Array, Array, int, int]]:
    """A first model scores the held-out rows. Where those surprise it, a second goes on from its
    shortlist. In one call, since a rare label takes less time than a few calls to NumPy."""
    learned = positives[~corpus.holdout[positives]]
    held = len(positives) - len(learned)
    model, rows, scores = validate(corpus, scratch, learned, missing, seed, FLOOR)
    if held or (scores > _SURPRISE).any():
        rounds = min(held, 1) if len(learned) else rounds_for(held)
        negatives = np.concatenate((model.support, rows))
        model = refit(corpus, scratch, positives, missing, negatives, rounds, seed)

    factor, shift, thresholds = of_label(bands, len(positives), held)
    size = min(len(positives), EDGES[-1])
    slope, intercept, raw = bands.slopes[size], bands.intercepts[size], factor * scores + shift
    kept = (raw > thresholds[folds[rows]]) | (slope * raw + intercept > LEAST_LOG_ODDS)
    rows = rows[kept]
    found = (np.searchsorted(positives, rows, "right") - np.searchsorted(positives, rows)).sum()
    known = len(corpus.held) - int(np.count_nonzero(corpus.holdout[missing]))
    listed = rows, raw[kept].astype(np.float32), known - len(rows) - (held - found), held - found
    features = model.features.astype(np.int32)
    return features, model.weights, model.bias, thresholds, (slope, intercept), listed
