"""Rows of numbered words, with many rare labels that a few words give away."""

import numpy as np
from scipy import sparse

from labelfront.dataset.matrices import from_arrays
from labelfront.learners.choose import make_learner
from labelfront.spec import parse_params
from labelfront.stages.local import in_memory

WORDS = 3000


def tagged(rows, labels=520, seed=0):
    """Word counts and a 0/1 matrix. Label 0 is the commonest, and most have a few rows."""
    cues = np.random.default_rng(0).integers(50, WORDS, size=(labels, 3))
    rng = np.random.default_rng([1, seed])
    shares = 1 / (np.arange(labels) + 3)
    tags = rng.choice(labels, (rows, 2), p=shares / shares.sum())
    own = cues[tags].reshape(rows, -1)
    own = np.where(rng.random(own.shape) < 0.5, own, rng.integers(WORDS, size=own.shape))
    words = np.hstack([own, rng.integers(50, size=(rows, 6))])

    def counts(columns, width):
        places = np.repeat(np.arange(rows), columns.shape[1]), columns.ravel()
        return sparse.coo_array((np.ones(columns.size), places), (rows, width)).tocsr()

    return counts(words, WORDS), counts(tags, labels).sign()


def prepared(X, Y, names=None, split=None, **params):
    dataset = from_arrays(X, Y, names)
    learner = make_learner(parse_params("vmf-eda", params), dataset.info)
    return learner, *in_memory(dataset, learner, split=split)
