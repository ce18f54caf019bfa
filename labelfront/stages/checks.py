"""What a dataset's info shows to be wrong with a job, before any stage runs."""

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.choose import takes_shortlists
from labelfront.learners.guided.params import ViewParams
from labelfront.readers.options import Limits
from labelfront.spec import JobSpec, MostBalanced, Vocabulary
from labelfront.views.settings import MOST_NAME_PAIRS
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.messages import counted, listed, nearest, past_limit, shown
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
    if info.weighted and not isinstance(spec.params, ViewParams):
        raise _weights_unsupported(info)
    if spec.by_name:
        _check_by_name(info, spec, column)
    names = _label_names(info, spec.labels)
    _check_cells(info, spec, len(names))
    return names


def expected_of_test(info: DatasetInfo, spec: JobSpec) -> DatasetInfo:
    """The training data as a test set must match it: without the split column."""
    reading = ignoring(info.reading, spec.split.column if spec.split else None)
    return info.model_copy(update={"reading": reading})


def _weights_unsupported(info: DatasetInfo) -> InputError:
    column = info.reading.weight_column
    without = f"read {shown(column)} as `ignore`" if column else "leave the weights out"
    return InputError(
        "weights_unsupported",
        "The rows have weights. MO-SVM and the paper's search count every row once, as their "
        f"papers do. Choose the default method, or {without}.",
    )


def _check_cells(info: DatasetInfo, spec: JobSpec, labels: int) -> None:
    """Every learner but that of shortlists keeps a few bytes for each cell."""
    if labels * info.rows > MAX_CELLS and not takes_shortlists(spec.params, info):
        raise LimitError(
            "too_many_cells",
            f"{labels:,} labels × {info.rows:,} rows pass the limit of {MAX_CELLS:,} in one job. "
            f"Give each job at most {MAX_CELLS // info.rows:,} `labels`.",
        )


def _check_by_name(info: DatasetInfo, spec: JobSpec, split_column: str | None) -> None:
    """`info` has the vocabulary's unused labels among its labels."""
    labels, asked = len(info.labels), "A label with no training row is found by its name"
    if not info.reading.label_titles and all(info.label_counts):
        message = f"{asked}, and the dataset has no names. Post it with a `label_file` of them."
        raise InputError("no_vocabulary", message)
    if not set(info.reading.names("text")) - {split_column}:
        raise InputError("no_text", f"{asked} in a column of text, and the dataset has none.")
    if not isinstance(spec.params, ViewParams):
        raise InputError(
            "names_unsupported",
            f"{asked}, which MO-SVM and the paper's search do not use. Choose the default method "
            "or `auto`.",
        )
    Limits().check("labels", labels, f"With its vocabulary, the dataset has {labels:,} labels")
    if labels * info.rows > MOST_NAME_PAIRS:
        what = f"The vocabulary's {labels:,} labels are too many for {info.rows:,} rows"
        raise past_limit(what, "rows × names", MOST_NAME_PAIRS)


def _label_names(
    info: DatasetInfo, asked: list[str] | MostBalanced | Vocabulary | None
) -> list[str]:
    if asked is None or isinstance(asked, Vocabulary):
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
    elif column == schema.weight_column:
        reason = "holds the rows' weights."
    elif column in schema.names("ignore"):
        reason = "was ignored when the dataset was read. Read it as `id` in `options.columns`."
    else:
        reason = "is not in the dataset." + nearest(column, usable)
    raise InputError("unknown_column", f"The split column {shown(column)} {reason}")
