"""How long a job's answers and pages take on citeulike-t's 53,000 labels."""

import argparse
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import data_folder, print_table
from labelfront import Client
from labelfront_api.local import local_service
from tests.cluster.postgres import postgres


def timed(client: Client, path: str) -> tuple[str, str]:
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        size = len(client.http.get(path).raise_for_status().content)
        seconds.append(time.perf_counter() - began)
    return f"{statistics.median(seconds):.3f} s", f"{size:,}"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--postgresql", action="store_true", help="in place of SQLite")
    on_postgres = options.parse_args().postgresql
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        settings = {"database_url": stack.enter_context(postgres()) if on_postgres else ""}
        url = stack.enter_context(local_service(home, settings=settings))
        client = stack.enter_context(Client(url, ""))
        dataset = client.upload(data_folder() / "extreme/citeulike-t/train.txt")
        first = client.wait(client.submit(dataset), progress=False)["id"]
        label = max(dataset["labels"], key=dataset["label_counts"].get)
        began = time.perf_counter()
        second = client.thresholds(first, {label: {"probability": 0.5}})["id"]
        rows = [("A new threshold for one label", f"{time.perf_counter() - began:.1f} s", "")]
        paths = {
            "A poll": f"/v1/jobs/{first}",
            "The job's page": f"/jobs/{first}",
            "A search of its labels": f"/jobs/{first}?search=4&sort=recall",
            "The comparison": f"/compare?job={first}&job={second}",
            "A search in it": f"/compare?job={first}&job={second}&search=4",
        }
        rows += [(name, *timed(client, path)) for name, path in paths.items()]
    print_table("PostgreSQL" if on_postgres else "SQLite", ["", "Time", "Bytes"], rows)


if __name__ == "__main__":
    main()
