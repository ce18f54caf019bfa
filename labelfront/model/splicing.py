"""A model with some labels replaced or added. The others' weights are copied as they are stored."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.model.tensors import TensorWriter
from labelfront.model.writing import append_support, finish_model
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.keys import Key
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.trees import Trees
from labelfront_runtime.weights import SPARSE_VOTERS, DenseTable, Table

# Tables are merged up to this many weights, so that a model does not gain one with every job.
_MERGED_WEIGHTS = 2**22
_BY_LABEL = ("labels.bias", "labels.voters", "labels.terms")


def splice(
    path: Path,
    base: ModelFile,
    part: ModelFile,
    indices: Array,
    preprocessor: Preprocessor,
    decisions: Decisions,
    job: Mapping[str, Any],
) -> None:
    """Write `base` with the labels of `part` at these indices. Both have the same features."""
    models, order = (base, part), _order(len(base.labels), indices)

    def joined(name: str) -> Array:
        return np.concatenate([model.arrays[name] for model in models])

    arrays = {name: joined(name)[order] for name in _BY_LABEL}
    flags = [model.scorer.compressed for model in models]  # Earlier formats have no such array.
    compressed = [
        np.zeros(len(m.labels)) if f is None else f for m, f in zip(models, flags, strict=True)
    ]
    arrays["labels.compressed"] = np.concatenate(compressed)[order].astype(np.uint8)
    voters = _entries(joined("labels.voters"), order)
    arrays["voters.bias"] = joined("voters.bias")[voters]
    arrays |= _trees(models, order)
    names = [*base.labels, *part.labels]
    labels = list(map(names.__getitem__, order.tolist()))
    document: dict[str, Any] = {"labels": labels, "opposite": None, "job": dict(job)}
    document["kernels"], arrays["labels.kernel"] = _kernels(models, order)
    with ExitStack() as stack:
        tensors = TensorWriter(path, stack)
        document["tables"] = _put_tables(tensors, models, voters)
        arrays |= _expansions(tensors, models, _entries(joined("labels.terms"), order))
        document["preprocessing"], of_features = preprocessor.state()
        finish_model(tensors, document, arrays | of_features, decisions)


def spliced_decisions(base: Decisions, part: Decisions, indices: Array) -> Decisions:
    """`base` with the labels of `part` at these indices, but for those at -1.

    Neither has classes. The hierarchy stays that of `base`.
    """
    count = len(base.thresholds)
    order = _order(count, indices)
    banned = np.append(base.is_banned, part.is_banned)[order]
    unchanged = np.where(order[:count] < count, np.arange(count), -1)
    return replace(
        base,
        calibration=np.concatenate([base.calibration, part.calibration])[order],
        thresholds=np.append(base.thresholds, part.thresholds)[order],
        banned=banned if banned.any() else None,
        keys=(*_moved(base.keys, unchanged), *_moved(part.keys, indices)),
    )


def _order(count: int, indices: Array) -> Array:
    """Each label's index among the `count` labels of the base, followed by those of the part."""
    order = np.arange(max(count, int(indices.max()) + 1))
    order[indices[indices >= 0]] = count + np.flatnonzero(indices >= 0)
    return order


def _entries(counts: Array, order: Array) -> Array:
    """The indices of these labels' entries, where label after label has so many."""
    starts, taken = np.cumsum(counts) - counts, counts[order]
    shifts = starts[order] - (np.cumsum(taken) - taken)
    return np.asarray(shifts.repeat(taken) + np.arange(taken.sum()))


def _moved(keys: Sequence[Key], indices: Array) -> Iterator[Key]:
    for key in keys:
        if (stays := indices[key.labels] >= 0).any():
            by_label = indices[key.labels][stays], key.offsets[:, stays], key.thresholds[stays]
            yield Key(key.column, key.hashes, *by_label)


def _trees(models: Sequence[ModelFile], order: Array) -> dict[str, Array]:
    forests = [model.scorer.forest for model in models]
    nodes = np.concatenate(
        [
            forest.nodes if forest else np.zeros(len(model.labels), np.int32)
            for model, forest in zip(models, forests, strict=True)
        ]
    )
    trees = Trees.joined([forest.trees for forest in forests if forest])
    entries = _entries(nodes, order)
    return {"labels.nodes": nodes[order]} | {n: a[entries] for n, a in trees.arrays().items()}


