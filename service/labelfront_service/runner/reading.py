"""Reads a dataset that was too large for the request, or was given by URL."""

from dataclasses import dataclass

from labelfront.checksums import Damaged
from labelfront_service import reading, tables
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.restarts import run_to_end
from labelfront_service.runner.union import read_union


def read_dataset(attempt: Attempt) -> None:
    run_to_end(_Reading(attempt))


@dataclass
class _Reading:
    attempt: Attempt
    finished: int = 0

    def run_stages(self) -> None:
        attempt = self.attempt
        service, lease = attempt.service, attempt.lease
        read = read_union if "parts" in lease.row.source else reading.read
        info, sha256 = read(attempt.executor, service, lease.row, lease.folder)
        update = tables.datasets.update().where(tables.datasets.c.id == lease.id)
        update = update.values(
            state="ready", folder=lease.folder, info=info.model_dump(), sha256=sha256
        )
        attempt.commit(lambda connection: connection.execute(update))

    def repair(self, damaged: Damaged) -> None:
        """Nothing is kept from one run to the next."""
