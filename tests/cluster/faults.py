"""What can go wrong on a cluster."""

from contextlib import contextmanager, suppress

import psutil

from tests.cluster.hosts import title
from tests.cluster.stack import BUCKET


def kill(processes):
    """`kill -9`."""
    _each(processes, psutil.Process.kill)


@contextmanager
def paused(processes):
    _each(processes, psutil.Process.suspend)
    try:
        yield
    finally:
        _each(processes, psutil.Process.resume)


@contextmanager
def down(stack, host):
    """`kill -9` of everything on a host, which stays off until the block ends."""
    stack.stop(host)
    try:
        yield
    finally:
        stack.start(host)


@contextmanager
def cut_off(stack, host):
    stack.network.unplug(host)
    try:
        yield
    finally:
        stack.network.plug(host)


def damage(stack, key):
    """Change one byte in the middle of a stored file."""
    content = bytearray(stack.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read())
    content[len(content) // 2] ^= 0xFF
    stack.s3.put_object(Bucket=BUCKET, Key=key, Body=bytes(content))


def busy(workers):
    """Ray names a process after the call that it serves."""
    return [worker for worker in workers if title(worker).endswith((".run", ".hold", ".assist"))]


def runner_process(stack, host):
    return stack.hosts[host].find("labelfront runner")


def worker_processes(stack, *hosts):
    return [process for host in hosts for process in stack.hosts[host].find("ray::Worker")]


def _each(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)
