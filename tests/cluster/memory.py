"""Memory limits for hosts, and the peaks of their processes."""

import os
import re
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.cluster.hosts import title
from tests.services import sampling


@contextmanager
def memory_cgroup(name, limit):
    """A new cgroup inside our own, or None where the system has no cgroup v1 to write to."""
    own = re.search(r"^\d+:memory:(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    parent = own and Path(f"/sys/fs/cgroup/memory{own[1]}")
    if not parent or not os.access(parent, os.W_OK):
        yield None
        return
    folder = parent / f"labelfront-{os.getpid()}-{name}"
    folder.mkdir()
    try:
        (folder / "memory.limit_in_bytes").write_text(str(limit))
        (folder / "memory.swappiness").write_text("0")
        yield folder
    finally:
        folder.rmdir()


def oom_kills(cgroup):
    return int(re.search(r"oom_kill (\d+)", (cgroup / "memory.oom_control").read_text())[1])


@contextmanager
def peaks(hosts, names):
    """Yields bytes by (host, name): the highest resident set of a process with `name` in its title.

    The kernel keeps the figure, and it counts libraries and shared objects in full.
    """
    highest = defaultdict(int)

    def sample():
        for host in hosts:
            for process in host.processes()[1:]:
                name = next((name for name in names if name in title(process)), None)
                with suppress(OSError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    if name and (peak := re.search(r"VmHWM:\s*(\d+)", status)):
                        key = host.name, name
                        highest[key] = max(highest[key], 1024 * int(peak[1]))

    with sampling(sample, 2):
        yield highest
