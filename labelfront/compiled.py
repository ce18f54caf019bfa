"""The decorator that compiles every hot loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, cached on disk and free of the GIL, keeping the function's signature.

    Where no cache folder can be written, Numba refuses to cache, and every process compiles.
    """
    import numba

    def decorate(function: F) -> F:
        njit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
        try:
            return cast(F, njit(cache=True))
        except RuntimeError:
            return cast(F, njit())

    return decorate
