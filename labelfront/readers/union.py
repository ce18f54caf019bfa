"""Several datasets as one: the features of the first, and the labels of all.

A label that one of them never names is unknown in its rows, unless what it does name settles it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import StoredDataset
from labelfront.readers.compare import features_of, lacking, with_labels_of
from labelfront.readers.labels.hierarchy import closure, top_down
from labelfront.readers.labels.truth import incidence, truth_of
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import counted, listed, past_limit, shown
from labelfront_runtime.names import Names, check_names
from labelfront_runtime.schema import InferredFormat, Schema
from labelfront_runtime.values.words import Spellings

MAX_UNKNOWN_VALUES = 10**8
_ALIKE = 0.5  # the share of their mix of classes that two parts have in common


@dataclass(frozen=True)
class Part:
    """`lists_labels` if its labels came from a label file, which names even those with no row."""

    id: str
    info: DatasetInfo
    lists_labels: bool = False
    name: str | None = None

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def named(self) -> Array:
        """Which of its labels it names. Tags that it was only read `like` are not among them."""
        info, schema = self.info, self.info.reading
        named = np.array(info.label_counts) > 0
        if self.lists_labels or not (schema.tag_column or schema.format == "libsvm"):
            named[:] = True
        named[: len(schema.label_columns)] = True
        return named & (np.array(info.label_missing or 0) < info.rows)

    @property
    def has_classes(self) -> bool:
        """Also if all its rows have the same one, which alone would not make it exclusive."""
        info, schema = self.info, self.info.reading
        if schema.exclusive or np.count_nonzero(info.label_counts) != 1:
            return schema.exclusive
        every_row = max(info.label_counts) + min(info.label_missing, default=0) == info.rows
        by_name = bool(schema.tag_column) or schema.format == "libsvm"
        return every_row and bool(schema.options.get("exclusive", by_name))


def unite(parts: Sequence[Part], *, by_name: bool = False) -> DatasetInfo:
    """What the union will be, without its blocks. Raises where the parts do not fit together.

    With `by_name`, it also has the unused labels of their vocabularies.
    """
    vocabularies = [_unused_as_labels(part.info) for part in parts if by_name]
    return united(parts, with_all_labels(_common_features(parts), parts, vocabularies), by_name)


def united(parts: Sequence[Part], schema: Schema, by_name: bool = False) -> DatasetInfo:
    """`unite`, once the union's schema is settled."""
    counts, missing = np.zeros((2, len(schema.labels)), np.int64)
    notices, weighted = [], any(part.info.weighted for part in parts)
    for part, unknown in zip(parts, unknown_labels(parts, schema, by_name), strict=True):
        info, named, absent = part.info, part.named, np.flatnonzero(unknown)
        positions = label_indices(info.labels, schema)[named]
        np.add.at(counts, positions, np.array(info.label_counts)[named])
        np.add.at(missing, positions, np.array(info.label_missing or [0] * len(named))[named])
        missing[absent] += info.rows
        notices += [
            each.model_copy(update={"message": f"{part.title}: {each.message}"})
            if parts[1:]
            else each
            for each in info.warnings
            if part is parts[0] or each.code != "weight_as_feature"  # The first one's kinds hold.
        ]
        if weighted and not (info.weighted or _weighs_by_feature(info.reading, schema)):
            message = f"{part.title} has no weights: each of its rows gets 1."
            notices.append(Notice(code="missing_weights", message=message))
        if len(absent):
            names = listed([schema.labels[position] for position in absent])
            rows = counted(info.rows, "row")
            message = f"{part.title} never names {names}: unknown in its {rows}."
            notices.append(Notice(code="absent_labels", message=message))
    if (values := int(missing.sum())) > MAX_UNKNOWN_VALUES:
        what = f"The datasets' labels differ in {values:,} values (post their rows as one dataset)"
        raise past_limit(what, "unknown label values", MAX_UNKNOWN_VALUES)
    return DatasetInfo(
        rows=sum(part.info.rows for part in parts),
        features=schema.feature_count,
        labels=schema.labels,
        label_counts=counts.tolist(),
        label_missing=missing.tolist(),
        weighted=weighted,
        label_parents=schema.label_parents,
        by_name=by_name,
        columns=schema.file_columns,
        warnings=notices,
        block_rows=[],
        stored_bytes=sum(part.info.stored_bytes for part in parts),
        reading=schema,
    )


