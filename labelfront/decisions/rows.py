"""Held-out scores, which are stored by label and judged by row. Tiles turn them around."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.columns import Ragged, ResultColumns
from labelfront_runtime.arrays import Array, Matrix, csc
from labelfront_runtime.decisions import Decisions, Ranked
from labelfront_runtime.keys import KeyOffsets

CHUNK_SCORES = 2**20  # rows × labels that are decided at a time


class Tiles:
    """The truths and held-out scores of a run of labels. `held_out` is a mask over the rows.

    The scores are kept as a `dense` matrix, or as a list of entries where few are listed.
    """

    def __init__(self, held_out: Array, *, dense: bool) -> None:
        self._held_out, self._dense = held_out, dense
        self._rows: dict[str, list[Ragged]] = {"positives": [], "missing": []}
        self._scores: list[Array] = []

    def add(self, results: ResultColumns) -> None:
        self._rows["positives"].append(results.positives)
        self._rows["missing"].append(results.missing)
        if not self._dense:
            self._rows.setdefault("listed", []).append(results.listed)
            self._scores.append(results.scores.values)
            return
        for label, unlisted in enumerate(results.unlisted):
            column = np.full(len(self._held_out), np.nan, np.float32)
            if unlisted:
                column[self._held_out] = -np.inf
            column[results.listed.at(label)] = results.scores.at(label)
            self._scores.append(column)

    def cut(self, selections: Iterable[Array]) -> Iterator[bytes]:
        """A stored tile of these labels' scores for each selection of ascending rows."""
        matrices = {name: self._by_row(name) for name in self._rows}
        labels = matrices["positives"].shape[1]
        for rows in selections:
            arrays, kind = {}, np.min_scalar_type(max(len(rows), labels) - 1)
            if self._dense:
                arrays["dense"] = np.array([column[rows] for column in self._scores])
            for name, matrix in matrices.items():
                cells = matrix[rows].tocoo()
                arrays[name] = np.array(cells.coords).astype(kind)
                if name == "listed":
                    arrays["scores"] = cells.data
            yield pack(labels, arrays)

    def _by_row(self, name: str) -> Matrix:
        rows = np.concatenate([part.values for part in self._rows[name]])
        starts = np.concatenate([[0], *(part.lengths for part in self._rows[name])]).cumsum()
        values = np.concatenate(self._scores) if name == "listed" else np.ones(len(rows), bool)
        return csc(values, rows, starts, len(self._held_out)).tocsr()


