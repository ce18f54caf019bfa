"""Small generated problems, and the learners' predictions worked out by hand."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront.splits.split import Split
from labelfront_runtime.arrays import freeze
from tests.core.decisions.decided import decide


def cross(folds):
    count = folds.max() + 1
    trains = ~np.eye(count, count + 1, dtype=bool)
    return Split(folds.astype(np.int8), trains, np.zeros(len(folds), bool))


def forward(rows, count=5):
    """Validation forward in time, where the first period is only trained on."""
    folds = (np.arange(rows) * (count + 1) // rows - 1).astype(np.int8)
    trains = np.tri(count, count + 1, -1, dtype=bool)
    trains[:, -1] = True
    return Split(folds, trains, np.zeros(rows, bool))


def training_data(X, split=None, block_rows=256, positives_per_label=100.5):
    rows, features = X.shape
    starts = np.append(np.arange(0, rows, block_rows), rows)
    X = X.astype(np.float32)
    blocks = [freeze(X[start:stop].copy()) for start, stop in pairwise(starts)]
    split = split or cross(np.arange(rows) % 5)
    cells = len(split.trains) + 1
    split = replace(split, positives=np.full(cells, positives_per_label / cells))
    is_sparse = sparse.issparse(X)
    return TrainingData(blocks, starts, features, is_sparse, X.size, split, positives_per_label, 0)


def noisy_plane(rows, features=20, noise=0.4, share=0.25, seed=0):
    """Rows of unit total variance, and a label that is a plane through them plus noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)) / features**0.5
    signal = X @ rng.normal(size=features)
    signal = signal / signal.std() + noise * rng.normal(size=rows)
    return X, (signal > np.quantile(signal, 1 - share)).astype(np.int8)


def fit_guided(data, y, shards=1, **params):
    learner = GuidedLearner(GuidedParams(**params))
    fit = learner.fit(data, Label.of("label", y), LocalShards(data, shards))
    return decide(fit, y, data.split)


def scores_of(fit, X, X_train=None):
    predictor = fit.predictor
    scores = np.full(X.shape[0], predictor.bias[0])
    if predictor.weights is not None:
        scores += X @ predictor.weights[0]
    if expansion := predictor.expansion:
        scores += expansion.kernel(X, X_train[expansion.rows]) @ expansion.coefficients
    return scores
