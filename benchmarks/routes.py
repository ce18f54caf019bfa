"""The CPU time of each route, on a small job, one of many labels and one of many rows."""

import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx
import psutil
import pyarrow.csv
import pyarrow.parquet

from benchmarks.common import data_folder, parser, print_table, run_job
from benchmarks.predicting import milliseconds
from benchmarks.serving import server
from labelfront.client import Client
from labelfront_api.local import local_service

SETS = ("text/nlupp-banking", "text/cooking", "tables/bank-marketing")
SECONDS = 0.3  # for which a request is repeated, since the system counts CPU time in hundredths
READS = (
    *("/v1/jobs", "/v1/jobs/{job}", "/v1/jobs/{job}/labels", "/v1/jobs/{job}/events"),
    *("/v1/jobs/{job}/artifacts/model.safetensors", "/v1/jobs/{job}/labels/0/convergence"),
    "/v1/jobs/{job}/suspects",
    *("/v1/jobs/{job}/comparison?to={other}", "/v1/datasets/{dataset}", "/metrics"),
    *("/", "/jobs/{job}", "/jobs/{job}/labels/0", "/jobs/{job}/try"),
)


def labels_of(name: str) -> str:
    file = data_folder() / name / "labels.txt"
    return ",".join(file.read_text().splitlines()) if name.startswith("tables") else "labels"


def train(home: Path, sets: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each set: its dataset, a linear job with a test set, and one with a moved threshold."""
    made = {}
    with local_service(home, 1) as url, Client(url) as client:
        for name in sets:
            dataset = client.upload(data_folder() / name / "train.csv", labels=labels_of(name))
            test = client.upload(data_folder() / name / "test.csv", like=dataset["id"])
            spec = {"dataset": dataset["id"], "test_dataset": test["id"]}
            job = run_job(client, **spec, params={"views": ["linear"]})
            label = client.labels(job)[0]["name"]
            other = client.thresholds(job, {label: {"probability": 0.3}})
            made[name] = {"job": job["id"], "other": other["id"], "label": label, **spec}
    return made


def cost(process: psutil.Process, request: Callable[[], httpx.Response]) -> float:
    """CPU milliseconds of the API and its children, once they are warm."""

    def spent() -> float:
        family = [process, *process.children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family)

    request().raise_for_status()
    before, began, count = spent(), time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        request().raise_for_status()
        count += 1
    return 1e3 * (spent() - before) / count


def costs(process: psutil.Process, http: httpx.Client, name: str, ids: Any) -> dict[str, float]:
    job, file = f"/v1/jobs/{ids['job']}", (data_folder() / name / "train.csv").read_bytes()
    rows = json.dumps({"rows": pyarrow.csv.read_csv(io.BytesIO(file)).to_pylist()})
    posts: dict[str, tuple[str, Any]] = {
        "upload": ("/v1/datasets", {"files": {"file": file}, "data": {"labels": labels_of(name)}}),
        "predict, CSV": (f"{job}/predict?scores=predicted", {"files": {"file": file}}),
        "predict, JSON": (f"{job}/predict?scores=predicted", {"content": rows}),
        "thresholds": (
            f"{job}/thresholds",
            {"json": {"labels": {ids["label"]: {"probability": 0.4}}}},
        ),
    }
    found = {f"`{path}`": cost(process, lambda p=path: http.get(p.format(**ids))) for path in READS}
    for title, (path, body) in posts.items():
        found[title] = cost(process, lambda path=path, body=body: http.post(path, **body))
    scores = http.get(f"{job}/artifacts/validation.parquet").content
    found["PyArrow reads the CSV"] = milliseconds(
        pyarrow.csv.read_csv, [pyarrow.py_buffer(file)] * 3
    )
    found["PyArrow reads `validation.parquet`"] = milliseconds(
        lambda content: pyarrow.parquet.read_table(io.BytesIO(content)), [scores] * 3
    )
    return found


def measure(home: Path, made: dict[str, dict[str, str]]) -> Iterator[list[str]]:
    with server("-m", "labelfront_api.cli", "api", "--home", home, "--port") as api:
        columns = [costs(*api, name, ids) for name, ids in made.items()]
    for title in columns[0]:
        yield [title, *(f"{column[title]:.0f}" for column in columns)]


def main() -> None:
    sets = SETS[:1] if parser(__doc__).parse_args().quick else SETS
    with tempfile.TemporaryDirectory() as home:
        rows = measure(Path(home), train(Path(home), sets))
        print_table("CPU milliseconds", ["", *(Path(name).name for name in sets)], rows)


if __name__ == "__main__":
    main()
