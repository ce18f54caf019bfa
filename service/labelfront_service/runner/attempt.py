"""A runner's attempt at one claimed job or dataset, in a thread of its own."""

import errno
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa

from labelfront.cancel import Cancelled, stopped_by
from labelfront.stages.tasks import Executor
from labelfront_runtime.errors import CodedError
from labelfront_service import leases, logs, trash
from labelfront_service.context import Service
from labelfront_service.errors import DiskFull, ServiceError, Unavailable
from labelfront_service.events import change_job
from labelfront_service.leases import Lease, LeaseLost
from labelfront_service.outages import outlasting
from labelfront_service.tables import jobs

log = logging.getLogger(__name__)

T = TypeVar("T")

# Work that kills its runner must end, so it gets only this many claims without progress.
MAX_CLAIMS = 10


class Attempt(threading.Thread):
    def __init__(
        self,
        service: Service,
        lease: Lease,
        work: Callable[["Attempt"], None],
        make_executor: Callable[[threading.Event], Executor],
    ) -> None:
        """`make_executor` is given the event that stops the work."""
        super().__init__(name=lease.id, daemon=True)
        self.service = service
        self.lease = lease
        self.stop = threading.Event()
        self.executor = make_executor(self.stop)
        self.written = [lease.folder]  # folders that go unless a row needs them in the end
        self.progress = 0  # labels trained or rows scored, by which restarts show that they get on
        self._work = work
        self._waiting = False  # as the job's row has it

    def outlasting(self, action: Callable[[], T]) -> T:
        return outlasting(action, self.service.settings.outage_seconds)

    def commit(self, change: Callable[[sa.Connection], T]) -> T:
        """One fenced transaction. It may run twice, if the answer to its commit is lost."""

        def attempt() -> T:
            with leases.fenced(self.service, self.lease) as connection:
                return change(connection)

        return self.outlasting(attempt)

    def record_waiting(self) -> None:
        """Another thread calls this for a job, since this one is blocked while it waits."""
        if (waiting := self.executor.waiting) != self._waiting:
            with suppress(LeaseLost), leases.fenced(self.service, self.lease) as connection:
                change_job(connection, self.lease.id, "progress", waiting=waiting)
            self._waiting = waiting

    def run(self) -> None:
        logs.subject.set(("job_id" if self.lease.table is jobs else "dataset_id", self.lease.id))
        log.info("started")
        try:
            self._work_or_fail()
        except (LeaseLost, Cancelled):
            log.info("stopped")
            self._leave_nothing()
        except ServiceError as error:
            log.error("left for a later claim", extra={"cause": str(error)})

    def _work_or_fail(self) -> None:
        try:
            if self.lease.row.claims > MAX_CLAIMS:
                message = f"{MAX_CLAIMS} runners in a row died on this. It may need more memory."
                raise ServiceError("runner_crashed", message)
            with stopped_by(self.stop):
                self._work(self)
        except (LeaseLost, Cancelled, Unavailable):
            raise
        except Exception as error:
            if self.stop.is_set():  # its files may have been deleted under it
                raise Cancelled from error
            self._fail(_explained(error))
            self._leave_nothing()
        else:
            log.info("finished")

    def _fail(self, error: CodedError) -> None:
        log.warning("failed", extra={"cause": error.message})
        with suppress(ServiceError):  # first, since a full disk may hold the database too
            self.service.storage.remove(self.lease.folder)
        table, id = self.lease.table, self.lease.id
        values = {"state": "failed", "error": error.failure().model_dump()}
        if table is jobs:
            self.commit(lambda connection: change_job(connection, id, "state", **values))
        else:
            update = table.update().where(table.c.id == id).values(values)
            self.commit(lambda connection: connection.execute(update))

    def _leave_nothing(self) -> None:
        """The workers have stopped by now. Finished labels stay, for `retry`, unless the job has
        been deleted: then what was written after the deletion goes too."""
        owners = [*self.written, self.lease.id]
        trash.free_now(self.service, owners)
        with suppress(ServiceError), self.service.database.write() as connection:
            trash.discard(connection, owners)


def _explained(error: Exception) -> CodedError:
    if isinstance(error, CodedError):
        return error
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return DiskFull("the runner's temporary files")
    if isinstance(error, MemoryError):
        return ServiceError("out_of_memory", "The runner ran out of memory.")
    log.error("unexpected error", exc_info=error)
    message = f"Unexpected {type(error).__name__}. The runner's log has the details."
    return ServiceError("internal_error", message)
