"""What changes as labels are added, what the search adds to a band's blend, and dense clusters."""

import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks import products
from benchmarks.common import data_folder, parser, print_table
from benchmarks.predicting import milliseconds
from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import TrainingData
from labelfront.learners.shortlist import partitions, pooling
from labelfront.selection.bands import Pooled
from tests.core.jobs import run_job
from tests.core.readers.files import read

SETS = {"cooking": "text/cooking/{}.csv", "codiesp-es": "extreme/codiesp-es/{}.csv"}
SHARED = 30  # the commonest labels, which every job of a sweep has
TAGS, TABLE_LABELS = (30, 100, 200, 220, 300, 480, 520, 735), (10, 50, 55, 200, 220, 500, 2000)


def job(train: StoredDataset, test: StoredDataset, **params: Any) -> dict[str, Any]:
    """The test figures of a job in this process, its CPU time, and each label's F1."""
    with tempfile.TemporaryDirectory() as out, threadpool_limits(1):  # as on a worker
        began = time.process_time()
        outcome = run_job(Path(out), train, test, params=params)[2]
        seconds = time.process_time() - began
    labels = sorted(outcome.labels, key=lambda label: (-label["positives"], label["name"]))
    f1 = [label["test"]["f1"] or 0 for label in labels]
    return dict(outcome.metrics["test"]) | {"cpu": seconds, "f1": f1}


def texts(name: str, tags: int | None = None) -> tuple[StoredDataset, StoredDataset]:
    """A set's training and test rows, with only so many of its commonest tags."""
    frames = [pd.read_csv(data_folder() / SETS[name].format(part)) for part in ("train", "test")]
    if tags:
        kept = dict(Counter(frames[0].labels.str.split("|").explode()).most_common(tags))
        for frame in frames:
            frame["labels"] = [
                "|".join(tag for tag in cell.split("|") if tag in kept) for cell in frame.labels
            ]
    train = read(frames[0].to_csv(index=False), labels="labels")
    return train.dataset, read(frames[1].to_csv(index=False), like=train).dataset


def table(labels: int) -> tuple[StoredDataset, StoredDataset]:
    """Each label follows a product of two of 20 columns and a third. Later labels are rarer."""
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(6000, 20)), np.zeros((6000, labels), bool)
    for label in range(labels):
        a, b, c = X[:, rng.permutation(20)[:3]].T
        score = a * b + c + 0.3 * rng.normal(size=len(X))
        Y[:, label] = score > np.quantile(score, 1 - 1.5 / (label + 10))
    return from_arrays(X[:3000], Y[:3000]), from_arrays(X[3000:], Y[3000:])


def sweep(title: str, jobs: dict[int, dict[str, Any]]) -> None:
    shared = min(SHARED, *jobs)
    rows = [[n, f"{run['cpu']:.0f}", float(np.mean(run["f1"][:shared]))] for n, run in jobs.items()]
    print_table(title, ["labels", "CPU s", f"macro-F1 of the commonest {shared}"], rows)


def logistic(data: TrainingData, *rest: Any) -> Any:
    """A band's blend by a logistic regression, for every fit alike."""
    run: Pooled = rest[-2]
    weights = LogisticRegression(C=100).fit(run.scores, run.y).coef_
    return np.tile(weights / np.abs(weights).sum(), (data.split.heldout_folds.fits, 1))


def equal(data: TrainingData, *rest: Any) -> Any:
    directions = rest[-2].scores.shape[1]
    return np.full((data.split.heldout_folds.fits, directions), 1 / directions)


def blends(name: str) -> None:
    sets, rows = texts(name), []
    for title, blend in (("vMF", pooling._blend), ("equal", equal), ("logistic", logistic)):
        with patch.object(pooling, "_blend", blend):
            run = job(*sets)
        figures = (run[metric] for metric in ("ndcg_at_5", "micro_f1", "macro_f1"))
        rows.append([title, *figures, float(np.mean(run["f1"][:20]))])
    print_table(name, ["bands' blend", "nDCG@5", "micro-F1", "macro-F1", "commonest 20"], rows)


def clusters() -> None:
    """Gaussian clusters: 2,000 labels on 384 columns, with four training rows each on average."""
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(2000, 384)), rng.integers(2000, size=10_000)
    X, Y = centres[classes] + 3 * rng.normal(size=(10_000, 384)), np.eye(2000, dtype=bool)[classes]
    run = job(from_arrays(X[:8000], Y[:8000]), from_arrays(X[8000:], Y[8000:]))
    nearest = (X[8000:] @ normalize(Y[:8000].T @ X[:8000]).T).argmax(axis=1)
    peer = float(np.mean(nearest == classes[8000:]))
    rows = [["Labelfront", run["precision_at_1"]], ["nearest centroid, by cosine", peer]]
    print_table("Generated clusters", ["", "P@1"], rows)


def partitioned() -> None:
    """Partitions so small that one holds a third or a tenth of the values."""
    files = [data_folder() / f"extreme/citeulike-t/{part}.txt" for part in ("train", "test")]
    with tempfile.TemporaryDirectory() as folder:
        shape = products.Shape().with_labels(20_000)._replace(test_rows=5000)
        for name, (train, test) in (
            ("citeulike-t", files),
            ("Generated", products.write(Path(folder), shape)),
        ):
            like, rows = read(train.read_bytes()), []
            sets = like.dataset, read(test.read_bytes(), like=like).dataset
            values = sum(block.numbers.nnz for block in like.dataset.blocks)
            for parts in (1, 3, 10):
                with patch.object(partitions, "PARTITION_VALUES", values // parts):
                    run = job(*sets)
                rows.append(
                    [
                        f"1/{parts}",
                        *(
                            run[metric]
                            for metric in ("precision_at_1", "precision_at_5", "micro_f1")
                        ),
                    ]
                )
            print_table(name, ["a partition holds", "P@1", "P@5", "micro-F1"], rows)


def size() -> None:
    train, test = table(50)
    with tempfile.TemporaryDirectory() as out:
        run_job(Path(out), train)
        megabytes, model = Path(out, "model.safetensors").stat().st_size / 1e6, load_model(out)
    one_row = milliseconds(model.predict, list(test.block(0).numbers[:200, None]))
    print_table("A table model of 50 labels", ["MB", "one row, ms"], [[megabytes, one_row]])


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "parts", nargs="*", default=["clusters", "blends", "tags", "table", "size", "partitions"]
    )
    given = options.parse_args()
    job(*texts("codiesp-es"))  # so that no figure includes compiling
    for part in ["clusters"] if given.quick else given.parts:
        if part == "clusters":
            clusters()
        elif part == "blends":
            for name in SETS:
                blends(name)
        elif part == "partitions":
            partitioned()
        elif part == "size":
            size()
        elif part == "tags":
            sweep("cooking", {n: job(*texts("cooking", n)) for n in TAGS})
        else:
            sweep("A generated table", {n: job(*table(n)) for n in TABLE_LABELS})


if __name__ == "__main__":
    main()
