import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.store import MemoryStore
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.result import LabelResult
from labelfront.learners.voters import Voters, packed_voters
from labelfront.stages.parts import Results, find_damaged, record_of, write_part
from labelfront.stages.tasks import LocalExecutor
from tests.core.model.made import pruned, result_of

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


@given(st.permutations(range(9)))
def test_a_part_takes_one_request_in_whatever_order_its_labels_are_read(order):
    class Counting(MemoryStore):
        def read(self, name, start=None, end=None):
            requests.append(name)
            return super().read(name, start, end)

    (store, places), requests = stored(), []
    assert len(list(Results.at(Counting(store.files), [places[i] for i in order]))) == 9
    assert len(requests) == 3


@pytest.mark.parametrize("features", [40, 70_000, 2**30])
def test_weights_of_any_width_and_precision_come_back_exactly(features):
    forms = [(0, 8), (1, None), (30, 8), (5, 16), (30, None), (0, None), (200, 8)]
    weights = sparse.vstack([pruned(1, features, *form)[0].weights for form in forms]).tocsr()
    back = Voters.of(packed_voters(weights), features).weights(sparse=True)
    weights.eliminate_zeros()
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(back, part), getattr(weights, part))


def test_a_result_takes_hardly_more_than_its_weights_do_in_the_model():
    (predictor,) = pruned(1, 136_000, 500, bits=8)
    assert len(record_of(result_of("a", predictor))) < 3 * predictor.weights.nnz + 130
