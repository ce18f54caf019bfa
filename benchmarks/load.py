"""The service under load: a crowd of jobs, polling while it works, and cancelling."""

import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import parser, print_table
from tests.cluster.postgres import postgres
from tests.services import FINAL, Api, Serve, eventually, ok, serving, table

CLIENTS = 50
ENDLESS = {"search": "paper", "generations": 100_000, "population": 200}


@contextmanager
def service_on(database: str) -> Iterator[Serve]:
    with (
        postgres() if database == "PostgreSQL" else nullcontext("") as url,
        tempfile.TemporaryDirectory() as home,
        serving(Path(home), database_url=url) as api,
    ):
        yield api


def crowd(api: Serve, jobs: int) -> list[object]:
    """Each client posts its jobs at once, and then polls each to its end."""
    dataset, statuses = api.dataset(table(rows=100, labels=2)), []
    together = threading.Barrier(CLIENTS)

    def client(_: int) -> list[tuple[str, int]]:
        with Api(api.url) as session:
            session.http.event_hooks["response"] = [
                lambda answer: statuses.append(answer.status_code)
            ]
            together.wait()
            ids = [session.submit(dataset) for _ in range(jobs // CLIENTS)]
            for id in ids:
                eventually(lambda id=id: session.job(id)["state"] in FINAL, 1800, pause=1)
            stories = [session.http.get(f"/v1/jobs/{id}/events").text for id in ids]
            return [
                (session.job(id)["state"], starts(s)) for id, s in zip(ids, stories, strict=True)
            ]

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        endings = Counter(
            ending for session in pool.map(client, range(CLIENTS)) for ending in session
        )
    errors = sum(status >= 500 for status in statuses)
    seconds = f"{time.perf_counter() - began:.0f} s"
    return [endings.total(), endings["succeeded", 1], len(statuses), errors, seconds]


def starts(events: str) -> int:
    """How often a runner claimed the job."""
    return sum("event: state" in event and "running" in event for event in events.split("\n\n"))


def polling_p99(api: Api, job: str, going_on: Callable[[int], bool]) -> float:
    seconds: list[float] = []
    while going_on(len(seconds)):
        began = time.perf_counter()
        api.job(job)
        seconds.append(time.perf_counter() - began)
        time.sleep(0.005)
    return float(np.quantile(seconds, 0.99))


def polling(api: Serve, polls: int, csv_bytes: int) -> list[str]:
    dataset = api.dataset(table(rows=20_000, features=100, labels=1000))
    job = api.train(dataset, labels=["y0"])["id"]
    idle = polling_p99(api, job, lambda count: count < polls)

    busy = [api.submit(dataset) for _ in range(3)]
    api.wait(busy[0], lambda job: job["progress"]["labels_done"])
    training = polling_p99(api, job, lambda count: count < polls)
    for id in busy:
        ok(api.http.post(f"/v1/jobs/{id}/cancel"))  # 409 if the load had ended too early

    header, _, rows = table(rows=10_000, features=100).partition(b"\n")
    with tempfile.TemporaryFile() as file, Api(api.url) as uploader, ThreadPoolExecutor() as pool:
        file.writelines([header + b"\n", *[rows] * (csv_bytes // len(rows) + 1)])

        def read() -> None:
            route = f"/v1/datasets/{uploader.dataset(file)}"
            eventually(lambda: ok(uploader.http.get(route))["state"] == "ready", 900, pause=1)

        read_out = pool.submit(read)
        reading = polling_p99(api, job, lambda _: not read_out.done())
        read_out.result()
    loaded = [f"{1000 * p99:.1f} ms ({p99 / idle:.1f}×)" for p99 in (training, reading)]
    return [f"{1000 * idle:.1f} ms", *loaded]


def cancelling(api: Serve) -> str:
    """Until the service's processes together use less than a quarter of a core."""

    def cpu_seconds() -> float:
        total = 0.0
        for process in family:
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:2])
        return total

    job = api.submit(api.dataset(table(rows=20_000, features=100)), params=ENDLESS)
    time.sleep(10)
    family, began = api.family(), time.perf_counter()
    ok(api.http.post(f"/v1/jobs/{job}/cancel"))
    while True:
        before, waited = cpu_seconds(), time.perf_counter() - began
        time.sleep(0.2)
        if cpu_seconds() - before < 0.05:
            return f"{waited:.1f} s"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["crowd", "waits"], help="one of the two tables")
    given = options.parse_args()
    crowds, waits = [], []
    for database in ("SQLite", "PostgreSQL"):
        with service_on(database) as api:
            if given.only != "crowd":
                sizes = (200, 2**24) if given.quick else (1500, 2**30)
                waits.append([database, cancelling(api), *polling(api, *sizes)])
            if given.only != "waits":
                crowds.append([database, *crowd(api, 50 if given.quick else 1000)])
    header = ["Database", "Jobs", "Started once and succeeded", "Requests", "5xx", "Time"]
    if crowds:
        print_table(f"{CLIENTS} clients at once", header, crowds)
    header = ["Database", "Cancel to idle CPUs", "Polling p99, idle", "Training", "Reading a CSV"]
    if waits:
        print_table("Waiting times", header, waits)


if __name__ == "__main__":
    main()
