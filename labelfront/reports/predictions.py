"""Scoring the test set with the model file: its metrics, and `predictions.csv`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from labelfront.dataset.stored import StoredDataset
from labelfront.model import Model
from labelfront.reports.metrics import Tally
from labelfront_runtime.model_file import ModelFile
from labelfront_runtime.tables import Predictions, above_zero, write_csv


def write_predictions(path: Path, model: ModelFile, test: StoredDataset, tally: Tally) -> None:
    """Adds every score to the tally."""
    with path.open("wb") as out:
        write_csv(out, model.labels, _chunks(Model(model), test, tally))


def _chunks(model: Model, test: StoredDataset, tally: Tally) -> Iterator[Predictions]:
    names = pa.array(model.labels, pa.large_string())
    places = {name: place for place, name in enumerate(test.info.labels)}
    columns = np.array([places[name] for name in model.labels] if places else [])
    for block, decided in model.decided(test.blocks):
        if block.labels is not None:
            tally.add(block.labels[:, columns].T.toarray(order="C"), decided.scores.T)
        yield Predictions(block.ids, above_zero(decided.scores, names), decided.scores)
