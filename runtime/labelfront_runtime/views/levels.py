"""0/1 features for the levels of a number: a date's weekday, hour and month, or a code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from labelfront_runtime.arrays import Array, Matrix, csr
from labelfront_runtime.views.base import Graph, dense
from labelfront_runtime.views.counts import indices_in
from labelfront_runtime.views.numbers import select

Part = Literal["value", "weekday", "hour", "month"]
CALENDAR: tuple[Part, ...] = ("weekday", "hour", "month")

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Floor": np.floor,
}


def level_of(part: Part, values: Array) -> Array:
    """The values themselves, or for seconds since 1970 the weekday, hour or month, from 0."""
    return np.asarray(_level(lambda kind, *inputs: _OPERATIONS[kind](*inputs), part, values))


def _level(op: Callable[..., Any], part: Part, values: Any) -> Any:
    """Written once for NumPy and ONNX. The month is Hinnant's `civil_from_days`."""

    def quotient(value: Any, by: float) -> Any:
        return op("Floor", op("Div", value, float(by)))

    def remainder(value: Any, by: float) -> Any:
        return op("Sub", value, op("Mul", quotient(value, by), float(by)))

    if part == "value":
        return values
    if part == "hour":
        return remainder(quotient(values, 3600), 24)
    days = quotient(values, 86400)
    if part == "weekday":
        return remainder(op("Add", days, 3.0), 7)
    day = remainder(op("Add", days, 719468.0), 146097)  # of 400 years that begin on 1 March
    leaps = op("Add", op("Sub", quotient(day, 1460), quotient(day, 36524)), quotient(day, 146096))
    year = quotient(op("Sub", day, leaps), 365)
    before = op("Sub", op("Add", op("Mul", year, 365.0), quotient(year, 4)), quotient(year, 100))
    since_march = quotient(op("Add", op("Mul", op("Sub", day, before), 5.0), 2.0), 153)
    return remainder(op("Add", since_march, 2.0), 12)


@dataclass(frozen=True)
class LevelMap:
    """A feature for each of `levels`. Another level, or a missing value, sets none."""

    column: int
    part: Part
    levels: Array  # float64, ascending
    factor: float = 1.0

    def sparse(self, numbers: Matrix) -> Matrix:
        values = dense(select(numbers, np.array([self.column])))[:, 0]
        indices = indices_in(self.levels, level_of(self.part, values))
        known = indices >= 0
        cells = np.full(known.sum(), self.factor, np.float32)
        return csr(cells, indices[known], np.append(0, np.cumsum(known)), len(self.levels))

    def name(self, column: str, index: int) -> str:
        level = int(self.levels[index])
        if self.part == "value":
            return f"{column} = {level}"
        if self.part == "hour":
            return f"{column}: hour {level}"
        return f"{column}: {(_WEEKDAYS if self.part == 'weekday' else _MONTHS)[level]}"

    def to_onnx(self, graph: Graph, numbers: str) -> str:
        values = graph.double(graph.op("Gather", numbers, [self.column], axis=1))
        # The graph's input has single precision, so a long code must be matched in that.
        levels = self.levels.astype(np.float32).astype(np.float64)
        same = graph.op("Equal", _level(graph.op, self.part, values), levels)
        factors = np.full(len(levels), np.float32(self.factor), np.float64)
        return graph.op("Mul", graph.double(same), factors)
