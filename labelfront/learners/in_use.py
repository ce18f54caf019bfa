"""The raw scorers that a job's model uses, from the results that training stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from labelfront.learners.mosvm.members import select
from labelfront.learners.opposites import is_opposite, opposite
from labelfront.learners.packed import Packed
from labelfront.learners.result import LabelResult, PackedResults, packed


@dataclass(frozen=True)
class InUse(PackedResults):
    """The results, with the members of fronts that the user chose, and opposites filled in."""

    stored: Sequence[LabelResult]
    members: Mapping[str, int] = field(default_factory=dict)  # by label

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, stored=self.stored[index])
        return self._used(index, self.stored[index])

    def __iter__(self) -> Iterator[LabelResult]:
        return (self._used(index, result) for index, result in enumerate(self.stored))

    def packed(self) -> Iterator[Packed]:
        is_pair = len(self) == 2  # Only one of two labels can be an opposite.
        for index, label in enumerate(packed(self.stored)):
            changes = is_pair or label.name in self.members
            yield self._used(index, LabelResult.of(label)).packed() if changes else label

    def trained(self, index: int) -> LabelResult:
        """The label's result or, if it is an opposite, that of the label that it follows from."""
        result: LabelResult = self[index]
        return self[1 - index] if is_opposite(result) else result

    def _used(self, index: int, result: LabelResult) -> LabelResult:
        if is_opposite(result):
            return opposite(self[1 - index], result.label)
        member = self.members.get(result.name)
        if member is None or member == result.fit.details["front"]["selected"]:
            return result
        return replace(result, fit=select(result.fit, member))
