"""Why rows got their labels: each final score as a base value plus what columns and words add.

A final score follows from one raw score or, for a class, from its own and its rival's. So its
contributions are a weighted sum of theirs, and one sparse product gives those of many scores.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from labelfront_runtime.arrays import Array, Matrix, scale_rows, split
from labelfront_runtime.contributions import RawScores, chord
from labelfront_runtime.decisions import NEVER, UNOPPOSED, Decided, DecidedListed, Outcome
from labelfront_runtime.views.attribution import Attribution, Sources

Entries = list[dict[str, Any]]

_RUN_CELLS = 2**19  # scores × their rows' features at a time
_RUN_SCORES = 1024


def explained(
    raw: RawScores, decided: Outcome, rows: Array, labels: Array, count: int
) -> tuple[list[float], list[Entries]]:
    """For each i, the base value and the `count` largest contributions of the final score that the
    label `labels[i]` gives to the row `rows[i]`."""
    costs = np.cumsum(np.maximum(raw.sizes[rows], _RUN_CELLS // _RUN_SCORES))
    cuts = np.flatnonzero(np.diff(costs // _RUN_CELLS)) + 1
    bases: list[float] = []
    entries: list[Entries] = []
    for run in np.split(np.arange(len(rows)), cuts) if len(rows) else ():
        scores = _final_scores(raw, decided, rows[run], labels[run])
        bases += np.asarray(scores.base).tolist()
        entries += _largest(raw.sources.pooled(scores.amounts), count, raw.sources)
    return bases, entries


def _final_scores(raw: RawScores, decided: Outcome, rows: Array, labels: Array) -> Attribution:
    """A score is its label's margin, or a class's lead over its rival.

    A class that is held to a least probability is explained by its lead over the likeliest other
    class, and the rest of its score goes into its base value.
    """
    rule, count = decided.decisions, len(rows)
    if isinstance(decided, DecidedListed):
        return _terms(raw, decided, rows, labels, np.zeros(count, bool))
    if rule.hierarchical:
        labels = _lifting(decided, rows, labels)
    limited = np.zeros(count, bool)
    if rule.abstains:
        limited = decided.unlifted_scores[rows, labels] == decided.margins[rows, labels]
    shares = limited & rule.by_probability[labels]
    leads = (shares | ~limited) if rule.exclusive and len(rule.thresholds) > 1 else shares
    rivals = np.zeros(count, np.int64)
    if leads.any():
        rivals = _best_other(decided.class_scores, rows, labels)
    if shares.any():
        rivals = np.where(shares, _best_other(decided.ranks, rows, labels), rivals)

    # The terms are the labels' own, and then those of the rivals.
    owners = np.append(np.arange(count), np.flatnonzero(leads))
    terms = _terms(raw, decided, rows[owners], np.append(labels, rivals[leads]), leads[owners])
    signs = np.where(np.arange(len(owners)) < count, 1.0, -1.0)
    weights = sparse.csr_array((signs, (owners, np.arange(len(owners)))), (count, len(owners)))
    amounts, bases = weights @ terms.amounts, weights @ terms.base
    if shares.any():
        bases = np.where(shares, decided.margins[rows, labels] - amounts.sum(axis=1), bases)
    if (unopposed := decided.unopposed[rows, labels]).any():
        scale_rows(amounts, np.where(unopposed, 0.0, 1.0))
        bases = np.where(unopposed, UNOPPOSED, bases)
    return Attribution(amounts, bases)


def _terms(
    raw: RawScores, decided: Outcome, rows: Array, labels: Array, as_class: Array
) -> Attribution:
    """Each label's margin or, where `as_class`, its log probability plus its offset."""
    rule, keyed = decided.decisions, decided.keyed
    amounts, bases = raw.attribute(rows, labels)
    thresholds, known = rule.thresholds[labels], np.zeros(len(rows), bool)
    if keyed:
        known = keyed.known[rows, labels]
        thresholds = np.where(known, keyed.thresholds[rows, labels], thresholds)
    as_odds = as_class | known
    slopes = np.where(as_odds, rule.slopes[labels], 1.0)
    bases = slopes * bases + np.where(as_odds, rule.intercepts[labels], 0.0)
    scale_rows(amounts, slopes)
    if keyed:
        for key in rule.keys:
            chosen = np.flatnonzero(known & np.isin(labels, key.labels))
            cells = chosen, np.full(len(chosen), raw.sources.column(key.column))
            added = keyed.offsets[rows[chosen], labels[chosen]]
            amounts = amounts + sparse.csr_array((added, cells), amounts.shape)
    never = np.isinf(thresholds)
    factors, ends = np.where(never, 0.0, 1.0), np.where(never, NEVER, bases - thresholds)
    if as_class.any():
        moves, starts = amounts.sum(axis=1), log_expit(bases)
        chords = chord(starts, log_expit(bases + moves), moves, expit(-bases))
        factors = np.where(as_class, chords, factors)
        offsets = 0 if rule.offsets is None else rule.offsets[labels]
        ends = np.where(as_class, starts + offsets, ends)
    scale_rows(amounts, factors)
    return Attribution(amounts, ends)


