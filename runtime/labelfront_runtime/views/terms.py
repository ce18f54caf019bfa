"""Category and text columns as sparse features over a vocabulary."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix

Kind = Literal["category", "text"]

# Scripts written without spaces: each character is a token, so each pair of them is a term.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# So is each emoji and punctuation mark. An apostrophe inside a word is dropped instead.
_ALONE = rf"([{_UNSPACED}\p{{S}}\p{{P}}])"
_APOSTROPHE = r"(\p{L})['’](\p{L})"
_INVISIBLE = r"[\p{Cf}\x{FE00}-\x{FE0F}]"
_CONTROL = r"\p{Cc}"
LONGEST_TOKEN = 40


def tokenize(texts: Any) -> tuple[Any, Array]:
    """The tokens of all texts in order, and the row of each."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts.cast(pa.large_string()), "NFKC"))
    for pattern, replacement in (
        (_INVISIBLE, ""),
        (_CONTROL, " "),
        (_APOSTROPHE, r"\1\2"),
        (_ALONE, r" \1 "),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    lists = pc.utf8_split_whitespace(texts)
    tokens = pc.utf8_slice_codeunits(pc.list_flatten(lists), 0, LONGEST_TOKEN)
    real = pc.not_equal(tokens, "")
    return tokens.filter(real), pc.list_parent_indices(lists).filter(real).to_numpy()


def occurrences(kind: Kind, values: Any) -> tuple[Any, Array]:
    """Every term in a column, and its row: a category's value, or a text's words and word pairs.

    A missing category is the empty term, and so a category of its own.
    """
    if kind == "category":
        return values.cast(pa.large_string()).fill_null(""), np.arange(len(values))
    tokens, rows = tokenize(values)
    firsts = np.flatnonzero(rows[:-1] == rows[1:])
    space = pa.scalar(" ", pa.large_string())
    pairs = pc.binary_join_element_wise(tokens.take(firsts), tokens.take(firsts + 1), space)
    return pa.concat_arrays([tokens, pairs]), np.concatenate([rows, rows[firsts]])


def count_matrix(rows: Array, places: Array, shape: tuple[int, int]) -> Matrix:
    """How often each (row, place) occurs, as canonical CSR."""
    coordinates = (rows.astype(np.int32), places.astype(np.int32))
    return sparse.coo_array((np.ones(len(rows)), coordinates), shape=shape).tocsr()


@dataclass(frozen=True)
class TermMap:
    """One column's features: one-hot for a category, TF-IDF of unit length for text."""

    column: str
    kind: Kind
    terms: Any  # a PyArrow array of large strings
    weights: Array  # per term: the inverse document frequency, or 1
    factor: float = 1.0

    def sparse(self, values: Any) -> Matrix:
        found, rows = occurrences(self.kind, values)
        places = pc.index_in(found, self.terms).fill_null(-1).to_numpy()
        known = places >= 0
        matrix = count_matrix(rows[known], places[known], (len(values), len(self.terms)))
        cells = (1 + np.log(matrix.data)) * self.weights[matrix.indices]
        row_of = np.repeat(np.arange(len(values)), np.diff(matrix.indptr))
        lengths = np.sqrt(np.bincount(row_of, cells * cells))
        matrix.data = (cells / lengths[row_of] * self.factor).astype(np.float32)
        return matrix

    def name(self, place: int) -> str:
        term = self.terms[place].as_py()
        if self.kind == "text":
            return f"{self.column}: {term}"
        return f"{self.column} = {term}" if term else f"{self.column} is missing"
