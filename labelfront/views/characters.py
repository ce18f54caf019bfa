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
# A long text keeps only each word's longest n-grams, and of those only its largest values. That
# costs a third as much, and leaves room for the rare n-grams on which rare labels hang.
RARE_NGRAMS, ROW_VALUES, SHORTLIST_VALUES = 200_000, 250, 2**27
MOST_ROW_VALUES = 1000  # where the rows are few, and labels train on shortlists


class Characters(View):
    name = "characters"
    on_shortlists = True
    needs = "a text column"

    def suits(self, survey: Survey) -> bool:
        values = _values(survey)
        if _is_cut(survey, values):
            values = min(values // 3, ROW_VALUES * survey.rows)
        if survey.settings.shortlists:
            return values <= SHORTLIST_VALUES
        return values <= MOST_VALUES

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        if not survey.texts:
            return None
        cut = _is_cut(survey, _values(survey))
        most = (RARE_NGRAMS if cut else MOST_NGRAMS) // len(survey.texts)
        terms = (survey.summary.terms[name] for name in survey.texts)
        found = [_commonest(each, survey.rows, most, longest=cut) for each in terms]
        hashes, weights = map(np.concatenate, zip(*found, strict=True))
        starts = np.cumsum([0, *(len(grams) for grams, _ in found)]).tolist()
        kept = ROW_VALUES
        if survey.settings.shortlists:
            kept = max(kept, min(MOST_VALUES // (4 * survey.rows), MOST_ROW_VALUES))
        made = CharacterMap(survey.texts, starts, hashes, weights, kept if cut else None)
        return [made] if len(hashes) else None

    def families(self, layout: Layout) -> list[Family]:
        return [Family(self.name, layout.features(self.name), LINEAR)]


def _is_cut(survey: Survey, values: int) -> bool:
    if survey.settings.shortlists:
        return values > min(ROW_VALUES * survey.rows, MOST_VALUES)
    return values > 2 * ROW_VALUES * survey.rows * len(survey.texts)


def _values(survey: Survey) -> int:
    """Roughly the n-grams in all rows of all text columns."""
    total = 0
    for name in survey.texts:
        found = survey.summary.terms[name]
        lengths = pc.utf8_length(found.terms.words).to_numpy()
        total += int(found.rows[found.terms.firsts == 0] @ (3 * lengths.astype(np.int64) - 2))
    return total


def ngram_rows(found: Frequencies, rows: int, *, longest: bool) -> tuple[Array, Array]:
    """Ascending hashes, and the rows that hold each. Those are estimated from the rows of its
    words, as though these were independent, which spares a second pass over the texts."""
    single = np.flatnonzero(found.terms.firsts == 0)
    words = Frequencies(found.terms.take(single), found.rows[single]).commonest(MAX_TERMS)
    runs = ngrams(words.terms.words, longest=longest)
    owners, hashes = map(np.concatenate, zip(*runs, strict=True))
    hashes, inverse = np.unique(hashes, return_inverse=True)
    absent = np.bincount(inverse, np.log1p(-words.rows / (rows + 1))[owners])
    return hashes, -np.expm1(absent) * (rows + 1)


def _commonest(found: Frequencies, rows: int, most: int, *, longest: bool) -> tuple[Array, Array]:
    """Hashes and weights."""
    hashes, counts = ngram_rows(found, rows, longest=longest)
    kept = np.argsort(-counts, kind="stable")[:most]
    kept = np.sort(kept[counts[kept] > min(1.5, counts.max(initial=0) / 2)])
    return hashes[kept], inverse_frequency(counts[kept], rows)
