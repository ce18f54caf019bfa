"""The names view: a label's name, matched against the text. It needs no training row."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from labelfront.views.base import Layout, Survey, View
from labelfront.views.characters import ngram_rows
from labelfront.views.linear import Linear
from labelfront.views.recipes import Family
from labelfront.views.settings import MOST_NAME_PAIRS
from labelfront.views.vocabulary import inverse_frequency
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.characters import ngrams, word_grams
from labelfront_runtime.views.counts import count_terms, indices_in
from labelfront_runtime.views.names import NameMap


class Names(View):
    name = "names"
    needs = "so many labels that some train on shortlists, and a text that holds their names"

    def suits(self, survey: Survey) -> bool:
        return survey.settings.shortlists and survey.rows * survey.labels <= MOST_NAME_PAIRS

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        """A label's names are its title, or else its own text, and its synonyms."""
        if not (survey.texts and self.suits(survey)):
            return None
        schema = survey.linear.schema
        named = [
            (index, name.replace("_", " "))
            for index, label in enumerate(schema.labels)
            for name in (
                schema.label_titles.get(label, label),
                *schema.label_synonyms.get(label, ()),
            )
        ]
        counts = count_terms("text", pa.array([name for _, name in named], pa.large_string()))
        words = counts.terms.words
        runs = (found for _, found in ngrams(words, longest=True))
        hashes = np.unique(np.concatenate([np.zeros(0, np.int64), *runs]))
        rows = np.zeros(len(hashes))
        for column in survey.texts:
            known, holding = ngram_rows(survey.summary.terms[column], survey.rows, longest=False)
            at = indices_in(known, hashes)
            rows[at >= 0] = np.maximum(rows[at >= 0], holding[at[at >= 0]])
        if not (rows.any() or survey.by_name):
            return None
        grams = sparse.csr_array(counts.of_words() @ word_grams(words, hashes))
        grams.data = inverse_frequency(rows, survey.rows)[grams.indices]
        grams.data /= grams.sum(axis=1).repeat(np.diff(grams.indptr))
        by_gram = grams.T.tocsr()
        owners = np.array([index for index, _ in named], np.int32)
        cells = by_gram.indptr, by_gram.indices, by_gram.data.astype(np.float32)
        return [NameMap(survey.texts, survey.labels, owners, hashes, *cells)]

    def families(self, layout: Layout) -> list[Family]:
        """A label that trains on all rows has enough of them to learn its own name."""
        return [] if len(layout.views) > 1 else Linear().families(layout)
