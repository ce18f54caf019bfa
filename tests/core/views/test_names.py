from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelfront.learners.guided.budget import Budget
from labelfront.learners.guided.learner import GuidedLearner
from labelfront.learners.guided.params import GuidedParams
from labelfront.stages.local import in_memory
from labelfront_runtime.views.attribution import Addends
from labelfront_runtime.views.characters import _keep_largest, ngrams, word_grams
from labelfront_runtime.views.counts import count_terms
from labelfront_runtime.views.names import NameMap
from labelfront_runtime.views.preprocessor import Preprocessor
from tests.core.readers.files import read

SIZES = (1, 1, 2, 2, 3, 4), (0, 1, 2, 3, 5, 30)  # the words of some names, and of some texts
PADDING = "and so on " * 12
TEXTS = {
    "Solar energy in the north": "p1",
    f"{PADDING} solar energy": "p1",
    "Energy alone says little": "p2",
    "Why glaciers melt": "p2",
    "A word on ice": "p2",
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    names = tmp_path_factory.mktemp("names") / "names.csv"
    names.write_text("label,name,synonyms\np1,Solar energy,\np2,Glacier,ice\n")
    rows = pd.DataFrame({"body": [*TEXTS] * 4, "tags": [*TEXTS.values()] * 4})
    rows["body"] += [f" number {i}" for i in range(len(rows))]
    dataset = read(rows.to_csv(index=False), labels="tags", label_file=names).dataset
    learner = GuidedLearner(GuidedParams(views=["linear", "names"]), Budget(100, 0, 0.2))
    stored = in_memory(dataset, learner)[0].preprocessor.state()
    return SimpleNamespace(views=Preprocessor.from_state(*stored), block=dataset.block(0))


def test_a_name_or_synonym_matches_in_the_text_and_in_its_beginning(fitted):
    matches = fitted.views.transform(fitted.block).toarray()[:5, fitted.views.spans["names"]]
    np.testing.assert_allclose(matches[[0, 1, 4]], [[1, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1]], 1e-5)
    assert matches[2].max() < 0.2 < matches[3, 1] < 1


def test_a_match_is_put_down_to_the_words_of_the_name(fitted):
    rows = fitted.views.rows(fitted.block.slice(0, 1))
    names, sources = fitted.views.maps[-1], fitted.views.sources(rows)
    matches = names.transform(rows)
    cells = matches.indptr, matches.indices, np.ones(matches.nnz), matches.data
    [shares] = names.attribute(rows, Addends(np.zeros(1, int), *cells), sources).amounts.toarray()
    assert shares.sum() == pytest.approx(matches.sum())
    assert {each["word"] for each in sources.names(np.flatnonzero(shares))} == {"solar", "energy"}


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_row_keeps_its_largest_values(seed, most):
    rows = sparse.random_array((9, 20), density=0.3, format="csr", dtype="f", rng=seed)
    expected = rows.toarray()
    expected[expected < np.sort(expected)[:, [-most]]] = 0
    _keep_largest(rows, rows.data.copy(), most)
    np.testing.assert_array_equal(rows.toarray(), expected)


def runs_of(text):
    padded = [f" {word} " for word in text.split()]
    return {word[at : at + 5] for word in padded for at in range(max(len(word) - 4, 1))}


@given(st.integers(0, 1000))
def test_matches_are_those_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice([*"ab"], size)) for size in rng.integers(2, 9, 12)]
    names, texts = ([" ".join(rng.choice(words, n)) for n in sizes] for sizes in SIZES)
    counts = count_terms("text", pa.array(names))
    hashes = np.unique(np.concatenate([h for _, h in ngrams(counts.terms.words, longest=True)]))
    grams = sparse.csr_array(counts.of_words() @ word_grams(counts.terms.words, hashes))
    grams.data = rng.uniform(1, 9, grams.nnz)
    weights = grams.toarray() / grams.sum(axis=1)[:, None]
    by_gram = sparse.csr_array(weights.T, dtype=np.float32)
    owners = np.arange(len(names)) // 2
    view = NameMap(["body"], 3, owners, hashes, by_gram.indptr, by_gram.indices, by_gram.data)

    spelled = {}  # Each run of characters, by its index among the hashes.
    for word in counts.terms.words.to_pylist():
        ((_, found),) = ngrams(pa.array([word]), longest=True)
        spelled |= {np.searchsorted(hashes, h): f" {word} "[i : i + 5] for i, h in enumerate(found)}
    expected = []
    for text in texts:
        for runs in (runs_of(text), runs_of(text) & runs_of(text[:100])):
            shares = weights @ [spelled[at] in runs for at in range(len(hashes))]
            expected.append(np.where(shares >= 0.55, shares**4, 0).reshape(3, 2).max(axis=1))
    column = pa.array(texts)
    block = SimpleNamespace(strings={"body": column}, rows=len(texts))
    rows = SimpleNamespace(block=block, counts={"body": count_terms("text", column)})
    with patch("labelfront_runtime.views.names._CELLS_AT_A_TIME", 2 * len(hashes)):
        np.testing.assert_allclose(
            view.transform(rows).toarray(), np.reshape(expected, (-1, 6)), 1e-4
        )
