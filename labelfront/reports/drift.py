"""Which columns and labels have moved since training.

A change counts only if it is both large and more than chance. With many rows any change is more
than chance, and with few rows chance makes large ones.
"""

from collections.abc import Sequence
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
    numbers = _Numbers.compared(training.numbers, new.numbers, count + len(parts), surprise)
    drifted = np.flatnonzero(np.any(list(numbers.reasons.values()), axis=0)[:count])
    centre = centres(preprocessor)
    listed = range(count) if count <= LISTED else drifted[:LISTED].tolist()
    entries = [named(position) | numbers.entry(position, centre[position]) for position in listed]
    for index, part in enumerate(parts):
        sums = (_entries(each.terms, index, len(part.terms)) for each in (training, new))
        entry = _compared_terms(part, *sums, surprise=surprise)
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
    reasons: dict[str, Array]

    @classmethod
    def compared(cls, training: Sums, new: Sums, count: int, surprise: float) -> "_Numbers":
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
        distance = np.zeros(count)
        np.maximum.at(distance, columns, np.abs(below[0] - below[1]))
        distance *= filled.all(axis=0)
        beyond = present & (both.values[:, 0] == 0) & ((below[0] == 0) | (below[0] == 1))
        outside, missing = _share(totals(beyond)[1], filled[1]), _share(empty, filled + empty)
        median = np.full((2, count), np.nan)
        for side, reached in enumerate(present & (below >= 0.5)):
            np.fmin.at(median[side], columns[reached], middles(bins[reached]))
        rows = filled + empty
        reasons = {
            "values": distance > np.maximum(DISTANCE, _chance(filled[0], filled[1], surprise)),
            "range": _moved(np.zeros(count), filled[0], outside, filled[1], surprise),
            "missing": _moved(missing[0], rows[0], missing[1], rows[1], surprise),
        }
        return cls(distance, missing, outside, median, reasons)

    def entry(self, index: int, centre: float) -> Entry:
        return {
            "reasons": [reason for reason, found in self.reasons.items() if found[index]],
            "distance": round(float(self.distance[index]), 4),
            "missing": _pair(*self.missing[:, index]),
            "outside": round(float(self.outside[index]), 4),
            "median": _pair(*(centre + self.median[:, index])),
        }


def _entries(terms: Sums, index: int, width: int) -> Array:
    """One column's sums of weights and of their squares."""
    start, stop = np.searchsorted(terms.keys, [index << 32, (index + 1) << 32])
    entries = np.zeros((2, FIRST_TERM + width))
    entries[:, terms.keys[start:stop] - (index << 32)] = terms.values[start:stop].T
    return entries


def _compared_terms(part: TermMap, training: Array, new: Array, *, surprise: float) -> Entry:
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
    reasons = {
        "values": distance > np.maximum(DISTANCE, _chance(filled[0], filled[1], surprise)),
        "unseen": unseen[1] > expected
        and _moved(expected, filled[0], unseen[1], filled[1], surprise),
        "missing": _moved(missing[0], rows[0], missing[1], rows[1], surprise),
    }
    most = np.argsort(-np.abs(changes), kind="stable")[: _EXAMPLES if reasons["values"] else 0]
    return {
        "reasons": [reason for reason, found in reasons.items() if found],
        "distance": round(float(distance), 4),
        "missing": _pair(*missing),
        "unseen": _pair(expected, unseen[1]),
        "changed": [{"value": part.terms[at].as_py()} | _pair(*known[:, at]) for at in most],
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
