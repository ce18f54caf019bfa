"""A one-row prediction and a small upload, alone and beside other users' heavy requests.

The API runs with no runner, on a model of five labels. About a minute.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.api.test_isolation import ROW, ApiAlone
from tests.services import eventually, table

SECONDS = 5


def memory_of(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0


def measure(api: ApiAlone, name: str) -> None:
    def timed(request: Callable) -> float:
        began = time.perf_counter()
        request().raise_for_status()
        return time.perf_counter() - began

    rows, uploads, memory, end = [], [], 0, time.monotonic() + SECONDS
    while time.monotonic() < end:
        rows += [timed(lambda: api.http.post(api.predict_path, json=ROW)) for _ in range(20)]
        uploads.append(timed(lambda: api.post_dataset(table())))
        memory = max(memory, sum(map(memory_of, api.family())))
    times = [statistics.median(rows), max(rows), statistics.median(uploads)]
    print(f"| {name} |", *(f"{1000 * t:.1f} ms |" for t in times), f"{memory / 2**20:.0f} MiB |")


def main() -> None:
    print("| Beside | One row, median | Slowest | Small upload | All the API's memory |")
    print("| --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as home, ApiAlone(Path(home)) as api:
        api.dataset()
        measure(api, "Nothing")
        with ExitStack() as connections:
            events = api.http.build_request("GET", f"/v1/jobs/{api.old.interrupted}/events")
            for _ in range(100):
                connections.enter_context(api.send(events)).recv(1)
            measure(api, "100 event streams")
        with ExitStack() as connections:
            api.post_bombs(connections)
            measure(api, "Four uploads of 2 GB each, gzipped")
        eventually(lambda: not api.temporary_files())
        rows = {"file": b"a,b,c\n" + b"0.123,-1.456,0.789\n" * 1_000_000}
        request = api.http.build_request("POST", api.predict_path, files=rows)
        request.read()
        with ExitStack() as connections, ThreadPoolExecutor(10) as threads:
            for connection in threads.map(api.send, [request] * 10):
                connections.enter_context(connection)
            measure(api, "Ten predictions of 5 million cells")


if __name__ == "__main__":
    main()
