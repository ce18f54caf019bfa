"""`report.html`: a job's results in one file that needs no service, network or script."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Template
from markupsafe import Markup

from labelfront.learners.in_use import InUse
from labelfront.reports.charts import labels as charts
from labelfront.reports.charts.fronts import FrontCharts
from labelfront.reports.label_table import LabelTable
from labelfront.reports.report.frequency import bands
from labelfront.reports.report.rendering import environment
from labelfront.reports.stored_scores import ValidationScores
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

LISTED_LABELS = 25
PLOTTED_LABELS = 6


@dataclass(frozen=True)
class Subject:
    """What a report is of."""

    title: str
    outline: Sequence[str]  # under the title
    facts: Mapping[str, str]  # beside the recipe
    recipe: str


class PlotInputs(NamedTuple):
    """What labels are plotted from. Only the few results that are plotted are read."""

    results: InUse
    validation: ValidationScores
    indices: Array | None = None  # on a base, those of the labels that these two have


def write_report(
    path: Path,
    subject: Subject,
    table: LabelTable,
    metrics: Mapping[str, Any],
    notices: Sequence[Notice],
    trained: PlotInputs | None = None,
) -> None:
    judged = next((rows for rows in ("test", "validation") if metrics.get(rows)), None)
    overview, frequencies = [], []
    if judged:
        positives, found = table.labels.positives, table.results[judged]
        overview = charts.f1_overview(positives[found.measured], found.f1[found.measured], judged)
        frequencies = bands(positives, found)
    weakest = {index: table.summary(index) for index in _weakest(table, metrics)}
    plotted = weakest
    if trained and trained.indices is not None:
        order = np.argsort(table.results["validation"].f1[trained.indices])[:PLOTTED_LABELS]
        plotted = {own: table.summary(trained.indices[own]) for own in order.tolist()}
    page = _template().render(
        subject=subject,
        metrics=metrics,
        notices=notices,
        labels=len(table.labels.names),
        titles=table.labels.titles,
        judged=judged,
        overview=overview,
        bands=frequencies,
        weakest=list(weakest.values()),
        plotted=_plots(trained, dict(islice(plotted.items(), PLOTTED_LABELS))) if trained else {},
        versions=_versions(),
    )
    path.write_text(page, encoding="utf-8")


def _weakest(table: LabelTable, metrics: Mapping[str, Any]) -> list[int]:
    """The weakest labels by F1. Among equals, the one with more examples comes first.

    Labels that were not measured come after those that were, and one-class labels last.
    """
    rows = "validation" if metrics.get("validation") or "test" not in metrics else "test"
    order = np.lexsort((-table.labels.positives, table.results[rows].f1, table.labels.constant))
    return list(order[:LISTED_LABELS].tolist())


def _plots(trained: PlotInputs, labels: Mapping[int, Mapping[str, Any]]) -> dict[str, list[Markup]]:
    """Each label's plots by its name. `labels` has the labels' summaries by index."""
    cells, found = trained.validation.of_labels(list(labels)), {}
    for index, summary in labels.items():
        details = trained.results.trained(index).fit.details
        curve = charts.precision_recall(cells.take(cells.labels == index), summary["validation"])
        plots = [None if summary["constant"] else curve]
        if "front" in details:
            front = FrontCharts(details["front"])
            plots += [front.objectives(), front.errors()]
        else:
            plots.append(charts.convergence(details))
        found[summary["name"]] = [plot for plot in plots if plot]
    return found


@cache
def _template() -> Template:
    return environment().get_template("report.html")


@cache
def _versions() -> dict[str, str]:
    libraries = ("Labelfront", "NumPy", "SciPy", "Numba", "PyArrow")
    return {name: version(name) for name in libraries} | {"Python": platform.python_version()}
