"""Scoring the test set with the model file: its metrics, and `predictions.csv`."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelfront.dataset.stored import StoredDataset
from labelfront.model.inputs import piece_rows, pieces
from labelfront.reports.metrics import Tally
from labelfront.reports.spill import Spill
from labelfront_runtime.arrays import Matrix
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.tables import Predictions, above_zero, write_csv

KEPT_VALUES = 2**24  # of the preprocessed test rows, kept from one panel of labels to the next


def write_predictions(path: Path, model: ModelFile, test: StoredDataset, tally: Tally) -> None:
    """Holds one panel of labels at a time, and adds every score to the tally."""
    labels, starts = len(model.labels), np.cumsum([0, *test.info.block_rows])
    cuts = [np.arange(start, stop, piece_rows(labels)) for start, stop in pairwise(starts)]
    with ExitStack() as stack:
        scores = Spill(labels, np.concatenate([*cuts, starts[-1:]]), np.float32, path.parent, stack)
        _score(model, test, scores)
        with path.open("wb") as out:
            write_csv(out, model.labels, _chunks(model.labels, test, scores, tally))


def _score(model: ModelFile, test: StoredDataset, scores: Spill) -> None:
    kept: dict[int, Matrix] = {}
    room, first = KEPT_VALUES, 0
    for panel in model.panels():
        start = 0
        for index, rows in enumerate(test.info.block_rows):
            if (matrix := kept.get(index)) is None:
                matrix = model.preprocessor.transform(test.blocks[index])
                if matrix.size <= room:
                    kept[index], room = matrix, room - matrix.size
            scores.write(first, start, panel.scores(matrix).T)
            start += rows
        first += len(panel.bias)


def _chunks(
    labels: list[str], test: StoredDataset, spill: Spill, tally: Tally
) -> Iterator[Predictions]:
    names = pa.array(labels, pa.large_string())
    places = {name: place for place, name in enumerate(test.info.labels)}
    columns = np.array([places[name] for name in labels] if places else [])
    for block, by_label in zip(pieces(test.blocks, len(labels)), spill.chunks(), strict=True):
        if block.labels is not None:
            tally.add(block.labels[:, columns].T.toarray(order="C"), by_label)
        scores = np.ascontiguousarray(by_label.T)
        yield Predictions(block.ids, above_zero(scores, names), scores)
