"""Why a row got its labels: each score as a base value plus what its columns and words add.

A linear model adds weight × feature. Where a sum goes through a curve, as in a kernel or in a
class's log probability, its terms are scaled by the slope of the chord from the row with no
features to this row, so they still add up exactly.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.decisions import NEVER, Decided
from labelfront_runtime.scorer import Expansions, Scorer, compress
from labelfront_runtime.views.base import Contributor, dense
from labelfront_runtime.views.preprocessor import Preprocessor

_SHORT_CHORD = 1e-6  # below this length, the tangent stands for it


@dataclass(frozen=True)
class Explanation:
    base: float
    contributions: dict[Contributor, float]

    def largest(self, count: int) -> list[dict[str, Any]]:
        """What speaks most for the label first, and what speaks most against it last."""
        ranked = sorted(self.contributions.items(), key=lambda item: -item[1])
        return [
            {
                "feature": column if word is None else f"{column}: {word}",
                "column": column,
                "word": word,
                "contribution": amount,
            }
            for (column, word), amount in ranked
            if amount
        ][:count]


def _combined(base: float, *parts: tuple[float, Explanation]) -> Explanation:
    contributions: dict[Contributor, float] = {}
    for factor, part in parts:
        for source, amount in part.contributions.items():
            contributions[source] = contributions.get(source, 0.0) + float(factor) * amount
    return Explanation(float(base), contributions)


class Explainer:
    """Explains the scores of one row."""

    def __init__(
        self, preprocessor: Preprocessor, scorer: Scorer, row: RawBlock, decided: Decided
    ) -> None:
        self._scorer = scorer
        self._source = preprocessor.source
        self._row = preprocessor.rows(row).linear if scorer.forest else None
        self._decided = decided
        self._sources, amounts = preprocessor.attribute(row)
        self._features = np.unique(amounts.indices)
        self._amounts = amounts[:, self._features]
        self._values: Array = self._amounts.sum(axis=0)
        self._weights = [table.select(self._features) for table in scorer.tables]

    def explain(self, label: int) -> Explanation:
        """The label's final score. A class is explained against the best of the others."""
        decided, rule = self._decided, self._decided.decisions
        if rule.hierarchical:
            family = np.append(label, rule.below[[label]].indices)
            label = int(family[decided.unlifted_scores[0, family].argmax()])
        classes = decided.class_scores[0].copy() if rule.exclusive else np.zeros(0)
        limited = rule.abstains and decided.unlifted_scores[0, label] == decided.margins[0, label]
        if limited and rule.by_probability[label]:
            return self._share(label)
        if len(classes) < 2 or limited:
            return self._margin(label)
        classes[label] = -np.inf
        label_score, rival = self._class_score(label), self._class_score(int(classes.argmax()))
        return _combined(label_score.base - rival.base, (1, label_score), (-1, rival))

    def _margin(self, label: int) -> Explanation:
        keyed = self._decided.keyed
        if keyed and keyed.known[0, label]:
            score, threshold = self._log_odds(label), float(keyed.thresholds[0, label])
        else:
            score, threshold = self._raw(label), float(self._decided.decisions.thresholds[label])
        if np.isinf(threshold):
            return Explanation(NEVER, {})
        return Explanation(score.base - threshold, score.contributions)

    def _share(self, label: int) -> Explanation:
        """A scaled probability, against the likeliest other class. The rest go into the base."""
        others = self._decided.ranks[0].copy()
        others[label] = -np.inf
        rival = self._class_score(int(others.argmax()))
        parts = _combined(0, (1, self._class_score(label)), (-1, rival)).contributions
        return Explanation(float(self._decided.margins[0, label]) - sum(parts.values()), parts)

    def _class_score(self, label: int) -> Explanation:
        rule, odds = self._decided.decisions, self._log_odds(label)
        start, end = odds.base, odds.base + sum(odds.contributions.values())
        chord = _chord(log_expit(start), log_expit(end), end - start, expit(-start))
        offset = 0 if rule.offsets is None else rule.offsets[label]
        return _combined(log_expit(start) + offset, (float(chord), odds))

    def _log_odds(self, label: int) -> Explanation:
        rule, keyed, raw = self._decided.decisions, self._decided.keyed, self._raw(label)
        slope, intercept = rule.calibration[label]
        odds = _combined(slope * raw.base + intercept, (slope, raw))
        if keyed and keyed.known[0, label]:
            column = next(key.column for key in rule.keys if label in key.labels)
            odds.contributions[Contributor(column)] = float(keyed.offsets[0, label])
        return odds

    def _raw(self, label: int) -> Explanation:
        if label == self._scorer.opposite:
            other = self._raw(1 - label)
            return _combined(-other.base, (-1, other))
        base, weights = self._linear(label)
        for part in self._scorer.expansions:
            if len(index := np.flatnonzero(part.labels == label)):
                added_base, kernel_weights = self._kernel(part, index)
                base, weights = base + added_base, weights + kernel_weights
        contributions = dict(zip(self._sources, (self._amounts @ weights).tolist(), strict=True))
        base += contributions.pop(None, 0.0)
        if self._scorer.forest:
            features, amounts, added_base = self._scorer.forest.of(label).contributions(self._row)
            for feature, amount in zip(features.tolist(), amounts.tolist(), strict=True):
                source = self._source(feature)
                contributions[source] = contributions.get(source, 0.0) + amount
            base += added_base
        whole = Explanation(base, {key: value for key, value in contributions.items() if key})
        if self._scorer.compressed is None or not self._scorer.compressed[label]:
            return whole
        move = sum(whole.contributions.values())
        start, end = compress(np.array([base, base + move]))
        return _combined(start, (float(_chord(start, end, move, 1.0)), whole))

    def _linear(self, label: int) -> tuple[float, Array]:
        """The voter that is this row's median, or the mean of the middle two."""
        count = int(self._scorer.voters[label])
        if not count:
            return float(self._scorer.bias[label]), np.zeros(len(self._features))
        first = int(self._scorer.voters[:label].sum())
        biases, columns = [], []
        for table, weights in zip(self._scorer.tables, self._weights, strict=True):
            in_table = np.flatnonzero((table.voters >= first) & (table.voters < first + count))
            if len(in_table):
                biases.append(table.bias[in_table])
                columns.append(dense(weights[:, in_table]))
        bias, voters = np.concatenate(biases), np.hstack(columns, dtype=np.float64)
        middle = np.argsort(self._values @ voters + bias)[[(count - 1) // 2, count // 2]]
        return float(bias[middle].mean()), voters[:, middle].mean(axis=1)

    def _kernel(self, part: Expansions, index: Array) -> tuple[float, Array]:
        """An expansion's value with no features, and the weights that carry it to this row's."""
        coefficients = dense(part.coefficients[:, index])[:, 0]
        kernel, row, used = part.kernel, self._values, np.flatnonzero(coefficients)
        coefficients, vectors = coefficients[used], part.support[part.used[used]].astype(np.float64)
        shared = vectors[:, self._features]
        products = kernel.gamma * (shared @ row)
        if kernel.kind == "poly":
            start, end = kernel.coef0**kernel.degree, (products + kernel.coef0) ** kernel.degree
            tangent = kernel.degree * kernel.coef0 ** (kernel.degree - 1)
            slopes = kernel.gamma * coefficients * _chord(start, end, products, tangent)
            return float(start * coefficients.sum()), np.asarray(slopes @ shared)
        exponents = -kernel.gamma * (vectors * vectors).sum(axis=1)
        moves = 2 * products - kernel.gamma * (row @ row)
        starts, ends = np.exp(exponents), np.exp(np.minimum(exponents + moves, 0))
        slopes = kernel.gamma * coefficients * _chord(starts, ends, moves, starts)
        return float(starts @ coefficients), np.asarray(2 * (slopes @ shared) - slopes.sum() * row)


def _chord(start: Any, end: Any, length: Any, tangent: Any) -> Array:
    short = np.abs(length) < _SHORT_CHORD
    return np.asarray(np.where(short, tangent, (end - start) / np.where(short, 1, length)))
