import tracemalloc
from collections import Counter
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront_runtime.views import tokens
from labelfront_runtime.views.counts import count_terms, hash_terms

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
TRICKY = "aZé'’ \n.İß日ก한😂ｆ¨\u0301\u00ad\ufe0f\u2028\x85\x00"


def plain_tokens(text):
    """By regular expressions, as models of format 1 were trained."""
    texts = pc.utf8_lower(pc.utf8_normalize(pa.array([text or ""]), "NFKC"))
    for pattern, replacement in (
        (r"[\p{Cf}\x{FE00}-\x{FE0F}]", ""),
        (r"\p{Cc}", " "),
        (r"(\p{L})['’](\p{L})", r"\1\2"),
        (rf"([{UNSPACED}\p{{S}}\p{{P}}])", r" \1 "),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return [token[:40] for token in pc.utf8_split_whitespace(texts)[0].as_py() if token]


def found_tokens(texts):
    rows = [[] for _ in texts]
    for piece in tokens.tokenize(texts):
        for row, start, stop in zip(piece.rows, piece.starts, piece.stops, strict=True):
            rows[row].append(piece.text[start:stop])
    return rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t STOP, don't!", "dont stop , dont !"),
        ("so good😂😂 ❤️", "so good 😂 😂 ❤"),
        ("日本語 is ｆｕｎ", "日 本 語 is fun"),
        ("cafe\u0301\u00a0हिन्दी\r\nsoft\u00adware", "café हिन्दी software"),
        (" \t", ""),
        ("x" * 50, "x" * 40),
    ],
)
def test_tokens(text, expected):
    assert found_tokens([None, text]) == [[], expected.split()]


@given(st.lists(st.none() | st.text(TRICKY) | st.text("ab'") | st.text(), max_size=4))
def test_tokens_are_those_of_the_regular_expressions(texts):
    assert found_tokens(texts) == [plain_tokens(text) for text in texts]


@pytest.mark.parametrize("piece", [8, 10_000])
def test_counts_do_not_depend_on_where_texts_are_cut(piece, monkeypatch):
    monkeypatch.setattr(tokens, "PIECE_CHARACTERS", piece)
    texts = ["to be or not to be, that is to be " * 3, None, "", "be", "or not"]
    counts = count_terms("text", pa.array(texts)).stressed()
    for row, text in enumerate(texts):
        words = plain_tokens(text)
        expected = Counter([*words, *map(" ".join, pairwise(words))])
        expected.update(3 * [*words[:15], *map(" ".join, pairwise(words[:15]))])
        hashes = hash_terms("text", pa.array(list(expected), pa.large_string()))
        found = Counter()
        for place, count in zip(
            counts.indices[counts.rows == row], counts.counts[counts.rows == row], strict=True
        ):
            found[counts.terms.hashes[place]] += count
        assert found == dict(zip(hashes, expected.values(), strict=True))


def test_a_huge_text_takes_little_more_memory_than_itself():
    cells = pa.array(["a b, c. " * 1_000_000])
    tracemalloc.start()
    counts = count_terms("text", cells)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert counts.counts.sum() == 2 * 5_000_000 - 1
    assert peak < 4 * cells.nbytes