@dataclass(frozen=True)
class HeldOutRows:
    """Some training rows, with the raw scores of all labels."""

    rows: Array  # their numbers
    truth: Any  # int8 CSR: 1, or -1 for a missing value
    # Dense, with NaN for no score and −∞ for one that is not listed; or CSR, of those that are.
    raw: Matrix
    scored: Array  # bool per row
    unlabelled: Array  # bool per row: all of its values are missing, whatever `truth` has
    floors: Array | None = None  # each label's bias, near which the scores lie that it leaves out
    keyed: KeyOffsets | None = None  # where the rows are judged as rows of known keys

    @classmethod
    def of(
        cls,
        rows: Array,
        tiles: Iterable[bytes],
        held_out: Array,
        unlabelled: Array,
        floors: Array,
        constant: Array,
    ) -> Self:
        """Join the tiles of these rows, one for each run of labels.

        `held_out` and `unlabelled` are masks over `rows`. `constant` has the indices of labels.
        """
        widths, parts = zip(*map(unpack, tiles), strict=True)
        firsts = np.cumsum([0, *widths], dtype=np.int32)
        shape = len(rows), int(firsts[-1])

        def joined(name: str) -> Array:
            return np.concatenate([part.pop(name) for part in parts])

        def cells(name: str) -> Array:
            shifts = np.c_[np.zeros(len(parts), np.int32), firsts[:-1]][..., None]
            return np.hstack([part[name] + by for part, by in zip(parts, shifts, strict=True)])

        def marks(name: str) -> Any:
            marked = cells(name)
            return sparse.csr_array((np.ones(marked.shape[1], np.int8), tuple(marked)), shape=shape)

        truth = marks("positives") - marks("missing")
        # A constant predictor is judged on the same rows as the other labels.
        if "dense" in parts[0]:
            by_label = joined("dense")
            scored = ~np.isnan(np.fmax.reduce(by_label, axis=0)) & ~unlabelled
            by_label[constant] = floors[constant, None]
            by_label[:, ~scored] = np.nan
            return cls(rows, truth, by_label.T, scored, unlabelled, floors)
        scored = held_out & ~unlabelled
        always = np.array(np.meshgrid(np.flatnonzero(scored), constant[floors[constant] > 0]))
        always = always.reshape(2, -1)
        values = np.concatenate([joined("scores"), floors[always[1]]])
        raw = sparse.csr_array((values, tuple(np.hstack([cells("listed"), always]))), shape=shape)
        return cls(rows, truth, raw, scored, unlabelled, floors)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.raw, np.ndarray)

    def take(self, chosen: Array | slice) -> Self:
        by_row = ("rows", "truth", "raw", "scored", "unlabelled")
        taken = {name: getattr(self, name)[chosen] for name in by_row}
        return replace(self, **taken, keyed=self.keyed and self.keyed.take(chosen))

    def chunks(self, cells: int | None = None) -> Iterator[Self]:
        """The same rows, in runs of about this many scores."""
        count = len(self.rows)
        step = max(1, (cells or CHUNK_SCORES) * count // max(self.raw.size, 1))
        return (self.take(slice(start, start + step)) for start in range(0, count, step))

    def judged_truth(self) -> Any:
        """`truth`, where a label without a score counts as missing."""
        if not self.is_dense or not (absent := np.isnan(self.raw)).any():
            return self.truth
        return sparse.csr_array(np.where(absent, np.int8(-1), self.truth.toarray()))

    def ranked(self, decisions: Decisions, depth: int, also: Matrix = None) -> Ranked:
        """At least each row's `depth` best labels, its predicted ones and those that `also` has.

        A label that does not list the row is never among them.
        """
        if not len(self.rows):
            return Ranked.empty()
        if self.is_dense:
            return decisions.decide(np.ascontiguousarray(self.raw), self.keyed).ranked(depth, also)
        return decisions.decide_listed(self.raw, self._rest(decisions))

    def decided(self, decisions: Decisions) -> tuple[Array, Array]:
        """The final scores and probabilities, as rows × labels. Both are NaN for no score."""
        raw, rest = self.raw, None
        if not self.is_dense:
            raw, rest = np.full(raw.shape, -np.inf, np.float32), self._rest(decisions)
            raw[self.owners, self.raw.indices] = self.raw.data
        decided, absent = decisions.decide(np.ascontiguousarray(raw), rest=rest), np.isnan(raw)
        return np.where(absent, raw, decided.scores), np.where(absent, raw, decided.probabilities)

    @property
    def owners(self) -> Array:
        """The row of each listed score."""
        return np.repeat(np.arange(len(self.rows)), np.diff(self.raw.indptr))

    def logits(self, decisions: Decisions) -> tuple[Array, Array]:
        """The log odds of the listed scores, and of each label's floor."""
        slopes, intercepts, labels = decisions.slopes, decisions.intercepts, self.raw.indices
        return slopes[labels] * self.raw.data + intercepts[
            labels
        ], slopes * self.floors + intercepts

    def probability_sums(self, logits: Array, floors: Array) -> tuple[Array, Array]:
        """Each row's probabilities, added up over the labels that list it and over the others."""
        owners, count, low = self.owners, len(self.rows), expit(floors)
        others = low.sum() - np.bincount(owners, low[self.raw.indices], count)
        return np.bincount(owners, expit(logits), count), others.clip(min=np.finfo(float).tiny)

    def _rest(self, decisions: Decisions) -> Array | None:
        """Classes whose probabilities sum to 1 leave some of it to those that list no score."""
        if not (decisions.exclusive and decisions.complete):
            return None
        return self.probability_sums(*self.logits(decisions))[1]
