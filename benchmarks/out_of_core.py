"""Trains on twice as much data as a worker node has memory. It needs what tests/cluster needs."""

import sys
import tempfile
import time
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
from tests.services import FINAL, Api, eventually, ok

MIB = 2**20
NODE_BYTES = 1536 * MIB
FEATURES, LABELS, GROUP_ROWS = 1024, 2, 4096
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


def train(api: Api, folder: Path) -> tuple[dict[str, Any], float, float]:
    """The default job's model, its test macro-F1, and its seconds."""

    def settled(path: str, states: tuple[str, ...]) -> dict[str, Any]:
        eventually(lambda: ok(api.http.get(path))["state"] in states, PATIENCE, pause=1)
        resource = ok(api.http.get(path))
        assert not resource["error"], resource["error"]
        return resource

    def upload(name: str) -> str:
        with (folder / name).open("rb") as file:
            return settled(f"/v1/datasets/{api.dataset(file)}", ("ready", "failed"))["id"]

    dataset, test = upload("train"), upload("test")
    began = time.monotonic()
    job = settled(f"/v1/jobs/{api.submit(dataset, test_dataset=test)}", FINAL)
    seconds = time.monotonic() - began
    return evidence.model_of(api, job["id"]), job["metrics"]["test"]["macro_f1"], seconds


def train_on_small_nodes(folder: Path) -> tuple[dict[str, Any], float, float]:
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
            outcome = train(stack.api, folder)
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


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    if reason := obstacle():
        sys.exit(f"Cannot run: {reason}.")
    size = 64 * MIB if quick else 2 * NODE_BYTES  # as float32, the form in which workers hold it
    rows = size // (4 * FEATURES)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_rows(folder / "train", rows, seed=0)
        write_rows(folder / "test", GROUP_ROWS, seed=1)
        spread, *figures = train_on_small_nodes(folder)
        with local_service(folder / "home", len(WORKERS)) as url, Api(url) as api:
            whole, *whole_figures = train(api, folder)
    print_table(
        f"{rows:,} rows × {FEATURES:,} features ({size // MIB:,} MiB as float32), {LABELS} labels",
        ["run", "test macro-F1", "job s", "same weights, scores and metrics"],
        [
            ["`labelfront serve`, in memory", whole_figures[0], round(whole_figures[1]), ""],
            ["two small nodes", figures[0], round(figures[1]), "yes" if spread == whole else "NO"],
        ],
    )
    sys.exit(spread != whole)


if __name__ == "__main__":
    main()
