import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelfront.checksums import Damaged
from labelfront.dataset.store import MemoryStore
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront.stages.parts import Results, find_damaged, record_of, write_part
from labelfront.stages.tasks import LocalExecutor

NAMES = [str(number) for number in range(9)]


def record(name):
    fit = LabelFit(Predictor(np.ones(1)), HeldOutScores.none())
    return record_of(LabelResult(Label.of(name, np.array([0, 1])), fit))


def stored():
    """Three parts of three labels."""
    store, records = MemoryStore(), [*map(record, NAMES)]
    return store, [at for i in (0, 3, 6) for at in write_part(store, "parts", records[i : i + 3])]


@given(st.permutations(range(9)), st.slices(9))
def test_results_are_read_in_any_order_and_slice(order, chosen):
    store, places = stored()
    results = pickle.loads(pickle.dumps(Results.at(store, [places[i] for i in order])[chosen]))
    assert [result.name for result in results] == [NAMES[i] for i in order][chosen]


@given(st.integers(0, 8), st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_any_changed_byte_is_found_and_costs_one_label(label, where, change):
    store, places = stored()
    part, start, size = places[label]
    content = bytearray(store.read(part))
    content[start + int(where * size)] ^= change
    store.write(part, bytes(content))
    results = Results.at(store, places)
    assert find_damaged(LocalExecutor(), results) == [label]
    with pytest.raises(Damaged, match=part):
        results[label]
