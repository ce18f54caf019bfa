"""`review.csv`: the rows most worth labelling, without near-duplicates.

A row is worth what it can teach the label that needs it most: the variance p(1 − p) of the label's
value there, over the root of the positives that the label has. Rows that are listed for a label
count toward those, so that no label takes the whole list.

Where rows have a label as a rule, one for which no label is likely holds something that the model
has not learned. That counts for more than a close call, of which it has seen the like.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.reports.label_table import LabelCounts
from labelfront.reports.places import Place, text_starts
from labelfront.reports.predictions import Scored
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.tables import csv_cells, id_names

ROWS = 1000
_PRIOR_POSITIVES = 5
_USUALLY_LABELLED = 0.95  # labels a row, in training
_PUZZLE_POWER = 4  # of one less the row's highest probability
_BATCH = 500  # rows compared at a time
_MERGED = 32  # lists taken at a time
# Near-duplicates lie within this squared distance, as texts with a cosine of 0.8 do. In few
# dimensions that reach would cover most rows, and so it shrinks.
_REACH, _MANY_FEATURES = 0.4, 100
_CSR = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Candidates:
    """Rows, each with the label that it would teach most."""

    rows: Array
    labels: Array
    probabilities: Array
    doubts: Array  # a row's worth, but for how common its label is
    features: Matrix  # of the linear view
    cells: Any  # an Arrow table of ids, categories and texts, after a column that sets its length

    @classmethod
    def of(cls, scored: Scored, chosen: Array, counts: LabelCounts, linear: slice) -> Self:
        """The `chosen` rows among these."""
        ranked, block = scored.ranked, scored.block
        variances = ranked.probabilities * (1 - ranked.probabilities)
        worth = _worth(variances, counts.positives[ranked.labels])
        owners = np.repeat(np.arange(block.rows), np.diff(ranked.starts))
        highest = np.maximum.reduceat(worth, ranked.starts[:-1])
        best = np.flatnonzero(worth == highest[owners])
        best = best[np.searchsorted(owners[best], np.arange(block.rows))]
        doubts = variances[best]
        if len(counts.names) > 1 and counts.per_row >= _USUALLY_LABELLED:
            doubts = doubts * (1 - ranked.probabilities[ranked.starts[:-1]]) ** _PUZZLE_POWER
        columns = {**block.ids, **block.strings}
        cells = pa.table([pa.nulls(block.rows), *columns.values()], names=["", *columns])
        features = scored.features
        features = features if features.shape[1] == linear.stop else features[:, linear]
        rows = np.arange(scored.start, scored.start + block.rows)
        every = cls(rows, ranked.labels[best], ranked.probabilities[best], doubts, features, cells)
        return every if chosen.all() else every.take(np.flatnonzero(chosen))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        features = [part.features for part in parts]
        dense = isinstance(features[0], np.ndarray)
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.doubts for part in parts]),
            np.vstack(features) if dense else sparse.vstack(features, format="csr"),
            pa.concat_tables([part.cells for part in parts]),
        )

    @classmethod
    def merged(cls, parts: Iterable[Self], positives: Array) -> Self:
        """The best of several lists, a few of which are held at a time."""
        held: list[Self] = []
        for part in parts:
            if len(held) == _MERGED:
                held = [cls.joined(held).best(positives)]
            held.append(part)
        return cls.joined(held).best(positives)

    def take(self, indices: Array) -> Self:
        return type(self)(
            self.rows[indices],
            self.labels[indices],
            self.probabilities[indices],
            self.doubts[indices],
            self.features[indices],
            self.cells.take(indices),
        )

    def best(self, positives: Array) -> Self:
        """Up to `ROWS`, worthiest first, none of which is nearly the same as an earlier one."""
        order, kept = self._by_worth(positives), np.zeros(0, np.int64)
        for first in range(0, len(order), _BATCH):
            batch = order[first : first + _BATCH]
            batch = batch[~_near(self.features[batch], self.features[kept]).any(axis=1)]
            near, free = (
                _near(self.features[batch], self.features[batch]),
                np.ones(len(batch), bool),
            )
            for index in np.flatnonzero(np.triu(near, 1).any(axis=1)):
                if free[index]:
                    free[index + 1 :] &= ~near[index, index + 1 :]
            kept = np.concatenate([kept, batch[free]])
            if len(kept) >= ROWS:
                break
        return self.take(kept[:ROWS])

    def _by_worth(self, positives: Array) -> Array:
        order = np.lexsort((self.rows, -self.doubts, self.labels))
        labels = self.labels[order]
        # Copies are equally doubtful, and count as one row.
        distinct = np.cumsum(np.diff(self.doubts[order], prepend=-1) != 0)
        earlier = distinct - distinct[np.searchsorted(labels, labels)]
        worth = _worth(self.doubts[order], positives[labels] + earlier / 2)
        return np.asarray(order[np.argsort(-worth, kind="stable")])

    def write_csv(
        self,
        path: Path,
        names: Sequence[str],
        titles: Mapping[str, str],
        places: Sequence[Place],
        text_columns: Sequence[str],
    ) -> None:
        labels = [names[label] for label in self.labels]
        leading: dict[str, Any] = {"row": self.rows, "label": labels}
        if titles:  # The rows themselves often have a column called `title`.
            leading["label_title"] = [titles.get(label, "") for label in labels]
        leading["probability"] = self.probabilities
        leading["file"] = [place.file for place in places]
        leading["line"] = [place.line for place in places]
        # The rows' own column of this name keeps it, since programs read the whole text from it.
        if "text" not in self.cells.column_names:
            starts = text_starts(self.cells[name] for name in text_columns)
            leading["text"] = starts or [None] * len(labels)
        columns = [*map(pa.array, leading.values()), *self.cells.columns[1:]]
        header = [*leading, *id_names(self.cells.column_names[1:], list(leading))]
        cells = [csv_cells(column).to_pylist() for column in columns]
        lines = [csv_cells(header).to_pylist(), *zip(*cells, strict=True)]
        path.write_bytes("".join(",".join(line) + "\n" for line in lines).encode())

    def to_bytes(self) -> bytes:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.cells.schema) as stream:
            stream.write_table(self.cells)
        arrays = {"rows": self.rows, "labels": self.labels, "probabilities": self.probabilities}
        arrays["doubts"] = self.doubts
        arrays["cells"] = np.frombuffer(sink.getvalue(), np.uint8)
        if isinstance(self.features, np.ndarray):
            arrays["dense"] = np.ascontiguousarray(self.features)
        else:
            arrays |= {name: getattr(self.features, name) for name in _CSR}
            arrays["shape"] = np.array(self.features.shape)
        return pack(None, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = unpack(content)[1]
        features = arrays.get("dense")
        if features is None:
            parts = tuple(arrays[name] for name in _CSR)
            features = sparse.csr_array(parts, shape=tuple(arrays["shape"]))
        cells = pa.ipc.open_stream(arrays["cells"].tobytes()).read_all()
        rows, labels = arrays["rows"], arrays["labels"]
        return cls(rows, labels, arrays["probabilities"], arrays["doubts"], features, cells)


def _worth(doubts: Array, positives: Array) -> Array:
    return np.asarray(doubts / np.sqrt(positives + _PRIOR_POSITIVES))


def _near(rows: Matrix, others: Matrix) -> Array:
    """bool, rows × others."""
    rows, others = rows.astype(np.float64), others.astype(np.float64)
    products = rows @ others.T
    products = products if isinstance(products, np.ndarray) else products.toarray()
    sizes = np.add.outer((rows * rows).sum(axis=1), (others * others).sum(axis=1))
    reach = np.minimum(_REACH, _REACH / 2 * sizes) * min(1, rows.shape[1] / _MANY_FEATURES) ** 2
    return np.asarray(sizes - 2 * products <= reach + 1e-12 * sizes)
