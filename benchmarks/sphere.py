"""`SphereOptimizer` in narrow valleys: one run, and `maximize` with its restarts.

The function is -wᵀAw, where A's eigenvalues rise evenly in their logarithm from 1 to the condition
number. The search treats all directions alike, so A is diagonal.
"""

from statistics import median

import numpy as np

from benchmarks.common import parser, print_table
from labelfront.sphere import SphereOptimizer
from labelfront_runtime.arrays import Array

SHAPES = ((30, 1e2), (30, 1e3), (30, 1e6), (200, 1e2), (200, 1e3))  # dimensions, condition number


def shortfalls(dimensions: int, condition: float, seed: int) -> list[float]:
    eigenvalues = np.geomspace(1, condition, dimensions)

    def function(points: Array) -> Array:
        return np.asarray(-np.square(points) @ eigenvalues)

    once = SphereOptimizer(dimensions, seed=seed)
    while not once.collapsed:
        candidates = once.ask()
        once.tell(candidates, function(candidates))
    found = SphereOptimizer(dimensions, seed=seed).maximize(function)
    spent = once.generation * once.population
    return [-1 - float(function(once.mean)), spent, -1 - found.value, found.evaluations]


def main() -> None:
    shapes, seeds = (SHAPES[:1], 1) if parser(__doc__).parse_args().quick else (SHAPES, 3)
    rows = []
    for dimensions, condition in shapes:
        runs = [shortfalls(dimensions, condition, seed) for seed in range(seeds)]
        once, spent, restarted, in_all = map(median, zip(*runs, strict=True))
        figures = f"{once:.2g}", f"{spent:,}", f"{restarted:.2g}", f"{in_all:,}"
        rows.append([dimensions, f"{condition:,.0f}", *figures])
    header = ["dimensions", "condition", "one run", "evaluations", "`maximize`", "evaluations"]
    print_table(f"Shortfall from the maximum of -1, median of {seeds} seeds", header, rows)


if __name__ == "__main__":
    main()
