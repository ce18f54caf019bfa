from concurrent.futures import ThreadPoolExecutor

import pytest

from labelfront_service import jobs, leases, records, tables
from labelfront_service.leases import LeaseLost
from tests.service.records import add_dataset, add_job


def claim(service, runner="a", busy=()):
    return leases.claim(service, tables.jobs, runner, busy)


def expire(service):
    with service.database.write() as connection:
        connection.execute(tables.jobs.update().values(lease_until=0))


def write(service, lease, name):
    with leases.fenced(service, lease) as connection:
        connection.execute(tables.jobs.update().values(name=name))


def test_each_job_is_claimed_once(backend):
    dataset = add_dataset(backend)
    queued = [add_job(backend, dataset).id for _ in range(30)]

    def drain(runner):
        return [lease.id for lease in iter(lambda: claim(backend, runner), None)]

    with ThreadPoolExecutor(4) as pool:
        claimed = [id for ids in pool.map(drain, "abcd") for id in ids]
    assert sorted(claimed) == queued


def test_a_stale_runner_can_neither_write_nor_renew(backend):
    job = add_job(backend)
    stale = claim(backend, "a")
    assert claim(backend, "b") is None
    expire(backend)
    write(backend, claim(backend, "b"), "fresh")
    with pytest.raises(LeaseLost):
        write(backend, stale, "stale")
    expire(backend)
    with backend.database.write() as connection:
        leases.renew(connection, tables.jobs, [stale], 100)
    row = records.get(backend, tables.jobs, "default", job.id)
    assert (row.name, row.runner, row.lease_until) == ("fresh", "b", 0)


def test_a_lease_that_ran_out_in_an_outage_holds_until_someone_takes_it(backend):
    job = add_job(backend)
    lease = claim(backend)
    expire(backend)
    assert claim(backend, busy=[job.id]) is None
    assert leases.still_held(backend, tables.jobs, [lease]) == {job.id}


def test_cancelling_ends_the_lease(backend):
    job = add_job(backend)
    lease = claim(backend)
    jobs.cancel(backend, "default", job.id)
    with pytest.raises(LeaseLost):
        write(backend, lease, "late")


@pytest.mark.parametrize(("orderly", "claims"), [(True, 1), (False, 2)])
def test_released_work_is_claimed_at_once_and_only_a_crash_counts(backend, orderly, claims):
    add_job(backend)
    claim(backend, "a")
    leases.release(backend, "a", orderly=orderly)
    assert claim(backend, "b").row.claims == claims


def test_a_job_waits_for_its_dataset(backend):
    backend.settings.background_bytes = 0
    dataset = add_dataset(backend)
    add_job(backend, dataset)
    assert claim(backend) is None
    assert leases.claim(backend, tables.datasets, "a", ()).id == dataset.id


def test_projects_take_turns(backend):
    for _ in range(5):
        add_job(backend)
    last = [add_job(backend).id for _ in range(2)]
    with backend.database.write() as connection:
        connection.execute(tables.jobs.update().where(tables.jobs.c.id.in_(last)), {"project": "b"})
    order = []
    while lease := claim(backend):
        order.append(lease.row.project)
        jobs.cancel(backend, lease.row.project, lease.id)
    assert order == ["default", "b", "default", "b", "default", "default", "default"]
