"""How long a job's answers and pages take at 50,000 labels, on both databases.

Two small jobs are trained, and their labels' rows are then multiplied in the database.
"""

import random
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from labelfront_api.local import local_service
from labelfront_service import labels, tables
from labelfront_service.context import Service, open_service
from labelfront_service.settings import Settings
from tests.cluster.postgres import postgres
from tests.services import Api, table

LABELS = 50_000


def multiply(service: Service, job: dict, count: int = LABELS) -> None:
    real, rng = labels.page(service, job["id"]), random.Random(job["id"])
    rows = []
    for index in range(count):
        row = real[index % len(real)]
        summary = row["summary"] | {"positives": rng.randint(1, 1000)}
        summary |= {part: summary[part] | {"f1": rng.random()} for part in ("validation", "test")}
        rows.append({**row, "index": index, "name": f"Subject heading {index}", "summary": summary})
    values = {"labels_total": count, "labels_done": count, "spec": job["spec"] | {"labels": None}}
    with service.database.write() as connection:
        connection.execute(tables.labels.delete().filter_by(job=job["id"]))
        connection.execute(tables.labels.insert(), rows)
        connection.execute(tables.jobs.update().filter_by(id=job["id"]).values(values))


def measure(database: str) -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(postgres()) if database == "PostgreSQL" else None
        own = stack.enter_context(local_service(home, 1, settings={"database_url": url or ""}))
        api = stack.enter_context(Api(own))
        train, test = api.dataset(), api.dataset(table(seed=1))
        jobs = [api.train(train, test_dataset=test, seed=seed) for seed in (0, 1)]
        for job in jobs:
            multiply(open_service(Settings(home=home, database_url=url)), job)
        a, b = (job["id"] for job in jobs)
        for name, path in {
            "A poll": f"/v1/jobs/{a}",
            "The job's page": f"/jobs/{a}",
            "A search": f"/jobs/{a}?search=heading+4&sort=recall",
            "The comparison": f"/compare?job={a}&job={b}",
        }.items():
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                size = len(api.http.get(path).raise_for_status().content)
                seconds.append(time.perf_counter() - began)
            print(f"| {database} | {name} | {statistics.median(seconds):.3f} s | {size:,} bytes |")


if __name__ == "__main__":
    for each in sys.argv[1:] or ["SQLite", "PostgreSQL"]:
        measure(each)
