"""A warning where the words that tell a label are missing from its base's vocabulary."""

import numpy as np
from scipy import sparse

from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import listed
from labelfront_runtime.views.counts import count_terms
from labelfront_runtime.views.preprocessor import Preprocessor

_SAMPLED_BLOCKS = 3
# A word tells a label if it is in so many of its rows, in this share of them, and mostly there.
_LEAST_ROWS, _LEAST_RECALL, _LEAST_PRECISION = 5, 0.2, 0.8


def new_word_notices(
    dataset: StoredDataset, features: Preprocessor, columns: Array
) -> list[Notice]:
    """`columns` are the trained labels' in the dataset."""
    texts = [part for part in features.terms if part.kind == "text"]
    sampled = np.linspace(0, len(dataset.blocks) - 1, _SAMPLED_BLOCKS if texts else 0, dtype=int)
    labels: dict[str, None] = {}
    words: dict[str, None] = {}
    for block in map(dataset.block, np.unique(sampled).tolist()):
        truth = (block.labels[:, columns] > 0).astype(np.int32)
        for part in texts:
            counts = count_terms("text", block.strings[part.column])
            new = np.flatnonzero(part.features_of(counts)[counts.terms.firsts == 0] < 0)
            holds = (counts.of_words()[:, new] > 0).astype(np.int32)
            both = sparse.coo_array(truth.T @ holds)
            least = np.maximum(
                _LEAST_RECALL * truth.sum(axis=0)[both.row],
                _LEAST_PRECISION * holds.sum(axis=0)[both.col],
            )
            telling = np.flatnonzero(both.data >= least.clip(min=_LEAST_ROWS))
            telling = telling[np.argsort(-both.data[telling], kind="stable")]
            labels |= dict.fromkeys(dataset.info.labels[at] for at in columns[both.row[telling]])
            words |= dict.fromkeys(counts.terms.words.take(new[both.col[telling]]).to_pylist())
    if not labels:
        return []
    message = (
        f"Words such as {listed(list(words))} go with {listed(list(labels))}, and are not among "
        "the base's features. If the figures are poor, a job without a base would learn them."
    )
    return [Notice(code="new_words", message=message)]
