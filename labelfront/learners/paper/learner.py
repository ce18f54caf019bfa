"""One label's search: sample, evaluate, update, validate every ten generations, and vote."""

from dataclasses import dataclass

import numpy as np

from labelfront.learners.base import (
    HeldOutScores,
    Label,
    LabelFit,
    Learner,
    Predictor,
    Shards,
    TrainingData,
)
from labelfront.learners.paper.params import PaperParams
from labelfront.learners.paper.shards import UNUSED, VALIDATES, ShardedRows, run_count
from labelfront.learners.paper.vote import Election, Voter
from labelfront.selection.objective import Goal
from labelfront.sphere import SphereOptimizer, default_population
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import LimitError

VALIDATE_EVERY = 10
COLLAPSED = 1e-3  # radians: candidates this close to each other put the rows in the same bins
MAX_WEIGHTS = 2**27  # A generation with this many weights takes 1.5 GiB, with its float32 copy.
CONVERGENCE_POINTS = 100


@dataclass(frozen=True)
class PaperLearner(Learner):
    params: PaperParams
    version = "paper-4"
    holdout = 0.2

    def population(self, data: TrainingData) -> int:
        return self.params.population or default_population(data.features)

    def round_seconds(self, data: TrainingData) -> float:
        population = self.population(data)
        if len(data.blocks) == run_count(population) == 1:
            return 0.0  # a second shard would have nothing to do
        products = run_count(population) * data.stored * (2.5e-9 if data.sparse else 1e-9)
        return (1 - self.holdout) * (products + population * data.rows * 1.3e-9)

    def share(self, data: TrainingData) -> dict[str, Array]:
        if self.population(data) * data.features > MAX_WEIGHTS:
            raise LimitError(
                "population_too_large",
                f"{self.population(data)} candidates of {data.features:,} features are past the "
                f"limit of {MAX_WEIGHTS:,} weights. Lower `population`, or use the guided search.",
            )
        return {}

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        rng = label.rng(data.seed)
        roles = row_roles(label.y, data.split.holdout)
        validation = np.flatnonzero(roles == VALIDATES)
        y = label.y[validation]
        params, population = self.params, self.population(data)
        rows = ShardedRows(data, roles, shards, params, population, rng)
        folds = data.split.heldout_folds
        election = Election(Goal.plain(params), params.voters, y, folds.take(validation))
        optimizer = SphereOptimizer(
            data.features, population=population, eta=params.eta, eta_growth=params.eta_growth
        )
        history = self._search(optimizer, rows, election)

        voters = election.voters()
        weights = np.stack([voter.weights for voter in voters])
        predictor = Predictor(np.array([voter.bias for voter in voters]), weights)
        votes, thresholds, signal = election.count()
        heldout = HeldOutScores(validation, votes.astype(np.float32))
        step = -(-len(history) // CONVERGENCE_POINTS)
        measured_at, convergence, kappa = map(list, zip(*history[::-step][::-1], strict=True))
        details = {
            "convergence": convergence,
            "measured_at": measured_at,
            "kappa": kappa,
            "generations": optimizer.generation,
            "voters": [voter.generation for voter in voters],
        }
        return LabelFit(predictor, heldout, thresholds, signal, details=details)

    def _search(
        self, optimizer: SphereOptimizer, rows: ShardedRows, election: Election
    ) -> list[tuple[int, float, float]]:
        """Offers every tenth generation's best. Returns those generations, fitnesses and κ."""
        history = []
        finished = False
        while not finished:
            candidates, fitness, thresholds = rows.generation(optimizer.mean, optimizer.kappa)
            optimizer.tell(candidates, fitness)
            generation = optimizer.generation
            finished = generation == self.params.generations or optimizer.spread < COLLAPSED
            if finished or generation % VALIDATE_EVERY == 0:
                best = fitness.argmax()
                weights, bias = candidates[best].copy(), -float(thresholds[best])
                scores = rows.validate(weights) + bias
                election.offer(Voter(generation, weights, bias, float(fitness[best]), scores))
                history.append((generation, round(float(fitness[best]), 5), optimizer.kappa))
        return history


def row_roles(y: Array, holdout: Array) -> Array:
    """Hold-out rows validate, unless the search would then be left without one of the classes."""
    roles = np.where(y < 0, UNUSED, y).astype(np.int8)
    trained = y[~holdout]
    if (trained == 0).any() and (trained == 1).any():
        roles[holdout & (y >= 0)] = VALIDATES
    return roles
