"""Datasets for a job on a base: with the columns of the base's model, and their own labels."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.readers.compare import lacking, with_labels_of
from labelfront.readers.union import Part, label_indices, shape_of, united, with_all_labels
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.names import Names
from labelfront_runtime.schema import InferredFormat, Schema
from labelfront_runtime.values.words import Spellings


def unite_on_base(parts: Sequence[Part], base: Schema, split_column: str | None) -> DatasetInfo:
    """As `unite`. Labels that the base has are spelled its way, and get its parents for them."""
    if not any(part.named.any() for part in parts):
        raise InputError("no_labels", "The dataset has no labels to train on.")
    notices = [notice for part in parts for notice in _check_columns(part, base, split_column)]
    first = with_labels_of(parts[0].info.reading, _without_label_columns(base, parts))
    own = _respelled(with_all_labels(first, parts, []), base)
    own = _without_unnamed(own, parts, base)
    schema = with_all_labels(own, [], [own, _above(own.labels, base)])
    # A week's rows may happen to have one tag each, which does not make them classes.
    info = united(parts, schema.model_copy(update={"exclusive": False}))
    return info.model_copy(update={"warnings": [*info.warnings, *notices]})


def with_labels_added(base: Schema, trained: Schema) -> Schema:
    """How the new model reads rows: as the base does, and with the labels of both."""
    known, first = set(base.labels), base
    flags = [name for name in trained.labels[: len(trained.label_columns)] if name not in known]
    if flags and base.tag_column:  # Beside a column of tags, labels with their own columns lead.
        count = len(base.label_columns)
        labels = [*base.labels[:count], *flags, *base.labels[count:]]
        own_columns = [*base.label_columns, *flags]
        first = base.model_copy(update={"labels": labels, "own_columns": own_columns})
    schema = with_all_labels(first, [], [first, trained])
    sources = set(trained.label_sources)
    columns = [each for each in schema.columns if each.kind != "ignore" or each.name not in sources]
    return schema.model_copy(update={"exclusive": False, "columns": columns})


def _check_columns(part: Part, base: Schema, split_column: str | None) -> list[Notice]:
    schema, title = part.info.reading, part.title
    present = [column.name for column in schema.columns if column.kind != "weight"]
    is_split_by = split_column in [*base.names("id"), *base.feature_names]
    if (base.width is None) != (schema.width is None) or (
        schema.format == "npz" and schema.width != base.width
    ):
        message = f"The base has {shape_of(base)}, and {title} has {shape_of(schema)}."
    elif is_split_by and Names(present).find(str(split_column)) is None:
        message = (
            f"{title} lacks the split column {shown(split_column)}. Give another `split`, or null "
            "for a random one."
        )
    elif names := lacking(base, present):
        message = f"{title} lacks {listed(names)}, which the base has among its features."
    elif names := lacking(schema, [column.name for column in base.columns]):
        message = f"{title}: no label learns from {listed(names)}, which the base's data lacked."
        return [Notice(code="columns_unused", message=message)]
    else:
        return []
    raise InputError("columns_differ", message)


def _without_label_columns(base: Schema, parts: Sequence[Part]) -> Schema:
    """A column that the base ignored may hold a label now."""
    sources = {name for part in parts for name in part.info.reading.label_sources}
    return base.model_copy(update={"columns": [c for c in base.columns if c.name not in sources]})


def _respelled(schema: Schema, base: Schema) -> Schema:
    known = Spellings(base.labels)
    usual = {n: n if (at := known.find(n)) is None else base.labels[at] for n in schema.labels}
    taken: dict[str, str] = {}
    for name, spelled in usual.items():
        if (other := taken.setdefault(spelled, name)) != name:
            message = f"{listed([other, name])} are two labels in the dataset, and one in the base."
            raise InputError("labels_differ", message)
    parents = {usual[n]: [usual[p] for p in above] for n, above in schema.label_parents.items()}
    codes = {code: usual.get(name, name) for code, name in schema.label_codes.items()}
    update = {"labels": list(taken), "label_parents": parents, "label_codes": codes}
    for field in ("label_titles", "label_synonyms"):
        update[field] = {usual.get(n, n): words for n, words in getattr(schema, field).items()}
    return schema.model_copy(update=update)


def _without_unnamed(schema: Schema, parts: Sequence[Part], base: Schema) -> Schema:
    """Rows that were read `like` the base list all of its labels, which would cost their time."""
    is_named = np.arange(len(schema.labels)) < len(schema.label_columns)
    for part in parts:
        is_named[label_indices(part.info.labels, schema)[part.named]] = True
    unused = set(compress(schema.labels, ~is_named)).intersection(base.labels)
    parents = {name: above for name, above in schema.label_parents.items() if name not in unused}
    unused -= {name for above in parents.values() for name in above}
    stated = len(schema.labels) - schema.found.implied_labels
    implied = sum(name not in unused for name in schema.labels[stated:])
    found = schema.found.model_copy(update={"implied_labels": implied})
    labels = [name for name in schema.labels if name not in unused]
    return schema.model_copy(update={"labels": labels, "label_parents": parents, "found": found})


def _above(labels: Sequence[str], base: Schema) -> Schema:
    """The part of the base's hierarchy that lies above these labels."""
    parents: dict[str, list[str]] = {}
    waiting = list(labels) if base.label_parents else []
    while waiting:
        if (name := waiting.pop()) in base.label_parents and name not in parents:
            parents[name] = base.label_parents[name]
            waiting += parents[name]
    names = list(dict.fromkeys([*parents, *(name for each in parents.values() for name in each)]))
    found = InferredFormat(implied_labels=len(names))
    return Schema(format=base.format, labels=names, label_parents=parents, found=found)
