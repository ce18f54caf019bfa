"""What each label can afford. It follows from all of the dataset's labels, not from a job's."""

import heapq
from typing import NamedTuple

from labelfront.dataset.info import DatasetInfo

LABELS = 200  # Up to so many labels, all train on all rows, and all get trees.
SMALL_ROWS = 20_000  # With more, fewer labels of very many get either.
COMMON_SHARE = 0.01  # A label that holds in this share of the rows gains much from all rows.
FEW_POSITIVES = 10  # With fewer, a label does better with its band's blend than with its own.
# Shortlists do best among words. In a few columns a label gains more from all rows, and pays less.
NARROW_COLUMNS, NARROW_LABELS = 2048, 1000
HELD_SHARE, HELD_ROWS = 0.2, 5000  # The hold-out is the smaller of these.
TUNING_SHARE = 0.15  # in place of HELD_SHARE, where only fine-tuning needs a hold-out


class Budget(NamedTuple):
    all_rows: int = 0  # A label with fewer positives trains on shortlists.
    trees: int = 0  # A label with fewer positives gets no trees.
    holdout: float = 0.0  # the share of rows that validates, where five folds cost too much
    by_name: bool = False  # A label with no positives is suggested by its name.


UNLIMITED = Budget()


def budget_of(info: DatasetInfo) -> Budget:
    if info.by_name:
        # Labels with no positives cost the others nothing. They need the bands, however few.
        trained = {"label_counts": [*filter(None, info.label_counts)], "by_name": False}
        budget = budget_of(info.model_copy(update=trained))
        holdout = budget.holdout or min(HELD_SHARE, HELD_ROWS / info.rows)
        return budget._replace(all_rows=max(budget.all_rows, 1), holdout=holdout, by_name=True)
    counts = info.label_counts
    trees = _least_positives(info, LABELS)
    if len(counts) <= LABELS:
        return Budget(trees=trees)
    labelled, most = _labelled_rows(info), LABELS
    if info.features <= NARROW_COLUMNS and not info.reading.names("text"):
        most = max(_for_rows(NARROW_LABELS, info), LABELS)
    few = FEW_POSITIVES * (1 - (LABELS / len(counts)) ** 3)  # It sets in gradually.
    all_rows = round(max(min(_least_positives(info, most), COMMON_SHARE * labelled), few))
    if all_rows <= min(filter(None, counts), default=all_rows):
        return Budget(trees=trees)
    return Budget(all_rows, trees, min(HELD_SHARE, HELD_ROWS / labelled))


def with_tuning(info: DatasetInfo) -> Budget:
    """The budget of a job that fine-tunes, which always holds rows out."""
    budget, share = budget_of(info), min(TUNING_SHARE, HELD_ROWS / _labelled_rows(info))
    return budget._replace(holdout=budget.holdout or share)


def _labelled_rows(info: DatasetInfo) -> int:
    return max(info.rows - min(info.label_missing, default=0), 1)


def _least_positives(info: DatasetInfo, most: int) -> int:
    """The positives that make a label one of the commonest.

    Of `most` labels that is all, of twice as many it is half of `most`, and so on down to a tenth.
    """
    counts, fewest = info.label_counts, _for_rows(most // 10, info)
    if len(counts) <= most:
        return 0
    return heapq.nlargest(max(most**2 // len(counts), fewest) + 1, counts)[-1] + 1


def _for_rows(labels: int, info: DatasetInfo) -> int:
    """So many labels on small data, and as many as cost the same on larger data."""
    return labels * SMALL_ROWS // max(info.rows, SMALL_ROWS)
