"""The folder that a job's artifacts go to. It holds one job's results, and loses no other file."""

import json
import os
from pathlib import Path
from typing import Any, Final

from labelfront.client import Client
from labelfront_runtime.errors import InputError

RECORD = "job.json"  # the job, and the names of the files that it put here
# What a job of each kind always gives. The first tells the kind.
TRAINED = ["model.safetensors", "metrics.json", "labels.csv", "validation.parquet", "report.html"]
SCORED = ["predictions.parquet", "drift.json", "review.csv"]
_PICTURES: Final = ("front", "errors", "regions")


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def check(self, names: list[str]) -> None:
        """Refuse before training what would be refused after it."""
        nearest = next(path for path in [self._path, *self._path.parents] if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError("bad_output", f"{nearest} is not a folder that you can write to.")
        self._check_free(names)

    def download(
        self, client: Client, job: dict[str, Any], *, pictures_of: str | None = None
    ) -> dict[str, Path]:
        """Replaces an earlier job's results, so that no file of theirs passes for this job's."""
        pictures = {}
        if pictures_of:
            pictures = {f"{kind}.svg": client.picture(job, pictures_of, kind) for kind in _PICTURES}
        names = [*(artifact["name"] for artifact in client.artifacts(job)), *pictures]
        self._check_free(names)
        earlier = self._earlier()
        if names:  # recorded first: an interrupted download can then be repeated
            self._record(job, [*names, *sorted(earlier - set(names))])
        paths = client.download(job, self._path)
        for name, picture in pictures.items():
            paths[name] = self._path / name
            paths[name].write_text(picture, encoding="utf-8")
        for path in list(self._path.iterdir()):
            if path.name in earlier and path.name not in names:
                path.unlink()
        self._record(job, names)
        return paths

    def _check_free(self, names: list[str]) -> None:
        earlier = self._earlier()
        for name in earlier.intersection((TRAINED[0], SCORED[0])).difference(names):
            if (self._path / name).exists():
                raise InputError(
                    "bad_output",
                    f"{self._path / name} is an earlier job's, and this job has none to put in "
                    "its place. Choose another --out.",
                )
        for name in [*names, RECORD]:
            ours = name in earlier or (name == RECORD and earlier)
            if not ours and (self._path / name).exists():
                raise InputError(
                    "bad_output",
                    f"{self._path / name} would be overwritten, and no earlier job wrote it. "
                    "Move it, or choose another --out.",
                )

    def _earlier(self) -> set[str]:
        try:
            record = json.loads((self._path / RECORD).read_bytes())
            return set(record["artifacts"]) if record["id"].startswith("job_") else set()
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return set()

    def _record(self, job: dict[str, Any], names: list[str]) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        (self._path / RECORD).write_text(json.dumps(job | {"artifacts": names}, indent=2))
