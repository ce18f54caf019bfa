"""What an expert would use instead: scikit-learn's `LinearSVC`, and LibMultiLabel.

Each peer trains its labels in one process per core. Its time is the training alone, on data that
is already in memory and in processes that have already started.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC
from sklearn.utils.parallel import Parallel, delayed

from labelfront_runtime.arrays import Array

UNWEIGHTED = [(cost, None) for cost in (0.03, 0.3, 3, 30)]
BALANCED = [(cost, "balanced") for cost in (0.01, 0.1, 1, 10)]
PEERS = Path(__file__).parent / ".peers"
# LibMultiLabel 0.10 fails on later SciPy, so it has an environment of its own. Its linear methods
# need none of the neural network libraries that it would bring.
REQUIREMENTS = ["scipy<1.14", "liblinear-multicore", "numba", "pandas", "psutil", "scikit-learn"]
REQUIREMENTS += ["sparsekmeans", "tqdm"]


class Problem(NamedTuple):
    X: Any
    Y: Array
    X_test: Any


class PeerResult(NamedTuple):
    predictions: Array  # bool, test rows × labels
    seconds: float


def scaled(X: Any, X_test: Any, *, standardise: bool) -> tuple[Any, Any]:
    """Features of unit total variance, centred where they are dense."""
    if not sparse.issparse(X):
        centre, spread = X.mean(axis=0), X.std(axis=0) if standardise else 1.0
        X, X_test = (X - centre) / spread, (X_test - centre) / spread
    total = np.sqrt((X * X).mean(axis=0).sum() - (X.mean(axis=0) ** 2).sum())
    return X / total, X_test / total


def _fit(X: Any, y: Array, setting: tuple[float, str | None]) -> Callable[[Any], Array]:
    if y.min() == y.max():
        return lambda rows: np.full(rows.shape[0], 2.0 * y[0] - 1)
    cost, weight = setting
    svm = LinearSVC(C=cost, class_weight=weight, tol=1e-3, max_iter=300, random_state=0)
    return svm.fit(X, y).decision_function


def best_f1(scores: Array, y: Array) -> tuple[float, float]:
    precision, recall, thresholds = precision_recall_curve(y, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    return f1.max(), np.nextafter(thresholds[f1.argmax()], -np.inf)


def _svc_label(X: Any, y: Array, X_test: Any, tuned: bool) -> Array:
    if y.min() == y.max():
        return np.full(X_test.shape[0], bool(y[0]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        trials = []
        for setting in UNWEIGHTED + BALANCED if tuned else UNWEIGHTED:
            scores = np.empty(len(y))
            for train, held in folds:
                scores[held] = _fit(X[train], y[train], setting)(X[held])
            f1, threshold = best_f1(scores, y) if tuned else (f1_score(y, scores > 0), 0.0)
            trials.append((f1, threshold, setting))
        _, threshold, setting = max(trials, key=lambda trial: trial[0])
        return _fit(X, y, setting)(X_test) > threshold


def linear_svc(problem: Problem, cores: int, *, tuned: bool) -> PeerResult:
    """Per label, the C with the best five-fold F1; if `tuned`, class weights and threshold too."""
    X, Y, X_test = problem
    with Parallel(n_jobs=cores) as parallel:
        start_up = np.arange(10.0)[:, None]
        parallel(delayed(_svc_label)(start_up, np.arange(10) % 2, start_up, True) for _ in Y[:8])
        began = time.perf_counter()
        columns = parallel(delayed(_svc_label)(X, y.copy(), X_test, tuned) for y in Y.T)
        return PeerResult(np.column_stack(columns), time.perf_counter() - began)


def environment(name: str, *installs: list[str]) -> Path:
    """The Python of a peer's own environment, which is made on first use."""
    python, done = PEERS / name / "bin" / "python", PEERS / name / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / name], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        done.touch()
    return python


def install_libmultilabel() -> Path:
    return environment("libmultilabel", REQUIREMENTS, ["--no-deps", "libmultilabel==0.10.*"])


def libmultilabel(problem: Problem, cores: int) -> PeerResult:
    """Its thresholding, with the labels shared out among the cores.

    A threshold depends on the labels trained before it, so only one core gives its own quality.
    """
    script = Path(__file__).with_name("peers_libmultilabel.py")
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in problem._asdict().items():
            sparse.save_npz(Path(folder, name), sparse.csr_matrix(matrix), compressed=False)
        subprocess.run([install_libmultilabel(), "-P", script, folder, str(cores)], check=True)
        with np.load(Path(folder, "trained.npz")) as trained:
            return PeerResult(trained["predictions"], float(trained["seconds"]))
