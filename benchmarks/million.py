"""Generated data with the shape of Amazon-670K, beside omikuji; and growth to a million labels."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks import products
from benchmarks.common import parser, print_table
from benchmarks.many_labels import compare, job_on
from benchmarks.pages import answers
from benchmarks.products import Shape
from benchmarks.projection import project
from benchmarks.stages import MIB
from labelfront import Client
from tests.services import Serve, serving


def generated(folder: Path, shape: Shape) -> tuple[Path, Path]:
    return products.write(Path(tempfile.mkdtemp(dir=folder)), shape)


def beside_omikuji(service: Serve, folder: Path, shape: Shape, peers: list[str]) -> None:
    files = generated(folder, shape)
    (folder / "trace").write_text("")
    # The peer has both cores too, since two busy threads slow each other down.
    job = compare(service, f"{shape.labels:,} generated labels", *files, None, peers, threads=2)
    project(folder / "trace", shape)
    with Client(service.url) as client:
        rows, began = answers(client, job, "4"), time.perf_counter()
        client.wait(client.score(job, job["spec"]["test_dataset"]), progress=False)
        rows.append(("A scoring job of the test rows", f"{time.perf_counter() - began:.1f} s", ""))
    print_table("Using the job", ["", "Time", "Bytes"], rows)


def growth(service: Serve, folder: Path, counts: list[int]) -> None:
    """Short rows, half as many as labels."""
    shapes = (Shape(count // 2, labels=count, values=24, row_labels=5) for count in counts)
    jobs = [job_on(service, generated(folder, shape)[0]) for shape in shapes]
    seconds = [job["cpu"].total() for job in jobs]
    rows = [
        [
            *(f"{n:,}", f"{taken:.1f}", f"{taken / before:.1f}"),
            *(job["peaks"][role] // MIB for role in ("runner", "API", "workers")),
        ]
        for n, taken, before, job in zip(counts, seconds, seconds[:1] + seconds, jobs, strict=False)
    ]
    header = ["labels", "CPU s", "times the line above", "runner, MiB", "API, MiB", "a worker, MiB"]
    print_table("Growth", header, rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=["peer", "growth"])
    options.add_argument("--peers", nargs="*", default=["omikuji"])
    given = options.parse_args()
    shrink = 100 if given.quick else 1
    with tempfile.TemporaryDirectory() as scratch:
        folder, hooks = Path(scratch), Path(__file__).with_name("hooks")
        path = os.pathsep.join([str(hooks), *filter(None, [os.environ.get("PYTHONPATH")])])
        prefix = ["env", f"PYTHONPATH={path}", f"TASK_TRACE={folder / 'trace'}"]
        (folder / "home").mkdir()
        with serving(folder / "home", workers=2, prefix=prefix) as service:
            job_on(service, *generated(folder, Shape().with_labels(3000)))  # It compiles.
            if "growth" in given.parts:
                growth(service, folder, [100_000 // shrink, 1_000_000 // shrink])
            if "peer" in given.parts:
                shape = Shape().with_labels(Shape().labels // shrink)
                beside_omikuji(service, folder, shape, given.peers)


if __name__ == "__main__":
    main()
