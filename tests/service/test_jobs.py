from concurrent.futures import ThreadPoolExecutor

import pytest

from labelfront.stages.parts import write_part
from labelfront.stages.train import Trained
from labelfront_service import datasets, jobs, labels, records, tables, trash
from labelfront_service.errors import Conflict, QueueFull
from labelfront_service.records import Caller, Query
from tests.service.records import ME, add_dataset, add_job, stored_files


def test_one_key_used_at_the_same_moment_makes_one_job(backend):
    dataset, caller = add_dataset(backend), Caller("default", "key")
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: add_job(backend, dataset, caller).id, range(16)))
    assert [row.id for row in records.page(backend, tables.jobs, "default", Query())[0]] == [*made]


def test_the_queue_has_a_limit(backend):
    backend.settings.max_queued_jobs = 2
    first, _ = add_job(backend), add_job(backend)
    with pytest.raises(QueueFull):
        add_job(backend)
    jobs.cancel(backend, "default", first.id)
    assert add_job(backend).state == "queued"


def test_a_dataset_stays_while_a_job_needs_it(backend):
    dataset = add_dataset(backend)
    job = add_job(backend, dataset)
    with pytest.raises(Conflict, match=job.id):
        datasets.delete(backend, "default", dataset.id)
    jobs.cancel(backend, "default", job.id)
    datasets.delete(backend, "default", dataset.id)
    assert stored_files(backend.settings.home) == []


def test_inherited_results_outlive_the_parent_and_go_with_the_last_heir(backend):
    parent = add_job(backend)
    before = stored_files(backend.settings.home)
    (place,) = write_part(backend.storage, labels.folder_of(parent.id), [b"result"])
    with backend.database.write() as connection:
        labels.record(connection, parent.id, Trained.of([1], [place], [[0] * 7]))
    jobs.cancel(backend, "default", parent.id)
    child = jobs.retry(backend, ME, parent.id)
    assert labels.unfinished(backend, child.id, 3).tolist() == [0, 2]

    jobs.delete(backend, "default", parent.id)
    trash.sweep(backend)
    assert backend.storage.read(place.part) == b"result"
    jobs.cancel(backend, "default", child.id)
    jobs.delete(backend, "default", child.id)
    assert stored_files(backend.settings.home) == before


def test_the_sweep_frees_what_a_dead_request_left_and_nothing_else(backend, monkeypatch):
    monkeypatch.setattr(trash, "ABANDONED_SECONDS", -1)
    add_dataset(backend)
    before = stored_files(backend.settings.home)
    with trash.unless_created(backend, "ds_abandoned"):
        backend.storage.write("datasets/ds_abandoned/source", b"half")
    trash.sweep(backend)
    assert before
    assert stored_files(backend.settings.home) == before
