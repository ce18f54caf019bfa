"""What every step of one reading shares."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from labelfront.dataset.lines import Lines
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.request import LabelRequest
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.names import fold
from labelfront_runtime.rows.dialect import Dialect
from labelfront_runtime.schema import Format, InferredFormat, Schema

# These say what cells mean, and hold for later files too. The others are about one file's layout.
INHERITED = ("unlabeled_rows", "missing", "label_separator", "label_key", "exact_labels")


@dataclass
class Counts:
    """The rows and cells that users are warned of."""

    totals: Counter[str] = field(default_factory=Counter)  # by what they are
    missing: Counter[str] = field(default_factory=Counter)  # by column
    strangers: Counter[str] = field(default_factory=Counter)  # labels that training lacks
    stranger_columns: set[str] = field(default_factory=set)  # those of them that have a column

    def merge(self, later: "Counts") -> None:
        self.totals.update(later.totals)
        self.missing.update(later.missing)
        self.strangers.update(later.strangers)
        self.stranger_columns |= later.stranger_columns


@dataclass
class Context:
    """`like` is the training data's schema. `request` is what the user said of the labels."""

    options: ReadOptions
    limits: Limits
    like: Schema | None = None
    request: LabelRequest = field(default_factory=LabelRequest)
    predicting: bool = False
    in_one_process: bool = False  # so what one step has parsed can be kept for the next
    format: Format | None = None
    found: InferredFormat = field(default_factory=InferredFormat)
    notices: dict[str, Notice] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)
    lines: Lines = field(default_factory=Lines)  # of the rows that have been converted
    detect: Callable[[Any], Format] | None = None  # tells each further part's format

    def __post_init__(self) -> None:
        like = self.like or Schema(format="csv")
        given = self.options.model_dump(exclude_defaults=True)
        inherited = {name: like.options[name] for name in INHERITED if name in like.options}
        given["missing"] = list(dict.fromkeys(inherited.get("missing", []) + self.options.missing))
        self.options = ReadOptions.model_validate(inherited | given)
        self._labels = set(map(fold, like.label_sources))
        self._trained_request = LabelRequest(None if like.tag_column else like.labels_given)
        self._known = self._labels | {fold(column.name) for column in like.columns}

    def apart(self) -> "Context":
        """A copy for another part, whose header leaves what was found as it is."""
        other = copy(self)
        other.found = self.found.model_copy()
        return other

    def fork(self) -> "Context":
        """A copy for a segment, with notices, counts and lines of its own."""
        other = self.apart()
        other.notices, other.counts, other.lines = {}, Counts(), Lines()
        return other

    def is_label(self, name: str) -> bool:
        """Whether a column of this name may hold labels."""
        return fold(name) in self._labels or self.request.may_name(name)

    def training_would_take(self, label: str) -> bool:
        """False where the training data's `labels` chose among labels, and not this one."""
        return not self._trained_request.patterns or self._trained_request.may_name(label)

    def is_known(self, cell: str) -> bool:
        """Whether a cell names a column that is expected, and so marks the header."""
        return fold(cell) in self._known or self.request.marks_header(cell)

    @property
    def trained(self) -> ReadOptions:
        """The options that the training data was read with. Those of layout are only hints."""
        return ReadOptions.model_validate(self.like.options if self.like else {})

    @property
    def dialect(self) -> Dialect:
        """Of a file whose header has been read."""
        return Dialect(
            tuple(self.options.missing),
            self.options.decimal,
            self.options.date_order,
            self.found.delimiter,
            workbook=self.format == "xlsx",
            training=self.like is None,
            predicting=self.predicting,
        )

    def warn(self, code: str, message: str) -> None:
        """A later warning replaces an earlier one with its code, as files are read twice."""
        self.notices[code] = Notice(code=code, message=message)

    def note_lines(self, part: str, lines: Array) -> None:
        """A reader says so for all rows that it converts, in their order."""
        if not self.predicting:
            # A folder's names need not be UTF-8.
            self.lines.add(part.encode(errors="replace").decode(), lines)

    def refuse_named_columns(self) -> None:
        if self.options.columns and not self.like:
            message = (
                f"The option `columns` needs named columns, and {self.format} has numbered ones."
            )
            raise InputError("unknown_column", message)

    def check_columns(self, count: int) -> None:
        self.limits.check("columns", count, f"The file has {count:,} columns")

    def check_labels(self, count: int) -> None:
        self.limits.check("labels", count, f"There are {count:,} labels or more")

    def check_index(self, index: int, where: str) -> None:
        self.limits.check("features", index, f"{where} has feature index {index:,}")
