"""Commits finished labels while the next ones are handed out."""

import contextvars
import threading
from collections import deque
from functools import partial
from typing import Self

import sqlalchemy as sa

from labelfront.stages.train import Trained
from labelfront_service import labels
from labelfront_service.events import change_job
from labelfront_service.runner.attempt import Attempt

PAUSE_SECONDS = 0.1  # after a commit, in which the batches that end gather for the next one


class Recorder:
    """A thread that shares one commit among many batches. Leaving the block commits the rest."""

    def __init__(self, attempt: Attempt, done: int) -> None:
        self._attempt = attempt
        self._done = done
        self._waiting: deque[Trained] = deque()
        self._added, self._closed = threading.Event(), threading.Event()
        self._error: BaseException | None = None
        logged = partial(contextvars.copy_context().run, self._run)
        self._thread = threading.Thread(target=logged, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._added.set()
        self._thread.join()
        self._check()

    def add(self, batch: Trained) -> None:
        self._check()
        self._waiting.append(batch)
        self._added.set()

    def _check(self) -> None:
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            while not self._closed.is_set() or self._waiting:
                if not self._waiting:
                    self._added.wait()
                    self._added.clear()
                    continue
                trained = Trained.joined(
                    [self._waiting.popleft() for _ in range(len(self._waiting))]
                )
                self._done += len(trained.labels)
                self._attempt.commit(partial(self._record, trained))
                self._closed.wait(PAUSE_SECONDS)
        except BaseException as error:
            self._error = error

    def _record(self, trained: Trained, connection: sa.Connection) -> None:
        job = self._attempt.lease.id
        labels.record(connection, job, trained)
        change_job(connection, job, "progress", labels_done=self._done, claims=0)
