"""Trains on more data than a worker node has memory. It needs what tests/cluster needs."""

import io
import os
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import parser, print_table
from labelfront_api.local import local_service
from tests.cluster import evidence, memory
from tests.cluster.stack import WORKERS, compose_stack, obstacle
from tests.deploy.files import compile_as_the_image_does
from tests.services import FINAL, Api, eventually, ok

MIB = 2**20
NODE_BYTES = 1536 * MIB
FEATURES, LABELS, GROUP_ROWS = 1024, 2, 4096
MANY_LABELS, WORDS = 20_000, 500
LIMITED = (*WORKERS, "runner-1")
PROCESSES = {
    "labelfront api": "API",
    "labelfront runner": "runner",
    "ray::Worker": "trainer",
    "raylet/raylet": "raylet",
}
PATIENCE = 3600


def write_rows(path: Path, rows: int, seed: int) -> None:
    """Dense rows of small integers, whose labels are noisy half-spaces."""
    weights = np.random.default_rng(0).normal(size=(LABELS, FEATURES)).astype(np.float32)
    rng = np.random.default_rng([1, seed])
    names = [f"x{i}" for i in range(FEATURES)] + [f"y{i}" for i in range(LABELS)]
    schema = pa.schema(dict.fromkeys(names, pa.int8()))
    with pq.ParquetWriter(path, schema) as writer:
        for _ in range(rows // GROUP_ROWS):
            x = rng.integers(-100, 101, (FEATURES, GROUP_ROWS), np.int8)
            margins = weights @ x
            y = margins / margins.std() + 0.3 * rng.normal(size=margins.shape) > 1
            writer.write_table(pa.table([*x, *y.astype(np.int8)], schema=schema))


def train(api: Api, files: Sequence[Path]) -> tuple[dict[str, Any], float, float]:
    """The default job's model, its test macro-F1, and its seconds."""

    def settled(path: str, states: tuple[str, ...]) -> dict[str, Any]:
        eventually(lambda: ok(api.http.get(path))["state"] in states, PATIENCE, pause=1)
        resource = ok(api.http.get(path))
        assert not resource["error"], resource["error"]
        return resource

    def upload(path: Path) -> str:
        with path.open("rb") as file:
            dataset = api.dataset(file, labels="" if path.suffix == ".zip" else "y*")
        return settled(f"/v1/datasets/{dataset}", ("ready", "failed"))["id"]

    dataset, test = map(upload, files)
    began = time.monotonic()
    job = settled(f"/v1/jobs/{api.submit(dataset, test_dataset=test)}", FINAL)
    seconds = time.monotonic() - began
    return evidence.model_of(api, job["id"]), job["metrics"]["test"]["macro_f1"], seconds


def train_on_small_nodes(files: Sequence[Path]) -> tuple[dict[str, Any], float, float]:
    with ExitStack() as cleanup:
        cgroups = {n: cleanup.enter_context(memory.memory_cgroup(n, NODE_BYTES)) for n in LIMITED}
        stack = cleanup.enter_context(compose_stack())
        for name, cgroup in cgroups.items():
            if cgroup is None:
                sys.exit("Cannot run: limits on memory need the memory controller of cgroup v1.")
            stack.hosts[name].cgroup = cgroup
        stack.start("postgres", "s3", "ray-head", "api-1", *LIMITED)
        stack.wait_until_ready()
        with memory.peaks(stack.hosts.values(), PROCESSES) as peaks:
            outcome = train(stack.api, files)
        print_table(
            "Peak resident memory",
            ["host", "limit MiB", "process", "peak MiB"],
            [
                [host, NODE_BYTES // MIB if host in LIMITED else "", PROCESSES[name], peak // MIB]
                for (host, name), peak in sorted(peaks.items())
            ],
        )
        kills = sum(map(memory.oom_kills, cgroups.values()))
        failed = stack.hosts["runner-1"].output().count("a task failed")
        print(f"\nProcesses killed for memory: {kills}. Tasks tried again: {failed}.")
        return outcome


def dense(folder: Path, quick: bool) -> tuple[str, Sequence[Path]]:
    size = 64 * MIB if quick else 2 * NODE_BYTES  # as float32, the form in which workers hold it
    rows, files = size // (4 * FEATURES), (folder / "train", folder / "test")
    write_rows(files[0], rows, seed=0)
    write_rows(files[1], GROUP_ROWS, seed=1)
    return f"{rows:,} rows × {FEATURES:,} features ({size // MIB:,} MiB), {LABELS} labels", files


def write_documents(path: Path, rows: int, seed: int) -> None:
    """A zip archive of npz files. Each of a row's words is drawn from a range of its own, and the
    ranges grow, so that the words' frequencies fall as in a language. A row has one label, which
    settles some of its words, and the label's group of twenty settles some more."""
    edges = np.cumsum([0, *np.geomspace(4, 2000, WORDS).astype(int)])
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    cues = fixed.random((MANY_LABELS, WORDS), np.float32)
    cues[:, ::2] = cues[np.arange(MANY_LABELS) // 20, ::2]
    shares = fixed.permutation(1 / (np.arange(MANY_LABELS) + 30))
    with zipfile.ZipFile(path, "w") as archive:
        for part in range(rows // GROUP_ROWS):
            labels = rng.choice(MANY_LABELS, GROUP_ROWS, p=shares / shares.sum())
            chance, drawn = rng.random((2, GROUP_ROWS, WORDS), np.float32)
            drawn = np.where(chance < 0.06, cues[labels], drawn)
            words = (edges[:-1] + drawn * np.diff(edges)).astype(np.int32)
            arrays = {}
            for name, cells, width in ("X", words, edges[-1]), ("Y", labels[:, None], MANY_LABELS):
                starts = cells.shape[1] * np.arange(GROUP_ROWS + 1)
                parts = np.ones(cells.size, np.int8), cells.ravel(), starts, (GROUP_ROWS, width)
                names = (f"{name}_{each}" for each in ("data", "indices", "indptr", "shape"))
                arrays |= dict(zip(names, parts, strict=True))
            content = io.BytesIO()
            np.savez(content, **arrays)
            archive.writestr(f"part-{part:04d}.npz", content.getvalue())


def many_labels(folder: Path, quick: bool) -> tuple[str, Sequence[Path]]:
    size = 600 * MIB if quick else 3 * NODE_BYTES  # at eight bytes for each stored value
    rows = -(-size // (8 * WORDS * GROUP_ROWS)) * GROUP_ROWS
    files = folder / "train.zip", folder / "test.zip"
    write_documents(files[0], rows, seed=0)
    write_documents(files[1], GROUP_ROWS, seed=1)
    return f"{rows:,} rows of {WORDS} words ({size // MIB:,} MiB), {MANY_LABELS:,} labels", files


def main() -> None:
    options, kinds = parser(__doc__), {"dense": dense, "many-labels": many_labels}
    options.add_argument("kind", choices=kinds)
    given = options.parse_args()
    if reason := obstacle():
        sys.exit(f"Cannot run: {reason}.")
    with tempfile.TemporaryDirectory() as scratch:
        title, files = kinds[given.kind](Path(scratch), given.quick)
        spread, *figures = train_on_small_nodes(files)
        # The stack runs the image's kernels. Those compiled for this very CPU may round otherwise.
        os.environ.update(compile_as_the_image_does())
        with local_service(Path(scratch, "home"), len(WORKERS)) as url, Api(url) as api:
            whole, *whole_figures = train(api, files)
    print_table(
        title,
        ["run", "test macro-F1", "job s", "same weights, scores and metrics"],
        [
            ["`labelfront serve`, with all memory", whole_figures[0], round(whole_figures[1]), ""],
            ["two small nodes", figures[0], round(figures[1]), "yes" if spread == whole else "NO"],
        ],
    )
    sys.exit(spread != whole)


if __name__ == "__main__":
    main()
