"""The data sets of the MO-SVM benchmarks, and libsvm on the same rows and kernel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.common import data_folder, load_mulan
from labelfront import synthetic
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import Label, LabelFit, LocalShards, Predictor, Shards, TrainingData
from labelfront.learners.mosvm.dual import Dual, ParetoFront
from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront.learners.mosvm.memetic import MemeticSearch
from labelfront.learners.mosvm.params import MoSvmParams
from labelfront.stages.local import in_memory
from labelfront.stages.preparation import Preparation
from labelfront_runtime.arrays import Array

BINARY = ["spiral", "checkerboard", "sonar", "pima", "lupus", "crabs"]
MULTILABEL = ["yeast", "scene"]


def load(name: str) -> tuple[Array, Array]:
    """Features, and a column for each label. Of yeast and scene, the standard training rows."""
    if name in MULTILABEL:
        train, _ = load_mulan(name)
        return train.X, train.Y
    if name in ("spiral", "checkerboard"):
        X, y = getattr(synthetic, name)()
        return X, y[:, None]
    table = pd.read_csv(data_folder() / "binary" / f"{name}.csv")
    features = table.iloc[:, :-1].drop(columns="index", errors="ignore")  # crabs numbers its rows
    y = (table.iloc[:, -1] == table.iloc[:, -1].value_counts().index[-1]).to_numpy()  # the rarer
    return pd.get_dummies(features, drop_first=True).to_numpy(float), y[:, None].astype(np.int8)


class PlainSweep(MoSvmLearner):
    """The same solver at 50 values of C, each warm-started from the last, and no evolution."""

    def search(
        self, data: TrainingData, dual: Dual, shards: Shards, rng: np.random.Generator
    ) -> ParetoFront:
        search = MemeticSearch(dual, shards)
        members = [search.widest(rng)]
        for c in np.geomspace(members[0].c, max(self.params.max_c, 2 * members[0].c), 50)[1:]:
            members.append(dual.improve(replace(members[-1], c=float(c), offset=None), 100))
        return ParetoFront(members, [])


def searches(**params: Any) -> dict[str, MoSvmLearner]:
    return {
        "memetic": MoSvmLearner(MoSvmParams(**params)),
        "sweep": PlainSweep(MoSvmParams(**params)),
        "slides": MoSvmLearner(MoSvmParams(search="paper", **params)),
    }


@dataclass(frozen=True)
class Problem:
    """Preprocessed rows with their hold-out, as the learner and libsvm both get them."""

    preparation: Preparation
    data: TrainingData
    rows: Array
    labels: list[Label]

    @classmethod
    def of(cls, X: Array, Y: Array, seed: int = 0) -> "Problem":
        learner = MoSvmLearner(MoSvmParams())
        preparation, data = in_memory(from_arrays(X, Y), learner, seed=seed)
        labels = [preparation.label(name) for name in preparation.info.labels]
        return cls(preparation, data, np.vstack(list(data.blocks)).astype(np.float64), labels)

    @property
    def gamma(self) -> float:
        return float(self.data.shared["gamma"][0])

    @property
    def held(self) -> Array:
        return self.data.split.holdout

    def fit(self, learner: MoSvmLearner, label: Label) -> LabelFit:
        return learner.fit(self.data, label, LocalShards(self.data))

    def kernel_with(self, X: Array) -> Array:
        """scikit-learn's kernel between raw rows and all of the problem's."""
        transform = self.preparation.preprocessor.transform
        rows = np.vstack([transform(block) for block in from_arrays(X).blocks])
        return rbf_kernel(rows.astype(np.float64), self.rows, gamma=self.gamma)


def scores(predictor: Predictor, kernel: Array) -> Array:
    """`kernel` is between the rows to score and all training rows."""
    if predictor.expansion is None:
        return np.full(len(kernel), predictor.bias[0])
    expansion = predictor.expansion
    return kernel[:, expansion.rows] @ expansion.coefficients + predictor.bias[0]


def best_f1(y: Array, held: Array) -> tuple[float, float]:
    """The best F1 on the held-out rows, and a threshold half-way to the next lower score."""
    precision, recall, cuts = precision_recall_curve(y, held)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1.argmax())
    return f1[best], (cuts[best] + cuts[max(best - 1, 0)]) / 2 - 1e-12


def libsvm(gram: Array, y: Array, values_of_c: Array) -> tuple[Array, Array]:
    """Each C's coefficients, for all rows of `gram`, and its intercept."""
    coefficients, intercepts = np.zeros((len(values_of_c), len(y))), np.zeros(len(values_of_c))
    for i, c in enumerate(values_of_c):
        model = SVC(kernel="precomputed", C=c).fit(gram, y)
        coefficients[i, model.support_], intercepts[i] = model.dual_coef_[0], model.intercept_[0]
    return coefficients, intercepts
