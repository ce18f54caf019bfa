"""Reads a dataset that was too large for the request, or was given by URL."""

from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.repair import run_to_end
from labelfront_service.runner.union import read_any
from labelfront_service.tables import datasets


def read_dataset(attempt: Attempt) -> None:
    lease = attempt.lease

    def read_and_record() -> None:
        info, sha256 = read_any(attempt.executor, attempt.service, lease.row, lease.folder)
        values = {"folder": lease.folder, "info": info.model_dump(), "sha256": sha256}
        update = datasets.update().filter_by(id=lease.id).values(state="ready", **values)
        attempt.commit(lambda connection: connection.execute(update))

    run_to_end(attempt, read_and_record)
