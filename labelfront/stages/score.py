"""The stage `score`: workers put a dataset's blocks through the model file, a run of them each.

It serves a job's test set and a scoring job. Each run leaves its predictions and a small record,
from which the artifact and the metrics are joined.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal, Protocol

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.reports.duplicates import training_hashes
from labelfront.reports.evaluation import Evaluation, Total
from labelfront.reports.label_table import LabelCounts
from labelfront.reports.predictions import BlockScorer, PredictionColumns, Scored
from labelfront.stages import files
from labelfront.stages.files import Stored
from labelfront.stages.listed_scores import ListedScores, floors_of
from labelfront.stages.outputs import Output
from labelfront.stages.vectors import block_vectors
from labelfront.task_cache import cached
from labelfront_runtime import Model, load_model
from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import Schema
from labelfront_runtime.tables import Predictions, write_csv, write_tables

_FEWEST_RUNS, _MOST_BLOCKS = 32, 8


def block_runs(blocks: int) -> list[range]:
    """Each task's blocks. Many are taken several at a time, to spread a task's own cost."""
    step = min(max(blocks // _FEWEST_RUNS, 1), _MOST_BLOCKS)
    return [range(first, min(first + step, blocks)) for first in range(0, blocks, step)]


def hashes_in(store: Store) -> Output:
    """The hashes of a model's training rows, in its job's folder."""
    return Output(store, "training.hashes")


def write_hashes(store: Store, training: StoredDataset, input_schema: Schema, *more: Array) -> None:
    hashes = reduce(np.union1d, more, training_hashes(training, input_schema))
    hashes_in(store).write(pack(None, {"hashes": hashes}))


@dataclass(frozen=True)
class StoredModel:
    store: Store
    file: Stored

    def load(self) -> Model:
        """A worker fetches it once for all of its tasks."""
        return cached(("model", self.file.sha256), self._fetch)

    def training_hashes(self) -> Array:
        """None are left of a model of release 0.2.0 or earlier whose training data was deleted."""
        try:
            key, stored = ("hashes", self.file.sha256), hashes_in(self.store)
            return cached(key, lambda: unpack(stored.read())[1]["hashes"])
        except Damaged:
            return np.zeros(0, np.uint64)

    def _fetch(self) -> Model:
        with TemporaryDirectory() as folder:  # a mapped file outlives its name
            return load_model(self.file.fetch(self.store, Path(folder)), mmap=True)


class Collector(Protocol):
    """Takes further figures from a run's rows as they are scored."""

    def add(self, scored: Scored) -> None: ...

    def to_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class DatasetScorer:
    """Scores a dataset, one run of blocks at a time.

    The methods run within tasks. `group` names the column that relates rows.
    """

    dataset: StoredDataset
    runs: Sequence[range]
    layout: PredictionColumns
    group: str | None
    scratch: Store
    format: Literal["csv", "parquet"] = "csv"
    listed: ListedScores | None = None

    def score(
        self,
        model: StoredModel,
        labels: LabelCounts,
        blocks: range,
        collector: Collector | None = None,
    ) -> None:
        loaded, total = model.load(), Total()
        training = model.training_hashes()
        kept = self.listed if loaded.decisions.independent and not self.layout.full else None
        floors = floors_of(loaded.decisions) if kept else None
        scorer = BlockScorer(
            loaded, self.dataset, self.layout, labels, self.group, training, floors
        )

        def chunks() -> Iterator[Predictions]:
            for index in blocks:
                listed, parts = kept.read(index) if kept else None, []
                vectors = block_vectors(self.dataset, index, loaded.preprocessor)
                for scored in scorer.score(index, vectors, listed):
                    parts.append(scored.listed)
                    total.add(scored.evaluation)
                    if collector:
                        collector.add(scored)
                    yield scored.predictions
                if kept and listed is None:
                    kept.write(index, sparse.vstack(parts, format="csr"))

        def write(path: Path) -> None:
            with path.open("wb") as file:
                if self.format == "csv":
                    write_csv(file, loaded.labels, chunks(), header=blocks.start == 0)
                else:
                    _write_stream(file, (chunk.table(loaded.labels) for chunk in chunks()))

        record = {
            "piece": files.make(self.scratch, f"rows-{blocks.start}", write),
            "evaluation": total.evaluation().to_bytes(),
            "collected": collector.to_bytes() if collector else None,
        }
        self._record(blocks).write(pack(record, {}))

    def is_scored(self, blocks: range) -> bool:
        """Whether an earlier attempt left this run whole."""
        try:
            for _ in Stored(*unpack(self._record(blocks).read())[0]["piece"]).chunks(self.scratch):
                pass
        except Damaged:
            return False
        return True

    def evaluation(self) -> Evaluation:
        return Evaluation.merged(map(Evaluation.from_bytes, self.recorded("evaluation")))

    def write_predictions(self, out: Store) -> Stored:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                if self.format == "csv":
                    file.writelines(
                        data for piece in self._pieces for data in piece.chunks(self.scratch)
                    )
                else:
                    write_tables(file, self.tables())

        return files.make(out, f"predictions.{self.format}", write)

    def tables(self) -> Iterator[Any]:
        """The predictions as Arrow tables, where the format is Parquet."""
        return (table for piece in self._pieces for table in piece.tables(self.scratch))

    def recorded(self, field: str) -> Iterator[Any]:
        """One field of each run's record."""
        return (unpack(self._record(blocks).read())[0][field] for blocks in self.runs)

    def _record(self, blocks: range) -> Output:
        """Named after its rows, in case another release cuts them into other blocks."""
        sizes = self.dataset.info.block_rows
        first, stop = sum(sizes[: blocks.start]), sum(sizes[: blocks.stop])
        return Output(self.scratch, f"scored-{first}-{stop}")

    @property
    def _pieces(self) -> list[Stored]:
        return [Stored(*piece) for piece in self.recorded("piece")]


def _write_stream(file: IO[bytes], tables: Iterator[Any]) -> None:
    first = next(tables)
    with pa.ipc.new_stream(file, first.schema) as stream:
        stream.write_table(first)
        for table in tables:
            stream.write_table(table)
