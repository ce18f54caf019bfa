"""What `train` needs of a service, done in the command's process on a database of its own.

It calls the functions that the API and the runner call, so the results are a service's. Workers
are started only for work that is large enough to repay their start.
"""

import logging
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labelfront.client.errors import JobFailed
from labelfront.client.progress import job_progress
from labelfront.compiled import before_compiling
from labelfront.learners.guided.params import ViewParams
from labelfront.libraries import load_for_tasks
from labelfront.readers.options import ReadOptions
from labelfront.spec import JobSpec
from labelfront.stages.compile_ahead import compiling_ahead
from labelfront_api import schemas
from labelfront_api.cli.arguments import checked
from labelfront_api.cli.terminal import note
from labelfront_runtime.errors import InputError
from labelfront_service import datasets, jobs, records, tables
from labelfront_service.context import Service, open_service
from labelfront_service.database import Row
from labelfront_service.label_figures import LabelFigures
from labelfront_service.runner.in_process import attempts
from labelfront_service.settings import DEFAULT_PROJECT, Settings

Resource = dict[str, Any]

SMALL_FILE_BYTES = 8 * 2**20
SMALL_STORED_BYTES, SMALL_LABELS = 4 * 2**20, 64
SMALL_ROWS_IF_SLOW = 1000  # for an encoder, and for any method or search but the default
POLL_SECONDS = 0.1

_CALLER = records.Caller(DEFAULT_PROJECT)


@contextmanager
def local_client(workers: int | None) -> Iterator["LocalClient"]:
    """Leaving the block stops all work, and removes all files."""
    logging.getLogger("labelfront_service").setLevel(logging.ERROR)  # A job reports its failure.
    with ExitStack() as stack:
        home = stack.enter_context(TemporaryDirectory(prefix="labelfront-"))
        # Variables that name a database, a storage or a cluster are about some other service.
        given: dict[str, Any] = dict.fromkeys(("database_url", "storage_url", "ray_address"))
        given |= {"home": home, "token": None, "tokens": []}
        if workers:
            given["workers"] = workers
        with checked("settings"):
            service = open_service(Settings(**given))
        stack.callback(service.database.engine.dispose)
        load_for_tasks()
        stack.enter_context(before_compiling(partial(_begin_compiling, service.settings, stack)))
        yield LocalClient(service, stack)


def _begin_compiling(settings: Settings, stack: ExitStack) -> None:
    note("Compiling the learners for this machine, which takes a while. Later jobs reuse them.")
    if settings.workers > 1:
        stack.enter_context(compiling_ahead())


