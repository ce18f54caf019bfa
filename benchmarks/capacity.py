"""What a label, a round trip and a commit cost the runner and PostgreSQL, and what follows."""

import statistics
import time
from collections.abc import Sequence

import psutil
import sqlalchemy as sa

from benchmarks.common import job_seconds, parser, print_table
from benchmarks.load import service_on
from labelfront_service.database import Database
from labelfront_service.tables import trash
from tests.services import Serve, table

NODES, CORES = 100, 16
BATCH_SECONDS = 0.5


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def usage(api: Serve, database: Database, dataset: str, **spec: object) -> tuple[int, float, float]:
    """A job's batches, and the runner's and the database's CPU seconds less their idle use."""
    with database.read() as connection:
        backends = connection.scalars(sa.text("SELECT pid FROM pg_stat_activity")).all()
    groups = [api.find("labelfront_service.runner")[:1], [psutil.Process(p) for p in backends]]
    before, began = [cpu_seconds(group) for group in groups], time.perf_counter()
    events = api.http.get(f"/v1/jobs/{api.submit(dataset, **spec)}/events").text
    after, seconds = [cpu_seconds(group) for group in groups], time.perf_counter() - began
    time.sleep(seconds)
    idle = [cpu_seconds(group) for group in groups]
    runner, server = ((b - a) - (c - b) for a, b, c in zip(before, after, idle, strict=True))
    return events.count("event: progress") - 1, runner, server


def commit_seconds(database: Database) -> float:
    seconds = []
    for _ in range(200):
        began = time.perf_counter()
        with database.write() as connection:
            connection.execute(trash.insert().values(owner="job_none", due=2**40))
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def round_trip_seconds(api: Serve, rounds: int) -> float:
    """From a search so light that two shards only add their round trips."""
    dataset = api.dataset(table(rows=4200, features=200, labels=1))
    params = {"search": "guided", "generations": rounds}
    one, two = (job_seconds(api.train(dataset, params=params, fitness_shards=n)) for n in (1, 2))
    return (two - one) / rounds


def main() -> None:
    labels = 200 if parser(__doc__).parse_args().quick else 2000
    with service_on("PostgreSQL") as api:
        database = Database(sa.make_url(api.settings["LABELFRONT_DATABASE_URL"]))
        dataset = api.dataset(table(rows=2000, features=20, labels=labels))
        api.train(dataset, labels=["y0"])
        # Light labels travel in large batches and heavy ones alone, which separates the two costs.
        light = usage(api, database, dataset)
        heavy_labels = [f"y{i}" for i in range(labels // 20)]
        params = {"search": "paper", "population": 100}
        heavy = usage(api, database, dataset, labels=heavy_labels, params=params)
        round_trip, commit = round_trip_seconds(api, labels), commit_seconds(database)

    determinant = labels * heavy[0] - len(heavy_labels) * light[0]
    costs, projection = [], []
    for name, ours, theirs in zip(("Runner", "PostgreSQL"), light[1:], heavy[1:], strict=True):
        per_label = max(0, (ours * heavy[0] - theirs * light[0]) / determinant)
        per_batch = max(0, (theirs * labels - ours * len(heavy_labels)) / determinant)
        costs.append([f"{name} CPU per label", f"{1000 * per_label:.2f} ms"])
        costs.append([f"{name} CPU per batch", f"{1000 * per_batch:.2f} ms"])
        per_second = [per_label / t + per_batch / max(t, BATCH_SECONDS) for t in (0.05, 1, 20)]
        projection.append([name, *(f"{NODES * CORES * cost:.1f}" for cost in per_second)])
    costs.append(["A commit, start to end", f"{1000 * commit:.2f} ms"])
    costs.append(["A round trip to a shard", f"{1000 * round_trip:.2f} ms"])
    print_table("Measured", ["Cost", "Time"], costs)
    title = f"Projected: cores needed to feed {NODES} nodes of {CORES} cores"
    print_table(title, ["", "Labels of 50 ms", "Labels of 1 s", "Labels of 20 s"], projection)


if __name__ == "__main__":
    main()
