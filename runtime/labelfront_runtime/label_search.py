"""Each row's best labels among very many, without the scores of the others.

A label's score and probability follow from its sum of weight × feature, and rise with it. So a
threshold, or a level of log odds, is a floor on that sum, and only the few labels that reach their
floor are scored and ranked. Nothing is approximated: a row with too few labels at one level is
searched again at the next.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from labelfront_runtime.arrays import LARGEST_SCORE, Array, Matrix, csr
from labelfront_runtime.decisions import DecidedListed, Decisions, log_odds
from labelfront_runtime.scorer import Scorer, compress, expand
from labelfront_runtime.weights import SparseTable

MANY_LABELS = 2**14  # Fewer are scored about as soon as they are searched.
_LEVELS = (-5.5, -7.0, -9.0, -11.0, -14.0, -np.inf)  # of log odds
_FEW = 5  # Most rows have so many labels at the first level, and the others start at the second.
_SLACK = 2**-14  # far more than the relative error of a score in single precision
_TABLE_SUMS, _ALL_SUMS = 2**19, 2**22  # rows × labels at a time
_SURE = 500  # a bound on log odds, so that a row's number and one of them make one sort key


class LabelSearch:
    """It lists all raw scores above `floors`, which are the thresholds unless they are given."""

    def __init__(self, scorer: Scorer, decisions: Decisions, floors: Array | None = None) -> None:
        self._scorer, self._decisions = scorer, decisions
        self._floors = decisions.thresholds if floors is None else floors
        self._sum_floors: dict[float, list[Array]] = {}
        sizes = [*(len(table.voters) for table in scorer.tables), len(scorer.fixed)]
        # The columns of each table, and then those of the labels that have only a bias.
        self._sizes, self._firsts = np.array(sizes), np.cumsum([0, *sizes[:-1]])
        self._step = max(1, min(_TABLE_SUMS // max(sizes), _ALL_SUMS // sum(sizes)))

    @staticmethod
    def suits(scorer: Scorer, decisions: Decisions) -> bool:
        """Whether the labels are many, and each is decided by one sum of its own."""
        joint = scorer.ensembles or scorer.expansions or scorer.opposite is not None
        return len(scorer.voters) >= MANY_LABELS and decisions.independent and not joint

    def decide(self, rows: Matrix, depth: int, also: Matrix = None) -> DecidedListed:
        """It lists each row's `depth` best labels, and any that the CSR matrix `also` has."""
        count, width, found = rows.shape[0], len(self._floors), []
        for first in range(0, count, self._step):
            run = slice(first, first + self._step)
            part, wanted = (
                rows if count <= self._step else rows[run],
                also if also is None else also[run],
            )
            for owners, labels, raw in self._search(part, min(depth, width), wanted):
                found.append(((first + owners) * width + labels, raw))
        cells, raw = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(cells)
        owners, labels = np.divmod(cells[order], width)
        starts = np.searchsorted(owners, np.arange(count + 1))
        return DecidedListed(self._decisions, csr(raw[order], labels, starts, width))

    def _search(
        self, rows: Matrix, depth: int, also: Matrix
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Rows, labels and raw scores, of the rows that one level after another settles."""
        scorer, rule, waiting = self._scorer, self._decisions, np.arange(rows.shape[0])
        tables = [table.sums(rows) for table in scorer.tables]
        tables.append(scorer.fixed_bias[None].repeat(len(waiting), 0))
        for level in _LEVELS[depth > _FEW :] if depth else (np.inf,):
            owners, columns, sums = self._candidates(tables, level, also)
            labels, raw = self._labels[columns], self._scores(rows, waiting[owners], columns, sums)
            kept, short = raw > self._floors[labels], np.zeros(len(waiting), bool)
            if also is not None and len(kept):
                kept |= also[owners, labels] != 0
            if depth:
                odds = log_odds(raw, rule.slopes[labels], rule.intercepts[labels])
                odds[rule.is_banned[labels]] = -np.inf
                counts = np.bincount(owners[odds >= level], minlength=len(waiting))
                short = (counts < depth) & (level > -np.inf)
                kept = (kept | _leading(owners, odds, depth)) & ~short[owners]
            yield waiting[owners[kept]], labels[kept], raw[kept]
            if not short.any():
                return
            if not short.all():
                waiting, tables = waiting[short], [each[short] for each in tables]
                also = None if also is None else also[short]

    def _candidates(
        self, tables: list[Array], level: float, also: Matrix
    ) -> tuple[Array, Array, Array]:
        """Each row and column whose sum reaches its floor or which `also` has, and that sum."""
        parts = []
        if also is not None:
            also_rows, also_labels = also.nonzero()
            also_columns = self._scorer.columns[also_labels]
        for sums, first, floors in zip(tables, self._firsts, self._floors_at(level), strict=True):
            reached = sums >= floors
            if also is not None:
                inside = (also_columns >= first) & (also_columns < first + len(floors))
                reached[also_rows[inside], also_columns[inside] - first] = True
            cells = reached.ravel().nonzero()[0]
            parts.append((cells, sums.take(cells)))
        cells, sums = map(np.concatenate, zip(*parts, strict=True))
        found = [len(part[0]) for part in parts]
        owners, voters = np.divmod(cells, self._sizes.repeat(found))
        return owners, self._firsts.repeat(found) + voters, sums

    def _scores(self, rows: Matrix, owners: Array, columns: Array, sums: Array) -> Array:
        """The raw scores that these sums give, rounded step by step as `Scorer.scores` does."""
        scorer, labels, (steps, bias) = self._scorer, self._labels[columns], self._scaling
        total = sums.astype(np.float32) * steps[columns] + bias[columns]
        if forest := scorer.forest:
            is_scaled = (steps[columns] != 1) | (bias[columns] != 0)
            total = np.where(is_scaled, total, sums).astype(np.float64)
            grown = np.isin(labels, forest.labels)
            indices = np.searchsorted(forest.labels, labels[grown])
            total[grown] += forest.scores(rows)[owners[grown], indices]
        raw = np.asarray(total.clip(-LARGEST_SCORE, LARGEST_SCORE), np.float32)
        if scorer.compressed is None:
            return raw
        return np.where(scorer.compressed[labels], compress(raw), raw)

    def _floors_at(self, level: float) -> list[Array]:
        """By table, the sums below which a label reaches neither its own floor nor the level."""
        if level not in self._sum_floors:
            steps, bias = self._scaling
            least = self._least_scores(level)[self._labels] - bias - _SLACK * np.abs(bias)
            floors = (least / steps).clip(max=LARGEST_SCORE)
            floors[floors < -LARGEST_SCORE] = -np.inf
            self._sum_floors[level] = np.split(floors.astype(np.float32), self._firsts[1:])
        return self._sum_floors[level]

    def _least_scores(self, level: float) -> Array:
        """The same by label, as scores before they are compressed."""
        scorer, rule = self._scorer, self._decisions
        least = self._floors.astype(np.float64)
        if level < np.inf:
            always = (rule.slopes < 0) | (rule.intercepts >= level)
            needed = np.where(always, -np.inf, np.inf)
            np.divide(level - rule.intercepts, rule.slopes, needed, where=rule.slopes > 0)
            least = np.minimum(least, needed)
        least = least.clip(-LARGEST_SCORE, LARGEST_SCORE)
        least -= _SLACK * (1 + np.abs(least))
        if scorer.compressed is not None:
            least = np.where(scorer.compressed, expand(least), least)
        if scorer.forest:
            least[scorer.forest.labels] = -np.inf
        least[rule.is_banned] = np.inf
        return np.asarray(least)

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        """Each column's step and bias. Only a sparse table's sums still need them."""
        steps, bias = (np.full(len(self._labels), value, np.float32) for value in (1, 0))
        for table, first in zip(self._scorer.tables, self._firsts, strict=False):
            if isinstance(table, SparseTable):
                columns = slice(first, first + len(table.voters))
                steps[columns], bias[columns] = table.steps, table.bias
        return steps, bias

    @cached_property
    def _labels(self) -> Array:
        """The label of each of the scorer's columns."""
        labels = np.empty_like(self._scorer.columns)
        labels[self._scorer.columns] = np.arange(len(labels))
        return labels


def _leading(owners: Array, odds: Array, depth: int) -> Array:
    """A mask of each row's `depth` highest log odds, and of any that tie with the last."""
    keys = owners * (4.0 * _SURE) - odds.clip(-_SURE, _SURE)
    counts = np.bincount(owners)
    lasts = np.cumsum(counts) - np.maximum(counts - depth, 0) - 1
    return np.asarray(keys <= np.sort(keys)[lasts][owners])
