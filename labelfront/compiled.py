"""The decorator that compiles every hot loop."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from labelfront.collector import rare_collections

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, cached on disk and free of the GIL, keeping the function's signature.

    Where no cache folder can be written, Numba refuses to cache, and every process compiles.
    """
    import numba

    def decorate(function: F) -> F:
        njit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
        try:
            kernel = njit(cache=True)
        except RuntimeError:
            return cast(F, njit())
        kernel.compile = partial(_compile_in_turn, kernel, kernel.compile)
        return cast(F, kernel)

    return decorate


def _compile_in_turn(kernel: Any, compile_or_load: Callable[[Any], Any], signature: Any) -> Any:
    """One process compiles a kernel, and those that wait for it load it from the cache.

    Numba has no lock between processes, so each worker of a new node would compile every kernel.
    """
    from numba.core.compiler_lock import global_compiler_lock

    # The threads' lock comes first, since a kernel that is compiling its callees holds it already.
    with global_compiler_lock, rare_collections(), ExitStack() as stack:
        with suppress(ImportError, OSError):  # the lock only saves work, and some systems have none
            import fcntl

            lock = Path(kernel.stats.cache_path, f"{kernel.__module__}.{kernel.__name__}.lock")
            fcntl.lockf(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
        try:
            return compile_or_load(signature)
        except (AttributeError, ImportError):
            # Numba unpickles an index before it sees that the source has changed. After an upgrade,
            # the index may name a class that is gone. This empties it.
            kernel.recompile()
            return compile_or_load(signature)
