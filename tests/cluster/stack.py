"""The Compose stack without Docker: each service's command and variables, on a host of its own."""

import itertools
import math
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import botocore.session
import psycopg
from botocore.config import Config

from tests.cluster.hosts import Host
from tests.cluster.network import private_network
from tests.cluster.postgres import NOBODY, initialise, postgres_programs
from tests.deploy import files
from tests.services import FINAL, Api, eventually, ok

APIS = ("api-1", "api-2")
RUNNERS = ("runner-1", "runner-2")
WORKERS = ("ray-worker-1", "ray-worker-2")
HOSTS = ("postgres", "s3", "ray-head", *WORKERS, *RUNNERS, *APIS)
BUCKET = "labelfront"
RESTART_SECONDS = 0.5
# Beyond Compose's variables: tasks linger, and workers read all but the smallest uploads.
FOR_FAULTS = {
    "PYTHONPATH": str(Path(__file__).with_name("hooks")),
    "LABELFRONT_BACKGROUND_BYTES": "25000",
}


def obstacle():
    """Why the stack cannot run here, or None."""
    if sys.platform != "linux" or os.geteuid():
        return "network namespaces need Linux and root"
    for name in ("ip", "nsenter", "setpriv", "unshare", "weed"):
        if not files.tool(name):
            return f"`{name}` is neither on the PATH nor in $LABELFRONT_TEST_TOOLS/bin"
    if postgres_programs() is None:
        return "PostgreSQL's server programs are not installed"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        return "this system does not allow new namespaces"
    return None


class Stack:
    def __init__(self, network, folder, variables):
        self.network = network
        self.variables = {name: secrets.token_hex(16) for name in files.SECRETS} | variables
        self.services = files.compose_services(self.variables)
        self._folder = folder
        self._lock = threading.Lock()
        for name in HOSTS:
            network.add(name)
        names = "".join(f"{address} {name}\n" for name, address in network.addresses.items())
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        (folder / "nsswitch.conf").write_text("hosts: files\n")
        (folder / "resolv.conf").write_text("")
        self.hosts = {name: self._host(name) for name in HOSTS}
        token = self.variables["LABELFRONT_TOKEN"]
        self.apis = {name: Api(self.url(name, 8000), token=token) for name in APIS}
        self.api = self.apis[APIS[0]]
        self.s3 = self.s3_client(self.variables["S3_SECRET"])

    def url(self, host, port):
        return f"http://{self.network.addresses[host]}:{port}"

    def start(self, *names):
        for name in names:
            self.hosts[name].wanted = True

    def stop(self, *names):
        """`kill -9`, with no restart."""
        with self._lock:
            for name in names:
                self.hosts[name].wanted = False
                self.hosts[name].kill()

    def supervise(self, closed):
        """Compose's `restart: unless-stopped`."""
        while not closed.wait(RESTART_SECONDS):
            with self._lock:
                for host in self.hosts.values():
                    if host.wanted and not host.running:
                        host.launch()

    def query(self, sql, *values):
        password = self.variables["POSTGRES_PASSWORD"]
        url = f"postgresql://labelfront:{password}@{self.network.addresses['postgres']}"
        with psycopg.connect(url, connect_timeout=10) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else None

    def s3_client(self, secret, **config):
        return botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.url("s3", 8333),
            aws_access_key_id="labelfront",
            aws_secret_access_key=secret,
            config=Config(proxies={}, defaults_mode="legacy", **config),
        )

    def objects(self, prefix=""):
        """The size of each object in the service's storage, by key."""
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}

    def traces(self, name, *, emptied=False):
        """The file of this name that the hooks write on each worker node."""
        traces = {host: self.hosts[host].folder / name for host in WORKERS}
        for trace in traces.values() if emptied else ():
            trace.write_text("")
        return traces

    def ready_runners(self):
        """The hosts whose present runner process has been heard from in the last seconds."""
        fresh = "alive_until > extract(epoch FROM now()) + 12"
        names = self.query(f"SELECT name FROM runners WHERE ready AND {fresh}")
        return {name.rsplit("-", 2)[0] for (name,) in names}

    def holder(self, id):
        """The host of the runner that claimed the job or dataset last."""
        table = "datasets" if id.startswith("ds_") else "jobs"
        ((name,),) = self.query(f"SELECT runner FROM {table} WHERE id = %s", id)
        return (name or "").rsplit("-", 2)[0]

    def wait_until_ready(self):
        for name in APIS:
            if self.hosts[name].wanted:
                self.apis[name].wait_until_ready()
        wanted = {name for name in RUNNERS if self.hosts[name].wanted}
        eventually(lambda: self.ready_runners() == wanted, pause=0.5)

    def ask(self, method, path, **request):
        """An answer from whichever API gives one, as a client behind a load balancer gets it."""
        apis = itertools.cycle(self.apis.values())

        def attempt():
            answer = next(apis).http.request(method, path, **request)
            return answer.status_code != 503 and answer

        return ok(eventually(attempt, pause=0.25))

    def wait_for(self, job, labels=math.inf):
        """The job, once it has ended or is running with so many labels done."""

        def far_enough():
            now = self.ask("GET", f"/v1/jobs/{job}")
            running = now["state"] == "running" and now["progress"]["labels_done"] >= labels
            return (running or now["state"] in FINAL) and now

        return eventually(far_enough)

    def _host(self, name):
        service = self.services[name.rstrip("-12")]
        folder = self._folder / name
        (folder / "home").mkdir(parents=True)
        folder.chmod(0o1777)
        weed = Path(files.tool("weed")).resolve()
        environment = {"PATH": f"{Path(sys.executable).parent}:{weed.parent}:{os.environ['PATH']}"}
        # These pick BLAS's kernels, and so its rounding: with others, a host is another CPU.
        environment |= {k: v for k, v in os.environ.items() if k.startswith("OPENBLAS_")}
        command = shlex.split(service.get("command", ""))
        if name == "postgres":
            command = _postgres(folder, service["environment"])
        elif name == "s3":
            command = ["weed", *(word.replace("=/data", "=/tmp/home") for word in command)]
        else:
            environment |= files.image_environment() | FOR_FAULTS
            _build(folder / "home", "ray_bootstrap_config.yaml")
        environment |= service["environment"] | {"HOME": "/tmp/home"}
        environment.pop("NUMBA_CACHE_DIR", None)  # the checkout's own cache serves as the image's
        programs = [files.ROOT, Path(sys.prefix), Path(sys.base_prefix), weed.parent]
        return Host(name, folder, self.network.prefix(name), command, environment, programs)


