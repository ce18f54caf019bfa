"""The library opens the datasets, label results and models of every release."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from labelfront import load_model
from labelfront.dataset.store import LocalStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.result import LabelResult
from tests.released import RELEASES, datasets_of, jobs_of

DATASETS = [(release, name) for release in RELEASES for name in datasets_of(release)]
JOBS = [(release, name) for release in RELEASES for name in jobs_of(release)]


@pytest.mark.parametrize(("release", "name"), DATASETS)
def test_a_dataset_opens_whole(stored_by, release, name):
    released = stored_by(release)
    dataset, said = StoredDataset(LocalStore(released.blocks(name))), released.datasets[name]
    assert sum(block.rows for block in dataset.blocks) == dataset.info.rows == said["rows"]
    positives = (dataset.label_matrix() == 1).sum(axis=0).tolist()
    assert dict(zip(dataset.info.labels, positives, strict=True)) == said["label_counts"]


@pytest.mark.parametrize(("release", "name"), JOBS)
def test_a_model_scores_as_it_did(stored_by, release, name):
    released = stored_by(release)
    model, rows = load_model(released.artifact(name)), released.rows(name)
    said = released.jobs[name]["predicted"]
    assert model.labels == said["labels"]
    np.testing.assert_allclose(model.decision_function(rows), said["scores"], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(rows), said["probabilities"], atol=1e-5)
    assert model.predict_labels(rows) == said["predictions"]


@pytest.mark.parametrize(("release", "name"), JOBS)
def test_a_labels_result_keeps_its_truth_and_held_out_scores(stored_by, release, name):
    released = stored_by(release)
    table = pq.read_table(released.artifact(name, "validation.parquet"))
    for content, said in zip(released.results(name), released.jobs[name]["labels"], strict=True):
        result = LabelResult.from_bytes(content)
        assert (result.name, len(result.label.positives)) == (said["name"], said["positives"])
        # The table has the scores as they were decided on, which 0.2.0 changes for these datasets.
        decided = release != "0.1.0" and name.startswith(("mixed", "pair", "tree", "many", "kinds"))
        if not said["constant"] and not decided:
            heldout, scores = result.fit.heldout, table[f"score:{result.name}"].to_numpy()
            np.testing.assert_array_equal(heldout.rows, np.flatnonzero(np.isfinite(scores)))
            if np.isfinite(result.fit.thresholds[-1]):
                np.testing.assert_array_equal(heldout.scores, scores[heldout.rows])
