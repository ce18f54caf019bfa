"""From upload to artifacts: who does the work, what a second worker gains, and who holds memory.

Run it on two or more idle cores.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import data_folder, job_seconds, mulan_files, parser, print_table, run_job
from labelfront.client import Client
from tests.cluster.hosts import title
from tests.services import Serve, sampling, serving

MIB = 2**20
Upload = Callable[[Client], dict[str, Any]]  # gives the job's spec


def role(process: psutil.Process, api: psutil.Process) -> str:
    if title(process).startswith("ray::"):
        return "workers"
    if "labelfront_service.runner" in title(process):
        return "runner"
    if process == api:
        return "API"
    under_runner = any("labelfront_service.runner" in title(p) for p in process.parents())
    return "Ray" if under_runner else "API's children"


@contextmanager
def measured(service: Serve) -> Iterator[tuple[Counter[str], Counter[str]]]:
    """Yields CPU seconds and the highest resident bytes of a process, by role, for the block."""
    seconds, peaks = Counter[str](), Counter[str]()
    seen: dict[psutil.Process, tuple[str, float]] = {}

    def sample(*, count: bool = True) -> None:
        family = service.family()
        for process in family:
            with suppress(psutil.Error):
                used = sum(process.cpu_times()[:2])
                kind, before = seen.get(process) or (role(process, family[0]), 0.0)
                seen[process] = kind, used
                seconds[kind] += (used - before) * count
                peaks[kind] = max(peaks[kind], process.memory_info().rss)

    sample(count=False)
    with sampling(sample, 0.5):
        yield seconds, peaks


def text(_: Path, quick: bool) -> Upload:
    file = data_folder() / "extreme" / "tib-sid" / ("test.csv.gz" if quick else "train.csv.gz")
    return lambda client: {
        "dataset": client.upload(file, labels="labels")["id"],
        "labels": {"most_balanced": 2},
    }


def million_rows(scratch: Path, quick: bool) -> Upload:
    """Twenty numbers, two categories and eight labels, as a CSV file."""
    rng, rows = np.random.default_rng(0), 20_000 if quick else 1_000_000
    x = rng.normal(size=(rows, 20)).round(3)
    y = x @ rng.normal(size=(20, 8)) + rng.normal(size=(rows, 8)) > 3
    frame = pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(y.astype(int)).add_prefix("y"))
    for name, count in (("colour", 10), ("shop", 200)):
        frame[name] = np.array([f"{name} {i}" for i in range(count)])[
            rng.integers(count, size=rows)
        ]
    frame.to_csv(scratch / "table.csv", index=False)
    return lambda client: {"dataset": client.upload(scratch / "table.csv", labels="y*")["id"]}


def delicious(_: Path, quick: bool) -> Upload:
    files = mulan_files("delicious")

    def upload(client: Client) -> dict[str, Any]:
        train = client.upload(files.train, label_file=files.labels)
        test = client.upload(files.test, label_file=files.labels, like=train["id"])
        labels = {"most_balanced": 50} if quick else None
        return {"dataset": train["id"], "test_dataset": test["id"], "labels": labels}

    return upload


SETS = {"text": text, "table": million_rows, "delicious": delicious}


def run(service: Serve, upload: Upload, *, again: bool) -> dict[str, Any]:
    """With `again`, also the same job a second time, which finds its preparation stored."""
    with Client(service.url) as client:
        with measured(service) as (cpu, peaks):
            began = time.time()
            spec = upload(client)
            job = run_job(client, **spec)
        wall = datetime.fromisoformat(job["finished_at"]).timestamp() - began
        first = job_seconds(job)
        second = job_seconds(run_job(client, **spec)) if again else None
    return {"wall": wall, "cpu": cpu, "peaks": peaks, "first": first, "second": second}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    options.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options.add_argument("--again", action="store_true", help="also time a second, equal job")
    given = options.parse_args()
    runs: dict[tuple[str, int], dict[str, Any]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        uploads = {name: SETS[name](Path(scratch), given.quick) for name in given.sets}
        # A small job of each kind comes first, so that no figure includes compiling.
        Path(scratch, "small").mkdir()
        firsts = [SETS[name](Path(scratch, "small"), True) for name in given.sets]
        for workers in given.workers:
            with (
                tempfile.TemporaryDirectory() as home,
                serving(Path(home), workers=workers) as service,
            ):
                with measured(service) as (_, idle):
                    pass
                for first in firsts:
                    run(service, first, again=False)
                for name, upload in uploads.items():
                    runs[name, workers] = run(service, upload, again=given.again)
    slowest = {name: runs[name, given.workers[0]]["wall"] for name in uploads}
    roles = ["workers", "runner", "API", "API's children", "Ray"]
    print_table(
        "From upload to artifacts",
        ["data", "workers", "s", "times as fast", "the job, s", "a second job, s"],
        [
            [*key, r["wall"], slowest[key[0]] / r["wall"], r["first"], r["second"] or ""]
            for key, r in sorted(runs.items())
        ],
    )
    print_table(
        "CPU seconds",
        ["data", "workers", *roles, "the workers' share"],
        [
            [*key, *(f"{cpu[kind]:.1f}" for kind in roles), f"{cpu['workers'] / cpu.total():.0%}"]
            for key, cpu in ((key, runs[key]["cpu"]) for key in sorted(runs))
        ],
    )
    memory = {("idle", ""): idle} | {key: r["peaks"] for key, r in sorted(runs.items())}
    print_table(
        "Highest resident MiB of a process",
        ["data", "workers", *roles[:4]],
        [[*key, *(peaks[kind] // MIB for kind in roles[:4])] for key, peaks in memory.items()],
    )


if __name__ == "__main__":
    main()
