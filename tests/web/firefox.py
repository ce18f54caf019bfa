"""Firefox as Debian ships it, which Playwright cannot drive, through its own protocol."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.services import eventually, free_port

NO_OTHER_HOST = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}


class Marionette:
    """Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession")

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None, error
        return result.get("value")

    def on(self, selector, command, **parameters):
        (element,) = self.call("FindElement", using="css selector", value=selector).values()
        return self.call(command, id=element, **parameters)

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(profile, locale):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("firefox is not on PATH")
    port = free_port()
    preferences = NO_OTHER_HOST | {"marionette.port": port}
    preferences |= {"intl.accept_languages": locale, "intl.locale.requested": locale}
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (profile / "user.js").write_text("".join(lines))

    def connect():
        assert process.poll() is None
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            return None

    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            with eventually(connect) as connection, connection.makefile("rwb") as stream:
                yield Marionette(stream)
        finally:
            process.terminate()