class LocalClient:
    """Its methods are those of `labelfront.Client`, with only the arguments that `train` gives."""

    def __init__(self, service: Service, stack: ExitStack) -> None:
        self._service = service
        self._stack = stack
        self._has_workers = False

    def upload(
        self,
        file: str,
        *,
        name: str,
        options: Mapping[str, Any],
        label_file: Path | None,
        labels: str | None = None,
        like: Resource | None = None,
    ) -> Resource:
        path = self._on_disk(Path(file))
        if path.stat().st_size > SMALL_FILE_BYTES:
            self._start_workers()
        new = datasets.NewDataset(
            file=path,
            label_file=label_file and self._on_disk(label_file),
            labels=labels or None,
            options=ReadOptions(**{**options, "like": like["id"]} if like else options),
            name=name or None,
            by_runner=self._has_workers,
        )
        row = datasets.create(self._service, _CALLER, new)
        while row.state == "reading":
            self._work_or_wait()
            row = records.get(self._service, tables.datasets, DEFAULT_PROJECT, row.id)
        dataset = schemas.Dataset.of(row)
        if failure := dataset.error:
            raise InputError(failure.code, failure.message, failure.readings)
        return dataset.model_dump(mode="json")

    def submit(
        self, dataset: Resource | list[Resource], test: Resource | None, **fields: Any
    ) -> Resource:
        ids = [part["id"] for part in dataset] if isinstance(dataset, list) else dataset["id"]
        with checked():
            spec = JobSpec(dataset=ids, test_dataset=test and test["id"], **fields)
        outlines = [
            records.get(self._service, tables.datasets, DEFAULT_PROJECT, id).info
            for id in spec.datasets
        ]
        if not _is_small(spec, outlines):
            self._start_workers()
        return _shown(jobs.submit(self._service, _CALLER, spec))

    def wait(self, job: Resource) -> Resource:
        with job_progress() as show:
            while self._row(job).state in tables.UNFINISHED:
                self._work_or_wait(lambda: show(_shown(self._row(job))))
            show(job := _shown(self._row(job)))
        if job["state"] != "succeeded":
            raise JobFailed(job)
        return job

    def labels(self, job: Resource) -> list[Resource]:
        rows = LabelFigures(self._service, self._row(job)).page()
        return [schemas.Label.of(row).model_dump(mode="json") for row in rows]

    def artifacts(self, job: Resource) -> list[Resource]:
        return sorted(self._row(job).artifacts, key=lambda artifact: artifact["name"])

    def download(self, job: Resource, folder: Path) -> dict[str, Path]:
        stored = self._service.storage / self._row(job).folder
        paths = {each["name"]: folder / each["name"] for each in self.artifacts(job)}
        for name, path in paths.items():
            draft = path.with_name(f".{name}.{job['id']}")  # It is renamed once it is whole.
            try:
                shutil.copyfile(str(stored.path(name)), draft)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        return paths

    def _row(self, job: Resource) -> Row:
        return records.get(self._service, tables.jobs, DEFAULT_PROJECT, job["id"])

    def _on_disk(self, path: Path) -> Path:
        """A pipe can be read only once, so it is copied."""
        if path.is_file():
            return path
        copy = self._service.settings.home / tables.new_id("pipe")
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    def _start_workers(self) -> None:
        """A private service on the same database, whose runner takes all work from now on."""
        if not self._has_workers:
            settings = self._service.settings
            self._stack.enter_context(private_service(settings.home, settings.workers))
            self._has_workers = True

    def _work_or_wait(self, show: Callable[[], None] = lambda: None) -> None:
        """Call it until the work is done: an attempt may leave it for later, as on a full disk.

        The work has a thread, so that this one shows progress and hears Ctrl-C.
        """
        waiting = attempts(self._service, "command", self._service.settings.workers)
        if self._has_workers or (attempt := next(waiting, None)) is None:
            show()
            time.sleep(POLL_SECONDS)
            return
        # If a signal interrupted `attempt.join`, Python would take the thread for ended, and the
        # files would be removed while it still wrote them.
        with futures.ThreadPoolExecutor(1) as thread:
            try:
                running = thread.submit(attempt.run)
                show()
                while futures.wait([running], POLL_SECONDS).not_done:
                    show()
            finally:
                attempt.stop.set()
        running.result()


@contextmanager
def private_service(home: Path, workers: int | None) -> Iterator[tuple[str, str]]:
    """Its URL and its token."""
    from labelfront_api.local import local_service

    note("Starting a private service. The first start after installation compiles the learners.")
    token = secrets.token_hex()  # Other users of this machine can reach its port.
    with local_service(home, workers, settings={"token": token}) as url:
        yield url, token


def _is_small(spec: JobSpec, outlines: list[dict[str, Any]]) -> bool:
    """Whether threads would be done with the job about as soon as workers had started."""
    rows, size = (sum(each[key] for each in outlines) for key in ("rows", "stored_bytes"))
    names = {name for each in outlines for name in each["label_counts"]}
    unused = max(each["labels_unused"] for each in outlines)
    guided = isinstance(spec.params, ViewParams)
    return (
        spec.fitness_shards in ("auto", 1)
        and size <= SMALL_STORED_BYTES
        and len(names) + unused <= SMALL_LABELS
        and (rows <= SMALL_ROWS_IF_SLOW or (guided and not spec.encoder))
    )


def _shown(job: Row) -> Resource:
    return schemas.Job.of(job).model_dump(mode="json")
