"""Reads a dataset that was too large for the request, or was given by URL."""

from labelfront_service import infos
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.repair import run_to_end
from labelfront_service.runner.union import read_any


def read_dataset(attempt: Attempt) -> None:
    lease = attempt.lease

    def read_and_record() -> None:
        info, sha256 = read_any(attempt.executor, attempt.service, lease.row, lease.folder)
        values = {"state": "ready", "folder": lease.folder, "sha256": sha256}
        attempt.commit(lambda connection: infos.record(connection, lease.id, info, **values))

    run_to_end(attempt, read_and_record)
