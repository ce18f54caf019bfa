"""What stands in for a container: one command with its own network, processes and folders."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# Whatever ends the thread that started a host also ends all of the host's processes.
_TIE = ["setpriv", "--pdeathsig", "KILL"]
_ISOLATE = ["unshare", "--mount-proc", "--uts", "--ipc", "--pid", "--kill-child"]


@dataclass(eq=False)
class Host:
    name: str
    folder: Path  # its /tmp
    network: list[str]  # the words that put a command on its network
    command: list[str]
    environment: dict[str, str]
    programs: list[Path]  # folders that it must see
    cgroup: Path | None = None
    wanted: bool = False
    starts: int = 0
    _process: subprocess.Popen | None = None

    @property
    def log(self):
        return self.folder.with_suffix(".log")

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    def output(self):
        return self.log.read_text(errors="replace") if self.starts else ""

    def launch(self):
        kept = sorted({folder for folder in self.programs if folder.is_relative_to("/tmp")})
        script = ["bash", Path(__file__).with_name("host.sh"), self.folder, self.name]
        script += [self.cgroup or "", *kept, "--"]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*self.network, *_TIE, *_ISOLATE, *script, *self.command],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.starts += 1

    def kill(self):
        """`kill -9` of everything on it."""
        if self.running:
            process = self._process
            # Process 1 goes last of its namespace, and `unshare` waits for it.
            for victim in self.processes()[:1] or [process]:
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            process.wait()

    def processes(self):
        with suppress(psutil.NoSuchProcess):
            if self.running:
                return psutil.Process(self._process.pid).children(recursive=True)
        return []

    def find(self, text):
        """Its processes, other than shells, whose command line has `text`."""
        return [
            process
            for process in self.processes()[1:]
            if text in title(process) and not title(process).startswith("sh ")
        ]

    def run(self, *command):
        """The output of another command on this host, like `docker exec`."""
        enter = ["nsenter", "--all", f"--target={self.processes()[0].pid}"]
        return subprocess.check_output([*enter, *command], env=self.environment, text=True)


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline()).strip()
    return ""
