"""What the benchmarks share: the public data sets, a running service, and Markdown tables."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array

if TYPE_CHECKING:
    from labelfront.client import Client
    from labelfront.dataset.stored import StoredDataset


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark takes."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="a short run, to see that it works")
    return options


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Floats get three decimals: pass a string for any other format."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def data_folder() -> Path:
    if not os.environ.get("LABELFRONT_DATA"):
        sys.exit("Set LABELFRONT_DATA to the folder of public data sets.")
    return Path(os.environ["LABELFRONT_DATA"])


class MulanFiles(NamedTuple):
    train: Path
    test: Path
    labels: Path


def mulan_files(name: str) -> MulanFiles:
    folder = data_folder() / name
    return MulanFiles(*(folder / f"{name}{end}" for end in ("-train.arff", "-test.arff", ".xml")))


@contextmanager
def stored_mulan(name: str) -> Iterator[tuple["StoredDataset", "StoredDataset"]]:
    """A Mulan set's standard training and test rows, read as the service reads them."""
    from labelfront.dataset.store import MemoryStore
    from labelfront.dataset.stored import StoredDataset
    from labelfront.stages.read import ingest

    files, train, test = mulan_files(name), MemoryStore(), MemoryStore()
    info = ingest([files.train], train, label_file=files.labels)
    ingest([files.test], test, label_file=files.labels, like=info.reading)
    yield StoredDataset(train), StoredDataset(test)


class LabelledRows(NamedTuple):
    X: Any  # float64: a CSR matrix where under a third of the values are not 0, else an array
    Y: Array  # int8, rows × labels
    labels: list[str]


def as_arrays(dataset: "StoredDataset") -> LabelledRows:
    X = sparse.vstack([sparse.csr_array(block.numbers) for block in dataset.blocks], format="csr")
    X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    if 3 * X.nnz > X.shape[0] * X.shape[1]:
        X = X.toarray()
    return LabelledRows(X, dataset.label_matrix().toarray(), list(dataset.info.labels))


def load_mulan(name: str) -> tuple[LabelledRows, LabelledRows]:
    """A Mulan set's standard training and test rows, as arrays for other libraries."""
    with stored_mulan(name) as (train, test):
        return as_arrays(train), as_arrays(test)


@contextmanager
def running_service(workers: int | None = None) -> Iterator["Client"]:
    """A client of a real `labelfront serve`, with a home folder of its own."""
    from labelfront.client import Client
    from labelfront_api.local import local_service

    with (
        tempfile.TemporaryDirectory() as home,
        local_service(Path(home), workers) as url,
        Client(url) as client,
    ):
        yield client


def upload_mulan(client: "Client", name: str) -> dict[str, str]:
    """The `dataset` and `test_dataset` of a job on a Mulan set."""
    files = mulan_files(name)
    train = client.upload(files.train, label_file=files.labels)
    test = client.upload(files.test, label_file=files.labels, like=train["id"])
    return {"dataset": train["id"], "test_dataset": test["id"]}


def run_job(client: "Client", **spec: Any) -> dict[str, Any]:
    """The finished job. Raises unless it succeeded."""
    return client.wait(client.submit(**spec), progress=False)


def job_seconds(job: dict[str, Any]) -> float:
    """From submission to the final state, by the service's own clock."""
    began, ended = (datetime.fromisoformat(job[key]) for key in ("created_at", "finished_at"))
    return (ended - began).total_seconds()
