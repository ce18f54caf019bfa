"""Runs a command with a stand-in proxy, and writes what that was asked for to the file `asked`.

The command may try to reach other hosts, so this runs only in a network namespace with no way out.
"""

import os
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        asked.append(self.rfile.readline().decode())


assert {name for _, name in socket.if_nameindex()} == {"lo", "lan", "far"}
asked = []
proxy = socketserver.TCPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=proxy.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{proxy.server_address[1]}"

# Nothing is inherited that could switch a library's reports off, or tell it that this is a test.
kept = ("PATH", "PYTHONPATH", "NUMBA_CACHE_DIR", "LABELFRONT_ENCODERS")
variables = {name: os.environ[name] for name in kept if name in os.environ}
for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
    variables[name] = url
variables |= {"no_proxy": "127.0.0.1,localhost", "HOME": str(Path("home").resolve())}
Path("home").mkdir()
status = subprocess.run(sys.argv[1:], env=variables).returncode
Path("asked").write_text("".join(asked))
sys.exit(status)
