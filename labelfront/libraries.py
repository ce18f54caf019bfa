"""Sets up the libraries in a process that is Labelfront's alone: a command, a child or a worker."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from labelfront.collector import rare_collections


def load_for_tasks() -> None:
    """Call it before the first task."""
    limit_threads()
    load_arrow()
    with _without_extras():
        import_module("lightgbm")


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Around the imports of a command that reads data."""
    with rare_collections():
        load_arrow()
        yield
        gc.freeze()  # The collector then skips the libraries.


def limit_threads() -> None:
    """BLAS runs on one thread from now on, since a product's rounding depends on their number."""
    from threadpoolctl import threadpool_limits

    import_module("scipy.linalg")  # SciPy has a second BLAS, which must be loaded to be limited.
    threadpool_limits(1)


def load_arrow() -> None:
    """Arrow looks for pandas once, when it makes its first array."""
    import pyarrow as pa

    with _without_extras():
        pa.array([0])


class _Hiding:
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "sklearn"):
            raise ModuleNotFoundError(name=name)


@contextmanager
def _without_extras() -> Iterator[None]:
    """pandas and scikit-learn seem not to be installed, unless they are loaded already.

    LightGBM and Arrow import them for features that no task uses, which takes longer than a small
    job does.
    """
    sys.meta_path.insert(0, hiding := _Hiding())
    try:
        yield
    finally:
        sys.meta_path.remove(hiding)
