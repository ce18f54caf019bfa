"""How long a job's answers and pages take on citeulike-t's 53,000 labels."""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import data_folder, job_seconds, print_table, run_job
from labelfront import Client
from labelfront_api.local import local_service
from tests.cluster.postgres import postgres


def timed(client: Client, path: str) -> tuple[str, str]:
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        size = len(client.http.get(path).raise_for_status().content)
        seconds.append(time.perf_counter() - began)
    return f"{seconds[0]:.3f} s, then {min(seconds[1:]):.3f}", f"{size:,}"


def answers(client: Client, job: dict[str, Any], label: str) -> list[tuple[str, str, str]]:
    """The label's name is its index, as in the Extreme Classification format."""
    first, training = job["id"], job_seconds(job)
    rows = [("Training", f"{training:.1f} s", "")]
    for name, targets in {
        "A new threshold for one label": {label: {"probability": 0.5}},
        "A metric for all labels": {"*": {"metric": "fbeta", "beta": 0.5}},
    }.items():
        began = time.perf_counter()
        second = client.thresholds(first, targets)["id"]
        seconds = time.perf_counter() - began
        rows.append((name, f"{seconds:.1f} s ({seconds / training:.2f} of training)", ""))
    paths = {
        "A poll": f"/v1/jobs/{first}",
        "The job's page": f"/jobs/{first}",
        "A search of its labels": f"/jobs/{first}?search=4&sort=recall",
        "A label's page": f"/jobs/{first}/labels/{label}",
        "The suspects": f"/v1/jobs/{first}/suspects",
        "The comparison": f"/compare?job={first}&job={second}",
        "A search in it": f"/compare?job={first}&job={second}&search=4",
    }
    return rows + [(name, *timed(client, path)) for name, path in paths.items()]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--postgresql", action="store_true", help="in place of SQLite")
    options.add_argument("--test", action="store_true", help="with the test set")
    given = options.parse_args()
    on_postgres = given.postgresql
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        settings = {"database_url": stack.enter_context(postgres()) if on_postgres else ""}
        url = stack.enter_context(local_service(home, settings=settings))
        client = stack.enter_context(Client(url, ""))
        folder = data_folder() / "extreme/citeulike-t"
        dataset = client.upload(folder / "train.txt")
        test = client.upload(folder / "test.txt", like=dataset) if given.test else None
        run_job(client, dataset=dataset, labels=dataset["labels"][:9], seed=1)  # It compiles.
        job = run_job(client, dataset=dataset, test_dataset=test)
        rows = answers(client, job, max(dataset["labels"], key=dataset["label_counts"].get))
    print_table("PostgreSQL" if on_postgres else "SQLite", ["", "Time", "Bytes"], rows)


if __name__ == "__main__":
    main()
