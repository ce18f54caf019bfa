"""Runs the stage `read` on a dataset's upload or URL: at first, and whenever it is needed again."""

from functools import partial

from labelfront.dataset.info import DatasetInfo
from labelfront.stages.tasks import Executor, Task
from labelfront_runtime.errors import CodedError
from labelfront_runtime.schema import Schema
from labelfront_service import datasets
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import ServiceError, Unavailable


def read(
    executor: Executor, service: Service, dataset: Row, folder: str, *, like: Schema | None = None
) -> tuple[DatasetInfo, str]:
    """Read into `folder`, the dataset's own way or `like` another. Also gives the SHA-256."""
    out = service.storage / folder
    call = partial(datasets.read_source, service.for_workers(), dataset, out, like=like)
    return executor.run(Task("Reading the data", call))


def repair(executor: Executor, service: Service, dataset: Row, name: str, scratch: str) -> None:
    """Make the dataset's files again, since `name` is damaged.

    A first reading goes to `scratch`, to show that this release reads the data as it was read.
    """
    try:
        info, _ = read(executor, service, dataset, scratch)
    except Unavailable:
        raise
    except CodedError as error:
        raise _beyond_repair(dataset, name, error.message) from error
    service.storage.remove(scratch)
    if info != DatasetInfo.model_validate(dataset.info):
        raise _beyond_repair(dataset, name, "It was read by another release.")
    read(executor, service, dataset, dataset.folder)


def _beyond_repair(dataset: Row, name: str, reason: str) -> ServiceError:
    message = f"{name} of dataset {dataset.id} is missing or damaged, and cannot be made again."
    return ServiceError("damaged_file", f"{message} {reason} Post the data again.")
