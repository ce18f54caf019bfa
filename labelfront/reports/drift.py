"""Which columns and labels have moved since training.

A change counts only if it is both large and more than chance. With many rows any change is more
than chance, and with few rows chance makes large ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from labelfront.reports.profile import (
    BINS,
    EMPTY,
    FILLED,
    FIRST_TERM,
    MISSING,
    UNSEEN,
    ZERO,
    Profile,
    Sums,
    centres,
    middles,
)
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.terms import TermMap

__all__ = ["Profile", "drift_columns", "drift_labels"]

FALSE_ALARM = 0.001  # the chance of any among all columns, and of any among all labels
DISTANCE = 0.1  # between two distributions, as a share of the rows
SHARE = 0.05  # of missing cells, or of values that training never saw
LISTED = 10_000  # number columns; of more, only those that drifted are listed
ALL_LABELS = 200_000  # The same holds of more labels than these.
_CHECKS = 4  # at most, of each column
_COHENS_H, _RATIO = 0.2, 3
_EXAMPLES = 5
_NAMED = 0.1  # A new value is worth naming if it is at least this common beside the commonest.

Entry = dict[str, Any]


def drift_columns(
    preprocessor: Preprocessor, training: Profile | None, new: Profile
) -> list[Entry]:
    """The model's columns. Without the training rows' profile, `drifted` is None."""
    schema, parts = preprocessor.schema, preprocessor.terms
    count, dates = len(preprocessor.numbers.columns), set(schema.names("date"))

    def named(position: int) -> Entry:
        name = schema.number_name(int(preprocessor.numbers.columns[position]))
        return {"name": name, "kind": "date" if name in dates else "number"}

    if training is None:
        entries = [*map(named, range(min(count, LISTED)))]
        entries += [{"name": part.column, "kind": part.kind} for part in parts]
        return [entry | {"drifted": None, "reasons": []} for entry in entries]
    surprise = np.log(2 * _CHECKS * max(1, count + len(parts)) / FALSE_ALARM)
    centre = np.append(centres(preprocessor), np.zeros(len(parts)))
    numbers = _Numbers.compared(training.numbers, new.numbers, centre, surprise)
    drifted = np.flatnonzero(np.any(list(numbers.reasons.values()), axis=0)[:count])
    listed = range(count) if count <= LISTED else drifted[:LISTED].tolist()
    entries = [named(position) | numbers.entry(position) for position in listed]
    for position, entry in zip(listed, entries, strict=True):
        if entry["kind"] == "number" and {"values", "range"}.intersection(entry["reasons"]):
            entry |= _changed_values(training.few_values(position), new.few_values(position))
    for index, part in enumerate(parts):
        sums = (_entries(each.terms, index, len(part.terms)) for each in (training, new))
        entry = _compared_terms(part, new.new_terms.get(part.column, {}), *sums, surprise=surprise)
        if numbers.reasons["values"][count + index]:
            entry["reasons"].append("length")
        entries.append({"name": part.column, "kind": part.kind} | entry)
    return [entry | {"drifted": bool(entry["reasons"])} for entry in entries]


def drift_labels(
    names: Sequence[str], trained_yes: Array, trained_rows: Array, new_yes: Array, new_rows: int
) -> list[Entry]:
    """How often each label is predicted, beside how often it was for held-out rows."""
    before, after = _share(trained_yes, trained_rows), _share(new_yes, new_rows)
    angle = 2 * np.abs(np.arcsin(np.sqrt(before)) - np.arcsin(np.sqrt(after)))
    large = (angle >= _COHENS_H) | (np.maximum(before, after) >= _RATIO * np.minimum(before, after))
    surprise = np.log(2 * max(1, len(names)) / FALSE_ALARM)
    drifted = large & (_surprise(before, trained_rows, after, new_rows) > surprise)
    before = np.where(trained_rows > 0, before, np.nan)
    listed = np.flatnonzero(drifted)[:LISTED] if len(names) > ALL_LABELS else np.arange(len(names))
    columns = (column[listed].tolist() for column in (drifted, before, after))
    return [
        {"name": names[index], "drifted": moved, "rate": _pair(a, b)}
        for index, moved, a, b in zip(listed.tolist(), *columns, strict=True)
    ]


@dataclass(frozen=True)
class _Numbers:
    """Each column's figures. Those with two rows have the training rows' and the new rows'."""

    distance: Array
    missing: Array
    outside: Array
    median: Array
    cut: Array  # the value at which the cumulative distributions are furthest apart
    below_cut: Array
    reasons: dict[str, Array]

    @classmethod
    def compared(cls, training: Sums, new: Sums, centre: Array, surprise: float) -> "_Numbers":
        count = len(centre)
        sides = [
            Sums(s.keys, s.values * side)
            for s, side in zip((training, new), np.eye(2), strict=True)
        ]
        both = Sums.added(sides)
        columns, bins = np.divmod(both.keys, BINS)

        def totals(kept: Array) -> Array:
            return np.array([np.bincount(columns, side * kept, count) for side in both.values.T])

        present = bins != MISSING
        filled, empty = totals(present), totals(~present)
        running = np.cumsum(both.values.T * present, axis=1)
        below = _share(running - (filled.cumsum(axis=1) - filled)[:, columns], filled[:, columns])
        distance, gaps = np.zeros(count), np.abs(below[0] - below[1])
        np.maximum.at(distance, columns, gaps)
        distance *= filled.all(axis=0)
        beyond = present & (both.values[:, 0] == 0) & ((below[0] == 0) | (below[0] == 1))
        outside, missing = _share(totals(beyond)[1], filled[1]), _share(empty, filled + empty)
        values = middles(np.where(present, bins, ZERO), centre[columns])
        median = np.full((2, count), np.nan)
        for side, reached in enumerate(present & (below >= 0.5)):
            np.fmin.at(median[side], columns[reached], values[reached])
        widest = np.flatnonzero(present & (gaps == distance[columns]) & (gaps > 1e-9))
        cut, below_cut = np.full(count, np.nan), np.full((2, count), np.nan)
        cut[columns[widest]] = _round_between(values[widest], values[widest + 1])
        below_cut[:, columns[widest]] = below[:, widest]
        rows = filled + empty
        reasons = {
            "values": distance > np.maximum(DISTANCE, _chance(filled[0], filled[1], surprise)),
            "range": _moved(np.zeros(count), filled[0], outside, filled[1], surprise),
            "missing": _moved(missing[0], rows[0], missing[1], rows[1], surprise),
        }
        return cls(distance, missing, outside, median, cut, below_cut, reasons)

    def entry(self, index: int) -> Entry:
        entry: Entry = {
            "reasons": [reason for reason, found in self.reasons.items() if found[index]],
            "distance": round(float(self.distance[index]), 4),
            "missing": _pair(*self.missing[:, index]),
            "outside": round(float(self.outside[index]), 4),
            "median": _pair(*self.median[:, index]),
        }
        if "values" in entry["reasons"]:
            cut = float(f"{self.cut[index]:.12g}")
            entry["below"] = {"value": cut} | _pair(*self.below_cut[:, index])
        return entry


