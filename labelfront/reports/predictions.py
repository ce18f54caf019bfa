"""Rows that the model file scores: their counts for the metrics, and their part of a table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.cancel import checkpoint
from labelfront.dataset.hashing import hash_strings
from labelfront.dataset.stored import StoredDataset
from labelfront.reports import ranking
from labelfront.reports.duplicates import are_duplicates
from labelfront.reports.evaluation import Evaluation, buckets_of, depth_for
from labelfront.reports.label_table import LabelCounts
from labelfront.splits.spec import SplitSpec
from labelfront_runtime import Model
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.decisions import Decided, DecidedListed, Outcome, Ranked
from labelfront_runtime.label_search import LabelSearch
from labelfront_runtime.schema import Schema
from labelfront_runtime.tables import Predictions, above_zero

RUN_SCORES, RUN_ROWS = 2**19, 1024  # at a time, where all scores are kept and where they are not
SEARCHED_SCORES = 2**26  # rows × labels, which take about a quarter of a second


@dataclass(frozen=True)
class PredictionColumns:
    """What a table of predictions holds beside ids and `labels`."""

    full: bool  # every score, or else each row's best labels and its true ones
    probabilities: bool = False  # beside every score
    top_k: int | None = None  # `labels` has the most probable ones, and not those predicted


@dataclass(frozen=True)
class Scored:
    """Consecutive rows."""

    start: int  # the first one's number
    block: RawBlock
    features: Matrix
    unlabelled: Array  # bool per row: whether any label's value is unknown
    ranked: Ranked  # each row's best labels and its predicted ones
    evaluation: Evaluation
    predictions: Predictions
    listed: Matrix = None  # the raw scores that the scorer's `floors` ask for


class BlockScorer:
    """`group` names the column that relates rows, and `training` has the training rows' hashes.

    With a raw score for each label as `floors`, the scores above those and the ranked ones are
    `listed`. They stand in for the model under any thresholds that are no lower than the floors.
    """

    def __init__(
        self,
        model: Model,
        dataset: StoredDataset,
        layout: PredictionColumns,
        labels: LabelCounts,
        group: str | None,
        training: Array,
        floors: Array | None = None,
    ) -> None:
        self._floors = floors
        self._model, self._dataset, self._layout = model, dataset, layout
        self._weights, self._unseen_weight = labels.weights, labels.unseen_weight
        self._group, self._training = group, training
        self._names, self._search = model.names, None if layout.full else model.search
        if self._search and floors is not None:
            self._search = LabelSearch(model.scorer, model.decisions, floors)
        self._starts = np.cumsum([0, *dataset.info.block_rows])

    def score(
        self, index: int, vectors: Mapping[str, Array] | None = None, listed: Matrix = None
    ) -> Iterator[Scored]:
        """A block, in runs of rows that take little memory.

        `vectors` spare its encoding, and scores that were `listed` before spare the model.
        """
        block, transform = (
            self._dataset.block(index, labels=False),
            self._model.preprocessor.transform,
        )
        features = transform(block, vectors=vectors) if listed is None else listed
        duplicates = are_duplicates(self._dataset.block_hashes(index), self._training)
        by_row = features, *self._truth(index, block.rows), duplicates
        step = max(1, RUN_SCORES // len(self._names)) if self._layout.full else RUN_ROWS
        for first in range(0, block.rows, step):
            rows = slice(first, min(first + step, block.rows))
            start, part = int(self._starts[index]) + first, block.slice(rows.start, rows.stop)
            cut = by_row if part is block else tuple(each[rows] for each in by_row)
            yield self._score(start, part, listed is not None, *cut)

    def _score(
        self,
        start: int,
        block: RawBlock,
        is_listed: bool,
        features: Matrix,
        truth: Any,
        unknown: Array,
        unseen: Array,
        duplicates: Array,
    ) -> Scored:
        model, layout = self._model, self._layout
        depth = max(depth_for(truth), 0 if layout.full else ranking.BEST_LABELS)
        parts, top, scores, chances, listed, first = [], [], [], [], [], 0
        for decided in self._decided(block, is_listed, features, truth, depth):
            checkpoint()
            rows = slice(first, first := first + decided.raw.shape[0])
            parts.append(decided.ranked(depth, None if layout.full else truth[rows] > 0))
            top += [decided.best(layout.top_k)] if layout.top_k else []
            if layout.full:
                assert isinstance(decided, Decided)
                scores.append(decided.scores)
                chances += [decided.probabilities] if layout.probabilities else []
            if self._floors is not None:
                listed.append(_listed(decided, self._floors, parts[-1]))
        ranked = Ranked.joined(parts)
        if layout.full:
            every, lists = np.vstack(scores), {}
            labels = above_zero(every, self._names)
        else:
            shown = truth if self._dataset.has_labels else None
            every, lists = None, ranking.columns(ranked, shown, self._names, unknown)
            labels = lists.pop("labels")
        labels = model.named(Ranked.joined(top)) if top else labels
        table = Predictions(
            block.ids, labels, every, np.vstack(chances) if chances else None, lists
        )

        groups = (block.strings | block.ids).get(self._group or "")
        buckets = np.where(unknown, -1, buckets_of(_units(start, block.rows, groups)))
        counts = Evaluation.of(
            truth,
            ranked,
            self._weights,
            buckets,
            grouped=groups is not None,
            unseen=(unseen, self._unseen_weight),
            duplicates=duplicates,
        )
        unlabelled = unknown | ((truth < 0).sum(axis=1) > 0)
        kept = sparse.vstack(listed) if listed else None
        return Scored(start, block, features, unlabelled, ranked, counts, table, kept)

    def _decided(
        self, block: RawBlock, is_listed: bool, features: Matrix, truth: Any, depth: int
    ) -> Iterator[Outcome]:
        """The outcome of a few rows at a time, so that a cancelled task stops soon."""
        if is_listed:
            yield DecidedListed(self._model.decisions, features)
        elif self._search:
            depth = max(depth, self._layout.top_k or 0)
            step = max(1, SEARCHED_SCORES // len(self._names))
            for first in range(0, block.rows, step):
                rows = slice(first, first + step)
                yield self._search.decide(features[rows], depth, truth[rows] > 0)
        else:
            yield from (decided for _, decided in self._model.decided_from(block, features))

    def _truth(self, index: int, rows: int) -> tuple[Any, Array, Array]:
        """Of the model's labels, the rows in which none is known, and `RawBlock.unseen`."""
        model, unseen = self._model, np.zeros(rows, np.int32)
        if not self._dataset.has_labels:
            nothing = sparse.csr_array((rows, len(self._names)), dtype=np.int8)
            return nothing, np.ones(rows, bool), unseen
        # A job that trained only some of its dataset's labels is measured on those alone.
        if len(model.labels) == len(model.schema.labels):
            unseen = self._dataset.unseen_labels(index)
        truth, unknown = self._dataset.known_labels(index)
        truth = ranking.closed(sparse.csr_array(truth[:, self._columns]), model.decisions)
        return truth, unknown, unseen

    @cached_property
    def _columns(self) -> Array:
        if self._dataset.info.labels == self._model.labels:
            return np.arange(len(self._names))
        indices = {name: index for index, name in enumerate(self._dataset.info.labels)}
        return np.array([indices[name] for name in self._model.labels])


def _listed(decided: Outcome, floors: Array, ranked: Ranked) -> Matrix:
    if isinstance(decided, DecidedListed):
        return decided.raw
    raw = decided.raw
    rows = np.repeat(np.arange(len(raw)), np.diff(ranked.starts))
    cells = np.union1d(np.flatnonzero(raw > floors), rows * raw.shape[1] + ranked.labels)
    return sparse.csr_array((raw.take(cells), np.divmod(cells, raw.shape[1])), shape=raw.shape)


def group_column(schema: Schema, split: SplitSpec | None) -> str | None:
    """The column that relates a job's rows: the split's, or a key that repeats in training."""
    return split.group if split and split.group else schema.group_column


def _units(start: int, rows: int, groups: Any) -> Array:
    """A number for each row's group. A row without one is a group of its own."""
    numbers = np.arange(start, start + rows, dtype=np.uint64)
    if groups is None:
        return numbers
    return np.where(groups.is_null().to_numpy(zero_copy_only=False), numbers, hash_strings(groups))
