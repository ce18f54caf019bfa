"""The library opens the datasets, label results and models of 0.1.0."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from labelfront import load_model
from labelfront.dataset.store import LocalStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.result import LabelResult
from tests.released import DATASETS, JOBS


@pytest.mark.parametrize("name", DATASETS)
def test_a_dataset_opens_whole(released, name):
    dataset, said = StoredDataset(LocalStore(released.blocks(name))), released.datasets[name]
    assert sum(block.rows for block in dataset.blocks) == dataset.info.rows == said["rows"]
    positives = (dataset.label_matrix() == 1).sum(axis=0).tolist()
    assert dict(zip(dataset.info.labels, positives, strict=True)) == said["label_counts"]


@pytest.mark.parametrize("name", JOBS)
def test_a_model_scores_as_it_did(released, name):
    model, rows = load_model(released.artifact(name)), released.rows(name)
    said = released.jobs[name]["predicted"]
    assert model.labels == said["labels"]
    np.testing.assert_allclose(model.decision_function(rows), said["scores"], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(rows), said["probabilities"], atol=1e-5)
    assert model.predict_labels(rows) == said["predictions"]


@pytest.mark.parametrize("name", JOBS)
def test_a_labels_result_keeps_its_truth_and_held_out_scores(released, name):
    table = pq.read_table(released.artifact(name, "validation.parquet"))
    for content, said in zip(released.results(name), released.jobs[name]["labels"], strict=True):
        result = LabelResult.from_bytes(content)
        assert (result.name, np.count_nonzero(result.y == 1)) == (said["name"], said["positives"])
        if not said["constant"]:
            np.testing.assert_array_equal(result.fit.heldout, table[f"score:{result.name}"])
