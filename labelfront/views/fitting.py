"""Fitting the preprocessor to the training rows, in one pass over their blocks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from labelfront.views.moments import MomentSums
from labelfront.views.scaling import Strings, scaled, unscaled
from labelfront.views.vocabulary import Vocabulary
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.numbers import NumberMap
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.terms import TermMap


def fit_preprocessor(
    schema: Schema, blocks: Iterable[RawBlock], *, scale: bool = True, without: str | None = None
) -> Preprocessor:
    """The column `without`, by which the job is split, is no feature."""
    sums = MomentSums(schema.number_count)
    vocabularies = [
        Vocabulary(column.name, column.kind)
        for column in schema.columns
        if (column.kind == "category" or column.kind == "text") and column.name != without
    ]
    for block in blocks:
        sums.add(block.numbers)
        for vocabulary in vocabularies:
            vocabulary.add(block.strings[vocabulary.column])
    if without is not None and (index := schema.number_index(without)) is not None:
        sums.forget(index)

    moments = sums.finish()
    encoded = [vocabulary.finish() for vocabulary in vocabularies]
    encoded = [(terms, shares) for terms, shares in encoded if len(shares)]
    scaling = (scaled if scale else unscaled)(moments, _strings(encoded))
    parts = (moments.columns, moments.fill, scaling.offset, scaling.factor)
    factors = {"category": scaling.category_factor, "text": scaling.text_factor}
    preprocessor = Preprocessor(
        schema,
        NumberMap(*(part[scaling.kept] for part in parts)),
        tuple(replace(terms, factor=factors[terms.kind]) for terms, _ in encoded),
        scaling.sparse,
        without,
    )
    if preprocessor.features == 0:
        raise InputError(
            "no_features", "There is nothing to learn from: no feature varies among the rows."
        )
    return preprocessor


def _strings(encoded: list[tuple[TermMap, Array]]) -> Strings:
    categories = [shares for terms, shares in encoded if terms.kind == "category"]
    return Strings(
        features=sum(len(shares) for _, shares in encoded),
        cells_per_row=sum(float(shares.sum()) for _, shares in encoded),
        category_variance=sum(float(np.sum(shares * (1 - shares))) for shares in categories),
        # TF-IDF rows have unit length and a mean near 0.
        text_variance=len(encoded) - len(categories),
    )
