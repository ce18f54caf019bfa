"""What the search adds: the equal blend alone, the vMF search, and CMA-ES in its place.

All three blend the same directions and set thresholds alike. The two searches have the same
fitness, starting points, first spread, population and generations.
"""

from collections.abc import Iterator

import numpy as np
from cmaes import CMA
from scipy import sparse
from sklearn.metrics import f1_score

from benchmarks.common import parser, print_table, stored_mulan
from benchmarks.defaults import QUALITY_SETS
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.guided.blend import Blender
from labelfront.learners.guided.directions import LINEAR, fit_directions
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.guided.search import KAPPA_PER_DIRECTION, Fitness, starting_points
from labelfront.selection.objective import goal_of
from labelfront.sphere import default_population
from labelfront.stages.local import in_memory
from labelfront_runtime.arrays import Array

LEARNER = GuidedLearner(GuidedParams())


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def cma_search(fitness: Fitness, rng: np.random.Generator) -> tuple[Array, list[float]]:
    population = default_population(fitness.directions)
    sigma = (KAPPA_PER_DIRECTION * fitness.directions) ** -0.5
    searches = [
        CMA(start, sigma, seed=int(rng.integers(2**31)), population_size=population)
        for start in starting_points(fitness)
    ]
    for _ in range(LEARNER.params.generations):
        points = np.array([[search.ask() for _ in range(population)] for search in searches])
        for search, own, values in zip(searches, points, fitness(unit(points)), strict=True):
            search.tell(list(zip(own, -values, strict=True)))
    return unit(np.array([search.mean for search in searches])), []


SEARCHES = {
    "equal blend": GuidedLearner(GuidedParams(generations=0)).search,
    "vMF search": LEARNER.search,
    "CMA-ES": cma_search,
}


def predictions(data: TrainingData, label: Label, X_test: object) -> Iterator[Array]:
    rng = label.rng(data.seed)
    weights, scores = fit_directions(data, label.y, LINEAR, rng, lambda: None)
    blender = Blender(data, label.y, goal_of(LEARNER.params, data.split), LocalShards(data))
    test_scores = X_test @ weights[:-1] + weights[-1]
    for search in SEARCHES.values():
        blends = blender.blend(scores, search, rng)
        yield test_scores @ blends.coefficients[-1] > blends.thresholds[-1]


def f1_by_search(train: StoredDataset, test: StoredDataset, seed: int) -> list[list[float]]:
    preparation, data = in_memory(train, LEARNER, seed=seed)
    blocks = [preparation.preprocessor.transform(block) for block in test.blocks]
    X_test = sparse.vstack(blocks) if data.sparse else np.vstack(blocks)
    truth = test.label_matrix().toarray()
    predicted = np.zeros((len(SEARCHES), *truth.shape), bool)
    for index, name in enumerate(train.info.labels):
        label = preparation.label(name)
        if label.y.any():
            predicted[:, :, index] = list(predictions(data, label, X_test))
    averages = ("macro", "micro")
    return [
        [f1_score(truth, own, average=a, zero_division=0) for a in averages] for own in predicted
    ]


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    names, seeds = (QUALITY_SETS[:1], 1) if quick else (QUALITY_SETS, 3)
    rows = []
    for name in names:
        with stored_mulan(name) as (train, test):
            rows.append(np.mean([f1_by_search(train, test, s) for s in range(seeds)], axis=0))
    table = zip([*names, "**mean**"], [*rows, np.mean(rows, axis=0)], strict=True)
    print_table(
        f"Test macro-F1 / micro-F1, mean of {seeds} seeds",
        ["set", *SEARCHES],
        [[name, *(f"{macro:.3f} / {micro:.3f}" for macro, micro in row)] for name, row in table],
    )


if __name__ == "__main__":
    main()
