from dataclasses import replace

import numpy as np
import pytest

from labelfront.checksums import Damaged
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import MemoryStore
from labelfront.stages import features
from labelfront.stages.preparation import Preparation
from labelfront.stages.prepare import prepare
from labelfront.stages.tasks import LocalExecutor
from labelfront_runtime import block
from tests.core.jobs import MadeUp, read_csv, tickets


def prepared(dataset, store, executor=None, **options):
    preparation = Preparation(dataset, store, 0)
    prepare(executor or LocalExecutor(), preparation, MadeUp(), None, **options)
    return preparation


def test_what_is_stored_depends_on_neither_the_workers_nor_an_interruption(tmp_path):
    dataset = read_csv(tmp_path / "in.csv", tickets(9000))
    whole = prepared(dataset, MemoryStore()).store.files
    assert prepared(dataset, MemoryStore(), LocalExecutor(threads=3)).store.files == whole
    for lost in ("features-000001", "views", "split", "labels"):
        kept = {name: file for name, file in whole.items() if name not in (lost, "summary")}
        assert prepared(dataset, MemoryStore(kept)).store.files == whole, lost


def test_data_that_the_cluster_cannot_hold_is_counted_in_branches_with_the_same_result(
    tmp_path, monkeypatch
):
    counting = []

    class Small(LocalExecutor):
        capacity = 0

        def hold(self, tasks):
            tasks = list(tasks)
            counting.extend(task for task in tasks if task.title.startswith("Counting"))
            return super().hold(tasks)

    monkeypatch.setattr(block, "BLOCK_ROWS", 40)
    monkeypatch.setattr(features, "FAN_IN", 2)
    dataset = read_csv(tmp_path / "in.csv", tickets(440))
    whole = prepared(dataset, MemoryStore()).store.files
    assert prepared(dataset, MemoryStore(), Small()).store.files == whole
    assert (len(dataset.blocks), len(counting)) == (11, 3)


def test_a_finished_preparation_runs_no_task_unless_it_is_verified():
    dataset = from_arrays(np.random.default_rng(0).normal(size=(50, 2)), np.arange(50) % 2)
    first = prepared(dataset, MemoryStore())
    expected = first.block(0)
    first.store.write("features-000000", b"")
    prepare(None, replace(first), MadeUp(), None)
    with pytest.raises(Damaged, match="features-000000"):
        first.block(0)
    np.testing.assert_equal(prepared(dataset, first.store, verify=True).block(0), expected)


def test_rows_without_any_label_take_no_cell_for_each(tmp_path):
    frame = tickets(100).astype({"is_late": float, "is_big": float})
    frame.loc[60:, ["is_late", "is_big"]] = np.nan
    frame.loc[3, "is_big"] = np.nan
    preparation = prepared(read_csv(tmp_path / "in.csv", frame), MemoryStore())
    labels, unlabelled = preparation.labels
    assert (unlabelled.tolist(), labels[60:].nnz) == ([*range(60, 100)], 0)
    for name in ("is_late", "is_big"):
        assert preparation.label(name).y.tolist() == frame[name].fillna(-1).tolist()
