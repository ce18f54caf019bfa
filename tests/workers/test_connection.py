"""The embedded Ray keeps to loopback."""

import ipaddress
from contextlib import suppress

import psutil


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
