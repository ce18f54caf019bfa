"""A private network with no route out, made of namespaces that end with this process."""

import ctypes
import os
import subprocess
from contextlib import ExitStack, contextmanager

_CLONE_NEWNET = 0x4000_0000
_libc = ctypes.CDLL(None, use_errno=True)


class Network:
    """A switch. The thread that opened it lives on it, and so do the threads that it starts."""

    def __init__(self, cleanup):
        self.addresses = {}
        self._cleanup = cleanup
        self._namespaces = {}
        _ip("link set lo up", "link add switch type bridge", "link set switch up")
        _ip("address add 10.77.0.1/24 dev switch")

    def add(self, name):
        """A host's network namespace, plugged into the switch."""
        # `cat` holds the namespace until its input closes, as it does however we end.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], **pipes)
        self._cleanup.enter_context(holder).stdout.readline()
        self._namespaces[name] = f"/proc/{holder.pid}/ns/net"
        address = self.addresses[name] = f"10.77.0.{len(self.addresses) + 2}"
        _ip(f"link add to-{name} type veth peer name eth0 netns {holder.pid}")
        _ip(f"link set to-{name} master switch up")
        inside = ["link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up"]
        _ip(*inside, prefix=self.prefix(name))

    def prefix(self, name):
        """The words that make a command run on that host's network."""
        return ["nsenter", f"--net={self._namespaces[name]}"]

    def unplug(self, name):
        """The host keeps its link and its routes. Packets to and from it vanish."""
        _ip(f"link set to-{name} nomaster")

    def plug(self, name):
        _ip(f"link set to-{name} master switch")


@contextmanager
def private_network():
    """Move this thread onto a new network. The machine's own gets no link to it."""
    with open("/proc/thread-self/ns/net") as outside, ExitStack() as cleanup:
        _check(_libc.unshare(_CLONE_NEWNET))
        cleanup.callback(lambda: _check(_libc.setns(outside.fileno(), _CLONE_NEWNET)))
        yield Network(cleanup)


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _ip(*commands, prefix=()):
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
