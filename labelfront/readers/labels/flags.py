"""Labels that have a column each."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from labelfront.readers.context import Context
from labelfront_runtime.arrays import Array
from labelfront_runtime.rows.chunk import Chunk, count_cells, gather
from labelfront_runtime.schema import InferredFormat
from labelfront_runtime.values.words import FLAGS, MISSING, MISSING_NUMBER, SPACE, trimmed

BLANKS = frozenset([*MISSING, *MISSING_NUMBER])
TICKS = {*"✓✔☑✅√○◯〇⭕", "✔\ufe0f", "☑\ufe0f"}
CROSSES = set("×✕✖✗✘❌")
_YES = "x [x] ■ ☒ sí si sì sim da tak ano igen evet kyllä ya có да так ναι"
_NO = "[] □ ☐ − － ー não nao nee nej nei nie ne nu nem hayır hayir ei tidak không нет не ні όχι"
_YES += " نعم بله כן हाँ हां ใช่ はい あり 是 有 有り 예 네 истина prawda"
_NO += " لا خیر לא नहीं ไม่ ไม่ใช่ いいえ なし 否 無 无 아니오 아니요 無し ложь fałsz"
LABEL_WORDS = FLAGS | {"-1": -1, "-1.0": -1, "-1,0": -1}
LABEL_WORDS |= dict.fromkeys([*_YES.split(), *TICKS], 1)
LABEL_WORDS |= dict.fromkeys([*_NO.split(), "[ ]", *CROSSES], 0)
_FRACTION = r"0?[.,]\d+|1[.,]0+|\d([.,]\d+)?e-\d{1,3}|(100([.,]0+)?|\d\d?([.,]\d+)?) ?%"
_NOT_A_FLAG = (
    "is not a label's value. Label columns hold 0 and 1, true and false, or yes and no, unless the "
    "option `label_yes` names a yes. For a column of tags or classes, let `labels` name it alone."
)


@lru_cache(maxsize=1024)
def flag_value(cell: str) -> float:
    """A cell as 1, 0, -1 or a fraction, and NaN for any other."""
    word = cell.strip(SPACE).lower()
    if word in LABEL_WORDS or not re.fullmatch(_FRACTION, word):
        return LABEL_WORDS.get(word, math.nan)
    number = float(word.rstrip(" %").replace(",", "."))
    return number / 100 if word.endswith("%") else number


def flag_values(cells: Iterable[str], words: dict[str, int]) -> Array:
    """As `flag_value`, but a file's `words` come first."""
    return np.array([words.get(cell.lower(), flag_value(cell)) for cell in cells], float)


def is_fraction(values: Array) -> Array:
    return np.asarray((values > 0) & (values < 1))


def as_truth(values: Array, *, minus_one_is_no: bool) -> Array:
    """1, 0, or -1 for unknown. The majority decides a fraction, and a tie is unknown."""
    unknown = np.isnan(values) | (values == 0.5) | ((values == -1) & (not minus_one_is_no))
    return np.asarray((values > 0.5).astype(np.int8) - unknown)


def are_numbers(chunk: Chunk, indices: Array, overruled: Iterable[str]) -> Array:
    """Which of these columns the chunk's matrix holds as they are meant, despite these words."""
    if not np.isnan(flag_values(overruled, {})).all():
        return np.zeros(len(indices), bool)
    matrix, plain = chunk.plain
    others = count_cells(matrix, lambda values: (values > 1) | ((values < 0) & (values != -1)))
    return np.asarray((indices >= 0) & (plain & (others == 0))[indices])


def read_flags(chunk: Chunk, indices: Array, found: InferredFormat, context: Context) -> Any:
    """The truth in these columns. An index of -1 is an empty column."""
    direct = are_numbers(chunk, indices, [*context.options.missing, *found.label_words])
    if found.blank_is_negative:  # The matrix does not tell an empty cell from a question mark.
        direct &= count_cells(chunk.plain[0], np.isnan)[indices] == 0
    others = {
        column: _spelled(chunk, int(indices[column]), found, context)
        for column in np.flatnonzero(~direct).tolist()
    }
    flags = sparse.csr_array(gather(chunk.plain[0], np.where(direct, indices, -1), others))
    if not (found.soft_labels or context.like) and (strays := is_fraction(flags.data)).any():
        row, column = (axis[strays.argmax()] for axis in flags.tocoo().coords)
        raise chunk.refuse("bad_label_value", row, indices[column], _NOT_A_FLAG)
    flags.data = as_truth(flags.data, minus_one_is_no=_minus_one_is_no(flags, found))
    flags.eliminate_zeros()
    return flags


def _minus_one_is_no(flags: Any, found: InferredFormat) -> bool:
    """Where the training data had no -1, these rows must show what it means."""
    if found.minus_one is not None:
        return found.minus_one == "no"
    zeros = np.bincount(flags.indices, minlength=flags.shape[1]) < flags.shape[0]
    both = zeros & (count_cells(flags, lambda values: values == -1) > 0)
    return bool((flags.data == 1).any() and not both.any())


def column_values(
    chunk: Chunk, index: int, words: dict[str, int]
) -> tuple[list[str], Array, Array]:
    """A column's different cells, their values, and which of them each row has."""
    coded = trimmed(chunk.strings(index), ()).fill_null("").dictionary_encode()
    cells = coded.dictionary.to_pylist()
    return cells, flag_values(cells, words), coded.indices.to_numpy()


def _spelled(chunk: Chunk, index: int, found: InferredFormat, context: Context) -> Array:
    words = found.label_words | ({"": 0} if found.blank_is_negative else {})
    if index < 0:
        return np.full(chunk.rows, words.get("", np.nan))
    cells, values, codes = column_values(chunk, index, words)
    blanks = BLANKS.difference(words).union(filter(None, context.options.missing))
    is_blank = np.array([cell in blanks for cell in cells], bool)
    if (wrong := (np.isnan(values) & ~is_blank)[codes]).any():
        raise chunk.refuse("bad_label_value", int(wrong.argmax()), index, _NOT_A_FLAG)
    return np.asarray(np.where(is_blank, np.nan, values)[codes])
