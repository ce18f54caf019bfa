"""Generated data with the shape of Amazon-670K, in the Extreme Classification format.

Groups of related labels lie along a line, and so do the rows. A label holds in rows near its
group, and a commoner label reaches further. A row's words come from its labels, from its stretch of
the line, and from the language at large.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_GROUP_LABELS, _TOPIC_ROWS = 12, 500
_LABEL_WORDS, _GROUP_WORDS, _TOPIC_WORDS = 8, 30, 400  # the vocabulary of each
_WORD_SHARES = {"label": 0.08, "group": 0.12, "topic": 0.2}  # The rest is common language.
_CHUNK_VALUES = 2**20


class Shape(NamedTuple):
    rows: int = 490_000
    features: int = 136_000
    labels: int = 670_000
    values: int = 76  # in a row
    row_labels: float = 5.5
    test_rows: int = 10_000

    def with_labels(self, labels: int) -> "Shape":
        """The rows and the test rows grow in proportion."""
        factor = labels / self.labels
        rows, test_rows = round(factor * self.rows), round(factor * self.test_rows)
        return self._replace(rows=rows, labels=labels, test_rows=max(test_rows, 200))


def write(folder: Path, shape: Shape, seed: int = 0) -> tuple[Path, Path]:
    """The training file and the test file."""
    rng, rows = np.random.default_rng(seed), shape.rows + shape.test_rows
    labels, groups = _labels(shape, rows, rng)
    names, words = rng.permutation(shape.labels), rng.permutation(shape.features)

    def lines(chunk: Any, rng: np.random.Generator) -> bytes:
        tags = labels[chunk]
        counts = _counts(shape, chunk, tags, groups, words, rng)
        tags = sparse.csr_array((tags.data, names[tags.indices], tags.indptr), tags.shape)
        return _lines(tags.sorted_indices(), counts)

    paths = folder / "train.txt", folder / "test.txt"
    for path, part in zip(paths, np.split(rng.permutation(rows), [shape.rows]), strict=True):
        with path.open("wb") as file, ThreadPoolExecutor(2) as pool:
            file.write(f"{len(part)} {shape.features} {shape.labels}\n".encode())
            chunks = np.array_split(part, 1 + len(part) * shape.values // _CHUNK_VALUES)
            file.writelines(pool.map(lines, chunks, rng.spawn(len(chunks))))
    return paths


def _labels(shape: Shape, rows: int, rng: np.random.Generator) -> tuple[Any, Any]:
    """Rows × labels in the order of the line, and each label's group."""
    zipf = (np.arange(shape.labels) + 30.0) ** -0.7
    beyond_one = rows * shape.row_labels * 1.06 - shape.labels  # Some cells will coincide.
    counts = 1 + rng.poisson(rng.permutation(zipf / zipf.sum() * beyond_one))
    groups = np.cumsum(rng.random(shape.labels) < 1 / _GROUP_LABELS)
    sizes = np.bincount(groups, counts)
    centres = (np.cumsum(sizes) - sizes / 2) * rows / sizes.sum()
    cells = np.repeat(np.arange(shape.labels), counts)
    reach = np.where(rng.random(len(cells)) < 0.15, _TOPIC_ROWS / 4, 2 + 0.7 * counts[cells])
    cells = cells[np.argsort((centres[groups[cells]] + rng.normal(0, reach)) % rows)]
    lengths = 1 + rng.multinomial(len(cells) - rows, np.full(rows, 1 / rows))
    places = np.repeat(np.arange(rows), lengths), cells
    return sparse.csr_array((np.ones(len(cells), bool), places), (rows, shape.labels)), groups


def _counts(
    shape: Shape, places: Any, tags: Any, groups: Any, words: Any, rng: np.random.Generator
) -> Any:
    """The word counts of the rows at these places on the line."""
    lengths = 5 + rng.poisson(rng.gamma(2, (1.2 * shape.values - 5) / 2, len(places)))
    rows = np.repeat(np.arange(len(places)), lengths)
    chance = rng.random(len(rows))
    ranks, drawn = np.exp(np.log(shape.features) * chance), rng.random(len(rows), np.float32)
    sizes, ends = (_LABEL_WORDS, _GROUP_WORDS, _TOPIC_WORDS), np.cumsum([0, *_WORD_SHARES.values()])
    for kind, size in enumerate(sizes):
        at = np.flatnonzero((ends[kind] <= drawn) & (drawn < ends[kind + 1]))
        starts, stops = tags.indptr[rows[at]], tags.indptr[rows[at] + 1]
        label = tags.indices[starts + (rng.random(len(at)) * (stops - starts)).astype(int)]
        source = (label, groups[label], places[rows[at]] // _TOPIC_ROWS)[kind].astype(np.int64)
        slots = source * size + np.exp(np.log(size) * chance[at]).astype(np.int64)
        ranks[at] = 100 * np.exp(np.log(shape.features / 100) * _uniform(3 * slots + kind))
    cells = rows, words[ranks.astype(np.int64).clip(max=shape.features) - 1]
    return sparse.csr_array((np.ones(len(rows), np.int32), cells), (len(places), shape.features))


def _uniform(keys: Any) -> Any:
    """A number from 0 to 1 that follows from each key, so that no vocabulary needs storing."""
    mixed = keys.astype(np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed / 2.0**64


def _lines(tags: Any, counts: Any) -> bytes:
    def text(values: Any) -> Any:
        return pa.array(values).cast(pa.string())

    def joined(matrix: Any, cells: Any, separator: str) -> Any:
        return pc.binary_join(pa.ListArray.from_arrays(matrix.indptr, cells), separator)

    cells = pc.binary_join_element_wise(text(counts.indices), text(counts.data), ":")
    lines = pc.binary_join_element_wise(
        joined(tags, text(tags.indices), ","), joined(counts, cells, " "), " "
    )
    return "\n".join([*lines.to_pylist(), ""]).encode()


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path)
    options.add_argument("--labels", type=int, default=Shape().labels)
    given = options.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    write(given.folder, Shape().with_labels(given.labels))


if __name__ == "__main__":
    main()
