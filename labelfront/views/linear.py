"""The linear view: scaled numbers, their levels, one-hot categories, and TF-IDF of words."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from labelfront.views.base import Layout, Survey, View
from labelfront.views.beginnings import beginning_counts_more
from labelfront.views.extremes import unchanged, winsorise
from labelfront.views.levels import fit_levels
from labelfront.views.recipes import LINEAR, ONE_POOL, Family
from labelfront.views.scaling import Strings, scaled, unscaled
from labelfront.views.summary import Summary, term_columns
from labelfront.views.vocabulary import fit_terms
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.numbers import NumberMap
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.terms import TermMap


class Linear(View):
    """Every other view starts from its features, so `fit_linear` makes them beforehand."""

    name = "linear"
    on_shortlists = True

    def suits(self, survey: Survey) -> bool:
        return True

    def families(self, layout: Layout) -> list[Family]:
        """On a table, its recipes differ far less from one another than from the other views."""
        features = layout.features(self.name)
        table = "additive" in layout.views and len(layout.table) == len(features)
        return [Family(self.name, features, LINEAR, ONE_POOL if table else ())]


def fit_linear(
    schema: Schema,
    summary: Summary,
    labelled: Array,
    numbers: Iterable[Matrix],
    *,
    scale: bool,
    without: str | None,
) -> Preprocessor:
    """`labelled` are the indices in the sample of the rows whose labels may be looked at, and
    `numbers` are those of all blocks. The split column, `without`, is no feature."""
    sample = summary.sample.block
    # Of a column and its second reading, at most one holds numbers.
    indices = map(schema.number_index, schema.readings_of(without))
    moments = summary.sums.without(next((i for i in indices if i is not None), None)).finish()
    winsorised = winsorise(moments, sample.numbers) if scale else unchanged(moments)
    levels = list(fit_levels(schema, moments, sample, labelled if scale else labelled[:0], numbers))
    terms = [
        fit_terms(name, kind, summary.terms[name], summary.rows)
        for name, kind in term_columns(schema, without).items()
    ]
    terms = [(_stressed(part, sample, labelled), shares) for part, shares in terms if len(shares)]
    categories = [s for _, s in levels] + [s for part, s in terms if part.kind == "category"]
    strings = _strings(categories, [shares for part, shares in terms if part.kind == "text"])
    scaling = (scaled if scale else unscaled)(winsorised.moments, strings)
    parts = (moments.columns, winsorised.fill, scaling.offset, scaling.factor, *winsorised.shape)
    factors = {"category": scaling.category_factor, "text": scaling.text_factor}
    preprocessor = Preprocessor(
        schema,
        NumberMap(*(part[scaling.kept] for part in parts)),
        tuple(replace(part, factor=factors[part.kind]) for part, _ in terms),
        scaling.sparse,
        without,
        tuple(replace(part, factor=scaling.category_factor) for part, _ in levels),
    )
    if preprocessor.features == 0:
        raise InputError(
            "no_features", "There is nothing to learn from: no feature varies among the rows."
        )
    return preprocessor


def _stressed(part: TermMap, sample: RawBlock, labelled: Array) -> TermMap:
    if part.kind != "text" or sample.labels is None:
        return part
    texts = sample.strings[part.column]
    return replace(part, stressed=beginning_counts_more(texts, sample.labels, labelled))


def _strings(categories: list[Array], texts: list[Array]) -> Strings:
    """Describe the category and text columns, given each feature's share of the rows."""
    return Strings(
        features=sum(map(len, categories + texts)),
        cells_per_row=sum(float(shares.sum()) for shares in categories + texts),
        category_variance=sum(float(np.sum(shares * (1 - shares))) for shares in categories),
        text_variance=len(texts),  # TF-IDF rows have unit length and a mean near 0
    )
