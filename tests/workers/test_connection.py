"""The embedded Ray keeps to loopback."""

import ipaddress
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.services import table

# A namespace with no way out, and with a LAN address that Ray would pick if it were let.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "sh", "-c"),
    "ip link set lo up && ip link add name lan type veth peer name far && ip link set lan up"
    ' && ip link set far up && ip addr add 192.0.2.1/24 dev lan && exec "$@"',
    "sh",
]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_the_running_service_has_sockets_on_loopback_only(service):
    service.train(service.dataset(), fitness_shards=2)
    addresses = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.environ().get("LABELFRONT_HOME") == str(service.home):
                sockets = process.net_connections()
                addresses += [end.ip for s in sockets for end in (s.laddr, s.raddr) if end]
    assert len(addresses) > 10
    assert [address for address in addresses if not is_loopback(address)] == []


def test_no_process_ever_binds_or_calls_another_address(tmp_path):
    if not shutil.which("strace") or subprocess.run(["env", *ISOLATED, "true"]).returncode:
        pytest.skip("needs strace and a private network namespace")
    (tmp_path / "data.csv").write_bytes(table())
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=bind,connect,sendto"]
    train = [sys.executable, "-m", "labelfront_api.cli", "train", "data.csv", "--labels", "y*"]
    subprocess.run([*ISOLATED, *trace, *train, "--out", "out"], cwd=tmp_path, check=True)
    pattern = r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
    addresses = set(re.findall(pattern, (tmp_path / "trace").read_text()))
    assert "127.0.0.1" in addresses
    assert [address for address in addresses if not is_loopback(address)] == []
