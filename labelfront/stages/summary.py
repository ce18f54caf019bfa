"""The last task of a job: its metrics, `labels.csv` and its report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from labelfront.dataset.store import Store
from labelfront.reports.artifacts import write_metrics
from labelfront.reports.evaluation import Evaluation
from labelfront.reports.label_table import LabelCounts, LabelResults, LabelTable
from labelfront.reports.metrics import metrics_of
from labelfront.reports.report import PlotInputs, Subject, write_report
from labelfront.stages import files
from labelfront.stages.files import Stored
from labelfront.stages.outputs import Output
from labelfront_runtime.errors import Notice

KNOWN_KEYS = "validation_known_keys"


@dataclass(frozen=True)
class Published:
    artifacts: list[dict[str, Any]]  # `name`, `size` and `sha256`, by name
    metrics: dict[str, Any]  # `validation`, and perhaps `KNOWN_KEYS` and `test`
    notices: list[Notice]
    summaries: list[Output]  # each has a run of labels: see `reports.summaries`
    views: dict[str, float] | None = None  # each one's mean share

    def adding(self, stored: Iterable[Stored]) -> Self:
        listed = [*self.artifacts, *(file._asdict() for file in stored)]
        return replace(self, artifacts=sorted(listed, key=lambda file: file["name"]))


def stored_evaluation(out: Store, rows: str) -> Output:
    """The counts of a job's `validation` or `test` rows, kept to compare it with other jobs."""
    return Output(out, f"{rows}.counts")


def summarise(
    subject: Subject,
    labels: LabelCounts,
    evaluations: Mapping[str, Evaluation],
    notices: list[Notice],
    out: Store,
    scratch: Store,
    trained: PlotInputs | None = None,
    validation: LabelResults | None = None,
) -> Published:
    """`validation` has the labels' figures, where the evaluation covers only some labels."""
    metrics = {rows: metrics_of(evaluation) for rows, evaluation in evaluations.items()}
    evaluations = {rows: each for rows, each in evaluations.items() if rows != KNOWN_KEYS}
    table = LabelTable(labels, evaluations)
    if validation:
        table.results["validation"] = validation

    def report(path: Path) -> None:
        write_report(path, subject, table, metrics, notices, trained)

    stored = [
        files.make(out, "metrics.json", partial(write_metrics, metrics=metrics)),
        files.make(out, "labels.csv", table.write_csv),
        files.make(out, "report.html", report),
    ]
    for rows, evaluation in evaluations.items():
        stored_evaluation(out, rows).write(evaluation.to_bytes())
    summaries = []
    for number, content in enumerate(table.summaries()):
        summaries.append(Output(scratch, f"summaries-{number}"))
        summaries[-1].write(content)
    return Published([], metrics, notices, summaries, labels.mean_views).adding(stored)