def _unused_as_labels(info: DatasetInfo) -> Schema:
    """The schema of one more part, which has the unused labels too and no rows."""
    unused, schema = info.unused_labels, info.reading
    check_names(list(unused), "label")
    labels = [*schema.labels, *unused]
    # A list of zeros and ones has no entry for them, and nor has it for any implied label.
    implied = schema.found.implied_labels + len(unused) if schema.found.tag_vector else 0
    return Schema(
        format=schema.format,
        labels=labels if implied else [*unused, *schema.labels],
        label_parents={name: each.parents for name, each in unused.items() if each.parents},
        label_titles={name: each.title for name, each in unused.items() if each.title},
        label_synonyms={name: each.synonyms for name, each in unused.items() if each.synonyms},
        found=InferredFormat(implied_labels=implied or schema.found.implied_labels),
    )


def unknown_labels(parts: Sequence[Part], union: Schema, by_name: bool = False) -> Array:
    """Parts × the union's labels: those that are unknown in all of a part's rows.

    A part that names a label has its parents too, as if it had been read with the hierarchy.
    Files that were sorted by class, and so differ in their mix of classes, deny each other's:
    otherwise no row would tell the classes of one from those of the other. With `by_name`, a label
    that no part names is negative in all.
    """
    named, mix = np.zeros((2, len(parts), len(union.labels)), np.float32)
    for index, part in enumerate(parts):
        positions, counts = label_indices(part.info.labels, union), part.info.label_counts
        named[index, positions[part.named]] = 1
        mix[index, positions] = np.array(counts) / max(sum(counts), 1)
    named = closure(union, ())(sparse.csr_array(named)).toarray()
    if by_name:
        named[:, ~named.any(axis=0)] = 1
    if not union.exclusive:
        return np.asarray(named == 0)
    alike = np.array([np.minimum(each, mix).sum(axis=1) >= _ALIKE for each in mix])
    return np.asarray((named == 0) & (alike @ named > 0))


def reading_for(part: Schema, union: Schema) -> Schema | None:
    """How to read a part again, with the union's features. None if it was read so already."""
    wanted = with_labels_of(part, union)
    if part.format == "npz" or _features(wanted) == _features(part):
        return None
    return wanted if _weighs_by_feature(part, union) else _with_weights_of(part, wanted)


def _weighs_by_feature(part: Schema, union: Schema) -> bool:
    """Whether the part has no weights, but has the first part's column of them as a feature."""
    name = union.weight_column
    if name is None or part.weight_column:
        return False
    return Names([*part.feature_names, *part.names("id")]).find(name) is not None


def _with_weights_of(part: Schema, schema: Schema) -> Schema:
    """Each part keeps its own column of weights, or its lack of one."""
    own = [column for column in part.columns if column.kind == "weight"]
    replaced = (part.weight_column, schema.weight_column)
    columns = [column for column in schema.columns if column.name not in replaced]
    formats = schema.found.formats | {column.name: part.format_of(column.name) for column in own}
    found = schema.found.model_copy(update={"formats": formats})
    return schema.model_copy(update={"columns": columns + own, "found": found})


def united_blocks(
    dataset: StoredDataset, blocks: range, named: Array, absent: Array, union: Schema
) -> Iterator[RawBlock]:
    """Some blocks of a part that has the union's features, with the union's labels and ids.

    `named` marks some of the part's labels, and `absent` its `unknown_labels` among the union's.
    """
    positions, width = label_indices(dataset.info.labels, union)[named], len(union.labels)
    spread = incidence(np.flatnonzero(named), positions, (len(named), width))
    close = closure(union, set(np.delete(np.array(union.labels, object), positions)))
    everywhere = sparse.csr_array(absent[None])
    for index in blocks:
        block = dataset.block(index, labels=False)
        given, unlabelled = dataset.known_labels(index)
        labels = close(truth_of((given > 0) @ spread, (given < 0) @ spread))
        labels -= (sparse.csr_array(~unlabelled[:, None]) @ everywhere).astype(np.int8)
        nulls = pa.nulls(block.rows, pa.string())
        ids = {name: block.ids.get(name, nulls) for name in union.names("id")}
        yield replace(block, ids=ids, labels=labels.sorted_indices(), unknown=unlabelled)


def label_indices(labels: list[str], union: Schema) -> Array:
    """With -1 for one that the union has left out, as it may those that no part names."""
    found = map(Spellings(union.labels).find, labels)
    return np.array([-1 if index is None else index for index in found], np.int64)


