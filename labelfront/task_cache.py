"""What a busy worker keeps from one task of a job to the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_CACHED_VALUES = 8
_cache: ContextVar[dict[object, Any] | None] = ContextVar("cache", default=None)


def cached(key: object, load: Callable[[], T]) -> T:
    """`load()`, or what it gave an earlier task: a preprocessor, say, or a model."""
    cache = _cache.get()
    if cache is None:
        return load()
    value: T = cache.pop(key) if key in cache else load()
    cache[key] = value
    while len(cache) > _CACHED_VALUES:
        del cache[next(iter(cache))]
    return value


@contextmanager
def caching_in(cache: dict[object, Any]) -> Iterator[None]:
    token = _cache.set(cache)
    try:
        yield
    finally:
        _cache.reset(token)
