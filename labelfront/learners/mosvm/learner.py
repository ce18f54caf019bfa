"""The multi-objective SVM: one label's whole front between margin and training error."""

from dataclasses import asdict, dataclass
from typing import Any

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
from labelfront.learners.mosvm import shared
from labelfront.learners.mosvm.choice import MemberChoice, choose
from labelfront.learners.mosvm.dual import Dual, ParetoFront
from labelfront.learners.mosvm.members import select
from labelfront.learners.mosvm.memetic import MemeticSearch
from labelfront.learners.mosvm.packing import (
    coefficients_of,
    pack_choice,
    pack_coefficients,
    pack_refit,
)
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.learners.mosvm.refit import refit
from labelfront.learners.mosvm.shards import Shard
from labelfront.learners.mosvm.slides import SlidesSearch
from labelfront.learners.mosvm.spaces import space_of
from labelfront.selection.objective import Goal
from labelfront.views.settings import FeatureSettings
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice

_BYTES_PER_VALUE = 24  # that a member takes during the search, for each row and each weight
_SMALLEST_FRONT = 20

_NO_HOLDOUT = Notice(
    code="holdout_unusable",
    message="Too few rows of one class to both train and validate on, so the front's member was "
    "chosen by a leave-one-out estimate and its threshold was not tuned.",
)
_CUT_SHORT = Notice(
    code="front_cut_short",
    message="The solver reached its bound on work, so the front ends at a lower C than max_c.",
)


@dataclass(frozen=True)
class MoSvmLearner(Learner):
    params: MoSvmParams
    version = "mo-svm/4"

    @property
    def holdout(self) -> float:
        return self.params.holdout

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(scale=self.params.scale)

    def notices(self, data: TrainingData) -> list[Notice]:
        params, notices = self.params, []
        if params.kernel != "linear" and not shared.gram_fits(data, params):
            message = (
                f"The Gram matrix of {data.rows:,} rows would pass {params.memory_mib:,} MiB "
                "(memory_mib), so the kernel is approximated by Nyström features from "
                f"{shared.landmark_count(data, params):,} landmark rows."
            )
            notices.append(Notice(code="nystrom", message=message))
        if (size := self._population(data)) < params.population:
            message = (
                f"Fronts have up to {size} members, since {params.population} would pass "
                f"{params.memory_mib:,} MiB (memory_mib) on data of this size."
            )
            notices.append(Notice(code="population_reduced", message=message))
        return notices

    def round_seconds(self, data: TrainingData) -> float:
        if shared.gram_fits(data, self.params):
            values = data.rows**2
        elif self.params.kernel == "linear":
            values = data.stored
        else:
            values = data.rows * shared.landmark_count(data, self.params)
        if self.params.search == "paper":
            return values * self._population(data) * 3e-11
        # Most of a memetic search goes into its seeds, which follow one another on one shard.
        return values * 1e-10

    def share(self, data: TrainingData) -> dict[str, Array]:
        return shared.share(data, self.params)

    def fit(self, data: TrainingData, label: Label, shards: Shards) -> LabelFit:
        signs, held = _roles(label.y, data.split.holdout)
        dual = Dual(space_of(data), signs)
        shards.start(Shard, [(signs,)] * shards.size)
        front = self.search(data, dual, shards, label.rng(data.seed))

        folds = data.split.heldout_folds.take(held)
        choice = choose(dual, front, Goal.plain(self.params), held, label.y[held], folds)

        index, table, shifts = coefficients_of(data, dual, front.members)
        members = [
            figures | {"intercept": member.c * float(offset)}
            for member, figures, offset in zip(
                front.members, choice.figures, choice.offsets - shifts, strict=True
            )
        ]
        kernel, arrays = self._kernel(data), pack_coefficients(index, table)
        arrays |= pack_choice(choice, held)
        described: dict[str, Any] = {
            "members": members,
            "gamma": kernel.get("gamma"),
            "refit": None,
        }
        if self._refits(choice):
            whole = Dual(dual.space, np.where(label.y < 0, 0, 2 * label.y - 1))
            threshold = members[choice.selected]["threshold"]
            if member := refit(front.members[choice.selected], dual, whole, threshold):
                described["refit"], stored = pack_refit(data, whole, member, choice.selected)
                arrays |= stored
        details = {"front": described, "kernel": kernel, "convergence": front.convergence}
        notices = [] if front.complete else [_CUT_SHORT]
        if self.holdout and not choice.tuned:
            notices.append(_NO_HOLDOUT)
        signal = choice.signal or not choice.tuned
        nothing = Predictor(np.zeros(1)), HeldOutScores.none()
        fit = LabelFit(*nothing, signal=signal, details=details, arrays=arrays, notices=notices)
        return select(fit, choice.selected)

    def _refits(self, choice: MemberChoice) -> bool:
        """A promise is about the very model that was validated, and the slides have no solver."""
        exempt = self.params.search == "paper" or self.params.metric == "recall_at_precision"
        return choice.tuned and choice.signal and not exempt

    def _population(self, data: TrainingData) -> int:
        weights = min(data.features, data.stored) if self.params.kernel == "linear" else 0
        affordable = self.params.memory_mib * 2**20 // (_BYTES_PER_VALUE * (data.rows + weights))
        return min(self.params.population, max(affordable, _SMALLEST_FRONT))

    def search(
        self, data: TrainingData, dual: Dual, shards: Shards, rng: np.random.Generator
    ) -> ParetoFront:
        size, generations = self._population(data), self.params.generations
        if self.params.search == "paper":
            return SlidesSearch(dual, shards).run(size, generations, rng)
        return MemeticSearch(dual, shards).run(size, generations, self.params.max_c, rng)

    def _kernel(self, data: TrainingData) -> dict[str, Any]:
        if self.params.kernel == "linear":
            return {"kind": "linear", "features": data.features}
        return asdict(shared.kernel_of(self.params, float(data.shared["gamma"][0])))


def _roles(y: Array, holdout: Array) -> tuple[Array, Array]:
    """±1 for the rows to train on and 0 for the others, and the rows to validate on.

    A label whose every positive, or every negative, is held out trains on all its rows.
    """
    known = y >= 0
    trained = known & ~holdout
    if not 0 < y[trained].sum() < trained.sum():
        trained = known
    return np.where(trained, 2 * y - 1, 0).astype(np.int8), np.flatnonzero(known & ~trained)
