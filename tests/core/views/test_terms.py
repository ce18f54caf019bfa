import pickle

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from labelfront.views import vocabulary
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Column, Schema
from labelfront_runtime.views.preprocessor import Preprocessor
from tests.core.views.fitting import fit_blocks


def block(values):
    return RawBlock(np.zeros((len(values), 0)), {"c": pa.array(values, pa.string())})


def fit(kind, values, step=50):
    schema = Schema(format="csv", columns=[Column(name="c", kind=kind)])
    blocks = (block(values[start : start + step]) for start in range(0, len(values), step))
    return fit_blocks(schema, blocks)


def names(preprocessor):
    return [preprocessor.feature_name(j) for j in range(preprocessor.features)]


def sentences(count):
    rng = np.random.default_rng(0)
    return [" ".join(f"w{n}" for n in rng.zipf(1.3, rng.integers(12))) for _ in range(count)]


def test_text_is_scikit_learns_tfidf():
    texts, new = sentences(300), ["w1 w1 w2 never seen", "", "unknown"]
    oracle = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2).fit(texts)
    preprocessor = fit("text", texts)
    assert names(preprocessor) == [f"c: {term}" for term in oracle.get_feature_names_out()]
    ours = preprocessor.transform(block(texts + new))
    np.testing.assert_allclose(ours.toarray(), oracle.transform(texts + new).toarray(), atol=1e-6)
    assert ours.has_canonical_format
    assert ours.indices.dtype == ours.indptr.dtype == np.int32


def test_the_vocabulary_is_bounded_and_keeps_the_commonest_terms(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_CANDIDATES", 100)
    monkeypatch.setattr(vocabulary, "MAX_TERMS", 30)
    kept = names(fit("text", sentences(1000)))
    assert len(kept) == 30
    assert {"c: w1", "c: w2", "c: w1 w1"} <= set(kept)


def test_categories_are_one_hot_and_a_new_one_is_no_feature():
    preprocessor = fit("category", ["red", "blue", None, "red"])
    assert names(preprocessor) == ["c is missing", "c = blue", "c = red"]
    found = preprocessor.transform(block(["red", None, "green"])) > 0
    np.testing.assert_array_equal(found, [[0, 0, 1], [1, 0, 0], [0, 0, 0]])


@given(
    st.lists(st.none() | st.text(max_size=20), max_size=8), st.sampled_from(["text", "category"])
)
def test_any_text_survives_storage_and_pickling(values, kind):
    values = ["one", "two", *values]
    preprocessor = fit(kind, values)
    expected = preprocessor.transform(block(values))
    for copy in (
        Preprocessor.from_state(*preprocessor.state()),
        pickle.loads(pickle.dumps(preprocessor)),
    ):
        assert abs(copy.transform(block(values)) - expected).max() == 0
        assert copy.transform(block([None])).shape == (1, preprocessor.features)
