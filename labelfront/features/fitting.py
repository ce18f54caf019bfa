"""Fitting the preprocessor to the training rows, in one pass over their blocks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from labelfront.arrays import Array
from labelfront.data import RawBlock, Schema
from labelfront.data.messages import counted, listed
from labelfront.errors import InputError, Notice
from labelfront.features.moments import MomentSums
from labelfront.features.numbers import NumberMap
from labelfront.features.preprocessor import Preprocessor
from labelfront.features.scaling import Strings, scaled, unscaled
from labelfront.features.terms import TermMap
from labelfront.features.vocabulary import Vocabulary


def fit_preprocessor(
    schema: Schema, blocks: Iterable[RawBlock], *, scale: bool = True, without: str | None = None
) -> tuple[Preprocessor, list[Notice]]:
    """The preprocessor, and what the user should know of it. Column `without` is no feature."""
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
    parts = (moments.columns, moments.mean, scaling.offset, scaling.factor)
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
    return preprocessor, _imputed(schema, sums)


def _strings(encoded: list[tuple[TermMap, Array]]) -> Strings:
    categories = [shares for terms, shares in encoded if terms.kind == "category"]
    return Strings(
        features=sum(len(shares) for _, shares in encoded),
        cells_per_row=sum(float(shares.sum()) for _, shares in encoded),
        category_variance=sum(float(np.sum(shares * (1 - shares))) for shares in categories),
        # TF-IDF rows have unit length and a mean near 0.
        text_variance=len(encoded) - len(categories),
    )


def _imputed(schema: Schema, sums: MomentSums) -> list[Notice]:
    columns, counts = sums.missing()
    if not len(columns):
        return []
    names = listed([schema.number_name(int(column)) for column in columns])
    message = (
        f"The mean of the training rows stands in for {counted(counts.sum(), 'missing value')} "
        f"in {counted(len(columns), 'column')}: {names}."
    )
    return [Notice(code="imputed_values", message=message)]
