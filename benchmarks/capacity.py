"""What a label and a task cost the runner and PostgreSQL, with slow storage, and what follows."""

import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.common import parser, print_table
from benchmarks.load import ENDLESS
from labelfront.stages.train import BATCH_SECONDS, MAX_BATCH, SECONDS_PER_WORKER
from labelfront_service.database import Database
from labelfront_service.runner.progress import PAUSE_SECONDS
from tests.cluster.postgres import postgres
from tests.services import Serve, ok, serving, table

WORKERS = 100 * 16
LATENCY = 0.03  # added to every storage call
LABEL_SECONDS = (0.001, 0.05, 1, 20)


class Meter:
    """Runs jobs on a service that has the hooks, and tells what each has cost."""

    def __init__(self, api: Serve, url: str, trace: Path) -> None:
        self._api, self._trace = api, trace
        self._database = Database(sa.make_url(url))
        endless = api.submit(api.dataset(table(20_000, 100, 1)), params=ENDLESS)
        api.wait(endless, lambda job: job["stage"] == "train")
        time.sleep(3)
        before, began = self._cpu(), time.perf_counter()
        time.sleep(10)
        self._waiting = (self._cpu() - before) / (time.perf_counter() - began)
        ok(api.http.post(f"/v1/jobs/{endless}/cancel"))

    def cost(self, dataset: str) -> dict[str, float]:
        """CPU seconds are less those of waiting as long for one task."""
        self._trace.write_text("")
        job = self._api.submit(dataset, params={"views": ["linear"]})
        before, began = self._cpu(), time.perf_counter()
        events = self._api.http.get(f"/v1/jobs/{job}/events").text
        runner, server = self._cpu() - before - self._waiting * (time.perf_counter() - began)
        ended, calls = self._api.job(job), Counter(self._trace.read_text().split())
        assert ended["state"] == "succeeded", ended["error"]
        return {
            "labels": ended["progress"]["labels_total"],
            "tasks": calls["task"],
            "commits": events.count("event: progress"),
            "runner": runner,
            "waits": calls["runner-storage"] * LATENCY,
            "PostgreSQL": server,
            "MiB": self._runner().memory_info().rss // 2**20,
        }

    def _runner(self) -> psutil.Process:
        return self._api.find("labelfront_service.runner")[0]

    def _cpu(self) -> Any:
        with self._database.read() as connection:
            backends = connection.scalars(sa.text("SELECT pid FROM pg_stat_activity")).all()
        return np.array([cpu_seconds([self._runner().pid]), cpu_seconds(backends)])


def cpu_seconds(pids: Sequence[int]) -> float:
    total = 0.0
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            total += sum(psutil.Process(pid).cpu_times()[:2])
    return total


def tagged(labels: int) -> bytes:
    """Short texts with four tags each, so that every tag has two rows."""
    rng = np.random.default_rng(0)
    tags = rng.permutation(np.arange(2 * labels) % labels).reshape(-1, 4)
    lines = (" ".join(f"w{t}" for t in row) + "," + "|".join(f"t{t}" for t in row) for row in tags)
    return "\n".join(["text,tags", *lines]).encode()


def busy_share(cost: float, label_seconds: float, per_task: float) -> float:
    """The cores that so many workers ask of one process."""
    seconds = max(BATCH_SECONDS, WORKERS * SECONDS_PER_WORKER)
    batch = min(max(1, int(seconds / label_seconds)), MAX_BATCH)
    return WORKERS * (cost + per_task / batch) / label_seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--labels", type=int, default=20_000)
    given = options.parse_args()
    labels, blocks = (2000, 20) if given.quick else (given.labels, 100)
    with postgres() as url, tempfile.TemporaryDirectory() as scratch:
        trace, hooks = Path(scratch, "trace"), Path(__file__).with_name("hooks")
        prefix = ["env", f"PYTHONPATH={hooks}", f"CAPACITY_TRACE={trace}"]
        prefix.append(f"CAPACITY_LATENCY={LATENCY}")
        with serving(Path(scratch), prefix=prefix, database_url=url) as api:
            small, long = api.dataset(table(labels=1)), api.dataset(table(4096 * blocks, 2, 1))
            options = {"columns": {"text": "text"}}
            wide = api.dataset(tagged(labels), labels="tags", options=options)
            api.train(small, seed=1)
            meter = Meter(api, url, trace)
            names = ("one label", "many blocks", "many labels")
            jobs = dict(zip(names, map(meter.cost, (small, long, wide)), strict=True))

    print_table("Jobs", ["", *jobs["one label"]], [[name, *j.values()] for name, j in jobs.items()])
    shape = [[1, job["tasks"], job["labels"]] for job in jobs.values()]
    spent = {
        "Runner": [job["runner"] + job["waits"] for job in jobs.values()],
        "PostgreSQL": [job["PostgreSQL"] for job in jobs.values()],
    }
    costs = {name: np.linalg.solve(shape, values).clip(0) for name, values in spent.items()}
    title = f"Measured, in ms, with {1000 * LATENCY:.0f} ms added to every storage call"
    rows = [[name, *(1000 * values)] for name, values in costs.items()]
    print_table(title, ["", "a job", "a task", "a label"], rows)
    print_table(
        f"Projected: cores needed to feed {WORKERS:,} workers, beside {1 / PAUSE_SECONDS:.0f} "
        "commits a second",
        ["", *(f"Labels of {seconds:g} s" for seconds in LABEL_SECONDS)],
        [
            [name, *(f"{busy_share(label, s, task):.2f}" for s in LABEL_SECONDS)]
            for name, (_, task, label) in costs.items()
        ],
    )


if __name__ == "__main__":
    main()
