"""The outside servers that a service is put behind or beside, for real, on loopback."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy as sa

from tests.cluster.postgres import UNPRIVILEGED
from tests.deploy.files import tool
from tests.services import eventually, free_port


@contextmanager
def _running(name, arguments, port, config, **options):
    """Runs the program in a folder of its own, where the file `config` has that text."""
    program = tool(name) or tool(f"/usr/sbin/{name}") or pytest.skip(f"`{name}` is not installed")

    def listens():
        assert server.poll() is None, Path(folder, "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with TemporaryDirectory(dir="/tmp") as folder, Path(folder, "log").open("w") as log:
        os.chmod(folder, 0o755)
        Path(folder, "config").write_text(config)
        command = [program, *arguments]
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **options)
        try:
            eventually(listens, seconds=120)
            yield
        finally:
            server.kill()
            server.wait()


@contextmanager
def pgbouncer(url):
    """The URL of that PostgreSQL database through PgBouncer, with one session for all clients."""
    direct, port = sa.make_url(url), free_port()
    config = f"""[databases]
* = host=127.0.0.1 port={direct.port} user={direct.username} password={direct.password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""
    with _running("pgbouncer", ["config"], port, config, **UNPRIVILEGED):
        yield direct.set(port=port).render_as_string(hide_password=False)


@contextmanager
def nginx(url, prefix, keys=None):
    """The origin of a proxy that serves `url` under `prefix`, and passes Host without its port.

    Given a folder for its `keys`, it ends TLS, with a certificate that it signed itself.
    """
    port, tls = free_port(), ""
    if keys:
        request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout key -out crt"
        program = tool("openssl") or pytest.skip("`openssl` is not installed")
        subprocess.run([program, *request.split()], cwd=keys, check=True, capture_output=True)
        tls = f" ssl; ssl_certificate {keys}/crt; ssl_certificate_key {keys}/key"
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = f"""daemon off; master_process off; pid pid; events {{}}
    http {{
        access_log off; {" ".join(f"{name}_temp_path {name};" for name in folders)}
        server {{
            listen 127.0.0.1:{port}{tls};
            location {prefix}/ {{ proxy_pass {url}/; proxy_set_header Host $host; }}
        }}
    }}"""
    with _running("nginx", ["-p", ".", "-c", "config", "-e", "stderr"], port, config):
        yield f"{'https' if keys else 'http'}://127.0.0.1:{port}"


@contextmanager
def seaweedfs(users):
    """The endpoint of an S3 server. `users` has each key's actions; its secret is the key too."""
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": key}], "actions": actions}
        for key, actions in users.items()
    ]
    arguments = ["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-volume.max=0"]
    arguments += ["-master.telemetry=false", "-master.volumeSizeLimitMB=16"]
    arguments += ["-s3", "-s3.config=config", "-s3.iam=false", "-s3.port.iceberg=0"]
    arguments += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    for part in ("master", "volume", "filer", "s3"):
        arguments += [f"-{part}.port={(port := free_port())}", f"-{part}.port.grpc={free_port()}"]
    with _running("weed", arguments, port, json.dumps({"identities": identities})):
        yield f"http://127.0.0.1:{port}"
