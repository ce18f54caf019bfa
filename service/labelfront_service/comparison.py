"""Two jobs on the same rows."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from labelfront.dataset.store import LocalStore
from labelfront.readers.compare import same_reading
from labelfront.reports import comparison
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.label_table import LabelCounts
from labelfront.reports.predictions import PredictionColumns, group_column
from labelfront.spec import JobSpec
from labelfront.stages.files import Stored
from labelfront.stages.score import DatasetScorer, StoredModel
from labelfront.stages.summary import stored_evaluation
from labelfront_runtime.errors import InputError
from labelfront_service import artifacts, datasets, infos, models, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import NotFound
from labelfront_service.label_figures import LabelFigures
from labelfront_service.scoring import expected_by

Rows = Literal["test", "validation"]


def compare(
    service: Service,
    first: Row,
    second: Row,
    rows: Rows | None = None,
    offset: int = 0,
    limit: int = 100,
    search: str = "",
) -> dict[str, Any]:
    """Compare two jobs on their test rows if both have some, or else on their held-out rows."""
    pair = first, second
    for job in pair:
        records.check_usable(job, model=False)
    kinds = [rows] if rows else ["test", "validation"]
    kind = next((kind for kind in kinds if all(job.metrics.get(kind) for job in pair)), None)
    if kind is None:
        message = (
            f"The two jobs do not both have {' or '.join(kinds)} metrics. Score one labelled "
            "dataset with each, and compare the two scoring jobs."
        )
        raise InputError("different_rows", message)
    for job in (each for each in pair if kind == "validation" and each.spec.get("base")):
        message = (
            f"Job {job.id} has a base, so its labels were not all validated on the same rows. "
            "Score one labelled dataset with each job, and compare the two scoring jobs."
        )
        raise InputError("different_rows", message)
    evaluations = [_evaluation(service, job, kind) for job in pair]
    chosen = slice(offset, offset + limit)
    shared = shared_labels(service, first, second)
    return {"rows": kind} | comparison.compare(evaluations, shared, chosen, search)


def shared_labels(service: Service, first: Row, second: Row) -> comparison.SharedLabels:
    pair = [LabelFigures(service, job) for job in (first, second)]
    names, titles = ([job.words(column) for job in pair] for column in ("name", "title"))
    return comparison.SharedLabels(names[0], names[1], titles)


def _evaluation(service: Service, job: Row, rows: str) -> Evaluation:
    """Jobs of 0.1.0, whose metrics have no intervals, kept no counts: those are taken again."""
    if "macro_f1_low" in job.metrics[rows]:
        return Evaluation.from_bytes(stored_evaluation(service.storage / job.folder, rows).read())
    if rows == "test":
        return _scored_again(service, job)
    with artifacts.validation(service, job) as scores:
        return scores.evaluation()


def _scored_again(service: Service, job: Row) -> Evaluation:
    schema = models.schema_of(service, job)
    refusal = InputError(
        "different_rows",
        f"Job {job.id} is of release 0.1.0, and its test data has been deleted or was read another "
        "way. Score one labelled dataset with each job, and compare the two scoring jobs.",
    )
    try:
        test = records.get(service, tables.datasets, job.project, job.test_dataset)
    except NotFound:
        raise refusal from None
    if not same_reading(expected_by(service, job), infos.load(service, test)):
        raise refusal
    dataset = datasets.open_stored(service, test)
    model = StoredModel(service.storage / job.folder, Stored(**artifacts.find(job, models.NAME)))
    # Training counts only weigh propensity-scored precision, which is not compared.
    names, ones = model.load().labels, np.ones(job.labels_total)
    blocks, group = range(len(dataset.blocks)), group_column(schema, JobSpec(**job.spec).split)
    with TemporaryDirectory() as folder:
        scorer = DatasetScorer(
            dataset, [blocks], PredictionColumns(False), group, LocalStore(Path(folder))
        )
        scorer.score(model, LabelCounts(names, ones, ones), blocks)
        return scorer.evaluation()
