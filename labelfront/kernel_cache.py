"""Numba's cache on disk, where it differs for our kernels."""

import os
from contextlib import suppress
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys


class _ReadOnlyLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Numba passes over a `NUMBA_CACHE_DIR` that it cannot write to, even if it holds kernels."""

    def ensure_cache_path(self) -> None:
        if not os.path.isdir(self.get_cache_path()):
            super().ensure_cache_path()


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator, *caching.CacheImpl._locator_classes)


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
            # Numba unpickles an index before it sees that the source has changed. After an upgrade,
            # the index may name a class that is gone.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # In a read-only or full folder, the kernel runs all the same.
            super().save_overload(signature, result)
