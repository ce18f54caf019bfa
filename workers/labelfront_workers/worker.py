"""The Ray actor. It holds one CPU, and runs one task at a time or helps another worker's.

A task that is sharded borrows warm workers, so a shard needs no process start and no CPU of its
own. No number of shards can then wait for a CPU that a trainer holds.
"""

import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import ray

from labelfront.cancel import checkpoint
from labelfront.collector import rare_collections
from labelfront.libraries import load_for_tasks
from labelfront.stages.tasks import TaskContext
from labelfront_workers.connection import restore_home
from labelfront_workers.heap import Heap

T = TypeVar("T")

WATCH_SECONDS = 3.0


@dataclass(frozen=True)
class Reference(Generic[T]):
    """A `Held` value in Ray's object store."""

    ref: Any

    def get(self) -> T:
        value: T = ray.get(self.ref)
        return value


class Ticket(NamedTuple):
    """What every call for a task carries."""

    loan: int  # these numbers only ever grow, and `stop` names one
    job: int  # a worker keeps what it has cached until a task of another job comes


@dataclass(frozen=True)
class _Helper:
    actor: Any
    ticket: Ticket

    def submit(self, call: Callable[[], T]) -> Reference[T]:
        return Reference(self.actor.assist.remote(self.ticket, call))


class Worker:
    def __init__(self, orphan_seconds: float) -> None:
        # Until it is warm, a worker mostly imports, also while Ray unpickles the first call.
        self._until_warm = ExitStack()
        self._until_warm.enter_context(rare_collections())
        load_for_tasks()
        restore_home()
        _use_private_temporary_folder()
        self._heap, self._job = Heap(), 0
        self._cache: dict[object, Any] = {}
        self._lock = threading.Lock()
        self._loan, self._stop = 0, threading.Event()
        self._watched = time.monotonic()
        threading.Thread(target=self._leave_if_orphaned, args=[orphan_seconds], daemon=True).start()

    @ray.method(concurrency_group="tasks")
    def run(self, ticket: Ticket, call: Callable[[], T], helpers: Sequence[Any]) -> T:
        return self._perform(ticket, call, helpers)

    @ray.method(num_returns=2, concurrency_group="tasks")
    def hold(self, ticket: Ticket, call: Callable[[], T], helpers: Sequence[Any]) -> tuple[T, None]:
        """Two results, so that the runner can leave one where it is and wait for the other.

        Ray stores them in order, and fails the second too if there is no room for the first.
        """
        return self._perform(ticket, call, helpers), None

    @ray.method(concurrency_group="tasks")
    def assist(self, ticket: Ticket, call: Callable[[], T]) -> T:
        """A call from another worker's task."""
        return self._perform(ticket, call, ())

    # Called by the pool, also while a task runs.

    def warm_up(self, call: Callable[[], None]) -> str:
        """Returns the worker's node."""
        call()
        self._until_warm.close()
        return str(ray.get_runtime_context().get_node_id())

    def watch(self) -> None:
        """Return after a while. The pool learns that we live, and we that the runner does."""
        self._watched = time.monotonic()
        time.sleep(WATCH_SECONDS)

    def stop(self, loan: int) -> None:
        self._stop_event(loan).set()

    def forget(self, before: int) -> None:
        """Let go of the last job's data, so that Ray can free it, unless a later task has come."""
        with self._lock:
            if self._loan < before:
                self._cache = {}
                self._heap.release()

    def _perform(self, ticket: Ticket, call: Callable[[], T], helpers: Sequence[Any]) -> T:
        stop, others = self._stop_event(ticket.loan), [_Helper(actor, ticket) for actor in helpers]
        if ticket.job != self._job:
            self._job, self._cache = ticket.job, {}
        self._heap.release()
        return TaskContext(stop, self._cache, others, 1 + len(others), gpu=False).perform(call)

    def _stop_event(self, loan: int) -> threading.Event:
        """`stop` may overtake the task that it is meant for, or come after the next one."""
        with self._lock:
            if loan > self._loan:
                self._loan, self._stop = loan, threading.Event()
            return self._stop if loan == self._loan else threading.Event()

    def _leave_if_orphaned(self, seconds: float) -> None:
        """A paused runner would hold our CPU for ever, and starve the one that takes over."""
        while time.monotonic() - self._watched < seconds:
            time.sleep(1)
        os._exit(0)


def on_gpu(call: Callable[[], T]) -> T:
    """Within a task. Ray gives a GPU to a whole process, so the call gets one of its own."""
    result = _remote_with_gpu.remote(call)
    try:
        while not ray.wait([result], timeout=0.1, fetch_local=False)[0]:
            checkpoint()
        value: T = ray.get(result)
        return value
    finally:
        ray.cancel(result, force=True)


def _with_gpu(call: Callable[[], T]) -> T:
    restore_home()
    _use_private_temporary_folder()
    return TaskContext(threading.Event()).perform(call)


def _use_private_temporary_folder() -> None:
    """A worker that is killed cannot remove its temporary files, so the next one to start does.

    A folder is locked for as long as its worker lives.
    """
    root = Path(tempfile.gettempdir())
    for folder in root.glob("labelfront-worker-*"):
        with suppress(OSError):
            os.close(_lock(folder))
            shutil.rmtree(folder)
    draft = Path(tempfile.mkdtemp(prefix="worker-", dir=root))
    _lock(draft)
    tempfile.tempdir = str(draft.rename(root / f"labelfront-{draft.name}"))


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


# Tasks all run in one thread, since an allocator keeps what was freed for the thread that used it.
# The others are for `watch`, and `stop` or `forget`. The pool replaces a worker that dies.
# Task events serve only Ray's dashboard, and cost the runner a part of each task.
_OPTIONS: dict[str, Any] = {
    "num_cpus": 1,
    "concurrency_groups": {"tasks": 1},
    "max_concurrency": 3,
    "enable_task_events": False,
}
RemoteWorker: Any = ray.remote(**_OPTIONS)(Worker)
_remote_with_gpu: Any = ray.remote(num_cpus=0, num_gpus=1, max_calls=1, max_retries=0)(_with_gpu)
