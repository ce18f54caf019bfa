"""Held-out scores, which are stored by label and judged by row. Tiles turn them around."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.result import LabelResult
from labelfront_runtime.arrays import Array, Matrix

CHUNK_SCORES = 2**20  # rows × labels that are decided at a time


class Columns:
    """The truths and held-out scores of a run of labels."""

    def __init__(self) -> None:
        self._positives: list[Array] = []
        self._missing: list[Array] = []
        self._listed: list[Array] = []
        self._scores: list[Array] = []
        self._dense: dict[int, Array] = {}
        self._constants: list[float] = []
        self._floors: list[float] = []

    def add(self, result: LabelResult) -> None:
        label, fit = result.label, result.fit
        if not (label.constant or fit.shortlist):
            self._dense[len(self._constants)] = fit.heldout
        self._constants.append(fit.predictor.bias[0] if label.constant else np.nan)
        self._floors.append(fit.predictor.bias[0])
        self._positives.append(label.positives)
        self._missing.append(label.missing)
        self._listed.append(fit.shortlist.rows if fit.shortlist else label.positives[:0])
        if fit.shortlist:
            self._scores.append(fit.shortlist.scores)

    def tiles(self, choices: Iterable[Array]) -> Iterator[bytes]:
        """For each choice of ascending rows, the labels' part in those."""
        lists = {"positives": self._positives, "missing": self._missing, "listed": self._listed}
        entries = {name: _entries(each) for name, each in lists.items()}
        scores = np.concatenate([np.zeros(0, np.float32), *self._scores], dtype=np.float32)
        for rows in choices:
            arrays = {
                "constants": np.array(self._constants, np.float32),
                "floors": np.array(self._floors, np.float32),
                "dense.labels": np.array(list(self._dense), np.int32),
                "dense": np.array([each[rows] for each in self._dense.values()], np.float32),
            }
            for name, (own, labels) in entries.items():
                places = np.searchsorted(rows, own).clip(max=len(rows) - 1)
                kept = rows[places] == own
                arrays[name] = np.array([places[kept], labels[kept]], np.int32)
                if name == "listed":
                    arrays["scores"] = scores[kept]
            yield pack(None, arrays)


def _entries(by_label: Sequence[Array]) -> tuple[Array, Array]:
    labels = np.repeat(np.arange(len(by_label)), [len(rows) for rows in by_label])
    return np.concatenate(by_label), labels


@dataclass(frozen=True)
class HeldOut:
    """Some training rows, with all labels."""

    rows: Array  # their numbers
    truth: Any  # int8 CSR: 1, or -1 for a missing value
    raw: Matrix  # scores with NaN for none; of shortlists, CSR with a no for what is not listed
    scored: Array  # bool per row
    unlabelled: Array  # bool per row: all of its values are missing, whatever `truth` has
    # Per label: its bias, near which a shortlist's model scores most rows.
    floors: Array | None = None

    @classmethod
    def of(
        cls, rows: Array, tiles: Iterable[bytes], listed: Array | None, unlabelled: Array
    ) -> Self:
        """From a tile of each run of labels. Shortlists, if any, are of the `listed` rows."""
        parts = [unpack(tile)[1] for tile in tiles]
        firsts = np.cumsum([0, *(len(part["constants"]) for part in parts)])
        shape = len(rows), int(firsts[-1])

        def places(name: str) -> Array:
            shifted = (p[name] + np.array([[0], [f]]) for p, f in zip(parts, firsts, strict=False))
            return np.hstack(list(shifted))

        def marks(name: str) -> Any:
            own = places(name)
            return sparse.csr_array((np.ones(own.shape[1], np.int8), tuple(own)), shape=shape)

        truth = marks("positives") - marks("missing")
        constants, floors = (np.concatenate([p[n] for p in parts]) for n in ("constants", "floors"))
        dense = [
            (first + part["dense.labels"], part.pop("dense").reshape(-1, len(rows)))
            for part, first in zip(parts, firsts, strict=False)
        ]
        # A constant predictor is judged on the same rows as the other labels.
        if listed is None:
            by_label = np.full(shape[::-1], np.nan, np.float32)
            for labels, scores in dense:
                by_label[labels] = scores
            scored = ~np.isnan(np.fmax.reduce(by_label, axis=0))
            for label in np.flatnonzero(~np.isnan(constants)):
                by_label[label, scored] = constants[label]
            return cls(rows, truth, by_label.T, scored, unlabelled, floors)
        listed = listed & ~unlabelled
        always = np.flatnonzero(constants > 0)
        dense.append((always, constants[always, None].repeat(len(rows), axis=1)))
        cells, values = [places("listed")], [part["scores"] for part in parts]
        for labels, scores in dense:
            place, row = np.nonzero(np.isfinite(scores) & listed)
            cells.append(np.array([row, labels[place]]))
            values.append(scores[place, row])
        raw = sparse.csr_array((np.concatenate(values), tuple(np.hstack(cells))), shape=shape)
        return cls(rows, truth, raw, listed, unlabelled, floors)

    def take(self, chosen: Array | slice) -> Self:
        by_row = ("rows", "truth", "raw", "scored", "unlabelled")
        return replace(self, **{name: getattr(self, name)[chosen] for name in by_row})

    def chunks(self, cells: int | None = None) -> Iterator[Self]:
        """The same rows, in runs of about this many scores."""
        count = len(self.rows)
        step = max(1, (cells or CHUNK_SCORES) * count // max(self.raw.size, 1))
        return (self.take(slice(start, start + step)) for start in range(0, count, step))

    def dense(self) -> Array:
        """`raw` as an array, with −∞ for what a shortlist leaves out."""
        if isinstance(self.raw, np.ndarray):
            return self.raw
        raw = np.full(self.raw.shape, -np.inf, np.float32)
        listed = self.raw.tocoo()
        raw[listed.row, listed.col] = listed.data
        raw[~self.scored] = np.nan
        return raw

    def judged_truth(self) -> Any:
        """`truth`, where a label without a score counts as missing."""
        if not isinstance(self.raw, np.ndarray) or not (absent := np.isnan(self.raw)).any():
            return self.truth
        return sparse.csr_array(np.where(absent, np.int8(-1), self.truth.toarray()))
