"""Little jobs that compile kernels, or load them from Numba's cache, before a job waits for them.

`python -m labelfront.stages.warmup` fills the cache for every kind of job.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.choose import make_learner
from labelfront.spec import JobSpec
from labelfront.stages.finish import finish, model_alone
from labelfront.stages.local import train_all
from labelfront.stages.parts import Results
from labelfront.stages.read import ingest
from labelfront.stages.run import Run
from labelfront.stages.tasks import LocalExecutor

_SHARES = 1, 0.02  # of the values that are not 0, in dense data and in sparse data
_LINEAR = {"views": ["linear"]}


def warm_up() -> None:
    """Every stage of the default method, on a little dense data and a little sparse data."""
    for share in _SHARES:
        _run(_matrix(share, labels=1))


def load_kernels() -> None:
    """What nearly every job needs. Trees and the ONNX file would take longer than all the rest."""
    for share in _SHARES:
        model_alone(LocalExecutor(), *_trained(_matrix(share, labels=1), params=_LINEAR))


def compile_all() -> None:
    """Each method, on each kind of data that has kernels or signatures of its own."""
    warm_up()
    for share in _SHARES:
        _run(_matrix(share, labels=2), params={"search": "paper", "generations": 2})
        _run(_matrix(share, labels=2), method="mo-svm", params={"generations": 2})
        _run(_matrix(share, labels=250), params=_LINEAR)
    _run(_table(labels=3, each=1))
    _run(_table(labels=3, each=2), params={"metric": "recall_at_precision", "min_precision": 0.6})
    for each in (1, 3):
        _run(_table(labels=250, each=each), params=_LINEAR)


def _run(dataset: StoredDataset, **fields: Any) -> None:
    finish(LocalExecutor(), *_trained(dataset, **fields), MemoryStore(), MemoryStore())


def _trained(dataset: StoredDataset, **fields: Any) -> tuple[Run, Results]:
    spec = JobSpec(dataset="warm-up", **fields)
    learner = make_learner(spec.params, dataset.info)
    preparation, results, _ = train_all(LocalExecutor(), dataset, learner)
    return Run("warm-up", spec, learner.version, dataset, "", dataset, preparation), results


def _matrix(share: float, labels: int) -> StoredDataset:
    """The first label is common, and the others are rare."""
    rng, rows = np.random.default_rng(0), 100 + 2 * labels
    values = rng.random((rows, 100))
    truth = rng.random((rows, labels)) < 0.01
    truth[:, 0] = values[:, 0] < 0.5
    return from_arrays(values * (values < share), truth)


def _table(labels: int, each: int) -> StoredDataset:
    """Texts, numbers and categories. Each row has up to `each` labels, and so classes for 1."""
    rng, lines = np.random.default_rng(0), ["text,size,colour,tags"]
    for row in range(1200):
        tags = (labels * rng.random(each) ** 2).astype(int)
        words = " ".join(f"word{number}" for number in (*tags, *rng.integers(3000, size=12)))
        names = ";".join(f"word{tag}" for tag in np.unique(tags))
        lines.append(f"{words},{rng.normal(tags[0]):.3f},colour{row % 5},{names}")
    with TemporaryDirectory() as folder:
        (file := Path(folder, "rows.csv")).write_text("\n".join(lines))
        ingest([file], store := MemoryStore(), labels="tags")
    return StoredDataset(store)


if __name__ == "__main__":
    compile_all()
