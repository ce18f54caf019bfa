"""From labels' raw scores to final scores, probabilities and predictions.

Whatever the rule, a label is predicted where its final score is above 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelfront_runtime.arrays import LARGEST_SCORE, Array, Matrix, csr
from labelfront_runtime.errors import InputError
from labelfront_runtime.keys import Key, KeyOffsets

NEVER = -1.0  # the score of a label that is banned, or whose threshold is infinite
UNOPPOSED = 1.0  # the score of a class that wins because all its rivals are banned
LEAST_MARGIN = 1e-6  # the score of a class that wins a tie
_GROUPS = 256  # of labels, whose maxima bound a row's k-th best from below
_ROUNDING = 2**-20  # more than the relative error of a logit in single precision
_SURE = 1e30  # a bound on logits that leaves room below overflow
_LISTED_ROWS = 32
_FLAGS = ("exclusive", "abstains", "complete")
_OPTIONAL = ("offsets", "exempt", "least_probabilities", "banned")
_TENSORS = {
    "calibration": "f8",
    "thresholds": "f4",
    "offsets": "f8",
    "ancestors": "i4",
    "exempt": "u1",
    "least_probabilities": "f8",
    "banned": "u1",
}


def ancestry(labels: Sequence[str], parents: Mapping[str, Sequence[str]]) -> Array:
    """Pairs of places (label, one of its ancestors), also by way of labels that are left out."""
    indices = {name: index for index, name in enumerate(labels)}
    pairs = []
    for index, name in enumerate(labels if parents else ()):
        found, waiting = {name}, [name]
        while waiting:
            new = set(parents.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        pairs += sorted((index, indices[each]) for each in found - {name} if each in indices)
    return np.array(pairs, np.int32).reshape(-1, 2)


@dataclass(frozen=True)
class Decisions:
    """A label's probability is sigmoid(slope · raw + intercept), and its score raw − threshold.

    Of `exclusive` classes, the one with the highest log probability + offset wins. Each then scores
    its lead over the best of the others. If the model `abstains`, only classes above their
    thresholds compete, and those that are `exempt`, so a row may get none. If the classes
    are `complete`, their probabilities are scaled to sum to 1. No raw score then stands for a
    probability, so a class may have one of `least_probabilities` in place of its threshold.

    A label's `ancestors` take its score and its probability where those are higher than their own.

    Where a label has an offset for a row's value of one of the `keys`, that is added to its log
    odds, and its score is those log odds less the key's threshold.

    A `banned` label is never predicted or ranked, and does not compete as a class. That changes no
    probability, and no score of its ancestors or descendants.
    """

    calibration: Array  # labels × (slope, intercept)
    thresholds: Array  # float32 per label. An infinite one is never passed
    exclusive: bool = False
    offsets: Array | None = None
    abstains: bool = False
    ancestors: Array | None = None  # from `ancestry`
    complete: bool = True
    exempt: Array | None = None  # 0 or 1 per class
    keys: tuple[Key, ...] = ()
    least_probabilities: Array | None = None  # per class, with 0 where its threshold applies
    banned: Array | None = None  # 0 or 1 per label

    def decide(
        self, raw: Array, keyed: KeyOffsets | None = None, rest: Array | None = None
    ) -> "Decided":
        """`raw` is rows × labels. NaN (no score) and −∞ are never predicted or ranked.

        `rest` is each row's sum of the unscaled probabilities of the classes that `raw` leaves out.
        """
        return Decided(self, np.asarray(raw, np.float32), keyed, rest)

    def decide_listed(self, raw: Matrix, rest: Array | None = None) -> "Ranked":
        """All that a CSR matrix lists, and their ancestors, but for banned labels.

        Any other label has probability 0.
        """
        if self.independent:
            return self._rank_listed(raw)
        parts = [Ranked.empty()]
        for top in range(0, raw.shape[0], _LISTED_ROWS):
            rows = slice(top, top + _LISTED_ROWS)
            listed = raw[rows].tocoo()
            labels = np.union1d(listed.col, self._above[listed.col].indices)
            labels = labels if len(labels) else np.zeros(1, np.int64)
            dense = np.full((listed.shape[0], len(labels)), -np.inf, np.float32)
            dense[listed.row, np.searchsorted(labels, listed.col)] = listed.data
            ranked = self._among(labels).decide(dense, rest=_part(rest, rows)).best(len(labels))
            parts.append(ranked._replace(labels=labels[ranked.labels]))
        return Ranked.joined(parts)

    @property
    def hierarchical(self) -> bool:
        return self.ancestors is not None and len(self.ancestors) > 0

    @property
    def independent(self) -> bool:
        """Whether a label's outcome follows from its own raw score alone."""
        return not (self.exclusive or self.hierarchical or self.keys)

    @cached_property
    def slopes(self) -> Array:
        return np.ascontiguousarray(self.calibration[:, 0], np.float64)

    @cached_property
    def intercepts(self) -> Array:
        return np.ascontiguousarray(self.calibration[:, 1], np.float64)

    @cached_property
    def never(self) -> Array:
        """The labels that no raw score gets predicted."""
        return np.flatnonzero(np.isinf(self.thresholds))

    @cached_property
    def is_banned(self) -> Array:
        """A mask of the banned labels."""
        return np.zeros(len(self.thresholds), bool) if self.banned is None else self.banned > 0

    def without_banned(self, values: Array) -> Array:
        """Rows × labels, with −∞ for the banned labels."""
        return values if self.banned is None else np.where(self.is_banned, -np.inf, values)

    @cached_property
    def finite_thresholds(self) -> Array:
        return np.where(np.isinf(self.thresholds), 0, self.thresholds).astype(np.float32)

    @cached_property
    def exemption(self) -> Array:
        """Added to an abstaining model's margins, so that an exempt class always competes."""
        return np.where(0 if self.exempt is None else self.exempt, np.float32("inf"), np.float32(0))

    @cached_property
    def by_probability(self) -> Array:
        """A mask of the classes that have a least probability."""
        least = self.least_probabilities
        return np.zeros(len(self.thresholds), bool) if least is None else least > 0

    @cached_property
    def log_least(self) -> Array:
        """The logarithm of each class's least probability, or 0 where it has none."""
        least = 1.0 if self.least_probabilities is None else self.least_probabilities
        return np.asarray(np.log(np.where(self.by_probability, least, 1.0)))

    @cached_property
    def single(self) -> tuple[Array, Array, float]:
        """Slopes and intercepts that find the best labels quickly, and the error that they add."""
        slack = _ROUNDING * (1 + float(np.abs(self.intercepts).max()))
        return self.slopes.astype(np.float32), self.intercepts.astype(np.float32), slack

    @cached_property
    def depths(self) -> Array:
        """How many ancestors each label has, which is more than any of them has."""
        return np.asarray(np.diff(self._above.indptr))

    @cached_property
    def below(self) -> Matrix:
        """CSR: each label's descendants."""
        return self._above.T.tocsr()

    def lift(self, values: Array) -> Array:
        """Each label's value, or the highest among its descendants."""
        if not self.hierarchical:
            return values
        parents, starts = self._parents
        highest = np.fmax.reduceat(values.take(self.below.indices, axis=1), starts, axis=1)
        lifted = values.copy()
        lifted[:, parents] = np.fmax(values[:, parents], highest)
        return lifted

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A JSON document and named arrays, from which `from_state` makes the same again."""
        arrays = {
            f"labels.{name}": np.asarray(array, kind)
            for name, kind in _TENSORS.items()
            if (array := getattr(self, name)) is not None
        }
        for index, key in enumerate(self.keys):
            arrays |= key.arrays(f"keys.{index}.")
        document = {name: getattr(self, name) for name in _FLAGS}
        return document | {"keys": [key.column for key in self.keys]}, arrays

    @classmethod
    def from_state(cls, document: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Raises `ValueError` or `KeyError` where the state does not hold together."""
        calibration, thresholds = arrays["labels.calibration"], arrays["labels.thresholds"]
        optional = {name: arrays.get(f"labels.{name}") for name in _OPTIONAL}
        count, ancestors = len(calibration), arrays.get("labels.ancestors")
        shapes = {each.shape for each in (thresholds, *optional.values()) if each is not None}
        if calibration.shape != (count, 2) or shapes - {(count,)}:
            raise ValueError("the calibration does not match the labels")
        if not (thresholds > -np.inf).all():
            raise ValueError("a threshold is no number")
        if ancestors is not None and (
            ancestors.dtype != np.int32
            or ancestors.shape[1:] != (2,)
            or ((ancestors < 0) | (ancestors >= count)).any()
        ):
            raise ValueError("the hierarchy does not match the labels")
        flags = {name: bool(document[name]) for name in _FLAGS if name in document}
        keys = tuple(
            Key.from_arrays(str(column), arrays, f"keys.{index}.", count)
            for index, column in enumerate(document.get("keys", []))
        )
        others = {"ancestors": ancestors, "keys": keys, **optional}
        return cls(calibration, thresholds, **others, **flags)  # type: ignore[arg-type]

    @cached_property
    def _above(self) -> Matrix:
        pairs = np.zeros((0, 2), np.int32) if self.ancestors is None else self.ancestors
        shape = (len(self.calibration),) * 2
        return sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=shape)

    @cached_property
    def _parents(self) -> tuple[Array, Array]:
        parents = np.flatnonzero(np.diff(self.below.indptr))
        return parents, self.below.indptr[parents]

    def _rank_listed(self, raw: Matrix) -> "Ranked":
        """Of independent labels, each listed score is decided as the only one of a label."""
        raw = raw if raw.has_sorted_indices else raw.sorted_indices()
        if self.banned is not None:
            kept = np.flatnonzero(~self.is_banned[raw.indices])
            starts = np.searchsorted(kept, raw.indptr)
            raw = csr(raw.data[kept], raw.indices[kept], starts, raw.shape[1])
        labels, rows = raw.indices, np.repeat(np.arange(raw.shape[0]), np.diff(raw.indptr))
        cells = Decisions(self.calibration[labels], self.thresholds[labels]).decide(raw.data[None])
        # Complex numbers sort by their real parts first, in a fifth of the time of `lexsort`.
        keys = rows.astype(complex)
        keys.imag = -cells.ranks[0]
        order = np.argsort(keys, kind="stable")
        return Ranked(
            raw.indptr, labels[order], cells.scores[0, order], cells.probabilities[0, order]
        )

    def _among(self, labels: Array) -> Self:
        """The same rule for some labels, in ascending order and with all of their ancestors."""
        above = self._above[labels].tocoo()
        return replace(
            self,
            calibration=self.calibration[labels],
            thresholds=self.thresholds[labels],
            offsets=_part(self.offsets, labels),
            exempt=_part(self.exempt, labels),
            banned=_part(self.banned, labels),
            least_probabilities=_part(self.least_probabilities, labels),
            ancestors=np.column_stack([above.row, np.searchsorted(labels, above.col)]),
        )