def _kernels(models: Sequence[ModelFile], order: Array) -> tuple[list[Any], Array]:
    """Equal kernels stay apart, since labels that share one are summed over the same vectors."""
    kernels: list[Any] = []
    of_labels = []
    for model in models:
        kernel = model.arrays["labels.kernel"]
        of_labels.append(np.where(kernel < 0, -1, kernel + len(kernels)))
        kernels += json.loads(model.arrays["document"].tobytes())["kernels"]
    used, numbers = np.unique(np.append(-1, np.concatenate(of_labels)[order]), return_inverse=True)
    return [kernels[each] for each in used[1:]], (numbers[1:] - 1).astype(np.int32)


def _expansions(
    tensors: TensorWriter, models: Sequence[ModelFile], terms: Array
) -> dict[str, Array]:
    """The models had other training rows, so the part's are numbered after the base's."""
    firsts = 0, int(models[0].arrays["support.rows"].max(initial=-1)) + 1
    numbered = list(zip(models, firsts, strict=True))
    rows = np.concatenate([model.arrays["expansions.rows"] + first for model, first in numbered])
    coefficients = np.concatenate([model.arrays["expansions.coefficients"] for model in models])
    used = np.unique(rows[terms])
    for model, first in numbered:
        if len(chosen := np.flatnonzero(np.isin(model.arrays["support.rows"] + first, used))):
            append_support(tensors, model.scorer.expansions[0].support[chosen])
    expansions = {"expansions.rows": rows[terms], "expansions.coefficients": coefficients[terms]}
    return expansions | {"support.rows": used}


def _put_tables(tensors: TensorWriter, models: Sequence[ModelFile], voters: Array) -> int:
    """`voters` are those that stay, in their new order. Returns how many tables there are."""
    counts = [len(model.arrays["voters.bias"]) for model in models]
    numbers = np.full(sum(counts), -1, np.int32)
    numbers[voters] = np.arange(len(voters))
    renumbered = [
        replace(table, voters=numbers[first + table.voters])
        for model, first in zip(models, (0, counts[0]), strict=True)
        for table in model.scorer.tables
    ]
    groups = _groups([table for table in renumbered if (table.voters >= 0).any()])
    for index, group in enumerate(groups):
        for name, array in _merged(group).items():
            tensors.put(f"tables.{index}.{name}", array)
    return len(groups)


def _groups(tables: Sequence[Table]) -> list[list[Any]]:
    """Runs of tables of one kind that are small enough to become one."""
    groups: list[list[Any]] = []
    for table in sorted(tables, key=lambda table: not isinstance(table, DenseTable)):
        group = [*groups[-1], table] if groups and type(groups[-1][0]) is type(table) else []
        weights = sum((t.weights if isinstance(t, DenseTable) else t.values).size for t in group)
        voters = sum(len(each.voters) for each in group)
        if group and weights <= _MERGED_WEIGHTS and voters <= SPARSE_VOTERS:
            groups[-1] = group
        else:
            groups.append([table])
    return groups


def _merged(tables: Sequence[Any]) -> dict[str, Array]:
    """The tensors of one table that has these tables' voters, but for those numbered -1."""
    first, voters = tables[0], np.concatenate([table.voters for table in tables])
    order = np.argsort(voters)[np.count_nonzero(voters < 0) :]
    if isinstance(first, DenseTable):
        weights = np.hstack([table.weights for table in tables])
        return {"voters": voters[order], "dense": weights.take(order, axis=1)}
    starts, places, values = first.starts, first.places, first.values
    if tables[1:] or not np.array_equal(order, np.arange(len(voters))):
        parts = [
            sparse.csr_array((t.values, t.places, t.starts), (len(starts) - 1, len(t.voters)))
            for t in tables
        ]
        table = (sparse.hstack(parts, format="csr") if parts[1:] else parts[0])[:, order]
        table.sort_indices()
        starts, places, values = table.indptr.astype("i4"), table.indices.astype("u2"), table.data
    steps = np.concatenate([table.steps for table in tables])[order]
    by_feature = {"starts": starts, "places": places, "values": values}
    return by_feature | {"voters": voters[order], "steps": steps}
