"""fastText's lines: words, of which those that start with `__label__` are labels."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from labelfront.readers.formats.header import has_known_name
from labelfront.readers.source import Source
from labelfront.readers.table import Declared
from labelfront_runtime.rows.chunk import Chunk

_LABEL = re.compile(r"(?<![^\s,])__label__(\S+?),?(?:\s+,(?!\S))?(?=\s|$|(?<=,)__label__)\s*")


def recognises(source: Source) -> bool:
    """A table with such labels in a column has a header. Lines to predict need no labels."""
    lines, context = source.first_lines, source.context
    trained = context.like is not None and context.like.format == "fasttext"
    marked = [re.search(r"(^|\s)__label__\S", line) is not None for line in lines]
    header = [cell.strip('"') for cell in re.split("[,;|\t]", lines[0])]
    if marked[0]:
        return 2 * sum(marked) >= len(marked) or trained or lines[0].startswith("__label__")
    if has_known_name(header, context) and all(len(cell.split()) < 4 for cell in header):
        return False
    return trained or (
        "\t" not in lines[0] and "," not in lines[0] and 2 * sum(marked) > len(marked)
    )


class FastText:
    """A table of two columns, `text` and `labels`, or those that the training data has."""

    def __init__(self, source: Source) -> None:
        self._source, like = source, source.context.like
        self._names = ["text", "labels"]
        if like and len(like.feature_names) == 1:
            self._names = [like.feature_names[0], like.tag_column or "labels"]
        self.declared = Declared({"text": "text"}, ["labels"], separator="\n")

    def chunks(self) -> Iterator[Chunk]:
        """An empty line is a row only where predictions are matched to lines by position."""
        keeps_empty = self._source.context.predicting
        for piece in self._source.pieces():
            lines = piece.lines()
            positions = [at for at, line in enumerate(lines) if keeps_empty or line.strip()]
            parts = [_LABEL.split(lines[at]) for at in positions]
            texts = pa.array(["".join(each[::2]).strip() for each in parts], pa.string())
            labels = pa.array(["\n".join(each[1::2]) for each in parts], pa.string())
            if positions:
                yield Chunk(self._names, piece.line + np.array(positions), {0: texts, 1: labels})
