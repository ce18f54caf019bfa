"""Whole jobs in one process, with a real learner or with predictors that a test makes up."""

from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pandas as pd

from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Expansion, HeldOutScores, LabelFit, LocalShards, Predictor
from labelfront.learners.choose import make_learner
from labelfront.learners.result import LabelResult, train_label
from labelfront.readers.options import ReadOptions
from labelfront.readers.union import Part, unite
from labelfront.reports import summaries
from labelfront.spec import JobSpec
from labelfront.stages.checks import check_spec
from labelfront.stages.finish import finish
from labelfront.stages.job import StoredJob
from labelfront.stages.local import in_memory
from labelfront.stages.read import ingest
from labelfront.stages.run import Run
from labelfront.stages.tasks import LocalExecutor
from labelfront.stages.unite import Union, store_union
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.kernels import Kernel


def run_job(out, dataset, test=None, learner=None, **spec):
    """Train and write the artifacts to `out`. Returns the run, its results and its outcome.

    With a vocabulary's unused labels, `test` is a function that reads the rows like a dataset.
    """
    spec = JobSpec(dataset="ds", **spec)
    if spec.by_name:
        parts, folder = [Part("ds", dataset.info)], MemoryStore()
        executor, union = LocalExecutor(), unite(parts, by_name=True)
        store_union(executor, executor.put(Union(union, [(parts[0], dataset.folder)])), folder)
        dataset = StoredDataset(folder)
        test = test and test(dataset)
    learner = learner or make_learner(spec.params, dataset.info)
    names = check_spec(dataset.info, spec)
    preparation, data = in_memory(dataset, learner, split=spec.split, seed=spec.seed)
    spec = spec.model_copy(update={"labels": names})
    labels = (preparation.label(name, shortlists=learner.features.shortlists) for name in names)
    trained = (train_label(learner, data, label, LocalShards(data)) for label in labels)
    results = [LabelResult.from_bytes(result.to_bytes()) for result in trained]
    run = Run("job", spec, learner.version, dataset, "0" * 64, test, preparation)
    out.mkdir(exist_ok=True)
    return run, results, published(out, run, results)


def published(out, run, results):
    """Write the artifacts to `out`. What comes back has the labels' summaries as `labels`."""
    with TemporaryDirectory() as scratch:
        done = finish(LocalExecutor(), run, results, LocalStore(out), LocalStore(Path(scratch)))
        tables = [summaries.from_bytes(output.read()) for output in done.summaries]
    rows = [row for table in tables for row in summaries.rows_of(table)]
    names = StoredJob("job", results, LocalStore(out), MemoryStore()).table.names
    named = [{"name": name} | row for name, row in zip(names, rows, strict=True)]
    return SimpleNamespace(**vars(done), labels=named)


def read_csv(path, frame, like=None, **options):
    """A DataFrame as the dataset that its CSV file gives. Label columns start with `is_`."""
    frame.to_csv(path, index=False)
    folder = MemoryStore()
    ingest([path], folder, labels="is_*", options=ReadOptions(**options), like=like)
    return StoredDataset(folder)


def tickets(rows, seed=0):
    """A table with a column of every kind."""
    rng = np.random.default_rng(seed)
    late, size = rng.random(rows) < 0.4, rng.normal(size=rows)
    words = rng.choice(["parcel", "order", "please", "help", "my", "the", "box"], (rows, 6))
    notes = np.where(late, "is late!", "is fine")
    return pd.DataFrame(
        {
            "ticket": [f"T{seed}-{row}" for row in range(rows)],
            "batch": rng.integers(4, size=rows),
            "size": np.where(rng.random(rows) < 0.05, np.nan, size * 1e6),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(300, size=rows), "D"),
            "body": [" ".join([*row, note]) for row, note in zip(words, notes, strict=True)],
            "is_late": late.astype(int),
            "is_big": (size > 0.5).astype(int),
        }
    )


class MadeUp:
    """A learner whose labels take every form that a predictor can have, in turn."""

    version, holdout, pieces, features = "made-up", 0.2, 0, FeatureSettings()
    RBF, POLY = Kernel("rbf", 0.7), Kernel("poly", 0.3, degree=3)
    FORMS = ((1, None), (5, None), (0, RBF), (2, None), (1, RBF), (0, POLY), (0, None))

    def __init__(self, forms=FORMS):
        self.forms = cycle(forms)

    def notices(self, data):
        return []

    def round_seconds(self, data):
        return 0

    def share(self, data):
        return {}

    def fit(self, data, label, shards):
        rng, (voters, kernel) = label.rng(data.seed), next(self.forms)
        weights = rng.standard_normal((voters, data.features), np.float32) if voters else None
        rows = np.flatnonzero(rng.random(data.rows) < 0.3)
        expansion = kernel and Expansion(kernel, rows, rng.normal(size=len(rows)))
        heldout = np.where(data.split.holdout, rng.normal(label.y - 0.5), np.nan)
        predictor = Predictor(rng.normal(size=voters or 1), weights, expansion)
        return LabelFit(predictor, HeldOutScores.of(heldout, label.y), np.zeros(1))
