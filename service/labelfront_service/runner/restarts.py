"""Runs a chain of stages again when it has lost something that it can make again."""

import logging
from typing import Protocol

from labelfront.checksums import Damaged
from labelfront_service.errors import ServiceError
from labelfront_workers.executor import DataLost

log = logging.getLogger(__name__)

MAX_RESTARTS = 5  # with no progress between them


class Chain(Protocol):
    finished: int  # grows with its progress

    def run_stages(self) -> None:
        """Each stage finds what was stored before, and does the rest."""

    def repair(self, damaged: Damaged) -> None:
        """See to it that the stages make the file again."""


def run_to_end(chain: Chain) -> None:
    restarts, finished = 0, 0
    damaged: Damaged | None = None
    while True:
        try:
            if damaged:
                chain.repair(damaged)
            damaged = None
            return chain.run_stages()
        except (DataLost, Damaged) as error:
            cause = str(error.__cause__ or error)[:500]
            log.warning("the stages start again", extra={"cause": cause})
            restarts, finished = 1 + restarts * (chain.finished == finished), chain.finished
            if isinstance(error, Damaged):
                # A copy, since the traceback would keep the lost run's held results alive.
                damaged = Damaged(error.folder, error.name)
                if restarts == MAX_RESTARTS:
                    raise
            elif restarts == MAX_RESTARTS:
                message = f"The nodes that held the data died {MAX_RESTARTS} times in a row."
                raise ServiceError("data_lost", message) from error
