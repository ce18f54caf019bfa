"""A runner's work without Ray, for a database that no other runner uses meanwhile."""

from collections.abc import Iterator
from functools import partial

from labelfront.stages.tasks import LocalExecutor
from labelfront_service import leases
from labelfront_service.context import Service
from labelfront_service.runner.attempt import Attempt
from labelfront_service.runner.job import run_job
from labelfront_service.runner.reading import read_dataset
from labelfront_service.tables import datasets, jobs


def attempts(service: Service, runner: str, threads: int = 1) -> Iterator[Attempt]:
    """One for each dataset and job that waits. Run each to its end before you draw the next."""
    executor = partial(LocalExecutor, threads=threads)
    for table, work in ((datasets, read_dataset), (jobs, run_job)):
        while lease := leases.claim(service, table, runner, []):
            yield Attempt(service, lease, work, executor)