class Ranked(NamedTuple):
    """Some labels of each row, most probable first: row r has `starts[r]` to `starts[r + 1]`."""

    starts: Array
    labels: Array  # places among the model's labels
    scores: Array
    probabilities: Array

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(1, int), np.zeros(0, int), *np.zeros((2, 0), np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of one part after another."""
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        return cls(starts, *map(np.concatenate, list(zip(*parts, strict=True))[1:]))


class Decided:
    """Some rows' outcome. Only what is asked for is computed."""

    def __init__(
        self, decisions: Decisions, raw: Array, keyed: KeyOffsets | None, rest: Array | None
    ) -> None:
        self.decisions = decisions
        self.raw = raw
        self.keyed = keyed
        self.rest = rest

    @cached_property
    def scores(self) -> Array:
        """float32, rows × labels."""
        rule = self.decisions
        scores = rule.lift(self.unlifted_scores)
        if rule.banned is None:
            return scores
        scores = np.where(self.unopposed, np.float32(UNOPPOSED), scores)
        return np.where(rule.is_banned & np.isfinite(scores), np.float32(NEVER), scores)

    @cached_property
    def unopposed(self) -> Array:
        """bool, rows × labels: the classes that bans have left with no rival to lead."""
        rule = self.decisions
        if rule.banned is None or not rule.exclusive:
            return np.zeros(self.raw.shape, bool)
        return np.asarray(self.unlifted_scores > LARGEST_SCORE / 2)

    @cached_property
    def probabilities(self) -> Array:
        """float32, rows × labels."""
        return np.where(np.isnan(self.scores), np.float32(np.nan), self._chances(self.ranks))

    @cached_property
    def ranks(self) -> Array:
        """float64, rows × labels: in the order of the probabilities, where those round to 1 too."""
        rule = self.decisions
        if not rule.exclusive:
            return rule.lift(self._logits)
        return rule.lift(self._log_shares if rule.complete else self._log_probabilities)

    @cached_property
    def unlifted_scores(self) -> Array:
        """The scores before any is lifted to a descendant's."""
        rule = self.decisions
        if not rule.exclusive:
            return self.margins
        leads = self._leads()
        if rule.abstains:
            return np.where(self._entries > 0, np.minimum(self._entries, leads), self.margins)
        return np.where(np.isfinite(self.raw), leads, self.raw)

    @cached_property
    def margins(self) -> Array:
        """Each raw score less its threshold, or the log of a probability over the least one."""
        rule = self.decisions
        margins: Array = self.raw - rule.finite_thresholds
        if len(rule.never):
            raw = self.raw[:, rule.never]
            margins[:, rule.never] = np.where(np.isfinite(raw), NEVER, raw)
        if keyed := self.keyed:
            odds = np.where(np.isinf(keyed.thresholds), NEVER, self._logits - keyed.thresholds)
            np.copyto(margins, odds, where=keyed.known)
        if rule.least_probabilities is not None:
            scaled = rule.by_probability & np.isfinite(self.raw)
            np.copyto(margins, self._log_shares - rule.log_least, where=scaled)
        return margins

    @cached_property
    def class_scores(self) -> Array:
        """Each class's log probability + offset, or −∞ for one that does not compete."""
        rule = self.decisions
        scores = self._log_probabilities + (0 if rule.offsets is None else rule.offsets)
        scores = rule.without_banned(scores)
        return np.where(self._entries > 0, scores, -np.inf) if rule.abstains else scores

    def predicted(self) -> Array:
        """The ascending indices of the predicted labels in the flattened rows × labels."""
        return np.flatnonzero(self.scores > 0)

    def best(self, top_k: int | None = None, also: Matrix = None) -> Ranked:
        """Each row's predicted labels or its `top_k` most probable, and any that `also` lists.

        Among equally probable labels, ancestors lead, and then the earlier label. No banned label
        is among them.
        """
        _check_top_k(top_k)
        count, width = self.raw.shape
        cells = self.predicted() if top_k is None else self._top(min(top_k, width))
        if also is not None:
            rows, labels = also.nonzero()
            listed = rows.astype(np.int64) * width + labels
            cells = np.union1d(cells, listed[~self.decisions.is_banned[labels]])
        rows, labels, ranks = self._ordered(cells)
        starts = np.searchsorted(rows, np.arange(count + 1))
        return Ranked(starts, labels, self.scores[rows, labels], self._chances(ranks))

    def ranked(self, depth: int, also: Matrix = None) -> Ranked:
        """Each row's `depth` best labels, its predicted ones, and any that `also` lists."""
        cells = np.divmod(self.predicted(), self.raw.shape[1])
        predicted = sparse.coo_array((np.ones(len(cells[0]), bool), cells), shape=self.raw.shape)
        return self.best(depth, predicted if also is None else predicted + also)

    def _top(self, k: int) -> Array:
        """The flat places of each row's k best, without sorting all of its labels."""
        rule, (count, width) = self.decisions, self.raw.shape
        if rule.exclusive or rule.hierarchical or self.keyed:
            rough, slack = self.ranks, 0.0
        else:
            slopes, intercepts, slack = rule.single
            with np.errstate(invalid="ignore", over="ignore"):
                rough = self.raw * slopes
                rough += intercepts
        rough = rule.without_banned(rough)
        groups = min(width, max(_GROUPS, 4 * k))
        layers = width // groups
        maxima = np.fmax.reduce(rough[:, : layers * groups].reshape(count, layers, groups), axis=1)
        bound = np.partition(np.fmax(maxima, -np.inf), -k, axis=1)[:, -k, None].clip(max=_SURE)
        bound = np.maximum(bound - (slack + _ROUNDING * np.abs(bound)), np.finfo(rough.dtype).min)
        rows, labels, _ = self._ordered(np.flatnonzero(rough >= bound))
        kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < k
        return np.asarray(rows[kept] * width + labels[kept])

    def _ordered(self, cells: Array) -> tuple[Array, Array, Array]:
        rule = self.decisions
        rows, labels = np.divmod(cells, self.raw.shape[1])
        if rule.exclusive or rule.hierarchical or self.keyed or "ranks" in vars(self):
            ranks = self.ranks[rows, labels]
        else:
            ranks = log_odds(self.raw[rows, labels], rule.slopes[labels], rule.intercepts[labels])
        order = np.lexsort((labels, rule.depths[labels], -ranks, rows))
        return rows[order], labels[order], ranks[order]

    def _leads(self) -> Array:
        """Each class's score less the best of the others'. Only the winner's is above 0."""
        scores, rows = self.class_scores.clip(min=-LARGEST_SCORE), np.arange(len(self.raw))
        winners = scores.argmax(axis=1)
        leads = scores - scores[rows, winners, None]
        leads[rows, winners] = -LARGEST_SCORE
        leads[rows, winners] = np.maximum(-leads.max(axis=1), LEAST_MARGIN)
        return np.asarray(leads.clip(-LARGEST_SCORE, LARGEST_SCORE), np.float32)

    def _chances(self, ranks: Array) -> Array:
        return np.asarray(np.exp(ranks) if self.decisions.exclusive else expit(ranks), np.float32)

    @cached_property
    def _entries(self) -> Array:
        """Above 0 for the classes that compete in an abstaining model."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.margins + self.decisions.exemption)

    @cached_property
    def _logits(self) -> Array:
        logits = log_odds(self.raw, self.decisions.slopes, self.decisions.intercepts)
        return logits + np.nan_to_num(self.keyed.offsets) if self.keyed else logits

    @cached_property
    def _log_probabilities(self) -> Array:
        """The same as SciPy's `log_expit`, which takes several times as long."""
        return np.asarray(np.minimum(self._logits, 0) - np.log1p(np.exp(-np.abs(self._logits))))

    @cached_property
    def _log_shares(self) -> Array:
        """The log probabilities of classes, once they are scaled to sum to 1."""
        logs = self._log_probabilities
        highest = logs.max(axis=1, keepdims=True, initial=-LARGEST_SCORE)
        shares: Array = logs - highest
        total = np.log(np.exp(shares).sum(axis=1, keepdims=True).clip(min=1))
        if self.rest is not None:
            total = np.logaddexp(total, np.log(self.rest)[:, None] - highest)
        shares -= total
        return shares


class DecidedListed:
    """The outcome of independent labels, of whose raw scores a CSR matrix lists some.

    It answers as `Decided` does, as long as the labels that are asked for are listed.
    """

    keyed = None

    def __init__(self, decisions: Decisions, raw: Matrix) -> None:
        self.decisions = decisions
        self.raw = raw
        self._all = decisions.decide_listed(raw)
        rows = np.arange(raw.shape[0]).repeat(np.diff(self._all.starts))
        self._cells = rows * raw.shape[1] + self._all.labels
        self._ranks = np.arange(len(rows)) - self._all.starts[rows]

    def predicted(self) -> Array:
        return np.sort(self._cells[self._all.scores > 0])

    def best(self, top_k: int | None = None) -> Ranked:
        _check_top_k(top_k)
        return self._chosen(self._all.scores > 0 if top_k is None else self._ranks < top_k)

    def ranked(self, depth: int, also: Matrix = None) -> Ranked:
        kept = (self._all.scores > 0) | (self._ranks < depth)
        if also is not None:
            kept |= np.isin(self._cells, np.ravel_multi_index(also.nonzero(), self.raw.shape))
        return self._chosen(kept)

    def _chosen(self, kept: Array) -> Ranked:
        indices = np.flatnonzero(kept)
        starts = np.searchsorted(indices, self._all.starts)
        return Ranked(starts, *(column[indices] for column in self._all[1:]))


Outcome = Decided | DecidedListed


def _check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise InputError("bad_top_k", f"top_k must be at least 1, and is {top_k}.")


def _part(array: Array | None, chosen: Array | slice) -> Array | None:
    return None if array is None else array[chosen]


def log_odds(raw: Array, slopes: Array, intercepts: Array) -> Array:
    logits = raw.astype(np.float64)
    with np.errstate(invalid="ignore"):
        logits *= slopes
    logits += intercepts
    if not raw.min(initial=0) > -np.inf:
        logits[~np.isfinite(raw)] = -np.inf
    return logits
