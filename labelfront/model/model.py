"""A trained model, and the ways to ask it about rows."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
from scipy.special import expit

from labelfront.model.inputs import blocks_of, pieces
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.tables import Predictions, above_zero, write_csv, write_parquet


def load_model(path: str | os.PathLike[str]) -> "Model":
    """Load `model.safetensors`, given that file or the folder that holds it."""
    file = Path(path)
    return Model(ModelFile(file / "model.safetensors" if file.is_dir() else file))


class Model:
    """All labels of a job, with the preprocessing that they were trained on.

    `rows` are raw rows: the path of a file, a DataFrame or Arrow table, a list of dicts or of
    texts, or, for a model of numbers alone, an array or sparse matrix. Results have a row for
    each, in order, and a column for each of `labels`.
    """

    def __init__(self, file: ModelFile) -> None:
        self.labels: list[str] = file.labels
        self.preprocessor = file.preprocessor
        self.schema = file.preprocessor.input_schema
        self.job: Mapping[str, Any] = file.job  # the spec and the versions that trained it
        self._slopes, self._intercepts = file.calibration.T
        self._panels = list(file.panels())
        self._names = pa.array(self.labels, pa.large_string())

    def __repr__(self) -> str:
        return f"<Model of {len(self.labels):,} labels and {self.preprocessor.features:,} features>"

    def decision_function(self, rows: Any) -> Array:
        """float32 scores. A label is predicted where its score is above 0."""
        scores = [self.score_block(block) for block in self._blocks(rows)]
        return np.vstack([np.zeros((0, len(self.labels)), np.float32), *scores])

    def predict(self, rows: Any) -> Array:
        """1 where a label is predicted, and 0 elsewhere."""
        return (self.decision_function(rows) > 0).astype(np.int8)

    def predict_proba(self, rows: Any) -> Array:
        """Calibrated probabilities. The job's metric decides `predict`, not a probability of ½."""
        return self.probabilities(self.decision_function(rows))

    def predict_labels(self, rows: Any, top_k: int | None = None) -> list[list[str]]:
        """The names of each row's predicted labels, or of its `top_k` most probable ones."""
        scores = (self.score_block(block) for block in self._blocks(rows))
        return [row for part in scores for row in self.choose(part, top_k).to_pylist()]

    def export(
        self,
        rows: Any,
        out: IO[bytes],
        *,
        format: Literal["csv", "parquet"] = "csv",
        probabilities: bool = False,
        top_k: int | None = None,
    ) -> int:
        """Stream ids, `labels` and scores to a binary file, and return the number of rows."""
        count = 0

        def chunks() -> Iterator[Predictions]:
            nonlocal count
            for block in self._blocks(rows):
                count += block.rows
                yield chunk(block.ids, self.score_block(block))
            if count == 0:  # the header alone
                yield chunk({}, np.zeros((0, len(self.labels)), np.float32))

        def chunk(ids: Mapping[str, Any], scores: Array) -> Predictions:
            chances = self.probabilities(scores) if probabilities else None
            return Predictions(ids, self.choose(scores, top_k), scores, chances)

        {"csv": write_csv, "parquet": write_parquet}[format](out, self.labels, chunks())
        return count

    def score_block(self, block: RawBlock) -> Array:
        """float32 scores of rows that were read with `schema`."""
        matrix = self.preprocessor.transform(block)
        return np.hstack([panel.scores(matrix) for panel in self._panels])

    def probabilities(self, scores: Array) -> Array:
        """The calibrated probabilities that belong to these scores."""
        return np.asarray(expit(self._logits(scores)), np.float32)

    def choose(self, scores: Array, top_k: int | None = None) -> Any:
        """An Arrow list of names per row: the labels above 0, or the `top_k` most probable."""
        if top_k is None:
            return above_zero(scores, self._names)
        if top_k < 1:
            raise InputError("bad_top_k", f"top_k must be at least 1, and is {top_k}.")
        best = np.argsort(-self._logits(scores), axis=1, kind="stable")[:, :top_k]
        starts = np.arange(len(best) + 1) * best.shape[1]
        return pa.LargeListArray.from_arrays(starts, self._names.take(best.ravel()))

    def _logits(self, scores: Array) -> Array:
        return np.asarray(scores * self._slopes + self._intercepts)

    def _blocks(self, rows: Any) -> Iterable[RawBlock]:
        return pieces(blocks_of(rows, self.preprocessor), len(self.labels))
