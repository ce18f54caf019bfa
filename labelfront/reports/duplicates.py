"""Scored rows that the model was trained on, which flatter its metrics.

They are told by a 64-bit hash of each training row's features. The hashes are kept with the job and
not in the model file, so they outlast the training data and a model that is passed on has none.
"""

from dataclasses import replace

import numpy as np

from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.stored import StoredDataset
from labelfront.readers.compare import Role
from labelfront.reports.evaluation import DUPLICATES, Evaluation
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted
from labelfront_runtime.schema import Schema


def training_hashes(dataset: StoredDataset, input_schema: Schema) -> Array:
    """Sorted, and as later rows have them: `input_schema` may lack the split column."""
    trained = dataset.info.reading
    if trained.feature_names == input_schema.feature_names:
        hashes = dataset.row_hashes()
    else:
        kept = set(input_schema.feature_names)
        numbers = np.flatnonzero([name in kept for name in trained.number_names])

        def as_input(block: RawBlock) -> RawBlock:
            strings = {name: cells for name, cells in block.strings.items() if name in kept}
            return replace(block, numbers=block.numbers[:, numbers], strings=strings)

        hashes = np.concatenate([hash_rows(as_input(block)) for block in dataset.blocks])
    if (weights := dataset.weights()) is not None:
        hashes = hashes[weights > 0]
    return np.unique(hashes[hashes != 0])  # a row with no feature hashes to 0


def are_duplicates(hashes: Array, training: Array) -> Array:
    return np.asarray(
        np.searchsorted(training, hashes, "right") > np.searchsorted(training, hashes)
    )


def duplicate_notices(evaluation: Evaluation, role: Role) -> list[Notice]:
    """Only rows with labels count, since the others have no part in a metric."""
    count, rows = int(evaluation.sums[:, DUPLICATES].sum()), evaluation.rows
    if not count:
        return []
    message = (
        f"The features of {count:,} of the {counted(rows, f'{role} row')} with labels also stand "
        "in the training data, which can flatter the metrics. Measure a model on rows that it was "
        "not trained on."
    )
    if role == "test":
        message += (
            " If rows are related, keep them on one side, and name the column that relates them "
            "in the job's `split`."
        )
    return [Notice(code="duplicate_rows", message=message)]
