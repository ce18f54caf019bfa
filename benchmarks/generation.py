"""One generation of the paper's search on one core: the compiled path beside plain NumPy."""

import time
from collections.abc import Callable

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table, stored_mulan
from labelfront.learners.base import Label, LocalShards, TrainingData
from labelfront.learners.paper.learner import PaperLearner, row_roles
from labelfront.learners.paper.params import PaperParams
from labelfront.learners.paper.shards import ShardedRows
from labelfront.spec import JobSpec, MostBalanced
from labelfront.sphere import SphereOptimizer, default_population
from labelfront.stages.checks import check_spec
from labelfront.stages.local import in_memory
from tests.core.learners.paper import plain

ROUNDS = 5


def compiled_generation(data: TrainingData, label: Label) -> Callable[[], None]:
    rng = np.random.default_rng(0)
    roles, optimizer = row_roles(label.y, data.split.holdout), SphereOptimizer(data.features)
    rows = ShardedRows(data, roles, LocalShards(data), PaperParams(), optimizer.population, rng)

    def generation() -> None:
        candidates, fitness, _ = rows.generation(optimizer.mean, optimizer.kappa)
        optimizer.tell(candidates, fitness)

    return generation


def plain_generation(data: TrainingData, label: Label) -> Callable[[], None]:
    rng = np.random.default_rng(0)
    X = sparse.vstack(data.blocks, format="csr") if data.sparse else np.vstack(data.blocks)
    X, y = X[~data.split.holdout], label.y[~data.split.holdout]
    mean, kappa, eta = np.eye(data.features)[0], 0.0, 0.01

    def generation() -> None:
        nonlocal mean, kappa, eta
        candidates = plain.sample(rng, mean, kappa, default_population(data.features))
        mean, kappa = plain.update(candidates, plain.evaluate(X, y, candidates)[0], kappa, eta)
        eta *= 1.004

    return generation


def milliseconds(generation: Callable[[], None], count: int) -> float:
    began = time.process_time()
    for _ in range(count):
        generation()
    return (time.process_time() - began) / count * 1000


def measure(name: str, count: int) -> list[str]:
    with stored_mulan(name) as (train, _):
        preparation, data = in_memory(train, PaperLearner(PaperParams()))
    spec = JobSpec(dataset=name, labels=MostBalanced(most_balanced=1))
    label = preparation.label(check_spec(preparation.info, spec)[0])
    both = [make(data, label) for make in (plain_generation, compiled_generation)]
    slow, fast = np.median([[milliseconds(g, count) for g in both] for _ in range(ROUNDS)], axis=0)
    shape = f"{data.rows:,} × {data.features}, {'sparse' if data.sparse else 'dense'}"
    population = str(default_population(data.features))
    return [name, shape, population, f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}"]


def main() -> None:
    count = 3 if parser(__doc__).parse_args().quick else 50
    with threadpool_limits(1):
        rows = [measure(name, count) for name in ("tmc2007-500", "scene")]
    header = ["set", "rows × features", "population", "NumPy, ms", "compiled, ms", "times as fast"]
    print_table("CPU time of one generation: sampling, fitness and update", header, rows)


if __name__ == "__main__":
    main()
