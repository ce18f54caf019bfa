"""The characters view: runs of letters, which see through inflections, compounds and typos."""

import numpy as np
import pyarrow.compute as pc

from labelfront.views.base import Layout, Survey, View
from labelfront.views.recipes import LINEAR, Family
from labelfront.views.vocabulary import MAX_TERMS, Frequencies, inverse_frequency
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.characters import CharacterMap, ngrams

MOST_NGRAMS = 30_000  # Only the commonest n-grams are kept, this many for all columns together.
MOST_VALUES = 2**24  # in all rows, where a job names no views


class Characters(View):
    name = "characters"
    needs = "a text column"

    def suits(self, survey: Survey) -> bool:
        most = MOST_VALUES * (8 if survey.settings.thorough else 1)
        return sum(_values(survey.summary.terms[name]) for name in survey.texts) <= most

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        if not survey.texts:
            return None
        most = MOST_NGRAMS // len(survey.texts)
        found = [_commonest(survey.summary.terms[name], survey.rows, most) for name in survey.texts]
        hashes, weights = map(np.concatenate, zip(*found, strict=True))
        starts = np.cumsum([0, *(len(grams) for grams, _ in found)]).tolist()
        return [CharacterMap(survey.texts, starts, hashes, weights)] if len(hashes) else None

    def families(self, layout: Layout, thorough: bool) -> list[Family]:
        return [Family(self.name, layout.features(self.name), LINEAR)]


def _values(found: Frequencies) -> int:
    """Roughly the n-grams in all rows."""
    lengths = pc.utf8_length(found.terms.words).to_numpy()
    return int(found.rows[found.terms.firsts == 0] @ (3 * lengths.astype(np.int64) - 2))


def _commonest(found: Frequencies, rows: int, most: int) -> tuple[Array, Array]:
    """Hashes and weights. The rows that hold an n-gram are estimated from those of its words, as
    though these were independent, which spares a second pass over the texts."""
    single = np.flatnonzero(found.terms.firsts == 0)
    words = Frequencies(found.terms.take(single), found.rows[single]).commonest(MAX_TERMS)
    owners, hashes = map(np.concatenate, zip(*ngrams(words.terms.words), strict=True))
    hashes, inverse = np.unique(hashes, return_inverse=True)
    absent = np.bincount(inverse, np.log1p(-words.rows / (rows + 1))[owners])
    counts = -np.expm1(absent) * (rows + 1)
    kept = np.argsort(-counts, kind="stable")[:most]
    kept = np.sort(kept[counts[kept] > min(1.5, counts.max(initial=0) / 2)])
    return hashes[kept], inverse_frequency(counts[kept], rows)
