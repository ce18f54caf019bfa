"""The decorator that compiles every hot loop."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from labelfront.collector import rare_collections

F = TypeVar("F", bound=Callable[..., Any])

# What the level x86-64-v3 adds to v2, which NumPy needs anyway.
_V3_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, cached on disk and free of the GIL, keeping the function's signature."""
    _choose_cpu()
    import numba

    from labelfront.kernel_cache import KernelCache

    def decorate(function: F) -> F:
        # The wrapper would serve only C code that calls the kernel, and takes time to compile.
        usual = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        kernel = numba.njit(function, **usual, **options)
        with suppress(RuntimeError):  # With no folder for a cache, every process compiles.
            kernel._cache = KernelCache(function)
            kernel.compile = partial(_compile_in_turn, kernel, kernel.compile)
        return cast(F, kernel)

    return decorate


@contextmanager
def before_compiling(action: Callable[[], None]) -> Iterator[None]:
    """Within the block, `action` is called once, when a kernel is first missing from the cache."""
    _choose_cpu()
    from numba.core import event

    once = cache(action)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            once()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@cache
def _choose_cpu() -> None:
    """Numba compiles for this very model of CPU, so an image's cache would suit no other.

    The image therefore asks for code that suits nearly all. A CPU that it does not suit keeps
    Numba's choice, and compiles for itself.
    """
    if not os.environ.get("LABELFRONT_PORTABLE_KERNELS") or "NUMBA_CPU_NAME" in os.environ:
        return
    from llvmlite.binding import get_host_cpu_features

    if platform.machine() == "aarch64":
        os.environ.update(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    elif platform.machine() == "x86_64" and all(map(get_host_cpu_features().get, _V3_FEATURES)):
        os.environ.update(NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="")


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
        return compile_or_load(signature)
