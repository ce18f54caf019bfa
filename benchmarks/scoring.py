"""A scoring job on a million rows: what a second worker gains, and whether memory stays flat.

Run it on two or more idle cores.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import data_folder, job_seconds, parser, print_table, run_job
from benchmarks.stages import MIB, measured
from labelfront.client import Client
from tests.services import serving

TRAINING_ROWS = 5000


def text(rows: int) -> pd.DataFrame:
    """GoEmotions' comments and their labels, drawn again and again."""
    path = data_folder() / "goemotions" / "train.tsv"
    table = pd.read_csv(path, sep="\t", names=["text", "y", "id"], dtype=str).drop(columns="id")
    more = table.sample(rows, replace=True, random_state=0)
    return pd.concat([table[:TRAINING_ROWS], more], ignore_index=True)


def table(rows: int) -> pd.DataFrame:
    """Twenty numbers, a category and eight labels."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(TRAINING_ROWS + rows, 20)).round(3)
    y = x @ rng.normal(size=(20, 8)) + 2 * x[:, :8] * x[:, 8:16] > 3
    frame = pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(y.astype(int)).add_prefix("y"))
    return frame.assign(shop=rng.choice([f"shop {i}" for i in range(50)], len(frame)))


SETS = {"text": (text, "y"), "table": (table, "y*")}


def prepared(client: Client, name: str, rows: int) -> tuple[Any, dict[int, Any]]:
    """A job, and a tenth of the rows to score and all of them."""
    make, labels = SETS[name]
    frame = make(rows)
    train = client.upload(frame[:TRAINING_ROWS], labels=labels)
    new = frame[TRAINING_ROWS:]
    datasets = {count: client.upload(new[:count], like=train) for count in (rows // 10, rows)}
    return run_job(client, dataset=train["id"]), datasets


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    options.add_argument("--repeats", type=int, default=2, help="the least time is reported")
    given, jobs, runs = options.parse_args(), {}, {}
    with tempfile.TemporaryDirectory() as home:
        for workers in (2, 1) * given.repeats:
            with serving(Path(home), workers=workers) as service, Client(service.url) as client:
                for name in given.sets:
                    if name not in jobs:
                        jobs[name] = prepared(client, name, 100_000 if given.quick else 1_000_000)
                    job, datasets = jobs[name]
                    for rows, dataset in datasets.items():
                        with measured(service) as (cpu, peaks):
                            done = client.wait(client.score(job, dataset), progress=False)
                        client.delete_job(done)
                        memory = (peaks[kind] // MIB for kind in ("workers", "runner"))
                        run = job_seconds(done), f"{cpu.total():.1f}", *memory
                        runs[name, rows, workers] = min(run, runs.get((name, rows, workers), run))
    header = [
        "data",
        "rows",
        "workers",
        "s",
        "times as fast",
        "CPU s",
        "a worker's MiB",
        "runner's",
    ]
    print_table(
        "A scoring job, from its request to its artifacts",
        header,
        [
            [*key, f"{seconds:.1f}", f"{runs[*key[:2], 1][0] / seconds:.2f}", *rest]
            for key, (seconds, *rest) in sorted(runs.items())
        ],
    )


if __name__ == "__main__":
    main()
