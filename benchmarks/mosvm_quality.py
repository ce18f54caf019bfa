"""The member that MO-SVM chooses, beside an SVC whose C is chosen on the same held-out rows."""

from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table
from benchmarks.mosvm_sets import (
    BINARY,
    MULTILABEL,
    Problem,
    best_f1,
    libsvm,
    load,
    scores,
    searches,
)
from labelfront.learners.base import Label
from labelfront.learners.mosvm.dual import ParetoFront
from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront_runtime.arrays import Array

VALUES_OF_C = np.geomspace(0.01, 1000, 16)
METRICS = ("accuracy", "f1")


class SharedFront(MoSvmLearner):
    """A search does not depend on the metric, so both metrics choose from one front."""

    def __init__(self, learner: MoSvmLearner, found: dict[str, ParetoFront], name: str) -> None:
        super().__init__(learner.params)
        self._search, self._found, self._name = learner.search, found, name

    def search(self, *arguments: Any) -> ParetoFront:
        if self._name not in self._found:
            self._found[self._name] = self._search(*arguments)
        return self._found[self._name]


def tuned_svc(problem: Problem, label: Label, gram: Array, test: Array) -> dict[str, Array]:
    """Predictions with C chosen by accuracy, and with C and threshold chosen by F1.

    Like our chosen member, the SVC then learns from every row.
    """
    held, trained = problem.held, ~problem.held
    coefficients, intercepts = libsvm(gram[trained][:, trained], label.y[trained], VALUES_OF_C)
    on_held = (gram[held][:, trained] @ coefficients.T + intercepts).T
    accurate = ((on_held > 0) == label.y[held]).mean(axis=1).argmax()
    f1, thresholds = np.array([best_f1(label.y[held], each) for each in on_held]).T
    coefficients, intercepts = libsvm(gram, label.y, VALUES_OF_C[[accurate, f1.argmax()]])
    by_accuracy, by_f1 = (test @ coefficients.T + intercepts).T
    return {"accuracy": by_accuracy > 0, "f1": by_f1 > thresholds[f1.argmax()]}


def one_split(problem: Problem, X: Array, Y: Array, slides: bool) -> dict[tuple[str, str], float]:
    """Each method's test error and macro-F1."""
    gram, test = rbf_kernel(problem.rows, gamma=problem.gamma), problem.kernel_with(X)
    predicted = defaultdict(list)
    for label in problem.labels:
        found: dict[str, ParetoFront] = {}
        for metric, yes in tuned_svc(problem, label, gram, test).items():
            predicted[metric, "SVC"].append(yes)
            for name, learner in searches(metric=metric).items():
                if slides or name != "slides":
                    fit = problem.fit(SharedFront(learner, found, name), label)
                    predicted[metric, name].append(scores(fit.predictor, test) > fit.thresholds[-1])
    return {
        key: float(
            np.mean(yes != Y.T)
            if key[0] == "accuracy"
            else np.mean([f1_score(*pair) for pair in zip(Y.T, yes, strict=True)])
        )
        for key, yes in predicted.items()
    }


def means(name: str, splits: int) -> dict[tuple[str, str], float]:
    X, Y = load(name)
    figures = defaultdict(list)
    shuffled = ShuffleSplit(splits, test_size=0.3, random_state=0)
    for seed, (train, test) in enumerate(shuffled.split(X)):
        slides = name in BINARY or seed == 0  # it takes seconds for each label
        problem = Problem.of(X[train], Y[train], seed)
        for key, figure in one_split(problem, X[test], Y[test], slides).items():
            figures[key].append(figure)
    return {key: float(np.mean(values)) for key, values in figures.items()}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="+", default=BINARY + MULTILABEL)
    options.add_argument("--splits", type=int, default=10)
    given = options.parse_args()
    names, splits = (["lupus"], 2) if given.quick else (given.sets, given.splits)
    results = [(name, means(name, splits)) for name in names]
    methods = ["SVC", *searches()]
    for metric, title in zip(METRICS, ("Test error", "Test macro-F1"), strict=True):
        rows = [
            [name, *(figures[metric, method] for method in methods)] for name, figures in results
        ]
        print_table(f"{title}, with metric {metric}", ["set", *methods], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
