"""Axes that cover their values and have round ticks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from labelfront_runtime.arrays import Array

MOST_TICKS = 7
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    @classmethod
    def linear(cls, label: str, values: ArrayLike, *, whole: bool = False) -> Self:
        """An axis from the tick below the values to the tick above.

        With `whole`, ticks are integers.
        """
        low, high = _extent(np.asarray(values, float))
        step = _step(high - low, 1.0 if whole else 0.0)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(label, first * step, last * step, _multiples(step, first, last))

    @classmethod
    def tight(cls, label: str, low: float, high: float) -> Self:
        """An axis with exactly these ends, and the ticks between them."""
        low, high = _extent(np.array([low, high]))
        step = _step(high - low)
        ticks = _multiples(step, math.ceil(low / step), math.floor(high / step))
        return cls(label, low, high, ticks)

    @classmethod
    def logarithmic(cls, label: str, values: ArrayLike) -> Self:
        """An axis whose ends are 1, 2 or 5 times a power of ten.

        Values up to 0 are drawn at its start.
        """
        given = np.asarray(values, float)
        powers = np.log10(given[np.isfinite(given) & (given > 0)])
        least, most = (powers.min(), powers.max()) if len(powers) else (0.0, 1.0)
        rounds = {
            power + math.log10(digit): (digit, power)
            for power in range(math.floor(least), math.floor(most) + 2)
            for digit in (1, 2, 5)
        }
        low = max(at for at in rounds if at <= least + 1e-9)
        high = min(at for at in rounds if at >= most - 1e-9 and at > low)
        ticks = [at for at in rounds if low <= at <= high]
        if len(ticks) > MOST_TICKS:
            ticks = [at for at in ticks if rounds[at][0] == 1]
            ticks = ticks[:: math.ceil(len(ticks) / MOST_TICKS)]
        names = {10**at: _round_number(*rounds[at]) for at in ticks}
        return cls(label, 10**low, 10**high, names, log=True)

    def share(self, values: ArrayLike) -> Array:
        """How far along the axis each value lies, from 0 to 1."""
        kept = np.clip(np.asarray(values, float), self.low, self.high)
        if self.log:
            return np.asarray(np.log(kept / self.low) / np.log(self.high / self.low))
        return np.asarray((kept - self.low) / (self.high - self.low))


def _extent(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if high - low > max(1e-9 * abs(high), 1e-100):
        return low, high
    room = abs(high) / 10
    return (low - room, high + room) if room > 1e-100 else (low, low + 1)


def _step(span: float, least: float = 0.0) -> float:
    rough = span / (MOST_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(rough))
    return max(next(power * m for m in (1, 2, 5, 10) if power * m >= rough * (1 - 1e-9)), least)


def _multiples(step: float, first: int, last: int) -> dict[float, str]:
    power = math.floor(math.log10(step) + 1e-9)
    values = [count * step for count in range(first, last + 1)]
    if -6 <= power <= 5:
        return {value: f"{value:,.{max(-power, 0)}f}".replace("-", "−") for value in values}
    return {value: f"{value:.12g}".replace("-", "−") for value in values}


def _round_number(digit: int, power: int) -> str:
    if -3 <= power <= 4:
        return f"{digit * 10.0**power:,.{max(-power, 0)}f}"
    power_of_ten = "10" + str(power).translate(_SUPERSCRIPTS)
    return f"{digit}·{power_of_ten}" if digit > 1 else power_of_ten


def figure(value: float) -> str:
    """A quantity of any size, to three digits or to the whole number."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
