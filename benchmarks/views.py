"""The default on tables, text and the Mulan sets, beside boosted trees and an encoder.

Every contender runs on one thread, from the stored rows to the test predictions,
and is timed by CPU. Two run at a time.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks import peers_views
from benchmarks.common import data_folder, parser, print_table, stored_mulan
from benchmarks.defaults import QUALITY_SETS
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.decisions.thresholds import as_trained
from labelfront.learners.base import LocalShards, Predictor
from labelfront.learners.choose import make_learner
from labelfront.learners.columns import ResultColumns
from labelfront.learners.result import train_label
from labelfront.readers.options import ReadOptions
from labelfront.spec import parse_params
from labelfront.stages.local import in_memory
from labelfront.stages.read import ingest
from labelfront.stages.warmup import warm_up
from labelfront.views.trees import lightgbm_loads
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.trees import Forest

Contender = Callable[[StoredDataset, StoredDataset], Array]
Figures = tuple[float, float, float]  # test macro-F1, micro-F1 and CPU seconds

GROUPS = {
    "tables": (
        *("ai4i", "steel-plates", "water-quality"),
        *("telco-churn", "myocardial", "bank-marketing"),
    ),
    "mixed": ("netflix",),
    "text": ("nlupp-banking", "semeval2018-ec-en", "reuters"),
    "mulan": QUALITY_SETS,
}


@contextmanager
def stored(name: str) -> Iterator[tuple[StoredDataset, StoredDataset]]:
    """A set's training and test rows, read as the service reads them."""
    if name in GROUPS["mulan"]:
        with stored_mulan(name) as both:
            yield both
        return
    if name == "goemotions":
        folder, options = data_folder() / name, ReadOptions(names=["text", "emotions", "id"])
        train, test, names = MemoryStore(), MemoryStore(), folder / "labels.txt"
        reading = {"labels": "emotions", "label_file": names, "options": options}
        info = ingest([folder / "train.tsv"], train, **reading)
        ingest([folder / "test.tsv"], test, **reading, like=info.reading)
        yield StoredDataset(train), StoredDataset(test)
        return
    is_table = name in GROUPS["tables"]
    folder = data_folder() / ("tables" if is_table else "text") / name
    labels = ",".join((folder / "labels.txt").read_text().split()) if is_table else "labels"
    yield stored_files(folder, labels)


def stored_files(folder: Path, labels: str) -> tuple[StoredDataset, StoredDataset]:
    train, test = MemoryStore(), MemoryStore()
    info = ingest([folder / "train.csv"], train, labels=labels)
    ingest([folder / "test.csv"], test, like=info.reading)
    return StoredDataset(train), StoredDataset(test)


def chosen_sets(group: str, given: argparse.Namespace) -> list[str]:
    names = [name for name in GROUPS[group] if not given.sets or name in given.sets.split(",")]
    return names[:1] if given.quick else names


def scores_of(predictor: Predictor, rows: Matrix) -> Array:
    scores = np.full(rows.shape[0], predictor.bias[0])
    if predictor.weights is not None:
        scores += rows @ dense(predictor.weights)[0]
    if predictor.trees:
        scores += Forest(predictor.trees, np.array([len(predictor.trees)])).scores(rows)[:, 0]
    return scores


def ours(
    train: StoredDataset, test: StoredDataset, method: str = "vmf-eda", **params: Any
) -> Array:
    learner = make_learner(parse_params(method, params), train.info)
    preparation, data = in_memory(train, learner)
    blocks = [preparation.preprocessor.transform(block) for block in test.blocks]
    rows = sparse.vstack(blocks, format="csr") if data.sparse else np.vstack(blocks)
    columns = []
    for name in train.info.labels:
        result = train_label(learner, data, preparation.label(name), LocalShards(data))
        (thresholds,), _ = as_trained(ResultColumns([result.packed()]), data.split, learner.params)
        columns.append(scores_of(result.fit.predictor, rows) > thresholds[-1])
    print(f"{method} {params or ''}: {', '.join(data.layout.views)}", flush=True)
    return np.column_stack(columns)


CONTENDERS: dict[str, Contender] = {
    "linear": partial(ours, views=["linear"]),
    "default": ours,
    "minilm": partial(ours, encoder="minilm"),
    "tuned": partial(ours, encoder="minilm", fine_tune=True),
    "lightgbm": peers_views.lightgbm,
    "catboost": peers_views.catboost,
    "autogluon": peers_views.autogluon,
    "logistic": peers_views.encoder_and_logistic_regression,
}
USUAL = {
    "tables": ("linear", "default", "lightgbm", "catboost", "autogluon"),
    "mixed": ("linear", "default", "lightgbm"),
    "text": ("linear", "default", "minilm", "logistic"),
    "mulan": ("linear", "default"),
}


def measure(name: str, title: str, contender: Contender) -> Figures:
    with stored(name) as (train, test), threadpool_limits(1):
        began = cpu_seconds()
        predicted = contender(train, test)
        seconds = cpu_seconds() - began
        figures = *f1_scores(test.label_matrix().toarray() == 1, predicted), seconds
    print(name, title, *(f"{figure:.3f}" for figure in figures), flush=True)
    return figures


def on_two_cores(runs: dict[str, dict[str, Contender]]) -> list[list[Figures]]:
    """For each set, the figures of each of its contenders."""
    with ProcessPoolExecutor(2, initializer=get_ready) as processes:
        begun = [
            [processes.submit(measure, name, *each) for each in contenders.items()]
            for name, contenders in runs.items()
        ]
        return [[run.result() for run in row] for row in begun]


def get_ready() -> None:
    """No contender should pay for compiling, or for an import."""
    warm_up()
    lightgbm_loads()


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def f1_scores(truth: Array, predicted: Array) -> tuple[float, float]:
    each = f1_score(
        truth, predicted, average=None if truth.shape[1] > 1 else "binary", zero_division=0
    )
    return float(np.mean(each)), f1_score(truth.ravel(), predicted.ravel())


def main() -> None:
    options = parser(__doc__)
    options.add_argument("groups", nargs="*", choices=[*GROUPS, []], help="all of them by default")
    options.add_argument("--only", help=f"contenders, joined by commas: {', '.join(CONTENDERS)}")
    options.add_argument("--sets", help="sets, joined by commas")
    given = options.parse_args()
    for group in given.groups or GROUPS:
        names = chosen_sets(group, given)
        contenders = given.only.split(",") if given.only else list(USUAL[group])
        if "autogluon" in contenders:
            peers_views.install_autogluon()
        rows = on_two_cores({n: {each: CONTENDERS[each] for each in contenders} for n in names})
        table = zip([*names, "**mean**"], [*rows, np.mean(rows, axis=0)], strict=True)
        print_table(
            f"{group}: test macro-F1 / micro-F1, and CPU seconds",
            ["set", *contenders],
            [[n, *(f"{a:.3f} / {b:.3f}, {s:.1f} s" for a, b, s in row)] for n, row in table],
        )


if __name__ == "__main__":
    main()
