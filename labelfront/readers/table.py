"""What a format with named columns gives."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.schema import Kind


@dataclass
class Declared:
    """What a file's header says beyond its columns' names. `flags` are worded as yes and no."""

    kinds: dict[str, Kind] = field(default_factory=dict)
    labels: Sequence[str] = ()
    flags: Collection[str] = ()
    coded: Collection[str] = ()  # categories, even where their values are numbers
    classes: dict[str, list[str]] = field(default_factory=dict)  # all that a label column may name
    separator: str | None = None  # between tags, where the format has settled it


class Table(Protocol):
    """A file with named columns, which can be read any number of times."""

    declared: Declared

    def chunks(self) -> Iterator[Chunk]:
        """Chunks of at least one row."""
