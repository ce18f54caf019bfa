"""The stage `prepare`: split the rows, fit the preprocessor, and store every block's features.

What it makes depends on the dataset and on `preparation_name`, and not on a job's labels, so jobs
share it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Learner
from labelfront.selection.leaks import leak_notices
from labelfront.splits.spec import SplitSpec
from labelfront.splits.split import Split, make_split
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.features import block_features, fit_features
from labelfront.stages.fine_tune import Report, fine_tune
from labelfront.stages.outputs import name_after
from labelfront.stages.preparation import Preparation, PreparationSummary
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.stages.vectors import unknown_tokens
from labelfront_runtime.arrays import Matrix
from labelfront_runtime.errors import Notice
from labelfront_runtime.views.preprocessor import Preprocessor

VERSION = 5  # changes whenever the same data and spec would give other folds or features

Given = Callable[[StoredDataset], Preprocessor]  # features that are not to be fitted


def preparation_name(
    learner: Learner, split: SplitSpec | None, seed: int, start: str | None
) -> str:
    """`start` is the checksum of what the features start from: an encoder, or a base's model."""
    asked = split and split.model_dump()
    return name_after(
        VERSION,
        learner.holdout,
        learner.features.model_dump(mode="json"),
        asked,
        seed,
        start,
    )


def prepare(
    executor: Executor,
    preparation: Preparation,
    learner: Learner,
    split: SplitSpec | None,
    *,
    verify: bool = False,
    encoder: StoredEncoder | None = None,
    given: Given | None = None,
    report: Report = lambda done, most: None,
) -> PreparationSummary:
    """Make the parts that are missing. With `verify`, also those that are damaged.

    `report` hears how far fine-tuning has come.
    """
    if not verify:
        with suppress(Damaged):
            return preparation.summary
    block_rows, counted, stored_bytes, fitted = executor.run(
        Task("Opening the dataset", partial(_survey, preparation, given))
    )
    splitting = Task("Splitting the rows", partial(_split, preparation, split, learner.holdout))
    blocks, wanted = range(len(block_rows)), learner.features
    without = split.column if split else None
    if encoder and wanted.fine_tune:
        rows = preparation.dataset, splitting.call, without, preparation.seed
        encoder = fine_tune(executor, encoder, *rows, report)
    makers: list[Callable[[], Matrix]]
    if fitted:
        preprocessor, makers = None, [partial(_transform, preparation, index) for index in blocks]
    else:
        features = fit_features(
            executor,
            preparation.dataset,
            block_rows,
            wanted,
            split=splitting,
            rows=counted,
            without=without,
            seed=preparation.seed,
            encoder=encoder,
            hold_counts=stored_bytes < executor.capacity,
        )
        preprocessor, makers = features.preprocessor, [features.block(index) for index in blocks]
    finishing = partial(_store_rest, preparation, splitting.call, preprocessor)
    tasks: list[Task[Any]] = [Task("Storing the preprocessor", finishing)]
    tasks += [
        Task(f"Preparing block {index + 1}", partial(_store_block, preparation, index, make))
        for index, make in enumerate(makers)
    ]
    notices, *sizes = executor.map(tasks)
    if encoder:
        counting = partial(unknown_tokens, preparation.dataset, encoder)
        notices += executor.run(Task("Counting unknown tokens", counting))
    values, size = map(sum, zip(*sizes, strict=True))
    summary = PreparationSummary(blocks=len(blocks), values=values, bytes=size, notices=notices)
    preparation.write_summary(summary)
    return summary


def _survey(preparation: Preparation, given: Given | None) -> tuple[list[int], int, int, bool]:
    """Each block's rows, all rows whose weight is not 0, the blocks' bytes, and whether an earlier
    attempt fitted the preprocessor."""
    if given and not preparation.fitted:
        preparation.write_views(given(preparation.dataset))
    info, weights = preparation.info, preparation.dataset.weights()
    counted = info.rows if weights is None else int((weights > 0).sum())
    return info.block_rows, counted, info.stored_bytes, preparation.fitted


def _split(preparation: Preparation, spec: SplitSpec | None, holdout: float) -> Split:
    labels = preparation.ensure_labels()
    with suppress(Damaged):
        return preparation.read_split()[0]
    split, notices = make_split(preparation.dataset, labels, spec, holdout, preparation.seed)
    notices += leak_notices(preparation.dataset, spec.column if spec else None)
    preparation.write_split(split, notices)
    return split


def _store_rest(
    preparation: Preparation, split: Callable[[], Split], fitted: Held[Preprocessor] | None
) -> list[Notice]:
    """All but the blocks. Returns the split's notices."""
    if fitted is None:
        split()
    else:
        preparation.write_views(fitted.get())
    return preparation.read_split()[1]


def _transform(preparation: Preparation, index: int) -> Matrix:
    return block_features(preparation.dataset, index, preparation.preprocessor)


def _store_block(
    preparation: Preparation, index: int, make: Callable[[], Matrix]
) -> tuple[int, int]:
    """Returns the values that the block stores, and its bytes."""
    try:
        block = preparation.block(index)
    except Damaged:
        block = make()
        preparation.write_block(index, block)
    return block.size, block.size * (8 if sparse.issparse(block) else 4)
