"""The executor on a Ray of its own. It is observed in a child process, which starts that Ray."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from labelfront.stages.tasks import Task, allowance
from labelfront_runtime.errors import CodedError
from labelfront_workers.connection import embedded_ray
from tests.services import eventually

MIB = 2**20


def meets(folder, seconds):
    """Whether another task is in the folder, or comes within this time."""
    own, deadline = Path(folder, str(os.getpid())), time.monotonic() + seconds
    own.touch()
    while len(os.listdir(folder)) < 2:
        if time.monotonic() > deadline:
            own.unlink()
            return False
        time.sleep(0.02)
    return True


def litter():
    """Small pieces, which an allocator keeps, below one that stays."""
    pieces = [bytearray(2**14) for _ in range(20_000)]
    sys.modules[__name__].kept = pieces[-1]
    return os.getpid()


def equipment():
    return *allowance(), os.environ.get("CUDA_VISIBLE_DEVICES")


def side_by_side(executor, memory=0, seconds=60):
    with TemporaryDirectory() as folder:
        return any(executor.map([Task("Waiting", partial(meets, folder, seconds), memory)] * 2))


def turns(pool, projects):
    """Whose job gets the one free worker, time after time, while all of them ask for it."""
    order = []
    with ExitStack() as stack:
        bystander, *jobs = (stack.enter_context(pool.borrower(name)) for name in ["", *projects])
        kept = pool.lend(bystander, 1, 0)
        pool.stop_asking(bystander)
        for job in jobs:
            job.asking = True
        for _ in range(8):
            job, loan = next((job, loan) for job in jobs if (loan := pool.lend(job, 1, 0)))
            order.append(jobs.index(job))
            pool.take_back(job, loan, broken=False)
        pool.take_back(bystander, kept, broken=False)
    return order


def kept_between_stages(pool, starved):
    """Whether a job that holds a worker is refused the one that another job has just used."""
    with pool.borrower("") as large, patch("labelfront_workers.pool.KEPT_SECONDS", 600):
        loans = [pool.lend(large, 1, 0)]
        with pool.borrower("", starved=starved) as small:
            pool.take_back(small, pool.lend(small, 1, 0), broken=False)
        loans.append(pool.lend(large, 1, 0))
        for loan in filter(None, loans):
            pool.take_back(large, loan, broken=False)
    return loans[1] is None


def observe():
    with embedded_ray(2, gpus=1):  # Ray takes our word for it.
        from labelfront_workers.executor import RayExecutor
        from labelfront_workers.pool import Pool

        pool = Pool(tuple, shared_cluster=False, orphan_seconds=60)
        executor, seen = RayExecutor(pool, threading.Event(), "default"), {}
        while pool.ready_workers < 2:
            time.sleep(0.1)
        seen["turns"] = turns(pool, ["ours", "ours", "ours", "theirs"])
        seen["kept"] = [kept_between_stages(pool, starved) for starved in (False, True)]
        seen["side by side"] = [side_by_side(executor, MIB), side_by_side(executor, 2**50, 0.5)]
        seen["threads"] = len(set(executor.map([Task("Asking", threading.get_native_id)] * 40)))
        threaded = Task("Asking", equipment, width=8, one_node=True)
        seen["with a GPU"] = executor.run(threaded)
        with patch.object(type(pool.nodes), "has_gpu", False):
            seen["with none"] = executor.run(threaded)[:2]
        worker = psutil.Process(executor.run(Task("Littering", litter)))
        littered = worker.memory_info().rss
        side_by_side(executor)
        seen["given back"] = littered - worker.memory_info().rss
        try:
            executor.hold([Task("Filling", partial(np.ones, 20 * MIB, np.uint8))] * 20)
        except CodedError as error:
            seen["full disk"] = error.code
        with pool._lock:  # as when a call to a silent node hangs
            pool.nodes._node_id = "a node that the head has given up"
            seen["made way"] = eventually(lambda: not pool.alive, 30)
        pool.close()
        print(json.dumps(seen))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """With an object store of 100 MiB, and 50 MiB of TMPDIR to spill to."""
    disk = tmp_path_factory.mktemp("spill")
    mount = 'mount -t tmpfs -o size=50m none "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(disk)]
    if subprocess.run(["env", *small_disk, "true"], capture_output=True).returncode:
        pytest.skip("a private mount namespace cannot be made here")
    variables = {"TMPDIR": str(disk), "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(100 * MIB)}
    command = [*small_disk, sys.executable, "-m", "tests.workers.test_executor"]
    printed = subprocess.check_output(command, env=os.environ | variables, timeout=200)
    return json.loads(next(line for line in printed.splitlines() if line.startswith(b"{")))


def test_projects_take_turns_at_a_worker_however_many_jobs_each_has(seen):
    assert seen["turns"] == [0, 3, 1, 3, 2, 3, 0, 3]


def test_tasks_share_a_node_only_if_their_memory_fits(seen):
    assert seen["side by side"] == [True, False]


def test_a_worker_runs_its_tasks_in_one_thread_so_that_they_reuse_memory(seen):
    assert seen["threads"] <= 2


def test_a_threaded_task_gets_a_gpu_or_else_the_free_cores(seen):
    assert (seen["with a GPU"], seen["with none"]) == ([1, True, "0"], [2, False])


def test_a_worker_gives_back_what_its_last_task_has_freed(seen):
    assert seen["given back"] > 200 * MIB


def test_a_pool_notices_that_its_node_was_given_up_even_while_it_hangs(seen):
    assert seen["made way"]


def test_a_full_spill_disk_is_named(seen):
    assert seen["full disk"] == "disk_full"


if __name__ == "__main__":
    observe()


def test_a_job_that_had_to_take_a_worker_finds_it_free_for_its_next_stage(seen):
    assert seen["kept"] == [False, True]