def _features(schema: Schema) -> object:
    found = schema.found.model_dump(exclude={"delimiter", "names", "under_header", "group_column"})
    return features_of(schema), found, schema.options.get("missing")


def _common_features(parts: Sequence[Part]) -> Schema:
    schemas = [part.info.reading for part in parts]
    first = schemas[0]
    if all(schema.format == "libsvm" for schema in schemas):
        lowest = min(schema.first_index for schema in schemas)
        end = max(schema.first_index + schema.number_count for schema in schemas)
        return first.model_copy(update={"first_index": lowest, "width": end - lowest})
    for part, schema in zip(parts[1:], schemas[1:], strict=True):
        if schema.width != first.width:
            cause = f"{parts[0].id} has {shape_of(first)}, and {part.id} has {shape_of(schema)}"
        elif schema.weight_column and Names(first.feature_names).find(schema.weight_column):
            name = shown(schema.weight_column)
            cause = f"{name} is a feature in {parts[0].id}, and the rows' weight in {part.id}"
        elif names := lacking(first, [column.name for column in schema.columns]):
            cause = f"{part.id} lacks {listed(names)}, which {parts[0].id} has"
        elif names := lacking(schema, [column.name for column in first.columns]):
            cause = f"{part.id} has {listed(names)}, which {parts[0].id} lacks"
        else:
            continue
        raise InputError("columns_differ", f"Datasets need the same feature columns: {cause}.")
    return first


def _check_label_columns(parts: Sequence[Part]) -> None:
    """A file that holds only the classes 0 and 1 is read as one label, named after their column."""
    classes = {part.info.reading.tag_column: part for part in parts if part.has_classes}
    for part in parts:
        for column in classes.keys() & part.info.reading.label_columns:
            raise InputError(
                "labels_differ",
                f"The column {shown(column)} holds classes in {classes[column].title}, and one "
                f"label's yes or no in {part.title}. If those are classes too, read "
                f"{part.title} with the option `exclusive` set to true.",
            )


def shape_of(schema: Schema) -> str:
    return "named columns" if schema.width is None else counted(schema.width, "numbered feature")


def with_all_labels(first: Schema, parts: Sequence[Part], further: list[Schema]) -> Schema:
    """Further rows are read as the first part was, so the labels are in the order of its reader."""
    _check_label_columns(parts)
    schemas = [part.info.reading for part in parts] + further
    labels: list[str] = []
    stated: set[str] = set()
    parents: dict[str, list[str]] = {}
    for schema in schemas:
        known = Spellings(labels)
        usual = {n: n if (at := known.find(n)) is None else labels[at] for n in schema.labels}
        labels = list(dict.fromkeys([*labels, *usual.values()]))
        stated.update(map(usual.__getitem__, schema.labels[: -schema.found.implied_labels or None]))
        for child, above in schema.label_parents.items():
            both = [*parents.get(usual[child], []), *map(usual.__getitem__, above)]
            parents[usual[child]] = list(dict.fromkeys(both))
    top_down(parents)
    classes = {
        column: [*dict.fromkeys(n for each in schemas for n in each.found.classes.get(column, ()))]
        for column in first.found.classes
    }
    leading = [f"{column}={name}" for column, names in classes.items() for name in names]
    flags = first.label_columns
    labels = list(dict.fromkeys([*first.labels[: len(flags)], *leading, *labels]))
    labels.sort(key=lambda name: name not in stated)
    if flags and first.tag_column is None:
        flags = flags + labels[len(flags) : len(stated)]
    codes = {code: name for each in schemas[::-1] for code, name in each.label_codes.items()}
    if first.format == "libsvm":  # its reader takes the codes in the labels' order
        numbers = {name: code for code, name in codes.items()}
        codes = {numbers.get(name, name): name for name in labels}
    unseen = {
        name: above for name, above in first.found.unseen_parents.items() if name not in stated
    }
    implied = len(labels) - len(stated)
    found = {"classes": classes, "implied_labels": implied, "unseen_parents": unseen}
    update = {"labels": labels, "label_parents": parents, "label_codes": codes}
    for field in ("label_titles", "label_synonyms"):
        update[field] = {k: v for each in schemas[::-1] for k, v in getattr(each, field).items()}
    exclusive = all(part.has_classes for part in parts) and len(labels) > 1 and not parents
    rest = {"own_columns": flags or None, "exclusive": exclusive}
    return first.model_copy(update=update | rest | {"found": first.found.model_copy(update=found)})
