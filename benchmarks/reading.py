"""Reading: speed beside liac-arff and scikit-learn, and the memory that a large CSV takes.

Times are CPU seconds on one core, the best of three. Ours are for the whole job: detection,
parsing, column kinds, labels, row hashes and writing the blocks.
"""

import bz2
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from benchmarks.common import data_folder, mulan_files, parser, print_table
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.stages.read import ingest

FEATURES, LABELS = 100, 10


def best_times(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that each meets the same load."""
    times = np.empty((repeats, len(jobs)))
    for turn, job in np.ndindex(times.shape):
        start = time.process_time()
        jobs[job]()
        times[turn, job] = time.process_time() - start
    return [float(best) for best in times.min(axis=0)]


def compare(
    path: Path, label_file: Path | None, peer: Callable[[Path], object], repeats: int
) -> list[Any]:
    theirs, ours = best_times(
        repeats, lambda: peer(path), lambda: ingest([path], MemoryStore(), label_file=label_file)
    )
    return [path.stem, f"{path.stat().st_size / 2**20:.1f}", theirs, ours, f"{theirs / ours:.1f}"]


def with_liac_arff(path: Path) -> object:
    """Its quickest way: coordinates, with nominals as numbers."""
    import arff

    with path.open() as file:
        return arff.load(file, encode_nominal=True, return_type=arff.COO)


def with_scikit_learn(path: Path) -> object:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(path, multilabel=True)


def as_libsvm(path: Path, label_file: Path | None, scratch: Path) -> Path:
    from sklearn.datasets import dump_svmlight_file

    folder, out = MemoryStore(), scratch / f"{path.stem}.svm"
    ingest([path], folder, label_file=label_file)
    with out.open("wb") as file:
        for block in StoredDataset(folder).blocks:
            dump_svmlight_file(sparse.csr_array(block.numbers), block.labels, file, multilabel=True)
    return out


def speed(scratch: Path, *, quick: bool) -> None:
    names = ["bibtex"] if quick else ["bibtex", "delicious", "tmc2007-500"]
    sets: list[tuple[Path, Path | None]] = [(f.train, f.labels) for f in map(mulan_files, names)]
    if not quick:
        imdb = scratch / "imdb.arff"
        imdb.write_bytes(bz2.decompress((data_folder() / "imdb/Imdb.arff.bz2").read_bytes()))
        sets.append((imdb, None))
    repeats = 1 if quick else 3
    rows = [compare(path, labels, with_liac_arff, repeats) for path, labels in sets]
    print_table("Sparse ARFF", ["file", "MiB", "liac-arff, s", "Labelfront, s", "ratio"], rows)
    yeast = mulan_files("yeast")
    files = [
        as_libsvm(path, labels, scratch) for path, labels in [*sets, (yeast.train, yeast.labels)]
    ]
    rows = [compare(path, None, with_scikit_learn, repeats) for path in files]
    print_table("LIBSVM", ["file", "MiB", "scikit-learn, s", "Labelfront, s", "ratio"], rows)


def write_csv(path: Path, size: int) -> None:
    """Measurements of six decimals, and label columns."""
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(FEATURES, 10_000)).round(6), rng.integers(0, 2, (LABELS, 10_000))
    names = [f"f{i}" for i in range(FEATURES)] + [f"y{i}" for i in range(LABELS)]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table([*X, *Y], names=names), sink)
    header, rows = bytes(sink.getvalue()).split(b"\n", 1)
    with path.open("wb") as file:
        file.write(header + b"\n")
        while file.tell() < size:
            file.write(rows)


def read_csv(path: Path) -> tuple[int, float, int]:
    """Rows, CPU seconds, and the peak resident bytes of the process."""
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        rows = ingest([path], LocalStore(Path(out)), labels="y*").rows
        return rows, time.process_time() - start, peak_bytes()


def peak_bytes() -> int:
    """Linux's own figure: `getrusage` would count the parent's memory too."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def memory(scratch: Path, size: int) -> None:
    path = scratch / "large.csv"
    write_csv(path, size)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        rows, seconds, peak = pool.submit(read_csv, path).result()
    matrix = rows * FEATURES * 8
    sizes = [round(each / 2**20) for each in (path.stat().st_size, matrix, peak)]
    print_table(
        "A large CSV",
        ["rows", "file, MiB", "float64 matrix, MiB", "peak memory, MiB", "peak / matrix", "CPU, s"],
        [[f"{rows:,}", *sizes, f"{peak / matrix:.2f}", f"{seconds:.0f}"]],
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["speed", "memory"])
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "memory":
            speed(Path(scratch), quick=arguments.quick)
        if arguments.only != "speed":
            memory(Path(scratch), 2**24 if arguments.quick else 2**30)


if __name__ == "__main__":
    main()
