"""The labels of a file that the data which it was read `like` does not have.

Its blocks only count them, which is all that scoring needs. A job that trains on the file reads it
again with these labels too.
"""

from collections import Counter

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.context import Context, Counts
from labelfront.readers.labels.tags import whole_number
from labelfront_runtime.names import check_names
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import Spellings, usual_spellings


def unseen_labels(counts: Counts, schema: Schema, context: Context) -> dict[str, int]:
    """The positives of each, under the name that it would have as a label."""
    exact, positives = context.options.exact_labels, Counter[str]()
    for name, count in (+counts.strangers).items():
        code = name if exact or name in counts.stranger_columns else whole_number(name)
        positives[schema.label_codes.get(code, code)] += count
    names = sorted(positives) if exact else usual_spellings(positives)
    usual, totals = Spellings(names), [0] * len(names)
    for name, count in positives.items():
        totals[usual.find(name) or 0] += count
    return dict(zip(names, totals, strict=True))


def with_unseen_labels(info: DatasetInfo) -> DatasetInfo:
    """What the dataset will be once it is read again, like the result's `reading`."""
    if not info.unseen_labels:
        return info
    check_names(list(info.unseen_labels), "label")
    counts = info.unseen_labels | dict(zip(info.labels, info.label_counts, strict=True))
    missing = dict(zip(info.labels, info.label_missing, strict=False))
    unlabelled = min(info.label_missing, default=0)
    schema = _widened(info, has_one_each=sum(counts.values()) <= info.rows)
    update = {
        "labels": schema.labels,
        "label_counts": [counts[name] for name in schema.labels],
        "label_missing": [missing.get(name, unlabelled) for name in schema.labels],
        "label_parents": schema.label_parents,
        "warnings": [each for each in info.warnings if each.code != "unknown_labels"],
        "reading": schema,
    }
    return info.model_copy(update=update)


def _widened(info: DatasetInfo, *, has_one_each: bool) -> Schema:
    """Readers take labels in this order: those with a column, the tags, and implied parents."""
    schema, found = info.reading, info.reading.found
    known, own = set(schema.labels), set(info.unseen_columns)
    new = [name for name in info.unseen_labels if name not in known]
    columns = [name for name in new if name in own]
    tags = [name for name in new if name not in own]
    flags, stated = len(schema.label_columns), len(schema.labels) - found.implied_labels
    classes = {
        column: [*names, *(tag[len(column) + 1 :] for tag in tags if tag.startswith(f"{column}="))]
        for column, names in found.classes.items()
    }
    named = [f"{column}={name}" for column, names in classes.items() for name in names]
    named = named or [*schema.labels[flags:stated], *tags]
    unseen_parents = dict(found.unseen_parents)
    parents = {name: unseen_parents.pop(name) for name in tags if name in unseen_parents}
    update = {
        "labels": [*schema.labels[:flags], *columns, *named, *schema.labels[stated:]],
        "label_parents": schema.label_parents | parents,
        "exclusive": schema.exclusive and has_one_each and not parents,
        "found": found.model_copy(update={"classes": classes, "unseen_parents": unseen_parents}),
    }
    if columns:
        update["own_columns"] = [*schema.label_columns, *columns]
    if schema.format == "libsvm" and schema.label_codes:
        update["label_codes"] = schema.label_codes | {name: name for name in tags}
    return schema.model_copy(update=update)
