"""A program that repeats a job on any service. It names files, and not their datasets."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pprint import pformat
from typing import Any

from labelfront.dataset.store import Store
from labelfront.spec import JobSpec

QUOTED_BYTES = 2**16  # a label file up to this size stands in the recipe

Step = tuple[str, Mapping[str, Any]]  # the client's `reselect` or `thresholds`, and its argument


@dataclass(frozen=True)
class Upload:
    """How a dataset was posted."""

    file: str | None  # its URL, or the name that it was given
    sha256: str
    labels: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    label_file: tuple[Store, str] | None = None
    like: "Upload | str | None" = None  # another upload, or the id of a job


class ReproductionScript:
    """Users' text stands in it only as Python literals."""

    def __init__(self) -> None:
        self._lines = ["client = Client()"]
        self._uploads: list[tuple[Upload, str]] = []
        self._jobs: dict[str, str] = {}  # the variable of each job that has been repeated

    def repeat(self, job: str, recipe: str) -> str:
        """Go on from a job's recipe, so that its id is not needed. Returns its variable."""
        if job not in self._jobs:
            steps = recipe.partition(f"{self._lines[0]}\n")[2].rpartition("\n")[0]
            self._jobs[job] = f"earlier{len(self._jobs) or ''}"
            self._lines += [*steps.split("\n"), f"{self._jobs[job]} = job"]
            self._uploads = []  # Those steps have given their variables other values.
        return self._jobs[job]

    def upload(self, upload: Upload, variable: str) -> str:
        """Returns the variable that holds the dataset."""
        for earlier, name in self._uploads:
            if earlier == upload:
                return name
        given = {"labels": upload.labels, "options": dict(upload.options)}
        arguments = {name: _literal(value) for name, value in given.items() if value}
        if isinstance(upload.like, str):
            arguments["like"] = self._jobs.get(upload.like, repr(upload.like))
        elif upload.like:
            arguments["like"] = self.upload(upload.like, f"{variable}_like")
        if upload.label_file:
            arguments["label_file"] = repr(self._label_file(*upload.label_file))
        self._lines.append(f"# SHA-256 {upload.sha256}")
        self._call(variable, "upload", [repr(upload.file or f"{variable}-file")], arguments)
        self._uploads.append((upload, variable))
        return variable

    def train(self, spec: JobSpec, train: Sequence[Upload], test: Upload | None) -> None:
        names = [self.upload(each, f"train{index or ''}") for index, each in enumerate(train)]
        datasets = [names[0] if len(names) == 1 else f"[{', '.join(names)}]"]
        datasets += [self.upload(test, "test")] if test else []
        left_out = {"dataset", "test_dataset", "fitness_shards"}
        given = spec.model_dump(mode="json", exclude_none=True, exclude=left_out)
        arguments = {name: _literal(value) for name, value in given.items()}
        if spec.base:  # Without a split of its own, the job would take its base's.
            arguments |= {"base": self._jobs[spec.base], "split": _literal(given.get("split"))}
        self._call("job", "submit", datasets, arguments)
        self._lines.append("job = client.wait(job)")

    def score(self, job: str, rows: Upload, top_k: int | None) -> None:
        if job not in self._jobs:
            self._lines.append("# Elsewhere, run the recipe in this job's own report first.")
        given = [self._jobs.get(job, repr(job)), self.upload(rows, "rows")]
        self._call("job", "score", given, {"top_k": repr(top_k)} if top_k else {})
        self._lines.append("job = client.wait(job)")

    def text(self) -> str:
        imports = ["from labelfront.client import Client", ""]
        if any(line.startswith("Path(") for line in self._lines):
            imports = ["from pathlib import Path", "", *imports]
        return "\n".join([*imports, *self._lines, 'client.download(job, "results")'])

    def _label_file(self, folder: Store, stored: str) -> str:
        content = folder.read(stored)
        digest = hashlib.sha256(content).hexdigest()
        name = f"labels-{digest[:8]}"
        if len(content) > QUOTED_BYTES:
            self._lines.append(f"# Copy the label file, of SHA-256 {digest}, to {name}")
        elif (line := f"Path({name!r}).write_bytes({_literal(content)})") not in self._lines:
            self._lines.append(line)
        return name

    def _call(self, variable: str, method: str, given: list[str], named: Mapping[str, str]) -> None:
        arguments = [*given, *(f"{name}={value}" for name, value in named.items())]
        self._lines.append(_statement(variable, method, arguments))


def with_step(recipe: str, step: Step) -> str:
    """The recipe of a job that this step makes of the recipe's job."""
    before, _, download = recipe.rpartition("\n")
    return "\n".join([before, _statement("job", step[0], ["job", _literal(step[1])]), download])


def _statement(variable: str, method: str, arguments: list[str]) -> str:
    inner = ", ".join(arguments)
    if len(inner) > 40:
        inner = "".join(f"\n{each}," for each in arguments).replace("\n", "\n    ") + "\n"
    return f"{variable} = client.{method}({inner})"


def _literal(value: Any) -> str:
    return pformat(value, width=60, compact=True, sort_dicts=False)
