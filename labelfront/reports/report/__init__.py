"""`report.html`: a job's results in one file that needs no service, network or script."""

import heapq
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Template
from markupsafe import Markup

from labelfront.learners.result import LabelResult
from labelfront.reports.charts import labels as charts
from labelfront.reports.charts.fronts import FrontCharts
from labelfront.reports.report.rendering import environment
from labelfront.selection.confusion import Confusion
from labelfront_runtime.arrays import Array

if TYPE_CHECKING:
    from labelfront.reports.run import Outcome, Run

LISTED_LABELS = 25
PLOTTED_LABELS = 6


@dataclass(frozen=True, order=True)
class _Kept:
    """What a label's plots need. The weaker label is the greater."""

    weakness: tuple[float, int, int]
    name: str = field(compare=False)
    y: Array = field(compare=False)
    heldout: Array = field(compare=False)
    details: Mapping[str, Any] = field(compare=False)

    def plots(self) -> list[Markup]:
        plots = [charts.precision_recall(self.y, self.heldout)]
        if "front" in self.details:
            front = FrontCharts(self.details["front"])
            plots += [front.objectives(), front.errors()]
        else:
            plots.append(charts.convergence(self.details))
        return [plot for plot in plots if plot]


class Report:
    """Sees each label's result once, and keeps only the weakest few, for their plots."""

    def __init__(self) -> None:
        self._weakest: list[_Kept] = []  # a heap, with the strongest of them on top
        self._seen = 0

    def add(self, result: LabelResult) -> None:
        y, heldout = result.y, result.fit.heldout
        self._seen += 1
        metrics = Confusion.of(y, heldout).metrics()
        f1 = metrics["f1"] if metrics else 0.0
        weakness = (-f1, int(np.count_nonzero(y == 1)), -self._seen)
        full = len(self._weakest) == PLOTTED_LABELS
        if (full and weakness < self._weakest[0].weakness) or result.constant:
            return
        keep = heapq.heapreplace if full else heapq.heappush
        keep(self._weakest, _Kept(weakness, result.name, y, heldout, result.fit.details))

    def write(self, path: Path, run: "Run", outcome: "Outcome") -> None:
        spec = run.spec.model_dump(mode="json", exclude_none=True)
        if spec.get("labels") == run.dataset.info.labels:
            del spec["labels"]  # all of them, which is the default
        page = _template().render(
            run=run,
            outcome=outcome,
            overview=charts.overview(outcome.labels),
            weakest=_weakest(outcome.labels),
            plotted={kept.name: kept.plots() for kept in sorted(self._weakest, reverse=True)},
            spec=json.dumps(spec, indent=2, ensure_ascii=False),
            versions=_versions(),
        )
        path.write_text(page, encoding="utf-8")


def _weakest(labels: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """By F1, and among equals the label with more examples first. One-class labels come last."""

    def strength(label: Mapping[str, Any]) -> tuple[bool, float, int]:
        metrics = label["validation"] or label.get("test")
        return label["constant"], metrics["f1"] if metrics else 0.0, -label["positives"]

    return heapq.nsmallest(LISTED_LABELS, labels, key=strength)


@cache
def _template() -> Template:
    return environment().get_template("report.html")


@cache
def _versions() -> dict[str, str]:
    libraries = ("Labelfront", "NumPy", "SciPy", "Numba", "PyArrow")
    return {name: version(name) for name in libraries} | {"Python": platform.python_version()}
