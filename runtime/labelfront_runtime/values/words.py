"""Strings: tidying them, and the words for a missing value, for yes and for no."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelfront_runtime.arrays import Array

_NOT_A_NUMBER = ("NaN", "nan", "NAN", "NaT", "null", "NULL", "Null")
MISSING = ("", "?", "NA", "N/A", "n/a", "N/a", "#N/A", "<NA>", "n.a.", "\\N", *_NOT_A_NUMBER)
# These are ordinary categories, and mean a missing value only among numbers, dates or flags.
MISSING_NUMBER: tuple[str, ...] = ("na", "Na", "None", "none", "NONE", "-", "--", "–", "—", ".")
# A formula that failed, as Excel says so in several languages, and LibreOffice and Google Sheets.
_FORMULA_ERRORS = (
    "#DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! "
    "#UNKNOWN! #GETTING_DATA #ERROR! #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #NUL! #N/D "
    "#¡DIV/0! #¡VALOR! #¡REF! #¿NOMBRE? #¡NUM! #¡NULO! #VALOR! #VALORE! #RIF! #NOME? #NÚM! #N/B "
    "#DEEL/0! #WAARDE! #VERW! #NAAM? #GETAL! #ДЕЛ/0! #ЗНАЧ! #ССЫЛКА! #ИМЯ? #ЧИСЛО! #Н/Д"
)
MISSING_NUMBER += (*_FORMULA_ERRORS.split(), *(f"Err:{code}" for code in range(501, 541)))
SPACE = " \t\r\n\0\xa0\u2007\u202f\u200b\u3000\ufeff"
_NULL = pa.nulls(1, pa.string())[0]  # `pa.scalar` would import pandas, which takes 0.3 s.
# Normalising is slow, and changes no text that lacks these.
_UNSETTLED = {"NFC": r"[^\x00-\x9f\xa1-\x{2ff}\x{2010}-\x{20cf}]", "NFKC": r"[^\x00-\x7f]"}
TRUE_FALSE = {"true": 1, "false": 0}
FLAGS = TRUE_FALSE | {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "1,0": 1, "0,0": 0, "+1": 1}
FLAGS |= {"yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}
# Excel writes TRUE and FALSE in the user's language.
FLAGS |= {"wahr": 1, "falsch": 0, "vrai": 1, "faux": 0, "verdadero": 1, "falso": 0, "vero": 1}
FLAGS |= {"waar": 1, "onwaar": 0, "ja": 1, "nein": 0, "oui": 1, "non": 0}


def as_strings(cells: Any) -> Any:
    """Typed cells as they would stand in a CSV file."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        whole = (values == np.rint(values)) & (np.abs(values) < 2**63)
        digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        others = pa.array(values, from_pandas=True).cast(pa.string())
        return pc.if_else(pa.array(whole), digits, others)
    return cells.cast(pa.string())


def trimmed(cells: Any, missing: Iterable[str] = ("",)) -> Any:
    """Strings without surrounding space, and null for each spelling of a missing value."""
    cells = pc.utf8_trim(cells, SPACE)
    return pc.if_else(pc.is_in(cells, _value_set(tuple(missing))), _NULL, cells)


@lru_cache(maxsize=16)
def _value_set(words: tuple[str, ...]) -> Any:
    return pa.array(words, pa.string())


def composed(cells: Any, form: str = "NFC") -> Any:
    """One spelling for each accented letter, and plain spaces for no-break ones."""
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    unsettled = pc.match_substring_regex(cells, _UNSETTLED[form]).fill_null(False)
    changed = pc.replace_substring(pc.utf8_normalize(cells.filter(unsettled), form), "\xa0", " ")
    return pc.replace_with_mask(cells, unsettled, changed) if len(changed) else cells


def matches(cells: Any, pattern: str) -> Array:
    return mask(pc.match_substring_regex(cells, pattern))


def mask(flags: Any) -> Array:
    """Arrow booleans in NumPy, with null as false."""
    values: Array = flags.fill_null(False).to_numpy(zero_copy_only=False)
    return values


def look_up(cells: Any, words: Mapping[str, int]) -> Array:
    """Each cell's value among the words, in any letter case, or NaN."""
    indices = pc.index_in(pc.utf8_lower(cells), pa.array(list(words))).fill_null(len(words))
    values: Array = np.array([*words.values(), np.nan])[indices.to_numpy()]
    return values


def _key(word: str) -> str:
    """Single letters keep their case: `a` and `A` are often two codes."""
    word = " ".join(unicodedata.normalize("NFKC", word).split())
    if word.startswith("['"):  # a list as Python prints it, where JSON has double quotes
        word = word.replace("'", '"')
    return word.casefold().removesuffix(".") if len(word) > 1 else word


def usual_spellings(counts: Counter[str]) -> list[str]:
    """One spelling, the commonest, of words that differ in case, width or a final period."""
    usual: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        usual.setdefault(_key(word), word)
    return sorted(usual.values())


class Spellings:
    """Finds a word among known ones, however it is typed."""

    def __init__(self, known: Sequence[str]) -> None:
        self.exact = {word: index for index, word in enumerate(known)}
        self.known = known

    @cached_property
    def _near(self) -> dict[str, int]:
        return {_key(word): index for word, index in reversed(self.exact.items())}

    def find(self, word: str) -> int | None:
        index = self.exact.get(word)
        return self._near.get(_key(word)) if index is None else index

    def respell(self, cells: Any) -> Any:
        coded = cells.dictionary_encode()
        words = coded.dictionary.to_pylist()
        usual = [word if (at := self.find(word)) is None else self.known[at] for word in words]
        return cells if usual == words else pa.array(usual, pa.string()).take(coded.indices)


class Codes(Spellings):
    """Also finds 01234 and 428.0 where a workbook or a DataFrame has made them 1234 and 428."""

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {_as_number(word): index for word, index in reversed(self.exact.items())}

    def find(self, word: str) -> int | None:
        index = super().find(word)
        return self._numbers.get(_as_number(word)) if index is None else index


def same_numbers(words: Collection[str]) -> bool:
    """Whether two of these different words are one number, as the versions 1.1 and 1.10 are."""
    return len(set(map(_as_number, words))) < len(words)


def _as_number(word: str) -> str:
    parts = re.fullmatch(r"(\d+)(?:\.(\d*))?", word[:100])
    return f"{parts[1].lstrip('0')}.{(parts[2] or '').rstrip('0')}" if parts else word
