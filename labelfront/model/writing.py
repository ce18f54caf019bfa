"""Writing `model.safetensors`. docs/model-file.md describes the format.

Pieces are laid out as sections, side by side. Joining those is little more than copying.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from labelfront.model import layout
from labelfront.model.pieces import encoded
from labelfront.model.tensors import TensorWriter
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.model_file import FORMAT, FORMAT_VERSION, ModelFile
from labelfront_runtime.tensors import TensorFile
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.trees import Trees

_COPIED = (
    *("labels.bias", "labels.voters", "labels.terms", "labels.compressed", "voters.bias"),
    *("expansions.rows", "expansions.coefficients"),
    *("labels.nodes", *Trees.none().arrays()),
)


def lay_out(path: Path, pieces: Iterable[Path], features: int) -> None:
    """The same labels in the same order give the same section, however they are cut into pieces."""
    parts = [TensorFile(piece, mapped=True) for piece in pieces]
    with ExitStack() as stack:
        tensors = TensorWriter(path, stack)
        document, names = _join_labels(tensors, parts), []
        for index, table in enumerate(layout.tables(parts, features)):
            names.append(list(table))
            for name in list(table):
                tensors.put(f"tables.{index}.{name}", table.pop(name))
        tensors.finish({"document": encoded(document), "tables": encoded(names)})


def join(
    path: Path,
    sections: Iterable[Path],
    preprocessor: Preprocessor,
    decisions: Decisions,
    blocks: Iterable[RawBlock],
    job: Mapping[str, Any],
    earlier: ModelFile | None = None,
) -> None:
    """`blocks` are the training rows, which are read only if some are support vectors, and the
    `earlier` model of the same features has other ones."""
    parts = [TensorFile(section, mapped=True) for section in sections]
    with ExitStack() as stack:
        tensors = TensorWriter(path, stack)
        document = _join_labels(tensors, parts)
        document |= {"tables": _join_tables(tensors, parts), "job": dict(job)}
        rows = np.unique(np.concatenate([np.unique(part["expansions.rows"]) for part in parts]))
        document["preprocessing"], arrays = preprocessor.state()
        if earlier and np.array_equal(rows, earlier.arrays["support.rows"]):
            kept = {n: array for n, array in earlier.arrays.items() if n.startswith("support.")}
            arrays = arrays | kept
        elif len(rows):
            _add_support(tensors, rows, blocks, preprocessor)
        finish_model(tensors, document, arrays | {"support.rows": rows}, decisions)


def with_decisions(path: Path, model: ModelFile, decisions: Decisions) -> None:
    """Write a copy of `model`, a file of the newest format, that decides otherwise."""
    earlier = model.decisions.state()[1]
    arrays = {name: array for name, array in model.arrays.items() if name not in earlier}
    document = json.loads(arrays["document"].tobytes())
    with ExitStack() as stack:
        finish_model(TensorWriter(path, stack), document, arrays, decisions)


def finish_model(
    tensors: TensorWriter, document: dict[str, Any], arrays: dict[str, Array], decisions: Decisions
) -> None:
    document["decisions"], decided = decisions.state()
    whole = arrays | decided | {"document": encoded(document)}
    tensors.finish(whole, {"format": FORMAT, "format_version": str(FORMAT_VERSION)})


def _join_labels(tensors: TensorWriter, parts: Sequence[TensorFile]) -> dict[str, Any]:
    labels: list[str] = []
    kernels: dict[Kernel, int] = {}
    opposite = None
    for part in parts:
        document = json.loads(part["document"].tobytes())
        if document["opposite"] is not None:
            opposite = len(labels) + document["opposite"]
        labels += document["labels"]
        indices = [kernels.setdefault(Kernel(**each), len(kernels)) for each in document["kernels"]]
        tensors.append("labels.kernel", np.array([*indices, -1], np.int32)[part["labels.kernel"]])
        for name in _COPIED:
            tensors.append(name, part[name])
    return {"labels": labels, "kernels": list(map(asdict, kernels)), "opposite": opposite}


def _join_tables(tensors: TensorWriter, sections: Sequence[TensorFile]) -> int:
    """Returns how many there are."""
    count, voters = 0, 0
    for section in sections:
        for index, names in enumerate(json.loads(section["tables"].tobytes())):
            tensors.put(f"tables.{count}.voters", section[f"tables.{index}.voters"] + voters)
            for name in set(names) - {"voters"}:
                tensors.link(f"tables.{count}.{name}", section, f"tables.{index}.{name}")
            count += 1
        voters += len(section["voters.bias"])
    return count


def _add_support(
    tensors: TensorWriter, rows: Array, blocks: Iterable[RawBlock], preprocessor: Preprocessor
) -> None:
    start = 0
    for block in blocks:
        chosen = rows[slice(*np.searchsorted(rows, [start, start + block.rows]))] - start
        start += block.rows
        append_support(tensors, preprocessor.transform(block)[chosen])


def append_support(tensors: TensorWriter, vectors: Matrix) -> None:
    if isinstance(vectors, np.ndarray):
        tensors.append("support.vectors", vectors)
    else:
        tensors.append("support.values", vectors.data)
        tensors.append("support.features", vectors.indices.astype(np.int32))
        tensors.append("support.lengths", np.diff(vectors.indptr).astype(np.int64))