def _round_between(low: Array, high: Array) -> Array:
    """A number near the middle, with no more digits than it takes to lie between them."""
    step = 10 ** np.floor(np.log10(np.maximum((high - low) / 2, np.finfo(float).tiny)))
    return np.asarray(np.round((low + high) / 2 / step) * step)


def _changed_values(training: Mapping[float, float], new: Mapping[float, float]) -> Entry:
    """Of a number column with few values on both sides, those whose shares changed most."""
    if not (training and new):
        return {}
    values = sorted({*training, *new})
    counts = np.array([[side.get(value, 0) for value in values] for side in (training, new)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    most = np.sort(np.argsort(-np.abs(shares[1] - shares[0]), kind="stable")[:_EXAMPLES])
    return {"changed": [{"value": values[at]} | _pair(*shares[:, at]) for at in most]}


def _entries(terms: Sums, index: int, width: int) -> Array:
    """One column's sums of weights and of their squares."""
    start, stop = np.searchsorted(terms.keys, [index << 32, (index + 1) << 32])
    entries = np.zeros((2, FIRST_TERM + width))
    entries[:, terms.keys[start:stop] - (index << 32)] = terms.values[start:stop].T
    return entries


def _compared_terms(
    part: TermMap, new_terms: Mapping[str, float], training: Array, new: Array, *, surprise: float
) -> Entry:
    filled = np.array([training[0, FILLED], new[0, FILLED]])
    rows = filled + np.array([training[0, EMPTY], new[0, EMPTY]])
    missing = _share(rows - filled, rows)
    shares = _share(np.array([training[0], new[0]]), filled[:, None])
    known, unseen = shares[:, FIRST_TERM:], shares[:, UNSEEN]
    # The vocabulary was made from the training rows. New rows like them miss it as often as a
    # training row would have, had it been left out: that is, where it has one of the rarest terms.
    rarest = _rarest(part, training[0])
    expected = min(1.0, float(unseen[0] + known[0, rarest].sum()))
    changes = (known[1] - known[0]) * ~rarest
    squares = _share((training[1] + new[1])[FIRST_TERM:][~rarest], filled.sum())
    by_chance = np.sqrt(squares * _share(1, filled).sum() * 2 / np.pi).sum()
    distance = max(0.0, float(np.abs(changes).sum() - by_chance) / 2) if filled.all() else 0.0
    commonest = sorted(new_terms.items(), key=lambda term: -term[1])[:_EXAMPLES]
    named = {term: weight / filled[1] for term, weight in commonest}
    more = unseen[1] > expected and _moved(expected, filled[0], unseen[1], filled[1], surprise)
    # One new value may take the place of many rare ones, and leave the unseen share as it was.
    # Training may have had it as often as its rarest known term.
    least = known[0, rarest].max(initial=0)
    most_new = max([least, *named.values()])
    one = _moved(least, filled[0], most_new, filled[1], surprise + np.log(1 + filled[1]))
    reasons = {
        "values": distance > np.maximum(DISTANCE, _chance(filled[0], filled[1], surprise)),
        "unseen": more or one,
        "missing": _moved(missing[0], rows[0], missing[1], rows[1], surprise),
    }
    most = np.argsort(-np.abs(known[1] - known[0]), kind="stable")
    most = most[: _EXAMPLES if reasons["values"] else 0]
    return {
        "reasons": [reason for reason, found in reasons.items() if found],
        "distance": round(float(distance), 4),
        "missing": _pair(*missing),
        "unseen": _pair(expected, unseen[1]),
        "changed": [{"value": part.terms[at].as_py()} | _pair(*known[:, at]) for at in most],
        "new_values": [
            {"value": term} | _pair(0, share)
            for term, share in named.items()
            if reasons["unseen"] and share >= _NAMED * max(named.values())
        ],
    }


def _rarest(part: TermMap, training: Array) -> Array:
    if part.kind == "text":
        return np.asarray(part.weights == part.weights.max(initial=0))
    counts = training[FIRST_TERM:]
    least = counts[counts > 0].min(initial=np.inf) if training[UNSEEN] else 1
    return np.asarray((counts > 0) & (counts <= least))


def _share(part: Any, whole: Any) -> Array:
    return np.asarray(part / np.where(np.asarray(whole) > 0, whole, np.inf))


def _chance(first: Any, second: Any, surprise: float) -> Array:
    """The distance that samples of these sizes pass by chance with probability e^−surprise."""
    return np.asarray(np.sqrt(surprise / 2 * (_share(1, first) + _share(1, second))))


def _surprise(before: Any, first: Any, after: Any, second: Any) -> Array:
    """The log likelihood ratio of two rates, in samples of these sizes, against one."""
    pooled = np.clip(_share(before * first + after * second, first + second), 1e-15, 1 - 1e-15)
    sides = ((np.minimum(before, 1), first), (np.minimum(after, 1), second))
    return np.asarray(
        sum(n * (rel_entr(p, pooled) + rel_entr(1 - p, 1 - pooled)) for p, n in sides)
    )


def _moved(before: Any, first: Any, after: Any, second: Any, surprise: float) -> Array:
    large = np.abs(after - before) >= SHARE
    return np.asarray(large & (_surprise(before, first, after, second) > surprise))


def _pair(training: float, new: float) -> dict[str, float | None]:
    figures = {"training": training, "new": new}
    return {name: float(f"{x:.7g}") if np.isfinite(x) else None for name, x in figures.items()}
