"""What the releases stored, and the answers that they gave. `fixtures/*/make.py` made them."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

ARCHIVES = Path(__file__).with_name("fixtures")
# A job's name starts with that of its dataset, whose test rows are the dataset `NAME-test`.
_JOBS = {
    "0.1.0": {
        "mixed": "guided auto mosvm mosvm-reselected",
        "sparse": "guided paper mosvm mosvm-reselected",
        "numeric": "guided paper auto mosvm mosvm-reselected",
    },
    "0.2.0": {
        "tags": "guided unmet probability metric promised lifted",
        "mixed": "guided moved",
        "pair": "guided moved mosvm mosvm-reselected",
        "tree": "guided parent child",
        "many": "guided unmet moved",
        "kinds": "guided moved",
        "sparse": "guided",
        "numeric": "paper auto mosvm mosvm-reselected mosvm-moved",
    },
}
RELEASES = list(_JOBS)


def datasets_of(release):
    return [f"{kind}{part}" for kind in _JOBS[release] for part in ("", "-test")]


def jobs_of(release):
    return [f"{kind}-{job}" for kind, jobs in _JOBS[release].items() for job in jobs.split()]


JOBS = jobs_of("0.1.0")


class Released:
    """An archive, unpacked in `home`. With SQLite, that is a service's home as it stands.

    `datasets[name]` is the API's JSON. `jobs[name]` has the API's `job`, `labels` and `artifacts`,
    what it `predicted` for the file `rows(name)`, and the `members` or `thresholds` that made it
    from its parent. `scorings[name]` has the `job` and `artifacts` of scoring that file with that
    job, and `models` are the models' names.
    """

    def __init__(self, home, database="sqlite", release="0.1.0"):
        with tarfile.open(ARCHIVES / release / f"{database}.tar.xz") as archive:
            archive.extractall(home, filter="data")
        answers = json.loads((home / "answers.json").read_text())
        self.home, self.release = home, release
        self.datasets, self.jobs = answers["datasets"], answers["jobs"]
        self.scorings, self.models = answers.get("scorings", {}), answers.get("models", [])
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
        """Each label's stored result, as bytes, without the checksum that it has since 0.2.0."""
        query = 'SELECT origin, part, start, size FROM labels WHERE job = ? ORDER BY "index"'
        with closing(sqlite3.connect(self.home / "labelfront.db")) as database:
            places = database.execute(query, [self.id(job)]).fetchall()
        parts = self.home / "storage/parts"
        files = {(o, part): (parts / o / part).read_bytes() for o, part in {p[:2] for p in places}}
        head = 0 if self.release == "0.1.0" else 8
        return [files[o, part][at + head : at + size] for o, part, at, size in places]
