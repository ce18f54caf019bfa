"""What the search adds to the best single view and to the equal blend, and CMA-ES in its place.

All four have the same directions and set thresholds alike. The best single view is the one with the
best held-out fitness for the label, its directions blended equally. The two searches have the same
fitness, starting points, first spread, population and generations.
"""

from collections.abc import Iterator

import numpy as np
from cmaes import CMA
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table
from benchmarks.views import GROUPS, chosen_sets, f1_scores, scores_of, stored
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.guided.blend import Blender, Blends, Search
from labelfront.learners.guided.families import Fitted, blended, families_of, fit_families
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.guided.search import KAPPA_PER_DIRECTION, Fitness, starting_points
from labelfront.selection.objective import goal_of
from labelfront.sphere import default_population
from labelfront.stages.local import in_memory
from labelfront_runtime.arrays import Array, Matrix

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
        for search, candidates, values in zip(searches, points, fitness(unit(points)), strict=True):
            search.tell(list(zip(candidates, -values, strict=True)))
    return unit(np.array([search.mean for search in searches])), []


SEARCHES = {
    "equal blend": GuidedLearner(GuidedParams(generations=0)).search,
    "vMF search": LEARNER.search,
    "CMA-ES": cma_search,
}


def predictions(data: TrainingData, label: Label, rows: Matrix) -> Iterator[Array]:
    fitted = fit_families(data, label, families_of(data), LocalShards(data))
    blender = Blender.of(data, label.y, goal_of(LEARNER.params, data.split), LocalShards(data))

    def blend(parts: list[Fitted], search: Search) -> tuple[list[Fitted], Blends]:
        scores = np.hstack([part.scores for part in parts])
        return parts, blender.blend(scores, search, label.rng(data.seed))

    views = ([part for part in fitted if part.family.view == view] for view in data.layout.views)
    singles = (blend(parts, SEARCHES["equal blend"]) for parts in views)
    best = max(singles, key=lambda single: single[1].fitness[-1])
    for parts, blends in [best, *(blend(fitted, search) for search in SEARCHES.values())]:
        predictor = blended(parts, blends.coefficients[-1], data)
        yield scores_of(predictor, rows) > blends.thresholds[-1]


def f1_by_search(train: StoredDataset, test: StoredDataset) -> list[tuple[float, float]]:
    preparation, data = in_memory(train, LEARNER)
    blocks = [preparation.preprocessor.transform(block) for block in test.blocks]
    X_test = sparse.vstack(blocks) if data.sparse else np.vstack(blocks)
    truth = test.label_matrix().toarray()
    predicted = np.zeros((len(SEARCHES) + 1, *truth.shape), bool)
    for index, name in enumerate(train.info.labels):
        label = preparation.label(name)
        if not label.constant:
            predicted[:, :, index] = list(predictions(data, label, X_test))
    return [f1_scores(truth == 1, said) for said in predicted]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("groups", nargs="*", choices=[*GROUPS, []], help="all of them by default")
    options.add_argument("--sets", help="sets, joined by commas")
    given = options.parse_args()
    for group in given.groups or GROUPS:
        names, rows = chosen_sets(group, given), []
        for name in names:
            with stored(name) as (train, test), threadpool_limits(1):
                rows.append(f1_by_search(train, test))
        table = zip([*names, "**mean**"], [*rows, np.mean(rows, axis=0)], strict=True)
        print_table(
            f"{group}: test macro-F1 / micro-F1",
            ["set", "best single view", *SEARCHES],
            [[name, *(f"{a:.3f} / {b:.3f}" for a, b in row)] for name, row in table],
        )


if __name__ == "__main__":
    main()
