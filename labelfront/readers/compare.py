"""Whether further data fits the training data, and how it is read again so that it does."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.context import INHERITED
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import listed, missing_columns, unknown_labels
from labelfront_runtime.names import Names
from labelfront_runtime.rows.features import numbers_among
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import Spellings

Role = Literal["test", "scored"]  # what messages call rows that a model is run on

# What a schema says of labels. All else in it is about the features.
_LABEL_OPTIONS = {"unlabeled_rows", "label_separator", "label_key", "exclusive"}
_LABEL_OPTIONS |= {"label_yes", "exact_labels"}
_LABEL_FIELDS = (
    *("labels", "tag_column", "more_tag_columns", "own_columns", "label_parents", "label_codes"),
    *("exclusive", "labels_given", "label_titles", "label_synonyms"),
)
_LABEL_FINDINGS = (
    *("blank_is_negative", "tag_vector", "tag_separators", "minus_one", "soft_labels", "classes"),
    *("item_keys", "answer_column", "implied_labels", "unseen_parents", "signed", "label_words"),
)


def with_labels_of(further: Schema, features: Schema) -> Schema:
    """`features`, with all that `further` says of labels."""
    found = features.found.model_copy(update=_fields(further.found, _LABEL_FINDINGS))
    options = {name: each for name, each in features.options.items() if name not in _LABEL_OPTIONS}
    options |= {name: each for name, each in further.options.items() if name in _LABEL_OPTIONS}
    update = _fields(further, _LABEL_FIELDS) | {"found": found, "options": options}
    return features.model_copy(update=update)


def reading_of_test(train: Schema, further: Schema) -> Schema:
    """How a test set is read again: as the training data was, unless it has that data's labels in
    other columns, all of tags or all of one label each."""
    in_common = Names(further.label_sources).match(train.label_sources)
    plain = bool(further.tag_column) != bool(further.label_columns)
    if not plain or further.found.classes or further.found.tag_vector or set(in_common) != {None}:
        return train
    schema, implied = with_labels_of(further, train), train.found.implied_labels
    found = schema.found.model_copy(
        update=_fields(train.found, ["implied_labels", "unseen_parents"])
    )
    return schema.model_copy(
        update=_fields(train, ["labels", "label_parents", "exclusive"])
        | {
            "label_codes": train.label_codes | further.label_codes if further.tag_column else {},
            "own_columns": None if further.tag_column else train.labels[: -implied or None],
            "found": found,
        }
    )


def _fields(model: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(model, name) for name in names}


def same_reading(train: DatasetInfo, test: DatasetInfo) -> bool:
    """Whether the test set's blocks can be scored as they are, with no second reading."""
    return _meaning(train.reading) == _meaning(test.reading)


def features_of(schema: Schema) -> object:
    columns = [(c.name, c.kind) for c in schema.columns if c.kind not in ("weight", "ignore")]
    return columns, schema.width, schema.first_index


def lacking(schema: Schema, present: list[str]) -> list[str]:
    """The schema's features that are not among these columns."""
    indices = Names(present).match(wanted := schema.feature_names)
    return [name for name, index in zip(wanted, indices, strict=True) if index is None]


def _meaning(schema: Schema) -> object:
    options = [schema.options.get(name) for name in INHERITED]
    labels = schema.labels, schema.label_parents, schema.exclusive
    return features_of(schema), labels, schema.found, options


def _check_missing(ours: Schema, theirs: Schema, role: Role) -> None:
    """A number that only the test set takes for missing is one that the model takes as it is."""
    trained, tested = (numbers_among(each.options.get("missing", [])) for each in (ours, theirs))
    if extra := [f"{number:g}" for number in tested if number not in trained and number == number]:
        raise InputError(
            "options_differ",
            f"The {role} data was read with {listed(extra)} in the option `missing`, and the "
            f"training data was not. Give the option to both, or, if only the {role} data has "
            "such cells, post it with `like` as well.",
        )


def check_test(train: DatasetInfo, test: DatasetInfo, role: Role = "test") -> list[Notice]:
    """Raise `InputError` where the test set cannot be read the way the training set was."""
    ours, theirs = train.reading, test.reading
    if ours.width is None and theirs.width is None:
        present = [column.name for column in theirs.columns] + theirs.label_columns
        if absent := lacking(ours, present):
            raise missing_columns(absent, present)
    elif ours.width is None or theirs.width is None:
        raise InputError(
            "format_mismatch",
            f"The training data is {ours.format} and the {role} data is {theirs.format}: one "
            "has named columns and the other numbered ones, so they cannot be matched.",
        )
    elif ours.format == theirs.format == "npz" and ours.width != theirs.width:
        raise InputError(
            "missing_column",
            f"The training data has {ours.width} features, and the {role} data {theirs.width}.",
        )
    _check_missing(ours, theirs, role)
    unknown = Counter[str]()
    if test.labels != train.labels:
        known = Spellings(train.labels)
        for name, count in zip(test.labels, test.label_counts, strict=True):
            if known.find(ours.label_codes.get(name, name)) is None:
                unknown[name] = count
    if theirs.format == "npz" and test.labels == list(map(str, range(len(train.labels)))):
        unknown.clear()
    if ours.label_columns and theirs.label_columns and len(unknown) == len(test.labels) > 0:
        raise InputError(
            "unknown_labels",
            f"The {role} data has none of the training data's labels: it has "
            f"{listed(test.labels)}, and the training data has {listed(train.labels)}.",
        )
    if unknown:
        return [Notice(code="unknown_labels", message=unknown_labels(unknown))]
    return [notice for notice in test.warnings if notice.code == "unknown_labels"]
