"""The held-out scores of all labels: their metrics, and `validation.parquet`."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from labelfront.learners.result import LabelResult
from labelfront.reports.metrics import Tally
from labelfront.reports.run import Run
from labelfront.reports.spill import Spill
from labelfront_runtime.arrays import Array
from labelfront_runtime.tables import id_names

FORMAT_VERSION = 1
CHUNK_SCORES = 2**22  # rows × labels in one row group
# A Parquet writer remembers every column of every row group. Past this many labels, truths and
# scores are two columns of lists, so that memory stays flat.
WIDE_LABELS = 1000


class Validation:
    def __init__(self, run: Run, labels: int, folder: Path, stack: ExitStack) -> None:
        self._run = run
        self._wide = labels <= WIDE_LABELS
        rows = run.dataset.info.rows
        step = max(1, CHUNK_SCORES // labels // (1 if self._wide else 4))
        self._bounds = np.append(np.arange(0, rows, step), rows)
        self._truth = Spill(labels, self._bounds, np.int8, folder, stack)
        self._scores = Spill(labels, self._bounds, np.float32, folder, stack)
        self._waiting: list[tuple[Array, Array]] = []
        self._names: list[str] = []
        self._constants: dict[int, float] = {}
        self._unscored = np.ones(rows, dtype=bool)

    def add(self, result: LabelResult) -> None:
        if len(self._waiting) * len(result.y) >= CHUNK_SCORES // 8:
            self._spill()
        if result.constant:
            self._constants[len(self._names)] = float(result.fit.predictor.bias[0])
        self._names.append(result.name)
        self._waiting.append((result.y, result.fit.heldout))
        self._unscored &= np.isnan(result.fit.heldout)

    def _spill(self) -> None:
        first = len(self._names) - len(self._waiting)
        self._truth.write(first, 0, np.stack([y for y, _ in self._waiting]))
        self._scores.write(first, 0, np.stack([scores for _, scores in self._waiting]))
        self._waiting.clear()

    def finish(self, path: Path, tally: Tally) -> None:
        """Write the file, and add every held-out score to the tally."""
        self._spill()
        tables = self._tables(tally)
        first = next(tables)
        described = {"format_version": FORMAT_VERSION, "labels": self._names}
        plain = {"use_dictionary": False, "write_statistics": False, "compression": "none"}
        schema = first.schema.with_metadata({"labelfront": json.dumps(described)})
        tables = chain([first], tables)
        del first
        with path.open("wb") as out, pq.ParquetWriter(out, schema, **plain) as file:
            for table in tables:
                file.write_table(table)

    def _tables(self, tally: Tally) -> Iterator[Any]:
        split, ids = self._run.preparation.split, self._ids()
        constants, biases = list(self._constants), np.array([*self._constants.values()])[:, None]
        chunks = (pairwise(self._bounds), self._truth.chunks(), self._scores.chunks())
        for (start, stop), truth, scores in zip(*chunks, strict=True):
            # A constant predictor is judged on the same rows as the other labels.
            scores[constants] = np.where(self._unscored[start:stop], np.nan, biases)
            tally.add(truth, scores)
            columns = {
                "row": pa.array(np.arange(start, stop)),
                "fold": pa.array(split.folds[start:stop]),
                "holdout": pa.array(split.holdout[start:stop]),
            }
            columns |= self._columns("truth", truth > 0, truth < 0)
            columns |= self._columns("score", scores, np.isnan(scores))
            own = (cells[start:stop] for cells in ids.values())
            yield pa.table(dict(zip(id_names(ids, columns), own, strict=True)) | columns)

    def _columns(self, kind: str, values: Array, missing: Array) -> dict[str, Any]:
        labels, rows = values.shape
        if not self._wide:
            flat = _nullable(values.T.ravel(), missing.T.ravel())
            return {kind: pa.ListArray.from_arrays(np.arange(rows + 1) * labels, flat)}
        flat = _nullable(values.ravel(), missing.ravel())
        return {f"{kind}:{name}": flat.slice(i * rows, rows) for i, name in enumerate(self._names)}

    def _ids(self) -> dict[str, Any]:
        dataset = self._run.dataset
        parts: dict[str, list[Any]] = {name: [] for name in dataset.info.reading.names("id")}
        for block in dataset.blocks if parts else ():
            for name, cells in parts.items():
                cells.append(pa.concat_arrays([block.ids[name]]))  # a copy, which frees the block
        return {name: pa.chunked_array(cells) for name, cells in parts.items()}


def _nullable(values: Array, missing: Array) -> Any:
    """As `pa.array(values, mask=missing)`, which is many times slower."""
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(content)])
