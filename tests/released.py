"""What release 0.1.0 stored, and the answers that it gave. `fixtures/0.1.0/make.py` made them."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

ARCHIVES = Path(__file__).with_name("fixtures") / "0.1.0"
DATASETS = [f"{kind}{part}" for kind in ("mixed", "sparse", "numeric") for part in ("", "-test")]
JOBS = [
    *(f"mixed-{method}" for method in ("guided", "auto", "mosvm", "mosvm-reselected")),
    *(f"sparse-{method}" for method in ("guided", "paper", "mosvm", "mosvm-reselected")),
    *(f"numeric-{method}" for method in ("guided", "paper", "auto", "mosvm", "mosvm-reselected")),
]


class Released:
    """An archive, unpacked in `home`. With SQLite, that is a service's home as it stands.

    `datasets[name]` is the API's JSON. `jobs[name]` has the API's `job`, `labels` and `artifacts`,
    and what it `predicted` for the file `rows(name)`.
    """

    def __init__(self, home, database="sqlite"):
        with tarfile.open(ARCHIVES / f"{database}.tar.xz") as archive:
            archive.extractall(home, filter="data")
        answers = json.loads((home / "answers.json").read_text())
        self.home, self.datasets, self.jobs = home, answers["datasets"], answers["jobs"]
        self.cancelled, self.interrupted = answers["cancelled"], answers["interrupted"]

    def id(self, name):
        return self.datasets[name]["id"] if name in self.datasets else self.jobs[name]["job"]["id"]

    def file(self, dataset):
        """As it was posted."""
        return self.home / "files" / dataset

    def blocks(self, dataset):
        return self.home / "storage/datasets" / self.id(dataset) / "blocks"

    def rows(self, job):
        return self.file(self.jobs[job]["rows"])

    def artifact(self, job, name="model.safetensors"):
        (path,) = self.home.glob(f"storage/jobs/{self.id(job)}/*/{name}")
        return path

    def results(self, job):
        """Each label's stored result, as bytes."""
        query = 'SELECT origin, part, start, size FROM labels WHERE job = ? ORDER BY "index"'
        with closing(sqlite3.connect(self.home / "labelfront.db")) as database:
            places = database.execute(query, [self.id(job)]).fetchall()
        parts = self.home / "storage/parts"
        return [(parts / o / part).read_bytes()[at : at + size] for o, part, at, size in places]
