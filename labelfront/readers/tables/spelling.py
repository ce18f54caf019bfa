"""How one file writes its decimals and dates, for the cells that could be read two ways."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from labelfront.readers.context import Context
from labelfront.readers.tables.profile import Profile
from labelfront.readers.tables.survey import Survey
from labelfront_runtime.schema import DateOrder, Decimal, Found

T = TypeVar("T")


class Spelling:
    """An option decides, or else the column, the file's other columns, or the training data."""

    def __init__(self, survey: Survey, columns: Sequence[str], context: Context) -> None:
        self._survey, self._options = survey, context.options
        self._semicolons = context.found.delimiter == ";"
        trained = context.like.found if context.like else Found()
        marks = _union(map(survey.marks, columns))
        orders = _union(self._profile(name).orders for name in columns)
        same_locale = trained.delimiter == context.found.delimiter
        self.file_decimal = context.options.decimal or (
            _only(marks) if marks or not same_locale else trained.decimal
        )
        self.file_order = context.options.date_order or (
            _only(orders) if orders else trained.date_order
        )

    def decimal(self, name: str) -> Decimal | None:
        """None where a cell such as 1,234 has to be refused."""
        marks = self._survey.marks(name)
        if self._options.decimal or marks:
            return self._options.decimal or _only(marks)
        if self._semicolons or self._profile(name).commas:
            return self.file_decimal
        return self.file_decimal or "."

    def order(self, name: str) -> DateOrder | None:
        """None where a cell such as 01/02/2024 has to be refused."""
        orders = self._profile(name).orders
        return self._options.date_order or (_only(orders) if orders else self.file_order)

    def _profile(self, name: str) -> Profile:
        return self._survey.profiles.get(name, _NOTHING)


_NOTHING = Profile()


def _union(sets: Iterable[set[T]]) -> set[T]:
    return {each for group in sets for each in group}


def _only(choices: set[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None