@contextmanager
def compose_stack(**variables):
    """A stack with no host started yet. `variables` are those of Compose's `.env`."""
    files.compile_as_the_image_does()
    with ExitStack() as cleanup:
        scratch = tempfile.TemporaryDirectory(prefix="labelfront-stack-", dir="/tmp")
        folder = Path(cleanup.enter_context(scratch))
        folder.chmod(0o711)
        network = cleanup.enter_context(private_network())
        made = Stack(network, folder, {"WORKER_CPUS": "1"} | variables)
        closed = threading.Event()
        supervisor = threading.Thread(target=made.supervise, args=[closed], daemon=True)
        supervisor.start()
        try:
            yield made
        finally:
            made.stop(*reversed(HOSTS))
            closed.set()
            supervisor.join()
            for client in (made.s3, *(api.http for api in made.apis.values())):
                client.close()


def _build(folder, text):
    """Run the Dockerfile's step that has `text`."""
    (step,) = (step for step in files.dockerfile("RUN") if text in step)
    subprocess.run(step, shell=True, cwd=folder, check=True)


def _postgres(folder, variables):
    """What the official image does with its variables, done with this machine's PostgreSQL."""
    user, data = variables["POSTGRES_USER"], folder / "data"
    initialise(data, user, variables["POSTGRES_PASSWORD"])
    with (data / "pg_hba.conf").open("a") as rules:
        rules.write("host all all all scram-sha-256\n")
    server = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    server += [str(postgres_programs() / "postgres")]
    create = {"input": f"CREATE DATABASE {user}".encode(), "capture_output": True, "cwd": "/"}
    subprocess.run([*server, "--single", "-D", data, "postgres"], check=True, **create)
    return [*server, "-D", "/tmp/data", "-h", "0.0.0.0", "-k", ""]
