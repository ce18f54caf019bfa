"""Each row's best labels: what the metrics count, and what a file keeps of very many scores."""

from typing import Any

import numpy as np
import pyarrow as pa

from labelfront.readers.labels.truth import with_ancestors
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions, Ranked

BEST_LABELS = 10
TRUTHS = ("true_labels", "missing_labels")
# Past this many rows × labels, a file has each row's best labels and not every score. A model that
# keeps only its larger weights is small, and its files should not dwarf it.
FULL_CELLS, FULL_CELLS_IF_SPARSE = 50_000_000, 1_000_000


def keeps_all_scores(rows: int, labels: int, *, sparse_scores: bool = False) -> bool:
    limit = FULL_CELLS_IF_SPARSE if sparse_scores else FULL_CELLS
    return rows * labels <= limit or labels <= 2 * BEST_LABELS


def closed(truth: Any, decisions: Decisions) -> Any:
    """`truth`, in which the ancestors of a true label are true too."""
    if not decisions.hierarchical:
        return truth
    return with_ancestors(truth, decisions.below.T)


def columns(ranked: Ranked, truth: Any, names: Any, unknown: Array | None = None) -> dict[str, Any]:
    """Arrow lists that stand for all of a row's scores. `names` is an Arrow array of the labels.

    The truths are null in the `unknown` rows, and in those that have no known label.
    """
    count, width = len(ranked.starts) - 1, len(names)
    rows = np.repeat(np.arange(count), np.diff(ranked.starts))
    cells = rows * width + ranked.labels

    def lists(owners: Array, values: Any, null: Array | None = None) -> Any:
        starts = pa.array(np.searchsorted(owners, np.arange(count + 1)))
        mask = None if null is None else pa.array(null)
        return pa.LargeListArray.from_arrays(starts, values, mask=mask)

    def named(chosen: Array, null: Array | None = None) -> Any:
        return lists(chosen // width, names.take(chosen % width), null)

    predicted = ranked.scores > 0
    kept = predicted | (np.arange(len(rows)) - ranked.starts[rows] < BEST_LABELS)
    result = {"labels": named(np.sort(cells[predicted]))}
    if truth is not None:
        true, missing = _cells(truth, 1), _cells(truth, -1)
        null = np.bincount(missing // width, minlength=count) == width
        null |= False if unknown is None else unknown
        missing = missing[~null[missing // width]]
        result |= dict(zip(TRUTHS, (named(true, null), named(missing, null)), strict=True))
        kept |= np.append(true, -1)[np.searchsorted(true, cells)] == cells
    return result | {
        "best_labels": lists(rows[kept], names.take(ranked.labels[kept])),
        "scores": lists(rows[kept], ranked.scores[kept]),
        "probabilities": lists(rows[kept], ranked.probabilities[kept]),
    }


def _cells(truth: Any, value: int) -> Array:
    """The flat indices of a value in a CSR matrix, ascending."""
    rows = np.repeat(np.arange(truth.shape[0]), np.diff(truth.indptr))
    return np.sort((rows * truth.shape[1] + truth.indices)[truth.data == value])
