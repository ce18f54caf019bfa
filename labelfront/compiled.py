"""The decorator that compiles every hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[F], F]:
    """Numba's `njit`, cached on disk and free of the GIL, keeping the function's signature."""
    import numba

    return cast(
        Callable[[F], F], numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    )
