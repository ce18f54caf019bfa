"""How good labels are: one by one, and all together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from labelfront.reports.charts.axes import Axis
from labelfront.reports.charts.plot import Plot
from labelfront.reports.charts.svg import BLUE, GREEN, GREY, INK, ORANGE
from labelfront.reports.stored_scores import Cells
from labelfront.selection.confusion import curve_points
from labelfront_runtime.arrays import Array

MOST_DOTS = 2000


def precision_recall_plot() -> Plot:
    axes = Axis.linear("Recall", [0, 1]), Axis.linear("Precision", [0, 1])
    return Plot("Precision and recall", *axes)


def precision_recall(
    cells: Cells | None,
    metrics: Mapping[str, Any] | None,
    movable: Mapping[str, Array] | None = None,
) -> Markup | None:
    """A label's curve on the held-out rows, and the model's point on it, which `metrics` give.

    `movable` are the points that a threshold at some probability would give. Without `cells`,
    only they are drawn. None without a positive among those rows.
    """
    if not metrics or not metrics["positives"]:
        return None
    plot = precision_recall_plot()
    if movable:
        plot.track(*_steps(movable["recall"], movable["precision"]), GREEN)
    if cells is not None:
        plot.line(*_steps(*_curve(cells, metrics)))
    if metrics["tp"] + metrics["fp"]:
        found, right = metrics["recall"], metrics["precision"]
        plot.dots([found], [right], ORANGE, size=6)
        plot.rings([found], [right], ORANGE)
        plot.key(f"Chosen threshold: precision {right:.2f}, recall {found:.2f}", ORANGE)
    else:
        plot.key("No held-out row passes the chosen threshold")
    if movable:
        plot.key("If moved", GREEN)
    return plot.svg()


def _curve(cells: Cells, metrics: Mapping[str, Any]) -> tuple[Array, Array]:
    """Recall and precision, with the model's own point among them."""
    points = curve_points(cells.truth, cells.scores)
    recall, precision = points["recall"], points["precision"]
    if not metrics["tp"]:
        return recall, precision
    at = np.searchsorted(recall, metrics["recall"], side="right")
    return np.insert(recall, at, metrics["recall"]), np.insert(precision, at, metrics["precision"])


def _steps(recall: Array, precision: Array) -> tuple[Array, Array]:
    """A precision holds from the recall before it up to its own."""
    return np.repeat([0, *recall], 2)[1:-1], np.repeat(precision, 2)


def convergence(details: Mapping[str, Any], title: str = "Convergence") -> Markup | None:
    """The course of a label's search. None where it had none."""
    values = details.get("convergence")
    if not values:
        return None
    # Learners thin a long search out evenly, so places in the list are not generations.
    done = np.linspace(0, 100, len(values))
    measure = "Hypervolume" if "front" in details else "Fitness of the generation's best"
    # With room below the best value, a search that had nothing to gain looks flat.
    fitness = Axis.linear(measure, [*values, 0.99 * max(values)])
    plot = Plot(title, Axis.linear("Share of the search (%)", [0, 100]), fitness)
    plot.line(done, values)
    plot.dots(done, values, size=4)
    plot.key(f"From {values[0]:z#.4g} to {values[-1]:z#.4g}")
    return plot.svg()


def f1_overview(positives: Array, f1: Array, rows: str, counted: str = "training") -> list[Markup]:
    """From each label's positives among the `counted` rows, and its F1 on `rows`."""
    if len(f1) < 2:
        return []
    quality = Axis.linear(f"{rows.capitalize()} F1", [0, 1])

    edges = np.arange(21) / 20
    counts = np.histogram(f1, edges)[0]
    spread = Plot("How F1 is spread", quality, Axis.linear("Labels", [0, *counts], whole=True))
    spread.bars(edges, counts)
    spread.rule(float(np.median(f1)), ORANGE)
    spread.key(f"Median {np.median(f1):.3f}", ORANGE)

    examples = Axis.logarithmic(f"Positive {counted} rows", positives)
    support = Plot("F1 by number of examples", examples, quality)
    support.key(_sample(support, positives, f1))
    return [spread.svg(), support.svg()]


def comparison(first: Array, second: Array, names: tuple[str, str]) -> Markup:
    """Each label's F1 in one job against its F1 in another."""
    extent = [min(first.min(), second.min(), 0.9), 1]
    plot = Plot("F1 of each label", Axis.linear(names[0], extent), Axis.linear(names[1], extent))
    plot.line([0, 1], [0, 1], GREY)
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
