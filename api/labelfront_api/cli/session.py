"""One job from files to downloaded artifacts, on a running service or on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

from labelfront.client import ApiError, JobFailed
from labelfront.collector import rare_collections
from labelfront_api.cli import summary
from labelfront_api.cli.arguments import as_options, client_of
from labelfront_api.cli.exits import exit_codes
from labelfront_api.cli.results import TRAINED, ResultsFolder
from labelfront_api.cli.terminal import note, say_json
from labelfront_runtime.errors import CodedError, InputError

if TYPE_CHECKING:
    from labelfront.client import Client
    from labelfront_api.cli.local_client import LocalClient

AnyClient: TypeAlias = "Client | LocalClient"


@dataclass(frozen=True)
class Order:
    files: list[str]
    test: str | None
    spec: dict[str, Any]  # the job spec, without its datasets
    labels: str | None = None
    label_file: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    test_options: dict[str, Any] = field(default_factory=dict)
    pictures_of: str | None = None  # a label of an mo-svm job on two features
    through_api: bool = False  # With no URL, it gets a private service however small it is.


def run(order: Order, out: Path, *, url: str | None, workers: int | None, as_json: bool) -> None:
    folder = ResultsFolder(out)
    folder.check(TRAINED if order.test is None else [*TRAINED, "predictions.csv"])
    with _connect(url, workers, through_api=order.through_api) as client:
        how = {"labels": order.labels, "options": order.options, "label_file": order.label_file}
        train = [_upload(client, file, how) for file in order.files]
        with exit_codes(partial(as_options, flag="--test-option")):
            test = _upload_test(client, order.test, order, train[0]) if order.test else None
        job = client.submit(train if train[1:] else train[0], test, **order.spec)
        try:
            job = client.wait(job)
        except JobFailed as failure:
            if as_json:
                say_json(failure.job)
            raise
        except (KeyboardInterrupt, SystemExit):
            if url:
                note(f"Job {job['id']} runs on. `labelfront jobs` can show, download or cancel it.")
            raise
        paths = folder.download(client, job, _pictures(client, job, order.pictures_of))
        if as_json:
            say_json(job | {"artifacts": {name: str(path) for name, path in paths.items()}})
        else:
            summary.job(job, summary.labels_of(client, job))
            summary.artifacts(paths)


@contextmanager
def _connect(url: str | None, workers: int | None, *, through_api: bool) -> Iterator[AnyClient]:
    if url:
        with client_of(url) as client:
            yield client
    elif through_api:
        from labelfront.client import Client
        from labelfront_api.cli.local_client import private_service

        with (
            TemporaryDirectory(prefix="labelfront-") as home,
            private_service(Path(home), workers) as (url, token),
            Client(url, token, retry_seconds=10) as client,
        ):
            yield client
    else:
        with rare_collections():  # A small job is mostly imports.
            from labelfront_api.cli.local_client import local_client

            with local_client(workers) as local:
                yield local


def _pictures(client: Any, job: dict[str, Any], label: str | None) -> dict[str, str]:
    kinds = ("front", "errors", "regions") if label else ()
    return {f"{kind}.svg": client.picture(job, label, kind) for kind in kinds}


def _upload_test(
    client: AnyClient, file: str, order: Order, train: dict[str, Any]
) -> dict[str, Any]:
    how = {"options": order.test_options, "label_file": order.label_file}
    try:
        return _upload(client, file, how | {"like": train})
    except CodedError as error:
        if not (
            (order.spec.get("split") or order.spec.get("base")) and error.code == "missing_column"
        ):
            raise
    # A test file need not have the split column, so it is read by itself, in its own encoding.
    options = order.options | {"encoding": None} | order.test_options
    return _upload(client, file, how | {"labels": order.labels, "options": options})


def _upload(client: AnyClient, file: str, how: dict[str, Any]) -> dict[str, Any]:
    name = Path(file).name
    try:
        dataset = client.upload(file, name=dataset_name(file), **how)
    except (ApiError, InputError) as error:
        if isinstance(error, ApiError) and error.status not in (413, 422):
            raise
        raise error.reworded(f"{name}: {error.message}") from None
    note(f"Read {name}: {summary.shape(dataset)}")
    return dataset


def dataset_name(file: str) -> str:
    """A file's name as a dataset's, which is short and printable."""
    return "".join(filter(str.isprintable, Path(file).name))[:200]
