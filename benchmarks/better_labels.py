"""On GoEmotions: `suspects` beside cleanlab, and `review.csv` beside rows chosen at random.

Jobs run in this process, with the linear view alone.
"""

import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification import filter, rank
from sklearn.metrics import average_precision_score

from benchmarks.common import data_folder, parser, print_table
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.choose import make_learner
from labelfront.reports.recipe import Upload
from labelfront.reports.stored_scores import ValidationScores
from labelfront.reports.suspects import suspects
from labelfront.spec import JobSpec
from labelfront.stages.files import Stored
from labelfront.stages.finish import finish
from labelfront.stages.local import train_all
from labelfront.stages.read import ingest
from labelfront.stages.run import Run
from labelfront.stages.score import StoredModel
from labelfront.stages.score_dataset import Scoring, score_dataset
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime.arrays import Array

SPEC = JobSpec(dataset="goemotions", params={"views": ["linear"]})
LABELS = 28
PLANTED = 0.05  # of the rows
FIRST_ROWS, STEP = 2000, 1000


def load(name: str) -> tuple[Array, Array]:
    table = pd.read_csv(data_folder() / "goemotions" / name, sep="\t", header=None, dtype=str)
    truth = table[1].str.get_dummies(",")[list(map(str, range(LABELS)))]
    return table[0].to_numpy(), truth.to_numpy(np.int8)


def stored(texts: Array, truth: Array | None, like: StoredDataset | None = None) -> StoredDataset:
    table, folder = pd.DataFrame({"text": texts}), MemoryStore()
    if truth is not None:
        table = table.join(pd.DataFrame(truth).add_prefix("is_"))
    with tempfile.TemporaryDirectory() as scratch:
        table.to_parquet(path := Path(scratch, "rows"))
        how: dict[str, Any] = {"like": like.info.reading} if like else {"labels": "is_*"}
        ingest([path], folder, **how)
    return StoredDataset(folder)


class Job:
    def __init__(self, texts: Array, truth: Array, test: tuple[Array, Array] | None) -> None:
        self.train, self.store = stored(texts, truth), MemoryStore()
        learner = make_learner(SPEC.params, self.train.info)
        preparation, results, _ = train_all(LocalExecutor(), self.train, learner)
        tested = test and stored(*test, self.train)
        run = Run("job", SPEC, learner.version, self.train, "", tested, preparation)
        done = finish(LocalExecutor(), run, results, self.store, MemoryStore())
        self.metrics = done.metrics
        self.files = {file["name"]: Stored(**file) for file in done.artifacts}

    def review(self, texts: Array) -> Array:
        """The places of the texts that are most worth labelling."""
        model, out = StoredModel(self.store, self.files["model.safetensors"]), MemoryStore()
        rows, upload = stored(texts, None, self.train), Upload(None, "")
        given = self.files["labels.csv"], None, None, rows, upload, None, (), MemoryStore()
        score_dataset(LocalExecutor(), Scoring("", "", model, *given), out, MemoryStore())
        return np.asarray(pd.read_csv(io.BytesIO(out.read("review.csv"))).row)

    def held_out(self) -> ValidationScores:
        scores = self.store.read("validation.parquet")
        return ValidationScores(lambda start, end: scores[start:end], len(scores))


def planted(truth: Array, rng: np.random.Generator, *, by_frequency: bool) -> Array:
    """In some rows, one label gives way to another."""
    given = truth.copy()
    for row in np.flatnonzero(rng.random(len(truth)) < PLANTED):
        odds = (1 - truth[row]) * (truth.sum(axis=0) if by_frequency else 1)
        given[row, rng.choice(np.flatnonzero(truth[row]))] = 0
        given[row, rng.choice(LABELS, p=odds / odds.sum())] = 1
    return given


def mistakes(texts: Array, truth: Array) -> None:
    table = []
    for kind, by_frequency in (("any label", False), ("as labels occur", True)):
        given = planted(truth, np.random.default_rng(0), by_frequency=by_frequency)
        file = Job(texts, given, None).held_out()
        by_group = (file.matrices(g, ["probability"], range(LABELS))[0] for g in file.groups)
        chances = np.vstack(list(by_group))
        ours = np.zeros(given.shape)
        for index, found in enumerate(suspects(file, None, slice(given.size))):
            ours[found["row"], file.labels.index(found["label"])] = 1 / (index + 1)
        lists = [np.flatnonzero(row).tolist() for row in given]
        theirs = 1 - rank.get_label_quality_scores_per_class(lists, chances)
        flagged = np.zeros(given.shape)
        issues = filter.find_multilabel_issues_per_class(
            lists, chances, "self_confidence", n_jobs=1
        )
        for label, rows in enumerate(issues[0]):
            flagged[rows, label] = theirs[rows, label]
        by_row = 1 - rank.get_label_quality_scores(lists, chances)
        wrong = given != truth
        for name, cells, rows in (
            ("suspects", ours, ours.max(axis=1)),
            ("cleanlab's quality scores", theirs, by_row),
            ("cleanlab's issues", flagged, flagged.max(axis=1)),
        ):
            table.append([kind, name, *_found(wrong, cells), *_found(wrong.any(axis=1), rows)])
    header = ["values: first 100", "as many as planted", "average precision"]
    header += ["rows: first 100", *header[1:]]
    print_table("The share of planted mistakes", ["put in", "ranking", *header], table)


def _found(wrong: Array, doubt: Array) -> list[float]:
    hits = wrong.ravel()[np.argsort(-doubt.ravel(), kind="stable")]
    precision = average_precision_score(wrong.ravel(), doubt.ravel())
    return [hits[:100].mean(), hits[: wrong.sum()].mean(), precision]


def labelling(texts: Array, truth: Array, rounds: int, seeds: int) -> None:
    test, curves = load("test.tsv"), np.zeros((seeds, rounds + 1, 2, 2))
    for seed, way in np.ndindex(seeds, 2):
        order = np.random.default_rng(seed).permutation(len(texts))
        known = order[:FIRST_ROWS]
        for step in range(rounds + 1):
            job = Job(texts[known], truth[known], test)
            curves[seed, step, way] = [job.metrics["test"][m] for m in ("macro_f1", "micro_f1")]
            pool = order[~np.isin(order, known)]
            if step < rounds:
                known = np.append(known, (pool[job.review(texts[pool])] if way else pool)[:STEP])
    header = [f"{way}: {m}" for way in ("random", "review.csv") for m in ("macro-F1", "micro-F1")]
    table = [[FIRST_ROWS + STEP * i, *row.ravel()] for i, row in enumerate(curves.mean(axis=0))]
    print_table(f"Test F1 by labelled rows, mean of {seeds} starts", ["rows", *header], table)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=["mistakes", "labelling"])
    given, (texts, truth) = options.parse_args(), load("train.tsv")
    if "mistakes" in given.parts:
        rows = 3000 if given.quick else 20_000
        mistakes(texts[:rows], truth[:rows])
    if "labelling" in given.parts:
        labelling(texts, truth, *((1, 1) if given.quick else (4, 3)))


if __name__ == "__main__":
    main()
