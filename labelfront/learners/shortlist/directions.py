"""A rare label's directions. Each scores a row about -1 where it sees nothing, and 1 at best."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from labelfront.compiled import compiled
from labelfront.learners.base import TrainingData
from labelfront.learners.guided.batches import count_values
from labelfront.learners.shortlist.corpus import Corpus
from labelfront.learners.shortlist.search import Scratch, add_held_scores, highest_held
from labelfront.learners.shortlist.solver import SparseWeights, parts_of, rounds_for, solve
from labelfront.views.registry import view as view_named
from labelfront_runtime.arrays import Array

# A linear model of a view, or the positives' mean in a dense one. The label's name in all of the
# text, in its beginning, and in both, each by how often it was right there in the training rows.
LINEAR, CENTROID, NAME, NAME_FIRST, NAME_TRUSTED = range(5)
FLOOR = -0.95  # No row with a lower score is listed.
_NAME_SHARE = 0.15  # of a learned direction's say in which rows are listed
_PRIOR_HITS, _PRIOR_MATCHES = 0.3, 1.0


class Plan(NamedTuple):
    """The directions that every rare label of a job gets."""

    kinds: Array
    direction_views: Array  # indices among the layout's spans
    listing: Array  # float32: the blend that chooses the held-out rows which a label lists

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        spans = data.layout.spans
        learned = [name for name in data.layout.views if view_named(name).on_shortlists]
        directions = [(LINEAR, list(spans).index(name)) for name in learned or ["linear"]]
        counts = count_values(data)["value_counts"]
        dense = [2 * counts[span].sum() > counts[span].size * data.rows for span in spans.values()]
        directions += [(CENTROID, view) for _, view in directions if dense[view]]
        if "names" in spans:
            directions += [
                (kind, list(spans).index("names")) for kind in (NAME, NAME_FIRST, NAME_TRUSTED)
            ]
        kinds, views = np.array(directions).T.copy()
        listing = np.where(kinds < NAME, 1, _NAME_SHARE).astype(np.float32)
        return cls(kinds, views, listing / listing.sum())

    @classmethod
    def from_shared(cls, shared: Mapping[str, Array]) -> Self:
        return cls._make(map(shared.__getitem__, cls._fields))


@compiled()
def most_listed(positives: int) -> int:
    """Held-out rows, for a model that learned from so many positives."""
    return 20 + positives if positives else 0


@compiled()
def validate(
    corpus: Corpus,
    scratch: Scratch,
    plan: Plan,
    column: int,
    positives: Array,
    missing: Array,
    seed: int,
) -> tuple[list[SparseWeights], Array, Array]:
    """Each direction from the rows that are not held out, the held-out rows that they score
    highest together, ascending, and those rows' scores by direction.

    `positives` has no held-out row.
    """
    scratch.taken[missing] = True
    models, rounds = [], rounds_for(len(positives))
    scores = np.empty((len(plan.kinds), len(corpus.held)), np.float32)
    together = np.zeros(len(corpus.held), np.float32)
    for d in range(len(plan.kinds)):
        view = plan.direction_views[d]
        if plan.kinds[d] == LINEAR:
            model = solve(
                corpus, scratch, view, corpus.holdout, positives, missing[:0], rounds, seed
            )
        else:
            model = unsolved(corpus, plan.kinds[d], view, column, positives)
        sums, share = scores[d], plan.listing[d]
        sums[:] = model.bias
        add_held_scores(corpus, model.features, model.weights, sums)
        for i in range(len(sums)):
            together[i] += share * sums[i]
        models.append(model)
    listed = highest_held(corpus, scratch, together, FLOOR, most_listed(len(positives)))
    scratch.taken[missing] = False
    return models, corpus.held[listed], scores[:, listed].T.copy()


@compiled()
def unsolved(corpus: Corpus, kind: int, view: int, column: int, positives: Array) -> SparseWeights:
    """A direction that follows from the positives alone, without any negatives."""
    first, width = corpus.view_starts[view], np.diff(corpus.view_starts)[view]
    parts = parts_of(corpus, view, positives)
    if kind == CENTROID:
        features = np.arange(first, first + width)
        sums = _sums(corpus, parts, features, corpus.weights[positives])
        # The centroid of a single row would give that row away.
        weights = (
            2 * sums / max(np.sqrt((sums * sums).sum()), 1e-30) if len(parts) > 1 else 0 * sums
        )
    else:
        features = np.array([first + column, first + width // 2 + column])
        weights = np.array([2.0 * (kind == NAME), 2.0 * (kind == NAME_FIRST)])
        if kind == NAME_TRUSTED:
            matches = corpus.sizes[features] * len(corpus.rows)
            hits = _sums(corpus, parts, features, np.ones(len(parts), np.float32))
            weights = (hits + _PRIOR_HITS) / (matches + _PRIOR_MATCHES)
    kept = np.flatnonzero(weights)
    return SparseWeights(
        features[kept].astype(np.uint32),
        weights[kept].astype(np.float32),
        -1.0,
        positives[:0].copy(),
    )


@compiled()
def _sums(corpus: Corpus, parts: Array, features: Array, weights: Array) -> Array:
    """Over these parts of rows with their weights, for each of the ascending features."""
    sums = np.zeros(len(features))
    for i, part in enumerate(parts):
        for k in range(corpus.row_starts[part], corpus.row_starts[part + 1]):
            at = np.searchsorted(features, corpus.columns[k])
            if at < len(features) and features[at] == corpus.columns[k]:
                sums[at] += weights[i] * corpus.values[k]
    return sums