def _lifting(decided: Decided, rows: Array, labels: Array) -> Array:
    """Each label, or else the descendant whose higher score it has taken."""
    below, scores = decided.decisions.below[labels].tocoo(), decided.scores[rows, labels]
    lifts = decided.unlifted_scores[rows[below.row], below.col] == scores[below.row]
    lifts &= (decided.unlifted_scores[rows, labels] != scores)[below.row]
    lifted, firsts = np.unique(below.row[lifts], return_index=True)
    labels = labels.copy()
    labels[lifted] = below.col[lifts][firsts]
    return labels


def _best_other(scores: Array, rows: Array, labels: Array) -> Array:
    """The class that scores highest in each of `rows`, apart from its label."""
    used, indices = np.unique(rows, return_inverse=True)
    scores = scores[used]
    best = scores.argmax(axis=1)
    scores[np.arange(len(used)), best] = -np.inf
    second = scores.argmax(axis=1)
    return np.asarray(np.where(labels == best[indices], second[indices], best[indices]))


def _bounds(amounts: Matrix, count: int) -> Array:
    """For each score, a value that its `count` largest amounts reach, and few of the others.

    It is found among the maxima of a few groups of them, which spares sorting them all.
    """
    sizes, groups = np.diff(amounts.indptr).astype(np.int64), 2 * min(count, amounts.nnz)
    bounds, long = np.full(len(sizes), -np.inf), np.flatnonzero(sizes > groups)
    if len(long):
        starts = amounts.indptr[long, None] + np.arange(groups + 1) * sizes[long, None] // groups
        maxima = np.maximum.reduceat(np.append(amounts.data, 0), starts.ravel())
        bounds[long] = np.sort(maxima.reshape(starts.shape)[:, :-1])[:, -count]
    return bounds


def _largest(amounts: Matrix, count: int, sources: Sources) -> list[Entries]:
    """What speaks most for each score first, and what speaks most against it last."""
    amounts.eliminate_zeros()
    sizes = np.diff(amounts.indptr)
    owners = np.arange(len(sizes)).repeat(sizes)
    kept = np.flatnonzero(amounts.data >= _bounds(amounts, count)[owners])
    kept = kept[np.lexsort((amounts.indices[kept], -amounts.data[kept], owners[kept]))]
    kept = kept[np.arange(len(kept)) - np.searchsorted(owners[kept], owners[kept]) < count]

    used, indices = np.unique(amounts.indices[kept], return_inverse=True)
    heads = sources.names(used)
    pairs = zip(indices.tolist(), amounts.data[kept].tolist(), strict=True)
    entries = [{**heads[index], "contribution": amount} for index, amount in pairs]
    return split(np.searchsorted(owners[kept], np.arange(len(sizes) + 1)), entries)
