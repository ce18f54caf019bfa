"""Two-feature data sets whose classes no straight line separates."""

import numpy as np

from labelfront_runtime.arrays import Array


def spiral(rows: int = 1000, *, noise: float = 0.9, seed: int = 0) -> tuple[Array, Array]:
    """Two interleaved arms of one and a half turns: the points, and 0 or 1 for their arm.

    The arms are π apart, and `noise` is the standard deviation of the points around them.
    """
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % 2)
    radius = 3 * np.pi * np.sqrt(rng.uniform(0.01, 1, rows))  # evenly spread along the arm
    angle = radius + np.pi * y
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points + rng.normal(0, noise, (rows, 2)), y.astype(np.int8)


def checkerboard(rows: int = 1000, *, squares: int = 4, seed: int = 0) -> tuple[Array, Array]:
    """Uniform points on a board of unit squares, and 0 or 1 for the colour of their square."""
    points = np.random.default_rng(seed).uniform(0, squares, (rows, 2))
    return points, (points.astype(np.int64).sum(axis=1) % 2).astype(np.int8)
