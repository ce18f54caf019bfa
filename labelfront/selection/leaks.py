"""Feature columns that repeat the labels, so that a model has only to copy them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from labelfront.dataset.hashing import hash_rows
from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock, joined_blocks
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import listed
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.base import dense
from labelfront_runtime.views.counts import count_terms

_SAMPLED_BLOCKS, _SAMPLED_ROWS = 8, 8192
_MOST_NUMBERS = 512  # more columns are words or pixels
_LEAST_ROWS = 10  # This many rows with a label, and as many without, rule out a match by chance.
_MISMATCH = 0.1  # the rows that may disagree, as a share of the label's rarer class
_LABEL_SETS = 0.8  # the share of rows whose whole set of labels a column must match
_LABEL_WORDS = 0.4  # the share of a text's words that must match labels, or else it is prose
_CHARACTERS_PER_LABEL = 100  # longer cells are prose too


def leak_notices(dataset: StoredDataset, split_column: str | None) -> list[Notice]:
    sample = _sample(dataset)
    if sample.rows < 2 * _LEAST_ROWS:
        return []
    schema = dataset.info.reading
    sources = {column.name: column.source for column in schema.columns if column.source}
    names = dict.fromkeys(sources.get(name, name) for name in _repeats(sample, schema))
    columns = [name for name in names if name != split_column]
    if not columns:
        return []
    message = (
        f"Labels can be read straight from {listed(columns)}, which makes the figures look good. "
        "If that is a copy of the labels, or is filled in after them, read it as `ignore` with the "
        "option `columns`."
    )
    return [Notice(code="label_leak", message=message)]


def _sample(dataset: StoredDataset) -> RawBlock:
    """Labelled rows from all over the dataset, since it may be sorted by label."""
    indices = np.unique(np.linspace(0, len(dataset.blocks) - 1, _SAMPLED_BLOCKS).astype(int))
    parts = []
    for index in indices.tolist():
        labels, unknown = dataset.known_labels(index)
        block = dataset.block(index, labels=False)
        taught = ~unknown & (block.weights_or_ones() > 0)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(taught))
        rows = rows[: _SAMPLED_ROWS // len(indices)]
        strings = {name: cells.take(rows) for name, cells in block.strings.items()}
        parts.append(RawBlock(block.numbers[rows], strings, labels=labels[rows]))
    return joined_blocks(parts)


def _repeats(sample: RawBlock, schema: Schema) -> Iterator[str]:
    truth = sparse.csr_array(sample.labels > 0, dtype=float)
    label_sets = _one_hot(hash_rows(RawBlock(truth)))
    if sample.numbers.shape[1] <= _MOST_NUMBERS:
        for index, numbers in enumerate(dense(sample.numbers).T):
            if _values_match(_one_hot(numbers), truth, label_sets):
                yield schema.number_name(index)
    longest = _CHARACTERS_PER_LABEL * (sample.rows + truth.nnz)
    for name, cells in sample.strings.items():
        values = _one_hot(cells.fill_null("").dictionary_encode().indices.to_numpy())
        is_short = (pc.sum(pc.utf8_length(cells)).as_py() or 0) <= longest
        if _values_match(values, truth, label_sets) or (is_short and _words_match(cells, truth)):
            yield name


def _values_match(values: Any, truth: Any, label_sets: Any) -> bool:
    """Whether a value stands for a label or its absence, or the values for whole sets of labels."""
    # A reason or an amount may be blank exactly where the label is absent.
    unusual = sparse.csr_array(1 - values[:, [values.sum(axis=0).argmax()]].toarray())
    if len(_matches(sparse.hstack([values, unusual]), truth, _LEAST_ROWS)[0]):
        return True
    sizes = label_sets.sum(axis=0)
    matched = sizes[np.unique(_matches(values, label_sets, _LEAST_ROWS)[1])].sum()
    common = sizes[sizes >= _LEAST_ROWS].sum()
    return bool(matched > 0 and matched >= _LABEL_SETS * common >= truth.shape[0] / 4)


def _words_match(cells: Any, truth: Any) -> bool:
    """Whether the cells are mostly words that each stand for a label."""
    counts = count_terms("text", pc.replace_substring_regex(cells, r"[\p{P}\p{S}]", " "))
    words = sparse.csr_array(counts.of_words() > 0, dtype=float)
    rows = words.sum(axis=0)
    if not len(_matches(words, truth, _LEAST_ROWS)[0]):
        return False
    matched = rows[np.unique(_matches(words, truth, 2)[0])].sum()
    return bool(matched >= _LABEL_WORDS * rows[rows < truth.shape[0]].sum())


def _matches(marks: Any, truth: Any, least: int) -> tuple[Array, Array]:
    """The indices of each pair of 0/1 columns that are nearly equal.

    A column of `truth` counts only if it has `least` rows of each class.
    """
    both = sparse.coo_array(marks.T @ truth)
    positives = truth.sum(axis=0)[both.col]
    differing = marks.sum(axis=0)[both.row] + positives - 2 * both.data
    rarer = np.minimum(positives, truth.shape[0] - positives)
    equal = (rarer >= least) & (differing <= _MISMATCH * rarer)
    return both.row[equal], both.col[equal]


def _one_hot(values: Array) -> Any:
    _, codes = np.unique(values, return_inverse=True)
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
