"""False alarms of the drift report on real rows, and how often it finds a planted change.

Each set's training file is halved at random. One half trains the features, and samples of the
other are the new rows, so every alarm is false. Then a fifth of one column's cells are emptied.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from benchmarks.common import data_folder, mulan_files, parser, print_table
from labelfront.dataset.store import MemoryStore
from labelfront.dataset.stored import StoredDataset, write_blocks, write_info
from labelfront.learners.choose import make_learner
from labelfront.reports.drift import drift_columns
from labelfront.reports.profile import Profile
from labelfront.spec import JobSpec
from labelfront.stages.local import in_memory
from labelfront.stages.read import ingest
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, cut_blocks

TABLES = ("ai4i", "bank-marketing", "myocardial", "telco-churn", "water-quality")
TEXTS = ("cooking", "nlupp-banking", "semeval2018-ec-en")
MULAN = ("emotions", "enron")


def datasets() -> Iterator[tuple[str, StoredDataset]]:
    for name in (*TABLES, *TEXTS, *MULAN):
        folder = MemoryStore()
        if name in MULAN:
            ingest([mulan_files(name).train], folder, label_file=mulan_files(name).labels)
        elif name in TEXTS:
            ingest([data_folder() / "text" / name / "train.csv"], folder, labels="labels")
        else:
            home = data_folder() / "tables" / name
            labels = ",".join((home / "labels.txt").read_text().splitlines())
            ingest([home / "train.csv"], folder, labels=labels)
        yield name, StoredDataset(folder)


def taken(blocks: list[RawBlock], rows: Array) -> RawBlock:
    def column(name: str) -> Any:
        return pa.concat_arrays([block.strings[name] for block in blocks]).take(rows)

    numbers = sparse.vstack([sparse.csr_array(block.numbers) for block in blocks], format="csr")
    labels = sparse.vstack([block.labels for block in blocks], format="csr")
    return RawBlock(numbers[rows], {n: column(n) for n in blocks[0].strings}, {}, labels[rows])


def emptied(block: RawBlock, index: int | None, name: str) -> RawBlock:
    gone = np.arange(block.rows) % 5 == 0
    if index is None:
        return replace(
            block, strings=block.strings | {name: pc.if_else(gone, None, block.strings[name])}
        )
    numbers = block.numbers.toarray()
    numbers[gone, index] = np.nan
    return replace(block, numbers=numbers)


def measure(dataset: StoredDataset, seed: int, draws: int) -> Array:
    """Reports on unchanged rows, those with an alarm, planted changes, and those found."""
    rng, blocks, schema = np.random.default_rng(seed), list(dataset.blocks), dataset.info.reading
    kept, others = np.array_split(rng.permutation(dataset.info.rows), 2)
    folder = MemoryStore()
    write_info(write_blocks(cut_blocks([taken(blocks, kept)]), schema, folder), folder)
    half, spec = StoredDataset(folder), JobSpec(dataset="ds", params={"views": ["linear"]})
    preprocessor = in_memory(half, make_learner(spec.params, half.info))[0].preprocessor
    training = Profile.merged(Profile.of(preprocessor, block) for block in half.blocks)

    def report(rows: RawBlock) -> dict[str, bool]:
        new = Profile.merged(
            Profile.of(preprocessor, block, new=True) for block in cut_blocks([rows])
        )
        return {c["name"]: c["drifted"] for c in drift_columns(preprocessor, training, new)}

    samples = [others, *(rng.permutation(others)[:size] for size in (20, 200) * draws)]
    reports = [report(taken(blocks, rows)) for rows in samples]
    name = str(rng.choice(list(reports[0])))
    found = report(emptied(taken(blocks, others), schema.number_index(name), name))[name]
    return np.array([len(reports), sum(any(each.values()) for each in reports), 1, found])


def main() -> None:
    halvings, draws = (1, 1) if parser(__doc__).parse_args().quick else (8, 3)
    rows = []
    for name, dataset in datasets():
        counts = sum(measure(dataset, seed, draws) for seed in range(halvings))
        rows.append([name, dataset.info.rows // 2, dataset.info.features, *counts])
    header = ["Set", "Rows", "Columns", "Reports", "With a false alarm", "Planted", "Found"]
    print_table("Drift", header, rows)


if __name__ == "__main__":
    main()
