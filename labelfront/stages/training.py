"""The steps of a job that are the same for every learner, with or without a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Label, Learner, TrainingData
from labelfront.selection.params import SplitSpec
from labelfront.selection.split import Split, by_column, stratified
from labelfront.spec import JobSpec, MostBalanced
from labelfront.stages.features import fit_features
from labelfront.stages.tasks import LocalExecutor, Task
from labelfront_runtime.arrays import Matrix, freeze
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import counted, listed, nearest, shown
from labelfront_runtime.views.preprocessor import Preprocessor, ignoring

VERSION = 2  # changes whenever the same data and spec would give other folds or features


def check_spec(info: DatasetInfo, spec: JobSpec) -> list[str]:
    """The job's labels in order, or an `InputError` for whatever the dataset's info shows wrong."""
    if not info.labels:
        raise InputError("no_labels", "The dataset has no labels to train on.")
    if info.rows < 2:
        raise InputError(
            "too_few_rows", f"Training needs at least 2 rows; the data has {info.rows}."
        )
    column = spec.split.column if spec.split else None
    if column is not None:
        _check_split_column(info, column)
    if info.features - (column is not None and column not in info.reading.names("id")) < 1:
        raise InputError("no_features", "The dataset has no feature column to learn from.")
    return _label_names(info, spec.labels)


def expected_of_test(info: DatasetInfo, spec: JobSpec) -> DatasetInfo:
    """The training data as a test set must match it: without the split column."""
    reading = ignoring(info.reading, spec.split.column if spec.split else None)
    return info.model_copy(update={"reading": reading})


def _label_names(info: DatasetInfo, asked: list[str] | MostBalanced | None) -> list[str]:
    if asked is None:
        return list(info.labels)
    if isinstance(asked, MostBalanced):
        if asked.most_balanced > len(info.labels):
            raise InputError(
                "too_few_labels",
                f"most_balanced asks for {asked.most_balanced:,} labels, and the dataset has "
                f"{len(info.labels):,}.",
            )
        known = info.rows - np.array(info.label_missing or 0)
        gaps = np.where(known, abs(2 * np.array(info.label_counts) - known), 1) / np.fmax(known, 1)
        ranked = sorted(zip(gaps.tolist(), info.labels, strict=True))
        return [name for _, name in ranked[: asked.most_balanced]]
    present = set(info.labels)
    if unknown := [name for name in asked if name not in present]:
        raise InputError(
            "unknown_label",
            f"The dataset lacks {counted(len(unknown), 'label')}: {listed(unknown)}."
            + nearest(unknown[0], info.labels),
        )
    return list(asked)


def _check_split_column(info: DatasetInfo, column: str) -> None:
    schema = info.reading
    usable = schema.names("number", "date", "category", "text", "id")
    if column in usable or schema.number_index(column) is not None:
        return
    if column in info.labels or column == schema.tag_column:
        reason = "holds labels."
    elif column in schema.names("ignore"):
        reason = "was ignored when the dataset was read. Read it as `id` in `options.columns`."
    else:
        reason = "is not in the dataset." + nearest(column, usable)
    raise InputError("unknown_column", f"The split column {shown(column)} {reason}")


@dataclass(frozen=True)
class Preparation:
    """What a job settles before any label is trained. It does not depend on the job's labels."""

    info: DatasetInfo
    preprocessor: Preprocessor
    split: Split
    labels: Any  # int8 CSC, rows × all of the dataset's labels: 1, or -1 for a missing value
    seed: int

    @property
    def notices(self) -> list[Notice]:
        """What the user should know of the training rows, such as the values that are imputed."""
        return list(self.info.warnings)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each label's column in `labels`."""
        return {name: place for place, name in enumerate(self.info.labels)}

    def label(self, name: str) -> Label:
        place = self.places[name]
        cells = slice(*self.labels.indptr[place : place + 2])
        rows, values = self.labels.indices[cells], self.labels.data[cells]
        return Label(name, self.info.rows, rows[values > 0], rows[values < 0])

    def data(self, blocks: Sequence[Matrix], stored: int) -> TrainingData:
        """`blocks` are the dataset's, transformed, and `stored` is the sum of their `size`."""
        return TrainingData(
            blocks=blocks,
            starts=freeze(np.cumsum([0, *self.info.block_rows], dtype=np.int64)),
            features=self.preprocessor.features,
            sparse=self.preprocessor.sparse,
            stored=stored,
            split=self.split,
            positives_per_label=float(np.mean(self.info.label_counts)),
            seed=self.seed,
        )


def prepare(
    dataset: StoredDataset, learner: Learner, *, split: SplitSpec | None = None, seed: int = 0
) -> Preparation:
    """Split the rows and fit the preprocessor, holding one block at a time."""
    labels = dataset.label_matrix()
    column = split.column if split else None
    if split is None or column is None:
        folds = stratified(labels, learner.holdout, seed)
    else:
        folds = by_column(split, dataset.key(column), labels, learner.holdout, seed)
    for array in (folds.folds, folds.trains, folds.holdout):
        freeze(array)
    executor, sizes = LocalExecutor(), dataset.info.block_rows
    (held,) = executor.hold([Task("Splitting the rows", lambda: folds)])
    preprocessor = fit_features(
        executor, dataset, sizes, learner.features, split=held, without=column, seed=seed
    ).preprocessor.get()
    return Preparation(dataset.info, preprocessor, folds, labels, seed)


def in_memory(
    dataset: StoredDataset, learner: Learner, *, split: SplitSpec | None = None, seed: int = 0
) -> tuple[Preparation, TrainingData]:
    """All that `train_label` needs, in this process."""
    preparation = prepare(dataset, learner, split=split, seed=seed)
    blocks = [preparation.preprocessor.transform(block) for block in dataset.blocks]
    data = preparation.data(blocks, sum(block.size for block in blocks))
    shared = {name: freeze(array) for name, array in learner.share(data).items()}
    return preparation, replace(data, shared=shared)
