"""Numba's cache on disk, where it differs for our kernels."""

import os
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

_RELEASE = version("labelfront")


class _ReadOnlyLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Numba passes over a `NUMBA_CACHE_DIR` that it cannot write to, even if it holds kernels."""

    def ensure_cache_path(self) -> None:
        if not os.path.isdir(self.get_cache_path()):
            super().ensure_cache_path()


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator, *caching.CacheImpl._locator_classes)

    def get_filename_base(self, name: str, flags: str) -> str:
        """A kernel holds the code of those that it calls, but Numba watches only its own file.

        An upgrade leaves the cache behind, so each release has files of its own.
        """
        return str(super().get_filename_base(f"{name}-{_RELEASE}", flags))


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Results

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which a cached kernel does not need."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except OSError:
            return None
        except (AttributeError, ImportError):
            # Numba unpickles an index before it sees that the source has changed. In a checkout,
            # the index may then name a class that is gone.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # In a read-only or full folder, the kernel runs all the same.
            super().save_overload(signature, result)
