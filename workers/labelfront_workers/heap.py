"""Keeps freed memory within a task, and gives it back after: Ray counts it against the node."""

import ctypes

import psutil
import pyarrow as pa

# Pages that were given back must be faulted in again, so it is not done for less than this.
SLACK_BYTES = 2**27
# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD. By default it unmaps a thread's arrays
# as they are freed. Faulting them in again took a fifth of a worker's time, and stalled the API.
_MALLOC_OPTIONS = {-1: SLACK_BYTES, -2: 2**26, -3: 2**25}


class Heap:
    def __init__(self) -> None:
        self._process = psutil.Process()
        libc = ctypes.CDLL(None)
        self._trim = getattr(libc, "malloc_trim", None)  # glibc's
        for option in _MALLOC_OPTIONS.items() if self._trim else ():
            libc.mallopt(*option)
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
