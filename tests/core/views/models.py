"""Small problems that one view or another is needed for, and models of them."""

import numpy as np
import pandas as pd

from labelfront.dataset.matrices import from_arrays
from labelfront.model import load_model
from tests.core.jobs import read_csv, run_job


def checkerboard(rows):
    X = np.random.default_rng(0).uniform(-1.2, 1.2, (rows, 2))
    return X, (np.floor(X / 0.6).sum(axis=1) % 2).astype(np.int8)


def texts(folder, rows, seed=0):
    """The label is a stem, whose endings hardly ever repeat. Returns a dataset and its frame."""
    rng = np.random.default_rng(seed)
    late = rng.random(rows) < 0.4
    endings = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (rows, 4))]
    filler = rng.choice(["parcel", "order", "please", "help", "my", "the", "box"], (rows, 5))
    stems = np.where(late, "delay", "arriv")
    body = [" ".join([*row, a + b]) for row, a, b in zip(filler, stems, endings, strict=True)]
    frame = pd.DataFrame({"body": body, "is_late": late.astype(int)})
    return read_csv(folder / "texts.csv", frame), frame


def trained(folder, data, y=None, method="vmf-eda", **params):
    """The model and results of a dataset, or of a matrix and its labels."""
    dataset = data if y is None else from_arrays(data, y)
    _, results, _ = run_job(folder / "job", dataset, method=method, params=params)
    return load_model(folder / "job"), results
