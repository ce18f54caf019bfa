"""Runs a chain of stages again when it has lost something that can be made again."""

import logging
from collections.abc import Callable
from functools import partial

from labelfront.checksums import Damaged
from labelfront.dataset.restoring import restore
from labelfront.dataset.store import Store
from labelfront.stages.tasks import DataLost, Task
from labelfront_runtime.errors import CodedError
from labelfront_service import infos
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError, Unavailable
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.union import read_any
from labelfront_service.tables import datasets

log = logging.getLogger(__name__)

MAX_RESTARTS = 5  # with no progress between them


def run_to_end(
    attempt: Attempt,
    run_stages: Callable[[], None],
    forget: Callable[[Damaged], None] = lambda damaged: None,
) -> None:
    """Each stage finds what was stored before, and does the rest.

    A dataset's damaged file is made again here. Any other is the work of a stage, and `forget`
    sees to it that this stage does not take the work for done.
    """
    restarts, progress, repaired = 0, attempt.progress, set()
    damaged: Damaged | None = None
    while True:
        try:
            if damaged and (dataset := attempt.outlasting(partial(_owner, attempt, damaged))):
                _repair(attempt, dataset, damaged.name)
                if dataset.id not in repaired:  # a union may have any number of damaged parts
                    restarts = 0
                repaired.add(dataset.id)
            elif damaged:
                forget(damaged)
            damaged = None
            return run_stages()
        except (DataLost, Damaged) as error:
            cause = str(error.__cause__ or error)[:500]
            log.warning("the stages start again", extra={"cause": cause})
            restarts = restarts + 1 if attempt.progress == progress else 1
            progress = attempt.progress
            if isinstance(error, Damaged):
                # A copy, since the traceback would keep the lost run's held results alive.
                damaged = Damaged(error.folder, error.name)
                if restarts == MAX_RESTARTS:
                    raise
            elif restarts == MAX_RESTARTS:
                message = f"The nodes that held the data died {MAX_RESTARTS} times in a row."
                raise ServiceError("data_lost", message) from error


def _owner(attempt: Attempt, damaged: Damaged) -> Row | None:
    """The dataset whose file it is."""
    service = attempt.service
    folder = service.storage.name_of(damaged.folder)
    query = datasets.select().filter_by(project=attempt.lease.row.project, folder=folder)
    with service.database.read() as connection:
        return connection.execute(query).first()


def _repair(attempt: Attempt, dataset: Row, name: str) -> None:
    """Read the data again into a scratch folder, and take the damaged files from there."""
    storage, scratch = attempt.service.storage, f"{attempt.lease.folder}/repair"
    try:
        read_any(attempt.executor, attempt.service, dataset, scratch)
        info = infos.packed(attempt.service, dataset)
        copy = partial(_restore, info, storage / dataset.folder, storage / scratch)
        attempt.executor.run(Task("Repairing the dataset", copy))
    except (Unavailable, Damaged):  # `Damaged` is about one of a union's parts, which comes first
        raise
    except CodedError as error:
        message = (
            f"{name} of dataset {dataset.id} is missing or damaged, and cannot be made again. "
            f"{error.message} Post the data again."
        )
        raise ServiceError("damaged_file", message) from error
    storage.remove(scratch)


def _restore(info: infos.PackedInfo, folder: Store, read_again: Store) -> None:
    restore(info.unpack(), folder, read_again)
