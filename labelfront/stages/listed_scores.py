"""The highest raw scores of a job's test rows, kept so that new thresholds need no new scoring.

Only a job of very many labels keeps them, since scoring would be most of the work there.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.decisions.thresholds import for_probability
from labelfront.stages.outputs import Output
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.decisions import Decisions

# The rarest labels' thresholds lie near 0.03. Far below that, a row would list hundreds of labels.
LEAST_PROBABILITY = 0.02


def floors_of(decisions: Decisions) -> Array:
    """Each label's raw score above which all of its scores are kept."""
    least = for_probability(decisions.calibration, LEAST_PROBABILITY)
    return np.asarray(np.minimum(least, decisions.thresholds), np.float32)


@dataclass(frozen=True)
class ListedScores:
    """They are stored by block, in a job's folder."""

    folder: Store

    def read(self, block: int) -> Matrix:
        """None where they were not kept."""
        with suppress(Damaged):
            shape, arrays = unpack(self._output(block).read())
            parts = arrays["scores"], arrays["labels"].astype(np.int32), arrays["starts"]
            return sparse.csr_array(parts, shape=tuple(shape))
        return None

    def write(self, block: int, scores: Matrix) -> None:
        labels = scores.indices.astype(np.min_scalar_type(scores.shape[1]))
        arrays = {"scores": scores.data, "labels": labels, "starts": scores.indptr}
        self._output(block).write(pack(scores.shape, arrays))

    def inherit(self, parent: "ListedScores", blocks: int) -> None:
        with suppress(Damaged):
            for block in range(blocks):
                self._output(block).write(parent._output(block).read())

    def _output(self, block: int) -> Output:
        return Output(self.folder, f"test-scores-{block}")
