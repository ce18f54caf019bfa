"""The default for very many labels. docs/methods/many-labels.md describes it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelfront.compiled import compiled
from labelfront.learners.base import (
    Label,
    LabelFit,
    Predictor,
    Shards,
    Shortlist,
    TrainingData,
    no_scores,
)
from labelfront.learners.shortlist.bands import (
    EDGES,
    FLOOR,
    Bands,
    Evidence,
    Pooled,
    against_threshold,
    of_label,
    pool,
)
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import Scratch, scratch_for
from labelfront.learners.shortlist.solver import refit, rounds_for, validate
from labelfront.learners.thresholded import silenced
from labelfront.selection.params import MetricParams
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.weights import rounded

HELD_SHARE, HELD_ROWS = 0.2, 5000  # the hold-out is the smaller of these
LEAST_LOG_ODDS = -6.0  # of a listed row: a probability of a quarter of a percent
_SURPRISE = -0.8  # a held-out negative above this score is worth learning from


@dataclass(frozen=True)
class ShortlistLearner:
    params: MetricParams
    rows: int  # that have labels
    kernel: bool = False
    version = "shortlist-4"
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

    def notices(self, data: TrainingData) -> list[Notice]:
        return []

    def round_seconds(self, data: TrainingData) -> float:
        return 0.0

    def share(self, data: TrainingData) -> dict[str, Array]:
        return Corpus.of(data)._asdict()

    def share_piece(self, data: TrainingData, index: int) -> Pooled:
        return pool(data, Corpus.from_shared(data.shared), index)

    def join_pieces(self, data: TrainingData, pieces: list[Pooled]) -> dict[str, Array]:
        evidence = Evidence.of(data, Corpus.from_shared(data.shared), pieces)
        return evidence._asdict() | evidence.bands(self.params, data.split)._asdict()

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        corpus, bands = Corpus.from_shared(data.shared), Bands.from_shared(data.shared)
        seed, parts = label.seed(data.seed), data.split.by_part.of_row
        features, weights, bias, calibration, unmet, listed = _train(
            corpus, scratch_for(corpus), bands, parts, label.positives, label.missing, seed
        )
        cells = rounded(weights, 8), features, np.array([0, len(weights)], np.int32)
        fit = LabelFit(
            Predictor(np.array([bias]), sparse.csr_array(cells, shape=(1, data.features))),
            no_scores(data.rows),
            shortlist=Shortlist(*listed),
            calibration=calibration,
        )
        return silenced(fit, label, forward=data.split.forward) if unmet else fit


@compiled()
def _train(
    corpus: Corpus,
    scratch: Scratch,
    bands: Bands,
    parts: Array,
    positives: Array,
    missing: Array,
    seed: int,
) -> tuple[Array, Array, float, tuple[float, float], bool, tuple[Array, Array, int, int]]:
    """A first model scores the held-out rows. Where those surprise it, a second goes on from its
    shortlist. In one call, since a rare label takes less time than a few calls to NumPy."""
    learned = positives[~corpus.holdout[positives]]
    held = len(positives) - len(learned)
    model, rows, scores = validate(corpus, scratch, learned, missing, seed, FLOOR)
    if held or (scores > _SURPRISE).any():
        rounds = min(held, 1) if len(learned) else rounds_for(held)
        negatives = np.concatenate((model.support, rows))
        model = refit(corpus, scratch, positives, missing, negatives, rounds, seed)

    slope, intercept, thresholds = of_label(bands, len(learned))
    logits, said = slope * scores + intercept, scores > thresholds[parts[rows]]
    kept = np.flatnonzero(said | (logits > LEAST_LOG_ODDS))
    threshold, calibration, unmet, own = against_threshold(
        bands, len(positives), logits[kept], said[kept]
    )
    known = len(corpus.held) - int(np.count_nonzero(corpus.holdout[missing]))
    listed = rows[kept], own, held, known - held
    features, bias = model.features.astype(np.int32), model.bias - threshold
    return features, model.weights, bias, calibration, unmet, listed
