"""From a measured job's tasks to the time of one with Amazon-3M's shape on 100 nodes."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.products import Shape

WORKERS = 100 * 16
AMAZON_3M = Shape(1_717_899, 337_067, 2_812_281, 49, 36, 10_000)
# What a step's work grows with, by words of its title. Any other grows with the labels.
GROWS_WITH = {
    "positives": ("Training", "Splitting", "The work that all labels share", "Storing the prep"),
    "values": ("Counting", "Preparing", "Loading", "Indexing", "Profiling", "Hashing", "Reading"),
    "features": ("Merging", "Fitting", "profile"),
}


def sizes(shape: Shape) -> dict[str, float]:
    return {
        "positives": shape.rows * shape.row_labels,
        "values": shape.rows * shape.values,
        "features": shape.features,
        "labels": shape.labels,
    }


def project(trace: Path, shape: Shape) -> None:
    """A single task grows with the data. Several keep their length, and grow in number."""
    steps: dict[float, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for step, title, seconds in map(json.loads, trace.read_text().splitlines()):
        steps[step][title].append(seconds)
    rows, total = [], 0.0
    for number, (_, tasks) in enumerate(sorted(steps.items()), 1):
        projected = []
        for title, seconds in tasks.items():
            found = (key for key, words in GROWS_WITH.items() if any(w in title for w in words))
            basis = next(found, "labels")
            growth = sizes(AMAZON_3M)[basis] / sizes(shape)[basis]
            spread = max(max(seconds), growth * sum(seconds) / WORKERS)
            projected.append(growth * seconds[0] if len(seconds) == 1 else spread)
            rows.append([number, title, len(seconds), sum(seconds), basis, projected[-1]])
        total += max(projected)
    print_table(
        f"Projected: {total:.0f} s on {WORKERS:,} workers. A step's kinds of task run side by side",
        ["step", "tasks", "how many", "measured s", "grows with", "projected s", "share"],
        [[*row, f"{row[-1] / total:.0%}"] for row in rows if row[-1] > total / 200],
    )
