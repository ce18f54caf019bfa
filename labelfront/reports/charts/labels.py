"""How good labels are: one by one, and all together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from labelfront.learners.result import LabelResult
from labelfront.reports.charts.axes import Axis
from labelfront.reports.charts.plot import Plot
from labelfront.reports.charts.svg import BLUE, GREEN, INK, ORANGE
from labelfront.selection.confusion import curve_points
from labelfront_runtime.arrays import Array

MOST_DOTS = 2000


def precision_recall_plot() -> Plot:
    axes = Axis.linear("Recall", [0, 1]), Axis.linear("Precision", [0, 1])
    return Plot("Precision and recall", *axes)


def precision_recall(result: LabelResult, metrics: Mapping[str, Any] | None) -> Markup | None:
    """The curve on held-out rows, and the model's place on it, which its `metrics` there give.

    None without a positive among those rows.
    """
    if result.constant or not metrics or not metrics["positives"]:
        return None
    if listed := result.fit.shortlist:
        y, scores = np.isin(listed.rows, result.label.positives), listed.scores
    else:
        y, scores = result.y, result.fit.heldout
    points = curve_points(y, scores, metrics["positives"])
    recall, precision = points["recall"], points["precision"]
    if not len(recall):
        return None
    plot = precision_recall_plot()
    # A precision holds from the recall before it up to its own.
    plot.line(np.repeat([0, *recall], 2)[1:-1], np.repeat(precision, 2))
    plot.key("Held-out rows", BLUE)
    if metrics["tp"] + metrics["fp"]:
        found, right = metrics["recall"], metrics["precision"]
        plot.dots([found], [right], ORANGE, size=6)
        plot.rings([found], [right], ORANGE)
        plot.key(f"Chosen threshold: precision {right:.2f}, recall {found:.2f}", ORANGE)
    else:
        plot.key("None of them passes the chosen threshold")
    return plot.svg()


def convergence(details: Mapping[str, Any], title: str = "Convergence") -> Markup | None:
    """The course of a label's search. None where it had none."""
    values = details.get("convergence")
    if not values:
        return None
    # Learners thin a long search out evenly, so places in the list are not generations.
    done = np.linspace(0, 100, len(values))
    measure = "Hypervolume" if "front" in details else "Best fitness"
    # With room below the best value, a search that had nothing to gain looks flat.
    fitness = Axis.linear(measure, [*values, 0.99 * max(values)])
    plot = Plot(title, Axis.linear("Share of the search (%)", [0, 100]), fitness)
    plot.line(done, values)
    plot.dots(done, values, size=4)
    plot.key(f"From {values[0]:#.4g} to {values[-1]:#.4g}")
    return plot.svg()


def f1_overview(positives: Array, f1: Array, rows: str) -> list[Markup]:
    """From each label's positive training rows, and its F1 on the `validation` or `test` rows."""
    if len(f1) < 2:
        return []
    quality = Axis.linear(f"{rows.capitalize()} F1", [0, 1])

    edges = np.arange(21) / 20
    counts = np.histogram(f1, edges)[0]
    spread = Plot("How F1 is spread", quality, Axis.linear("Labels", [0, *counts], whole=True))
    spread.bars(edges, counts)
    spread.rule(float(np.median(f1)), ORANGE)
    spread.key(f"Median {np.median(f1):.3f}", ORANGE)

    examples = Axis.logarithmic("Positive training rows", positives)
    support = Plot("F1 by number of examples", examples, quality)
    support.key(_sample(support, positives, f1))
    return [spread.svg(), support.svg()]


def comparison(first: Array, second: Array, names: tuple[str, str]) -> Markup:
    """Each label's F1 in one job against its F1 in another."""
    extent = [min(first.min(), second.min(), 0.9), 1]
    plot = Plot("F1 of each label", Axis.linear(names[0], extent), Axis.linear(names[1], extent))
    plot.line([0, 1], [0, 1], "#9aa4b2")
    sides = {
        "Better in A": (first > second, BLUE),
        "Better in B": (second > first, GREEN),
        "Equal": (first == second, INK),
    }
    for name, (chosen, colour) in sides.items():
        _sample(plot, first[chosen], second[chosen], colour)
        plot.key(f"{name}: {np.count_nonzero(chosen):,}", colour)
    return plot.svg()


def _sample(plot: Plot, xs: Array, ys: Array, colour: str = BLUE) -> str:
    """Draw a dot for each label, or for an even sample of them, and say which."""
    every = max(1, -(-len(xs) // MOST_DOTS))
    plot.dots(xs[::every], ys[::every], colour, size=7 if len(xs) < 100 else 4)
    return "A dot for each label" if every == 1 else f"A dot for one label in {every}"
