"""The folder that a job's artifacts go to. It holds one job's results, and loses no other file."""

import hashlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelfront_runtime.errors import InputError

if TYPE_CHECKING:
    from labelfront_api.cli.session import AnyClient

RECORD = "job.json"  # the job, and the names and checksums of the files that it put here
# What a job of each kind always gives. The first tells the kind.
TRAINED = ["model.safetensors", "metrics.json", "labels.csv", "validation.parquet", "report.html"]
SCORED = ["predictions.parquet", "predictions.csv", "drift.json", "review.csv"]


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def check(self, names: list[str]) -> None:
        """Refuse before training what would be refused after it."""
        nearest = next(path for path in [self._path, *self._path.parents] if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise InputError("bad_output", f"{nearest} is not a folder that you can write to.")
        self._check_free(names, self._earlier())

    def download(
        self, client: "AnyClient", job: dict[str, Any], pictures: dict[str, str] | None = None
    ) -> dict[str, Path]:
        """Replaces an earlier job's results, so that no file of theirs passes for this job's."""
        pictures = pictures or {}
        sums = {artifact["name"]: artifact["sha256"] for artifact in client.artifacts(job)}
        sums |= {name: hashlib.sha256(text.encode()).hexdigest() for name, text in pictures.items()}
        earlier = self._earlier()
        self._check_free(list(sums), earlier)
        if sums:  # recorded first: an interrupted download can then be repeated
            self._record(job, [*sums.items(), *earlier.items()])
        paths = client.download(job, self._path)
        for name, picture in pictures.items():
            paths[name] = self._path / name
            paths[name].write_bytes(picture.encode())
        for name in earlier.keys() - sums:
            (self._path / name).unlink()
        self._record(job, list(sums.items()))
        return paths

    def _check_free(self, names: list[str], earlier: dict[str, str]) -> None:
        for name in {TRAINED[0], SCORED[0]}.intersection(earlier).difference(names):
            raise InputError(
                "bad_output",
                f"{self._path / name} is an earlier job's, and this job has none to put in its "
                "place. Choose another --out.",
            )
        for name in [*names, RECORD]:
            ours = name in earlier or (name == RECORD and self._recorded())
            if not ours and (self._path / name).exists():
                raise InputError(
                    "bad_output",
                    f"{self._path / name} would be overwritten, and is not as an earlier job wrote "
                    "it. Move it, or choose another --out.",
                )

    def _earlier(self) -> dict[str, str]:
        """The files that are still as an earlier job wrote them, with their checksums."""
        record, found = self._recorded(), {}
        for path in self._path.iterdir() if record else ():
            if path.name in record["artifacts"] and path.is_file():
                with path.open("rb") as file:
                    found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
        # Release 0.1.0 recorded no checksums.
        return {
            name: digest
            for name, digest in found.items()
            if digest in record.get("sha256", [digest])
        }

    def _recorded(self) -> dict[str, Any]:
        try:
            record = json.loads((self._path / RECORD).read_bytes())
            ours = record["id"].startswith("job_") and isinstance(record["artifacts"], list)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}
        return record if ours else {}

    def _record(self, job: dict[str, Any], files: list[tuple[str, str]]) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        listed = {"artifacts": list(dict(files)), "sha256": [digest for _, digest in files]}
        (self._path / RECORD).write_text(json.dumps(job | listed, indent=2))
