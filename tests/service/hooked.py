"""A real service with `hooks/` in its workers, under a cap on memory where one can be set."""

import os
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from tests.cluster.memory import memory_cgroup, oom_kills
from tests.services import eventually, living, serving

CAP_BYTES = 3 * 2**30  # for the API, the runner, Ray and its workers together


@contextmanager
def hooked(home, **options):
    """Its temporary files go to `home/tmp`, and its jobs are linear unless they say otherwise."""
    (home / "tmp").mkdir()
    paths = filter(None, [str(Path(__file__).with_name("hooks")), os.environ.get("PYTHONPATH")])
    prefix = ["env", f"PYTHONPATH={os.pathsep.join(paths)}", f"FAULT_FOLDER={home}"]
    prefix.append(f"TMPDIR={home / 'tmp'}")
    with memory_cgroup(home.name, CAP_BYTES) as cgroup:
        if cgroup:
            prefix += ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup)]
        try:
            with serving(home, prefix=prefix, **options) as api:
                api.submit = partial(api.submit, params={"views": ["linear"]})
                yield api
        finally:
            eventually(lambda: not (cgroup and (cgroup / "cgroup.procs").read_text()), 60)
        assert not (cgroup and oom_kills(cgroup))


def noted(api, trace):
    """What the hooks wrote: each line's word, and its process id."""
    file = api.home / trace
    return [tuple(line.split()) for line in file.read_text().splitlines()] if file.exists() else []


@contextmanager
def stalled(api, stage):
    """Holds up the tasks of a module of `labelfront.stages`. Yields a way to wait for a worker."""
    (api.home / "stalled").write_text("")
    (api.home / f"stall-{stage}").touch()

    def wait():
        _, pid = eventually(lambda: noted(api, "stalled"))[0]
        return living([psutil.Process(int(pid))])[0]

    try:
        yield wait
    finally:
        (api.home / f"stall-{stage}").unlink()
