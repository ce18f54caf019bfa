"""Label trees with their defaults. Their CPU time is TF-IDF and training alone."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.predicting import milliseconds

KS = (1, 3, 5)
# CPU seconds of training; each test row as the peer takes it; and one such row's best labels.
Trained = tuple[float, list[Any], Callable[[Any], list[int]]]


def tf_idf(train: Path, test: Path) -> tuple[Any, Any, list[Any], list[Any], float]:
    """Both sets' features and labels, and the CPU seconds of the training set's TF-IDF."""
    if ".csv" in train.name:
        frames = [pd.read_csv(file, dtype=str, keep_default_na=False) for file in (train, test)]
        raw = [frame.text for frame in frames]
        tags = [[set(cell.split("|")) - {""} for cell in frame.labels] for frame in frames]
        words = TfidfVectorizer(
            ngram_range=(1, 2), max_features=200_000, min_df=2, sublinear_tf=True
        )
    else:
        with train.open() as file:
            width = int(file.readline().split()[1])
        options = {"n_features": width, "multilabel": True, "zero_based": True, "offset": 1}
        raw, tags = zip(*(load_svmlight_file(f, **options) for f in (train, test)), strict=True)
        words = TfidfTransformer(sublinear_tf=True)
    began = time.process_time()
    X = words.fit_transform(raw[0])
    seconds = time.process_time() - began
    return X, words.transform(raw[1]), tags[0], tags[1], seconds


def omikuji(X: Any, Y: Any, X_test: Any, folder: Path, threads: int) -> Trained:
    """Three trees."""
    from omikuji import Model

    file = folder.with_suffix(".txt")
    with file.open("wb") as out:
        out.write(f"{X.shape[0]} {X.shape[1]} {Y.shape[1]}\n".encode())
        dump_svmlight_file(X, Y, out, multilabel=True)
    began = time.process_time()
    model = Model.train_on_data(str(file), n_threads=threads)
    seconds = time.process_time() - began
    model.save(str(folder))
    model.densify_weights(n_threads=1)  # Its command line does so too, before it predicts.
    rows = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X_test]
    return seconds, rows, lambda row: [label for label, _ in model.predict(row, top_k=max(KS))]


def napkinxc(X: Any, Y: Any, X_test: Any, folder: Path, threads: int) -> Trained:
    """One probabilistic label tree."""
    from napkinxc.models import PLT

    model, labels = PLT(str(folder), threads=threads, seed=0), Y.tolil().rows.tolist()
    began = time.process_time()
    model.fit(X, labels)
    seconds = time.process_time() - began
    return seconds, list(X_test), lambda row: model.predict(row, top_k=max(KS))[0]


PEERS = {"omikuji": omikuji, "napkinXC": napkinxc}


def label_trees(
    names: Sequence[str], train: Path, test: Path, scratch: Path, threads: int = 1
) -> Iterator[tuple[str, dict[str, Any]]]:
    X, X_test, tags, truths, preparing = tf_idf(train, test)
    binarizer = MultiLabelBinarizer(sparse_output=True)
    Y = binarizer.fit_transform(tags)
    kept = np.flatnonzero(Y.getnnz(axis=1) * X.getnnz(axis=1))
    X, Y, X_test = X[kept].astype(np.float32), Y[kept], X_test.astype(np.float32)
    for name in names:
        seconds, rows, best = PEERS[name](X, Y, X_test, scratch / name, threads)
        hits = np.zeros(max(KS))
        for row, truth in zip(rows, truths, strict=True):
            for rank, label in enumerate(best(row)):
                hits[rank] += binarizer.classes_[label] in truth
        figures = {
            "precision": [hits[:k].sum() / (k * len(rows)) for k in KS],
            "cpu": preparing + seconds,
            "size": sum(f.stat().st_size for f in (scratch / name).rglob("*") if f.is_file()),
            "one_row": milliseconds(best, rows[:200]),
        }
        yield name, figures
