"""Small labels for the MO-SVM tests, trained with no preprocessing in between."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront.learners.mosvm.members import member_predictor, select
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.splits.split import Split
from labelfront_runtime.arrays import freeze
from tests.core.decisions.decided import Decided, decide


def blobs(rows=150, features=4, shift=0.7, share=0.4, seed=0):
    """Two overlapping Gaussians, away from the origin."""
    rng = np.random.default_rng(seed)
    y = (rng.permutation(rows) < share * rows).astype(np.int8)
    return (rng.normal(size=(rows, features)) + shift * y[:, None] + 1) / features**0.5, y


def training_data(X, learner, y=None):
    """Blocks of 64 rows, of which the last are held out."""
    X = X.astype(np.float32)
    rows = X.shape[0]
    starts = np.append(np.arange(0, rows, 64), rows)
    held = np.arange(rows) >= rows - int(learner.holdout * rows)
    data = TrainingData(
        blocks=[freeze(X[start : start + 64]) for start in starts[:-1]],
        starts=starts,
        features=X.shape[1],
        sparse=sparse.issparse(X),
        stored=X.size,
        split=Split(np.arange(rows, dtype=np.int8) % 5, ~np.eye(5, 6, dtype=bool), held),
        positives_per_label=rows / 2,
        seed=0,
        labels=sparse.csc_array((rows, 0) if y is None else y[:, None], dtype=np.int8),
    )
    return replace(data, shared={name: freeze(a) for name, a in learner.share(data).items()})


@dataclass
class Trained:
    X: np.ndarray
    y: np.ndarray
    learner: MoSvmLearner
    data: TrainingData
    fit: Decided

    @property
    def members(self):
        return self.fit.details["front"]["members"]

    @property
    def held(self):
        return self.data.split.holdout

    def column(self, name):
        return np.array([member[name] for member in self.members])

    def kernel(self, left, right):
        """scikit-learn's version of the fit's kernel."""
        given = dict(self.fit.details["kernel"])
        return pairwise_kernels(left, right, given.pop("kind"), filter_params=True, **given)

    def scores(self, member=None, X=None):
        """Above 0 where the label is predicted: by the model, or by a member as it is listed."""
        if member is None:
            return self._apply(self.fit.predictor, X)
        return self.decisions(member, X) - self.members[member]["threshold"]

    def reselected(self, member):
        return decide(select(self.fit.result.fit, member), self.y, self.data.split)

    def _apply(self, predictor, X):
        X = self.X if X is None else X
        scores = np.full(len(X), predictor.bias[0])
        if predictor.weights is not None:
            scores += X @ predictor.weights[0]
        if (expansion := predictor.expansion) is not None:
            scores += self.kernel(X, self.X[expansion.rows]) @ expansion.coefficients
        return scores

    def decisions(self, member, X=None):
        """Scores from the SVM's own boundary."""
        return self._apply(member_predictor(self.fit, member), X)


def train(X, y, *, shards=1, **params):
    learner = MoSvmLearner(MoSvmParams(**params))
    data = training_data(X, learner, y)
    fit = learner.fit(data, Label.of("a", freeze(y.astype(np.int8))), LocalShards(data, shards))
    dense = X.toarray() if sparse.issparse(X) else X
    return Trained(
        dense.astype(np.float32).astype(np.float64), y, learner, data, decide(fit, y, data.split)
    )
