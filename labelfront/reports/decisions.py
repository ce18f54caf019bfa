"""How a job's scores become predictions, fitted on its held-out rows.

Among classes, calibration and offsets decide what a row gets. So they are cross-fitted as a
threshold is: each part of the held-out rows is decided by those that were fitted without it.
Under a time split so is every calibration, lest later rows rank a period's labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.result import UNCALIBRATED, LabelResult
from labelfront.reports.heldout import HeldOut
from labelfront.selection.calibration import calibrate
from labelfront.selection.crossfit import Parts
from labelfront.selection.objective import Objective
from labelfront.selection.offsets import CANDIDATES, fit_offsets, rarity
from labelfront.selection.params import MetricParams, Wish
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import Decisions, ancestry

_BY_THRESHOLD = (None, "recall_at_precision")  # a probability, and a promise
_PRECEDENCE = 30.0  # an offset above any difference in log probability that counts
_LISTED_ROWS = 25  # held out, with which a class of a shortlist gets an offset of its own


@dataclass(frozen=True)
class Rule:
    """The kind of a job's decisions, which its data and spec settle."""

    exclusive: bool  # a row gets at most one label
    complete: bool  # the job has every class
    abstains: bool  # a class competes only above its threshold,
    exempt: tuple[int, ...] = ()  # except these. Without any, a row may get no class
    ranks: tuple[int, ...] = ()  # of each class, if they differ: the highest that competes wins

    @classmethod
    def of(
        cls,
        info: DatasetInfo,
        labels: int,
        params: MetricParams,
        wishes: Mapping[int, Wish] | None = None,
    ) -> "Rule":
        if not info.reading.exclusive or labels < 2:
            return cls(False, True, False)
        complete = info.reading.is_exclusive(range(labels))
        wishes = wishes or {}
        if labels == 2 and len(wishes) == 1:  # that threshold is the other's too, and decides alone
            return cls(True, complete, True)
        asked = [wishes.get(place, params) for place in range(labels)]
        exempt = tuple(i for i, own in enumerate(asked) if own.metric not in _BY_THRESHOLD)
        if complete and len(exempt) == labels:
            return cls(True, True, False)
        # A few classes would be flooded with all the rows that the others turn down.
        takes_the_rest = complete and len(exempt) >= max(labels / 2, 2)
        turns = [_turn(own, metrics_last=takes_the_rest) for own in asked]
        ranks = tuple(np.unique(turns, return_inverse=True)[1].tolist())
        return cls(True, complete, True, exempt * takes_the_rest, ranks * any(ranks))

    @property
    def has_offsets(self) -> bool:
        """Whether any are fitted."""
        return self.exclusive and (not self.abstains or bool(self.exempt))

    def decisions(self, info: DatasetInfo, labels: Sequence[str], calibration: Array) -> Decisions:
        """Still without fitted offsets."""
        return Decisions(
            calibration,
            exclusive=self.exclusive,
            complete=self.complete,
            abstains=self.abstains,
            offsets=_PRECEDENCE * np.array(self.ranks) if self.ranks else None,
            exempt=np.isin(range(len(labels)), self.exempt) if self.exempt else None,
            ancestors=ancestry(labels, info.label_parents),
        )


def _turn(asked: Wish | MetricParams, *, metrics_last: bool) -> float:
    """Of the classes that pass their thresholds, the one with the highest gets the row.

    A low probability asks for rows that a likelier class would take. A promise loses nothing by
    giving rows up, so it yields to any class that does not compete for every row.
    """
    if isinstance(asked, Wish) and asked.probability is not None:
        return 3 - asked.probability
    return float((asked.metric == "recall_at_precision") == metrics_last)


@dataclass(frozen=True)
class CrossFitted:
    """Each held-out part's decisions and last the model's, or the model's alone."""

    decisions: Sequence[Decisions]
    parts: Parts | None = None

    def divide(self, rows: HeldOut) -> Iterator[tuple[Array, Decisions]]:
        """The places of the scored rows, by the decisions that they fall under."""
        if self.parts is None or len(self.decisions) == 1:
            yield np.flatnonzero(rows.scored), self.decisions[0]
            return
        own = self.parts.of_row[rows.rows]
        for part in np.unique(own[rows.scored]):
            yield np.flatnonzero(rows.scored & (own == part)), self.decisions[part]


def calibrations(result: LabelResult, parts: Parts) -> list[tuple[float, float]]:
    """The label's slope and intercept for each of the parts' choices."""
    if result.constant or result.fit.shortlist:
        return [result.calibration] * parts.choices
    usable = np.flatnonzero(np.isfinite(result.fit.heldout) & (result.y >= 0))
    scores, y, parts = result.fit.heldout[usable], result.y[usable], parts.take(usable)
    # A part's scores stand against its own threshold, which may lie far from the others'.
    offsets = result.fit.arrays.get("offsets", np.zeros(parts.count))
    scores, seen = scores + offsets[parts.of_row], map(parts.seen_by, range(parts.count))
    lines = [calibrate(scores[rows], y[rows]) if rows.any() else UNCALIBRATED for rows in seen]
    own = [(a, b + a * offset) for (a, b), offset in zip(lines, offsets, strict=True)]
    return [*own, result.calibration]


def with_offsets(
    decisions: Decisions,
    rows: HeldOut,
    params: MetricParams,
    wishes: Mapping[int, Wish] | None = None,
) -> Decisions:
    """`decisions` with the offsets that serve the metric, or a class's own, best on these rows."""
    unknown = np.asarray((rows.truth < 0).sum(axis=1)) > 0
    every, rows = rows, rows.take(np.flatnonzero(rows.scored & ~unknown))
    counts, dense = np.asarray((rows.truth > 0).sum(axis=0)), isinstance(rows.raw, np.ndarray)
    # Most classes of a shortlist have no held-out row.
    rarities = rarity(counts if dense else np.asarray((every.truth > 0).sum(axis=0)))
    width = min(CANDIDATES, len(counts))
    candidates = np.zeros((len(rows.rows), width), np.int64)
    logs = np.full(candidates.shape, -np.inf)
    # A rare class must be a candidate wherever its offset may let it win.
    lifted = Decisions(decisions.calibration + np.outer(rarities / 2, [0, 1]))
    first = 0
    for chunk in rows.chunks():
        best = lifted.decide(chunk.raw).best(width) if dense else lifted.decide_listed(chunk.raw)
        row = np.repeat(np.arange(len(chunk.rows)), np.diff(best.starts))
        place = np.arange(len(row)) - best.starts[row]
        kept = place < width
        cells, labels = (first + row[kept], place[kept]), best.labels[kept]
        slopes, intercepts = decisions.calibration[labels].T
        candidates[cells], logs[cells] = labels, log_expit(slopes * best.scores[kept] + intercepts)
        first += len(chunk.rows)
    row, label = (rows.truth > 0).nonzero()
    right = np.zeros(candidates.shape, bool)
    np.logical_or.at(right, row, (candidates[row] == label[:, None]) & np.isfinite(logs[row]))
    listed = np.isfinite(logs[:, 0])
    given = candidates[listed], logs[listed], right[listed]
    asked = (wishes or {}).items()
    own = {i: Objective.of(wish.params) for i, wish in asked if wish.metric not in _BY_THRESHOLD}
    # Shortlists hide the rows that a rare class would win wrongly under a high offset.
    least = 1 if dense else _LISTED_ROWS
    offsets = fit_offsets(Objective.of(params), *given, counts, own, rarities=rarities, least=least)
    return replace(
        decisions, offsets=offsets + (0 if decisions.offsets is None else decisions.offsets)
    )
