import numpy as np
import pytest

from labelfront.stages import features
from labelfront.stages.local import in_memory
from labelfront_runtime import block
from labelfront_runtime.views import preprocessor as applied
from labelfront_runtime.views.base import dense
from tests.core.jobs import MadeUp, read_csv, tickets


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(block, "BLOCK_ROWS", 20)
    dataset = read_csv(tmp_path / "rows.csv", tickets(300))
    assert len(dataset.blocks) > 2 * features.FAN_IN
    return dataset


def test_a_tree_of_merges_gives_what_one_merge_does(dataset, monkeypatch):
    _, merged = in_memory(dataset, MadeUp())
    monkeypatch.setattr(features, "FAN_IN", 100)
    _, at_once = in_memory(dataset, MadeUp())
    for ours, expected in zip(merged.blocks, at_once.blocks, strict=False):
        np.testing.assert_allclose(dense(ours), dense(expected), atol=1e-6)


def test_a_block_is_tokenised_once_and_gets_the_features_of_new_rows(dataset, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(applied, "count_terms")
        preparation, data = in_memory(dataset, MadeUp())
    anew = preparation.preprocessor.transform(dataset.block(3))
    np.testing.assert_array_equal(dense(data.blocks[3]), dense(anew))
