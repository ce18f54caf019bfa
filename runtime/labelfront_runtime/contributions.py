"""Raw scores, each as a base value plus what its row's columns and words add.

A linear model adds weight × feature. Where a sum goes through a curve, as in a kernel, its terms
are scaled by the slope of the chord from the row with no features to this row, so they still add
up exactly.
"""

from typing import Any

import numpy as np
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix, csr, scale_rows
from labelfront_runtime.scorer import Expansions, Scorer, compress
from labelfront_runtime.views.attribution import Addends, Attribution, Sources, cells_at
from labelfront_runtime.views.base import ViewInput, dense
from labelfront_runtime.views.numbers import select
from labelfront_runtime.views.preprocessor import Preprocessor

_SHORT_CHORD = 1e-6  # below this length, the tangent stands for it
_CELLS = 2**20  # the size of a dense array that is made in passing


class RawScores:
    """The raw scores of a block. `matrix` has the features of `block`."""

    def __init__(
        self, preprocessor: Preprocessor, scorer: Scorer, block: ViewInput, matrix: Matrix
    ) -> None:
        self.sources: Sources = preprocessor.sources(block)
        self._preprocessor, self._scorer = preprocessor, scorer
        self._block, self._matrix = block, matrix
        count, width = matrix.shape
        # How many features each row has.
        self.sizes = np.diff(matrix.indptr) if sparse.issparse(matrix) else np.full(count, width)

    def attribute(self, rows: Array, labels: Array) -> Attribution:
        """For each i, the score that the label `labels[i]` gives to the row `rows[i]`."""
        scorer = self._scorer
        opposed = labels == scorer.opposite
        labels = np.where(opposed, 1 - labels, labels)
        cells = _every_cell(self._matrix[rows])
        bases, weights = self._linear(rows, labels, cells)
        for part in scorer.expansions:
            _add_expansions(part, labels, cells, bases, weights)
        addends = Addends(rows, cells.indptr, cells.indices, weights, weights * cells.data)
        parts = self._preprocessor.attribute(self._block, addends, self.sources)
        if scorer.forest:
            steps, roots = scorer.forest.contributions(self._block.linear[rows], labels)
            columns = self.sources.of_feature[steps.indices]
            by_column = csr(steps.data, columns, steps.indptr, self.sources.count)
            parts.append(Attribution(by_column, roots))
        amounts = sum((part.amounts for part in parts), sparse.csr_array(parts[0].amounts.shape))
        bases += sum(part.base for part in parts)
        factors = np.ones(len(rows))
        if scorer.compressed is not None:
            curved = scorer.compressed[labels]
            moves = amounts.sum(axis=1)[curved]
            start, end = compress(bases[curved]), compress(bases[curved] + moves)
            bases[curved], factors[curved] = start, chord(start, end, moves, 1.0)
        signs = np.where(opposed, -1, 1)
        scale_rows(amounts, signs * factors)
        return Attribution(amounts, signs * bases)

    def _linear(self, rows: Array, labels: Array, cells: Matrix) -> tuple[Array, Array]:
        """Each score's bias and each cell's weight: those of the voter that is the row's median,
        or the mean of the middle two."""
        scorer = self._scorer
        if not scorer.ensembles:
            return self._voters(scorer.columns[labels], cells)
        middle = np.tile(scorer.columns[labels, None], 2)
        votes = np.hstack([table.scores(self._matrix) for table in scorer.tables])
        for members, columns in scorer.ensembles:
            chosen, count = np.flatnonzero(np.isin(labels, members)), columns.shape[1]
            voters = columns[np.searchsorted(members, labels[chosen])]
            order = votes[rows[chosen, None], voters].argsort(axis=1, kind="stable")
            middle[chosen] = np.take_along_axis(voters, order[:, [(count - 1) // 2, count // 2]], 1)
        lower, upper = (self._voters(columns, cells) for columns in middle.T)
        return (lower[0] + upper[0]) / 2, (lower[1] + upper[1]) / 2

    def _voters(self, columns: Array, cells: Matrix) -> tuple[Array, Array]:
        """Each score's bias and each cell's weight, given the scores' `Scorer.columns`."""
        scorer, weights, first = self._scorer, np.zeros(cells.nnz), 0
        features, indices = _distinct(cells.indices, cells.shape[1])
        for table in scorer.tables:
            inside = (columns >= first) & (columns < first + len(table.voters))
            voters, ranks = np.unique(columns[inside] - first, return_inverse=True)
            first += len(table.voters)
            if not len(voters):
                continue
            picked, sizes = table.select(features)[:, voters], np.diff(cells.indptr)
            if len(features) * len(voters) <= _CELLS:
                picked = dense(picked)
            entries = slice(None) if inside.all() else inside.repeat(sizes)
            weights[entries] = cells_at(picked, indices[entries], ranks.repeat(sizes[inside]))
        biases = [*(table.bias for table in scorer.tables), scorer.bias[scorer.fixed]]
        return np.concatenate(biases, dtype=np.float64)[columns], weights


def chord(start: Any, end: Any, length: Any, tangent: Any) -> Array:
    short = np.abs(length) < _SHORT_CHORD
    return np.asarray(np.where(short, tangent, (end - start) / np.where(short, 1, length)))


def _add_expansions(
    part: Expansions, labels: Array, cells: Matrix, bases: Array, weights: Array
) -> None:
    """Add each expansion's value with no features, and the weights that carry it to its row's."""
    members = {label: index for index, label in enumerate(part.labels.tolist())}
    for label in members.keys() & set(labels.tolist()):
        coefficients = dense(part.coefficients[:, [members[label]]])[:, 0]
        used, scores = np.flatnonzero(coefficients), np.flatnonzero(labels == label)
        coefficients, vectors = coefficients[used], part.support[part.used[used]].astype(np.float64)
        features = np.unique(cells[scores].indices)
        shared, kernel = select(vectors, features), part.kernel
        step = 1 + _CELLS // max(len(used), len(features), 1)
        for run in np.split(scores, range(step, len(scores), step)):
            taken = select(cells[run], features)
            points = dense(taken).astype(np.float64)
            products = kernel.gamma * (points @ shared.T)
            if kernel.kind == "poly":
                starts = np.full(len(used), kernel.coef0**kernel.degree)
                ends = (products + kernel.coef0) ** kernel.degree
                tangent = kernel.degree * kernel.coef0 ** (kernel.degree - 1)
                slopes = kernel.gamma * coefficients * chord(starts, ends, products, tangent)
                added = slopes @ shared
            else:
                exponents = -kernel.gamma * (vectors * vectors).sum(axis=1)
                moves = 2 * products - kernel.gamma * (points * points).sum(axis=1)[:, None]
                starts, ends = np.exp(exponents), np.exp(np.minimum(exponents + moves, 0))
                slopes = kernel.gamma * coefficients * chord(starts, ends, moves, starts)
                added = 2 * (slopes @ shared) - slopes.sum(axis=1)[:, None] * points
            bases[run] += starts @ coefficients
            owners = np.arange(len(run)).repeat(np.diff(taken.indptr))
            entries = (cells.indptr[run] - taken.indptr[:-1])[owners] + np.arange(taken.nnz)
            weights[entries] += added[owners, taken.indices]


def _every_cell(rows: Matrix) -> Matrix:
    """A dense matrix keeps its zeros, since finding them takes longer than carrying them."""
    if sparse.issparse(rows):
        return rows
    count, width = rows.shape
    indices = np.tile(np.arange(width, dtype=np.int32), count)
    return csr(rows.ravel(), indices, np.arange(count + 1) * width, width)


def _distinct(features: Array, width: int) -> tuple[Array, Array]:
    """`np.unique` with its inverse, which need not sort if the features are many."""
    if 16 * len(features) < width:
        return np.unique(features, return_inverse=True)
    present = np.zeros(width, bool)
    present[features] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[features]
