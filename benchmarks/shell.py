"""What a user waits for at the shell: a small job, compiling, a service's start, each command."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.common import data_folder, parser, print_table, run_job, running_service
from tests.deploy.files import compile_as_the_image_does

LABELFRONT = (sys.executable, "-m", "labelfront_api.cli")
SMALL_SETS = ("tables/telco-churn", "tables/steel-plates", "text/semeval2018-ec-en")

SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rows, labels = pd.read_csv(sys.argv[1]), sys.argv[2].split(",")
if "text" in rows:
    X, Y, first = rows["text"], rows["labels"].fillna("").str.get_dummies("|"), TfidfVectorizer()
else:
    X, Y = pd.get_dummies(rows.drop(columns=labels)).fillna(0), rows[labels].squeeze()
    first = StandardScaler()
model = make_pipeline(first, OneVsRestClassifier(LogisticRegression()))
print(f1_score(Y, cross_val_predict(model, X, Y), average="macro"))
joblib.dump(model.fit(X, Y), "model.joblib")
"""
READ = """
import sys
from pyarrow import csv

csv.read_csv(sys.argv[1], parse_options=csv.ParseOptions(newlines_in_values=True))
"""


def cpu_seconds(*command: str | Path, repeats: int = 1, **variables: str | Path) -> float:
    """The least of several runs."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    runs, environment = [], os.environ | {name: str(value) for name, value in variables.items()}
    for _ in range(repeats):
        before = used()
        ended = subprocess.run(command, env=environment, capture_output=True, text=True)
        if ended.returncode:
            sys.exit(ended.stderr)
        runs.append(used() - before)
    return min(runs)


def service_seconds() -> float:
    """The CPU time of all processes that this one has started, and that still run."""
    return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))


def sampled(name: str, rows: int) -> tuple[str, str]:
    """A file of so many of a set's training rows, and its label columns."""
    folder, file = data_folder() / name, f"{Path(name).name}-{rows}.csv"
    table = pd.read_csv(folder / "train.csv", dtype=str, keep_default_na=False)
    table.sample(rows, replace=rows > len(table), random_state=0).to_csv(file, index=False)
    listed = folder / "labels.txt"
    return file, ",".join(listed.read_text().splitlines()) if listed.exists() else "labels"


def training(quick: bool, *, cold: bool = False) -> None:
    rows = []
    for index, name in enumerate(SMALL_SETS[: 1 if quick else None]):
        file, labels = sampled(name, 240)
        train = (*LABELFRONT, "train", file, "--labels", labels, "--out", "out")
        if cold:
            ours = cpu_seconds(*train, NUMBA_CACHE_DIR=Path(f"empty-{index}").resolve())
        else:
            ours = cpu_seconds(*train, repeats=3)
        script = cpu_seconds(sys.executable, "-c", SCRIPT, file, labels, repeats=3)
        rows.append([name, f"{script:.1f}", f"{ours:.1f}", f"{ours / script:.1f}"])
    title = "240 rows, with an empty cache" if cold else "240 rows"
    print_table(title, ["set", "script, CPU s", "`train`, CPU s", "ratio"], rows)


def image(quick: bool) -> None:
    """The cache is made by the Dockerfile's own step, and every later process inherits it."""
    cache, before = Path("kernels").resolve(), dict(os.environ)
    os.environ.update(compile_as_the_image_does(cache))
    kernels, seconds = set(cache.rglob("*.nbc")), []
    file, labels = sampled("text/cooking", 2000)
    with running_service(1) as client:
        for _ in range(2):  # Each upload is a new dataset, so the jobs share nothing.
            dataset, began = client.upload(file, labels=labels), service_seconds()
            run_job(client, dataset=dataset)
            seconds.append(service_seconds() - began)
    os.environ.clear()
    os.environ.update(before)
    figures = [*(f"{each:.1f}" for each in seconds), f"{seconds[0] / seconds[1]:.2f}"]
    print_table(
        "A new worker with the image's cache",
        ["labels", "first job, CPU s", "second", "ratio", "kernels compiled"],
        [[len(dataset["labels"]), *figures, len({*cache.rglob("*.nbc")} - kernels)]],
    )


def serving(quick: bool) -> None:
    runs = []
    for _ in range(2):  # The first may compile.
        began = time.monotonic()
        with running_service(2):
            runs.append((service_seconds(), time.monotonic() - began))
    script = cpu_seconds(sys.executable, "-c", SCRIPT, *sampled(SMALL_SETS[0], 240), repeats=3)
    cpu, wall = min(runs)
    figures = [f"{each:.1f}" for each in (cpu, wall, cpu / script)]
    print_table("Until `serve` is ready", ["CPU s", "s", "times the script"], [figures])


def commands(quick: bool) -> None:
    """Only the command's own process is counted, and not the service that it asks."""
    rows = []
    for name, large in (("tables/telco-churn", 300_000), ("text/semeval2018-ec-en", 100_000)):
        file, labels = sampled(name, 240)
        cpu_seconds(*LABELFRONT, "train", file, "--labels", labels, "--out", "model")
        for size in (240, large // (10 if quick else 1)):
            file, repeats = sampled(name, size)[0], 3 if size == 240 else 1
            read = cpu_seconds(sys.executable, "-c", READ, file, repeats=3)
            for command in (
                ("inspect", file, "--labels", labels),
                ("predict", "model", file, "--out", "predictions.csv"),
                ("predict", "model", file, "--out", "predictions.parquet"),
            ):
                seconds = cpu_seconds(*LABELFRONT, *command, repeats=repeats)
                shown = f"`{command[0]}` {Path(command[-1]).suffix}".strip()
                rows.append([shown, f"{name}, {size:,} rows", seconds, seconds / read])
    file, labels = sampled(SMALL_SETS[0], 240)
    read = cpu_seconds(sys.executable, "-c", READ, file, repeats=3)
    with running_service(1) as client:
        job = run_job(client, dataset=client.upload(file, labels=labels))["id"]
        for command in (
            ("--help",),
            ("jobs", "list"),
            ("jobs", "show", job),
            ("jobs", "download", job),
            ("jobs", "score", job, file, "--out", "scored"),
            ("jobs", "suspects", job),
            ("jobs", "compare", job, job),
            ("jobs", "thresholds", job, "--metric", "*=mcc"),
            ("models", "predict", job, file),
        ):
            seconds = cpu_seconds(
                *LABELFRONT, *command, repeats=2, LABELFRONT_URL=str(client.http.base_url)
            )
            rows.append([f"`{' '.join(command[:2])}`", "240 rows", seconds, seconds / read])
    rows.sort(key=lambda row: -row[-1])
    shown = [[*row[:2], f"{row[2]:.2f}", f"{row[3]:.1f}"] for row in rows]
    print_table("Commands", ["command", "input", "CPU s", "times reading it"], shown)


def first_training(quick: bool) -> None:
    training(quick, cold=True)


PARTS = {
    "train": training,
    "first": first_training,
    "image": image,
    "serve": serving,
    "commands": commands,
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = options.parse_args()
    os.environ["LABELFRONT_DATA"] = str(data_folder().resolve())
    os.environ.pop("LABELFRONT_URL", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in given.parts:
            PARTS[part](given.quick)


if __name__ == "__main__":
    main()
