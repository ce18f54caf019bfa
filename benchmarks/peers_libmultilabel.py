"""LibMultiLabel's thresholding. `benchmarks.peers` runs this file in an environment of its own."""

import multiprocessing
import os
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from libmultilabel.linear import train_thresholding
from scipy import sparse

FOLDER, CORES = Path(sys.argv[1]), int(sys.argv[2])
X, Y, X_TEST = (sparse.load_npz(FOLDER / f"{name}.npz") for name in ("X", "Y", "X_test"))


def train(labels: np.ndarray) -> object:
    np.random.seed(0)
    return train_thresholding(Y[:, labels], X, options="-s 1 -B 1 -m 1", verbose=False)


if __name__ == "__main__":
    shares = [np.arange(core, Y.shape[1], CORES) for core in range(min(CORES, Y.shape[1]))]
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        began = time.perf_counter()
        models = pool.map(train, shares, chunksize=1)
        seconds = time.perf_counter() - began
    predictions = np.empty((X_TEST.shape[0], Y.shape[1]), bool)
    for labels, model in zip(shares, models, strict=True):
        predictions[:, labels] = model.predict_values(X_TEST) > 0
    np.savez(FOLDER / "trained.npz", predictions=predictions, seconds=seconds)
