"""Whether test data fits the training data."""

from labelfront.data.messages import listed, missing_columns
from labelfront.data.schema import DatasetInfo, Schema
from labelfront.errors import InputError, Notice

_FEATURES = ("number", "date", "category", "text")


def same_reading(train: DatasetInfo, test: DatasetInfo) -> bool:
    """Whether the test set's blocks can be scored as they are, with no second reading."""
    return _meaning(train.reading) == _meaning(test.reading)


def _meaning(schema: Schema) -> object:
    columns = [(column.name, column.kind) for column in schema.columns if column.kind != "ignore"]
    unlabeled = schema.options.get("unlabeled_rows")
    return columns, schema.width, schema.first_index, schema.labels, schema.found, unlabeled


def check_test(train: DatasetInfo, test: DatasetInfo) -> list[Notice]:
    """Raise `InputError` where the test set cannot be read the way the training set was."""
    ours, theirs = train.reading, test.reading
    if ours.width is None and theirs.width is None:
        present = [column.name for column in theirs.columns] + theirs.labels
        known = set(present)
        absent = [c.name for c in ours.columns if c.kind in _FEATURES and c.name not in known]
        if absent and theirs.format != "jsonl":
            raise missing_columns(absent, present)
    elif ours.width is None or theirs.width is None:
        raise InputError(
            "format_mismatch",
            f"The training data is {ours.format} and the test data is {theirs.format}: one has "
            "named columns and the other numbered ones, so they cannot be matched.",
        )
    elif ours.format == theirs.format == "npz" and ours.width != theirs.width:
        raise InputError(
            "missing_column",
            f"The training data has {ours.width} features, and the test data {theirs.width}.",
        )
    trained = set(train.labels)
    unknown = [name for name in test.labels if name not in trained]
    if not unknown:
        return []
    message = f"Test labels that the training data lacks are not scored: {listed(unknown)}."
    return [Notice(code="unknown_labels", message=message)]
