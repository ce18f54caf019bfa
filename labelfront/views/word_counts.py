"""Numbered words, as in LIBSVM files, weighed as those of a text column are."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from labelfront.views.scaling import thin_columns
from labelfront.views.summary import Summary
from labelfront_runtime.views.preprocessor import Preprocessor


def as_tf_idf(linear: Preprocessor, summary: Summary) -> Preprocessor:
    """Where the features are a bag of words and nothing else, every row gets length 1. Counts
    first become TF-IDF; other values are taken to be weighed already."""
    numbers, moments = linear.numbers, summary.sums.finish()
    bag = thin_columns(moments).any() and not numbers.offset.any() and (moments.low >= 0).all()
    if linear.terms or linear.levels or not (linear.sparse and bag):
        return linear
    values = sparse.csr_array(summary.sample.block.numbers).data
    if not (values % 1 > 0).any():
        density = moments.density[np.searchsorted(moments.columns, numbers.columns)]
        # arcsinh grows as 1 + log does, and is 0 at 0.
        ones = np.ones(len(density))
        numbers = replace(numbers, factor=1 - np.log(density), pivot=0 * ones, bend=ones)
    return replace(linear, numbers=numbers, unit_numbers=True)
