"""What a dataset's info shows to be wrong with a job, before any stage runs."""

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.choose import takes_shortlists
from labelfront.spec import JobSpec, MostBalanced
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.messages import counted, listed, nearest, shown
from labelfront_runtime.views.preprocessor import ignoring

MAX_CELLS = 2**34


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
    if spec.encoder and not set(info.reading.names("text")) - {column}:
        raise InputError("no_text", "An encoder needs a column of text, and the dataset has none.")
    names = _label_names(info, spec.labels)
    _check_cells(info, spec, len(names))
    return names


def expected_of_test(info: DatasetInfo, spec: JobSpec) -> DatasetInfo:
    """The training data as a test set must match it: without the split column."""
    reading = ignoring(info.reading, spec.split.column if spec.split else None)
    return info.model_copy(update={"reading": reading})


def _check_cells(info: DatasetInfo, spec: JobSpec, labels: int) -> None:
    """Every learner but that of shortlists keeps a few bytes for each cell."""
    if labels * info.rows > MAX_CELLS and not takes_shortlists(spec.params, info):
        raise LimitError(
            "too_many_cells",
            f"{labels:,} labels × {info.rows:,} rows pass the limit of {MAX_CELLS:,} in one job. "
            f"Give each job at most {MAX_CELLS // info.rows:,} `labels`.",
        )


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
