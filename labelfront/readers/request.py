"""What the user said about the labels."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property
from typing import Any

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import nearest, shown
from labelfront_runtime.names import Names, fold, tidy


@dataclass(frozen=True)
class LabelFile:
    """Names that are `numbered` may stand in the data as their indices, counted from 0.

    With `has_codes`, further files may number them so.
    """

    names: list[str]
    numbered: bool
    has_codes: bool = False

    @property
    def codes(self) -> dict[str, str]:
        return {str(number): name for number, name in enumerate(self.names)}

    @property
    def other_codes(self) -> dict[str, str]:
        """The codes for further files, unless they could be taken for names."""
        return self.codes if self.has_codes and not any(map(str.isdecimal, self.names)) else {}

    def out_of_range(self, number: object) -> str:
        return (
            f"has label {number}, and the label file names labels 0 to {len(self.names) - 1}. "
            "Its first line names label 0."
        )


@dataclass(frozen=True)
class LabelRequest:
    """`given` has comma-separated names or patterns. `matrix` is Y, saved apart from X.

    `titles` has every label of a vocabulary.
    """

    given: str | None = None
    file: LabelFile | None = None
    matrix: Any = None
    parents: dict[str, list[str]] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    has_header: bool = False
    synonyms: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def vocabulary(self) -> set[str]:
        """Every label that the label file's table or hierarchy has."""
        return {*self.titles, *self.parents}.union(*self.parents.values())

    @cached_property
    def patterns(self) -> list[str]:
        given = (self.given or "").strip()
        if re.match(r'\[\s*"', given):
            with suppress(ValueError, RecursionError):
                return [tidy(str(name)) for name in json.loads(given)]
        cells = next(csv.reader([re.sub("[\r\n]", ",", given)], skipinitialspace=True), [])
        return [name for name in map(tidy, cells) if name]

    @cached_property
    def _folded(self) -> set[str]:
        names = self.file.names if self.file and not self.patterns else self.patterns
        return set(map(fold, [*names, *filter(None, [self.given])]))

    @cached_property
    def _wildcards(self) -> list[re.Pattern[str]]:
        wild = [each for each in self.patterns if re.search(r"[*?\[]", each)]
        return [re.compile(translate(each), re.IGNORECASE) for each in wild]

    def may_name(self, column: str) -> bool:
        if "," in column and f",{fold(column)}," in f",{fold(self.given or '')},":
            return True
        return fold(column) in self._folded or any(each.match(column) for each in self._wildcards)

    def marks_header(self, cell: str) -> bool:
        """A pattern that matches anything says nothing of where the header is."""
        return self.may_name(cell) and not self.may_name("\0" * len(cell))

    def select(self, names: Names, what: str = "column") -> list[str]:
        """The names that `given` stands for, in the file's order."""
        if self.given and (whole := names.find(tidy(self.given))) is not None:
            return [whole]
        chosen: set[str] = set()
        for pattern in self._rejoined(names):
            if not (found := names.select(pattern)):
                message = f"`labels` names {shown(pattern)}, and the file has no such {what}."
                raise InputError("unknown_label", message + nearest(pattern, names.indices))
            chosen.update(found)
        return sorted(chosen, key=names.indices.__getitem__)

    def _rejoined(self, names: Names) -> Iterator[str]:
        """The patterns, with those joined again that are the parts of a name with commas."""
        patterns, start = self.patterns, 0
        most = 1 + max((name.count(",") for name in names.indices), default=0)
        while start < len(patterns):
            stop = min(start + most, len(patterns))
            while stop > start + 1 and names.find(",".join(patterns[start:stop])) is None:
                stop -= 1
            if all(names.find(each) is not None for each in patterns[start:stop]):
                stop = start + 1
            yield ",".join(patterns[start:stop])
            start = stop
