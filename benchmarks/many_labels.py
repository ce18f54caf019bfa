"""Very many labels from the raw files, beside label trees."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from benchmarks import products
from benchmarks.common import data_folder, parser, print_table, run_job
from benchmarks.peers_trees import KS, PEERS, label_trees
from benchmarks.predicting import milliseconds
from benchmarks.stages import MIB, measured
from labelfront import Client, load_model
from tests.services import Serve, sampling, serving

SETS = {
    "cooking": "text/cooking/{}.csv",
    "citeulike-t": "extreme/citeulike-t/{}.txt",
    "tib-sid": "extreme/tib-sid/{}.csv.gz",
    "tib-sid-without-names": "extreme/tib-sid/{}.csv.gz",
}
NAMES = {"tib-sid": "extreme/tib-sid/label-names.csv"}
DISK = {
    "model": "*/model.safetensors",
    "other artifacts": "*/jobs/*",
    "results": "*/parts/*",
    "preparation": "*/prepared/*",
    "database": "*.db*",
}
MB = 1e6


def disk(home: Path) -> Counter[str]:
    """Bytes, by what they hold."""
    sizes = Counter[str]()
    for file in home.rglob("*"):
        path = file.relative_to(home).as_posix()
        kind = next((kind for kind, pattern in DISK.items() if fnmatch(path, pattern)), "other")
        sizes[kind] += file.stat().st_size * file.is_file()
    return sizes


@contextlib.contextmanager
def peak_memory(service: Serve) -> Iterator[list[int]]:
    """The highest sum of its processes' proportional set sizes, sampled every two seconds."""
    peak = [0]

    def sample() -> None:
        with contextlib.suppress(psutil.Error):
            peak[0] = max(peak[0], sum(p.memory_full_info().pss for p in service.family()))

    with sampling(sample, 2):
        yield peak


def job_on(
    service: Serve, train: Path, test: Path | None = None, names: Path | None = None
) -> dict[str, Any]:
    """From upload to artifacts, with the CPU time of all of the service's processes."""
    labels = "labels" if ".csv" in train.name else None
    with Client(service.url) as client, peak_memory(service) as peak, measured(service) as used:
        spec = {"dataset": client.upload(train, labels=labels, label_file=names)["id"]}
        if test:
            spec["test_dataset"] = client.upload(test, like=spec["dataset"])["id"]
        before = disk(service.home)
        job = run_job(client, **spec)
    costs = dict(zip(("cpu", "peaks"), used, strict=True))
    return job | costs | {"memory": peak[0], "disk": disk(service.home) - before}


def ours(
    service: Serve, train: Path, test: Path, names: Path | None, scratch: Path
) -> dict[str, Any]:
    job = job_on(service, train, test, names)
    with Client(service.url) as client:
        file = client.download(job, scratch, ["model.safetensors"])["model.safetensors"]
    if ".csv" in test.name:
        rows = [[text] for text in pd.read_csv(test, nrows=200).text.fillna("")]
    else:
        lines = test.read_text().splitlines()[1:201]
        rows = [[dict(cell.split(":") for cell in line.split() if ":" in cell)] for line in lines]
    model = load_model(file)
    one_row = milliseconds(lambda row: model.predict_labels(row, top_k=5), rows)
    return job | {"size": file.stat().st_size, "one_row": one_row}


def percent(shares: list[float]) -> str:
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def compare(
    service: Serve,
    title: str,
    train: Path,
    test: Path,
    names: Path | None,
    peers: list[str],
    threads: int = 1,
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        job = ours(service, train, test, names, Path(scratch))
        others = dict(label_trees(peers, train, test, Path(scratch), threads)) if peers else {}

    def costs(run: dict[str, Any], cpu: float) -> list[str]:
        return [f"{cpu:.1f}", f"{run['size'] / MB:.1f}", f"{run['one_row']:.2f}"]

    rows = [
        [
            f"Labelfront, {part}",
            percent([job["metrics"][part][f"precision_at_{k}"] for k in KS]),
            job["metrics"][part]["ndcg_at_5"],
            job["metrics"][part]["micro_f1"],
            job["metrics"][part]["macro_f1"],
            *(costs(job, job["cpu"].total()) if part == "test" else [""] * 3),
        ]
        for part in ("test", "validation")
    ]
    for other, peer in others.items():
        rows.append([other, percent(peer["precision"]), "", "", "", *costs(peer, peer["cpu"])])
    header = [
        "",
        "P@1 / 3 / 5",
        "nDCG@5",
        "micro-F1",
        "macro-F1",
        "CPU s",
        "model, MB",
        "one row, ms",
    ]
    print_table(title, header, rows)
    by_role = ", ".join(f"{role} {seconds:.1f}" for role, seconds in job["cpu"].most_common())
    print(f"\nCPU s: {by_role}. Peak {job['memory'] / MB:.0f} MB.")
    print("Peak MiB:", ", ".join(f"{role} {size // MIB}" for role, size in job["peaks"].items()))
    by_kind = ", ".join(f"{kind} {size / MB:.1f}" for kind, size in job["disk"].most_common())
    print(f"Disk, MB: {job['disk'].total() / MB:.0f}, of which {by_kind}.")
    return job


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(SETS))
    options.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as home, serving(Path(home), workers=2) as service:
        with tempfile.TemporaryDirectory() as scratch:  # so that no figure includes compiling
            job_on(service, products.write(Path(scratch), products.Shape().with_labels(1000))[0])
        for part in ["cooking"] if given.quick else given.parts:
            files = (data_folder() / SETS[part].format(rows) for rows in ("train", "test"))
            names = data_folder() / NAMES[part] if part in NAMES else None
            # The peers never see names, so their figures on tib-sid would only be repeated.
            peers = [] if part == "tib-sid-without-names" else given.peers
            compare(service, part, *files, names, peers)


if __name__ == "__main__":
    main()
