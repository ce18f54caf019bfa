"""Gives freed memory back to the system. Allocators keep it, and Ray counts it against the node."""

import ctypes

import psutil
import pyarrow as pa

# Pages that were given back must be faulted in again, so it is not done for less than this.
SLACK_BYTES = 2**27


class Heap:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc's
        self._least = self._size()

    def release(self) -> None:
        size = self._size()
        if size > self._least + SLACK_BYTES:
            pa.default_memory_pool().release_unused()
            if self._trim:
                self._trim(0)
            self._least = self._size()
        else:
            self._least = min(self._least, size)

    def _size(self) -> int:
        memory = self._process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
