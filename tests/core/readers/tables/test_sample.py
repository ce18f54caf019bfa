from collections import Counter

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from labelfront.readers.tables.sample import Sample


def sample_of(*chunks):
    sample = Sample()
    for chunk in chunks:
        sample.add(pa.array(chunk, pa.string()), 8)
    return sample


@given(st.lists(st.integers(0, 60).map(str), max_size=120), st.integers(0, 120))
def test_a_sample_has_exact_counts_wherever_the_rows_are_cut(cells, cut):
    whole, merged = sample_of(cells), sample_of(cells[cut:])
    merged.merge(sample_of(cells[:cut]))
    assert whole == merged == sample_of(cells[:cut], cells[cut:])
    assert len(whole.counts) <= 8
    assert whole.counts.items() <= Counter(cells).items()
