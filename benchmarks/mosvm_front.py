"""How exact MO-SVM's fronts are beside libsvm's, and how much sooner they come. One core."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table
from benchmarks.mosvm_sets import BINARY, MULTILABEL, Problem, best_f1, libsvm, load, searches
from labelfront.learners.base import LabelFit
from labelfront.learners.mosvm.learner import MoSvmLearner
from labelfront.learners.mosvm.nsga import hypervolume
from labelfront_runtime.arrays import Array

SLIDES_LABELS = 2  # the slides' search is slow, and runs on a set's first labels only
TIMED_C = 50


def column(fit: LabelFit, *names: str) -> Array:
    return np.array(
        [[member[name] for name in names] for member in fit.details["front"]["members"]]
    )


def exact_front(gram: Array, y: Array, values_of_c: Array) -> Array:
    """libsvm's `alpha_sum` and `quadratic` at each C."""
    betas = libsvm(gram, y, values_of_c)[0] / values_of_c[:, None]
    return np.column_stack([np.abs(betas).sum(axis=1), ((betas @ gram) * betas).sum(axis=1)])


def worst_dual_share(points: Array, exact: Array, values_of_c: Array) -> float:
    """Over all C, the least share of libsvm's dual value that the best rescaled member reaches."""
    alpha_sum, quadratic = points.T
    factor = np.minimum(values_of_c[:, None], alpha_sum / quadratic)
    reached = (factor * alpha_sum - factor**2 * quadratic / 2).max(axis=1)
    return float((reached / (values_of_c * exact[:, 0] - values_of_c**2 * exact[:, 1] / 2)).min())


def filled_in(exact: Array, values_of_c: Array) -> Array:
    """The front as a curve: at libsvm's points, d quadratic / d alpha_sum is 2/C.

    Straight lines would lie above a convex curve, so each piece is a quadratic Bézier curve.
    """
    pieces, share = [exact], np.linspace(0, 1, 30)[1:-1, None]
    for i in range(len(exact) - 1):
        (wide, narrow), (steep, flat) = exact[i : i + 2], 2 / values_of_c[i : i + 2]
        span, rise = wide - narrow
        run = np.clip((steep * span - rise) / (steep - flat), 0, max(span, 0))
        corner = narrow + run * np.array([1, flat])
        pieces.append(
            (1 - share) ** 2 * wide + 2 * share * (1 - share) * corner + share**2 * narrow
        )
    return np.vstack(pieces)


def exactness(problem: Problem, per_decade: int) -> list[str]:
    """For each search, its worst label's dual value and hypervolume as shares of libsvm's."""
    gram = rbf_kernel(problem.rows[~problem.held], gamma=problem.gamma)
    shares: dict[str, list[tuple[float, float]]] = {name: [] for name in searches()}
    for index, label in enumerate(problem.labels):
        fits = {
            name: problem.fit(learner, label)
            for name, learner in searches().items()
            if name != "slides" or index < SLIDES_LABELS
        }
        ends = np.log10(column(fits["memetic"], "C")[[0, -1], 0]) * per_decade
        steps = np.arange(min(np.floor(ends[0]), -per_decade), max(ends[1], 2 * per_decade) + 0.5)
        values_of_c = 10 ** (steps / per_decade)
        exact = exact_front(gram, label.y[~problem.held], values_of_c)
        whole = hypervolume(filled_in(exact, values_of_c), exact)
        asked = (steps >= -per_decade) & (steps <= 2 * per_decade)
        for name, fit in fits.items():
            points = column(fit, "alpha_sum", "quadratic")
            dual = worst_dual_share(points, exact[asked], values_of_c[asked])
            shares[name].append((dual, hypervolume(points, exact) / whole))
    return [
        f"{share:.2%}" for share in np.array([np.min(s, axis=0) for s in shares.values()]).T.flat
    ]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least CPU time of the runs, and the result."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
    return min(seconds), result


def fronts(problem: Problem, learner: MoSvmLearner, count: int) -> list[LabelFit]:
    """The first `count` labels, from the Gram matrix on. Like the peer, we are given γ."""
    learner = replace(learner, params=learner.params.model_copy(update={"gamma": problem.gamma}))
    fresh = replace(problem, data=replace(problem.data, shared=learner.share(problem.data)))
    return [fresh.fit(learner, label) for label in problem.labels[:count]]


def svc_fits(problem: Problem, fits: list[LabelFit]) -> None:
    """The same steps for 50 values of C over each front's range: one Gram matrix for all labels,
    the fits, each one's held-out scores and threshold, and the best one's fit on every row."""
    gram, held = rbf_kernel(problem.rows, gamma=problem.gamma), problem.held
    among, across = gram[np.ix_(~held, ~held)], gram[np.ix_(held, ~held)]
    for label, fit in zip(problem.labels, fits, strict=True):
        values_of_c = np.geomspace(*column(fit, "C")[[0, -1], 0], TIMED_C)
        coefficients, intercepts = libsvm(among, label.y[~held], values_of_c)
        f1 = [
            best_f1(label.y[held], scores)[0] for scores in (across @ coefficients.T + intercepts).T
        ]
        libsvm(gram, label.y, values_of_c[[np.argmax(f1)]])


def speed(problem: Problem) -> list[Any]:
    count, (memetic, sweep, slides) = len(problem.labels), searches().values()
    ours, fits = timed(partial(fronts, problem, memetic, count), 3)
    swept, _ = timed(partial(fronts, problem, sweep, count), 3)
    mutating = timed(partial(fronts, problem, slides, 1))[0] * count
    theirs = timed(partial(svc_fits, problem, fits), 3 if count == 1 else 1)[0]
    members = min(len(column(fit, "C")) for fit in fits)
    ratios = [f"{theirs / seconds:.1f}" for seconds in (ours, swept, mutating)]
    return [len(problem.rows), count, members, theirs, ours, *ratios]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["exactness", "speed"])
    arguments = options.parse_args()
    names = ["lupus", "sonar"] if arguments.quick else BINARY + MULTILABEL
    problems = {name: Problem.of(*load(name)) for name in names}
    fronts(problems["lupus"], searches()["memetic"], 1)  # loads the compiled code
    if arguments.only != "speed":
        header = [
            f"{what}, {name}" for what in ("dual value", "hypervolume") for name in searches()
        ]
        rows = [[name, *exactness(problem, 16)] for name, problem in problems.items()]
        print_table("Share of libsvm's, for the worst C and label", ["set", *header], rows)
    if arguments.only != "exactness":
        header = ["set", "rows", "labels", "members", "50 SVC fits (s)", "memetic (s)"]
        rows = [[n, *speed(p)] for n, p in problems.items()]
        print_table("Times as fast as 50 SVC fits", [*header, *searches()], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
