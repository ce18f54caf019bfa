"""What tells a column of keys, row counters or dates from one of quantities."""

from dataclasses import dataclass, field

import numpy as np

from labelfront_runtime.arrays import Array

_SAMPLE = 20_000


@dataclass
class Span:
    """The range and order of a number column. `sample` has its first values, until one repeats."""

    low: float = np.inf
    high: float = -np.inf
    whole: bool = True
    zeros: int = 0
    counts_rows: bool = True
    rises: bool = True
    repeats: bool = False
    sample: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, numbers: Array) -> "Span":
        finite = numbers[np.isfinite(numbers)]
        steps = np.diff(finite)
        return cls(
            low=finite.min(initial=np.inf),
            high=finite.max(initial=-np.inf),
            whole=bool((finite == np.rint(finite)).all()),
            zeros=int((finite == 0).sum()),
            counts_rows=len(finite) == len(numbers) and bool((steps == 1).all()),
            rises=bool((steps > 0).all()),
            sample=finite[:_SAMPLE],
        )

    def merge(self, later: "Span") -> None:
        self.counts_rows &= later.counts_rows and self.high in (-np.inf, later.low - 1)
        self.rises &= later.rises and self.high < later.low
        self.low, self.high = min(self.low, later.low), max(self.high, later.high)
        self.whole &= later.whole
        self.zeros += later.zeros
        self.repeats |= later.repeats
        if not self.repeats and len(self.sample) < _SAMPLE:
            self.sample = np.append(self.sample, later.sample)[:_SAMPLE]
            self.repeats = len(np.unique(self.sample)) < len(self.sample)
        if self.repeats:
            self.sample = np.zeros(0)

    @property
    def expected_repeats(self) -> float:
        """How many pairs of the sample would be equal if it were of whole quantities."""
        if len(self.sample) < 2:
            return 0.0
        return float(len(self.sample) ** 2 / 2 / (np.ptp(self.sample) + 1))
