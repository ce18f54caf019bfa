"""Datasets, jobs and artifacts, as the dictionaries that the HTTP API gives."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

from labelfront.client.connection import Connection
from labelfront.client.errors import ApiError, ClientError, JobFailed
from labelfront.client.progress import job_progress
from labelfront.client.uploads import WEIGHTS, as_file, is_table, is_url

Resource = dict[str, Any]
Ref = str | Mapping[str, Any]  # an id, or the resource that has it
FilePath = str | os.PathLike[str]

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """`url` and `token` default to LABELFRONT_URL and LABELFRONT_TOKEN.

    While the service is away or its queue is full, a request is retried for `retry_seconds`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry_seconds: float = 120
    ) -> None:
        url = url or os.environ.get("LABELFRONT_URL") or DEFAULT_URL
        token = os.environ.get("LABELFRONT_TOKEN", "") if token is None else token
        self._connection = Connection(url, token.strip(), retry_seconds)
        self._request = self._connection.request
        self.http = self._connection.http

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(
        self,
        data: Any,
        y: Any = None,
        *,
        labels: str | Sequence[str] | None = None,
        sample_weight: Any = None,
        label_file: FilePath | None = None,
        like: Ref | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> Resource:
        """Store a path, an s3:// URL, a DataFrame, an array or a sparse matrix, once it is read.

        `labels` names the label columns of `data`; or `y` holds the labels and `labels` may name
        its columns. A test set is uploaded `like` its training set. `sample_weight` weighs the rows
        of data that is no file.
        """
        options = dict(options or {}) | ({"like": _id(like)} if like else {})
        with ExitStack() as stack:
            form, files = {"name": name}, {}
            if is_url(data) and y is None and sample_weight is None:
                form["url"] = data
            else:
                file, labels = stack.enter_context(as_file(data, y, labels, sample_weight))
                files["file"] = file
                if sample_weight is not None and is_table(file):
                    options["columns"] = {**options.get("columns", {}), WEIGHTS: "weight"}
            if label_file is not None:
                files["label_file"] = stack.enter_context(open(label_file, "rb"))
            form["labels"] = labels if isinstance(labels, str | None) else json.dumps([*labels])
            dataset = None
            try:
                dataset = self._post_dataset(form, files, options)
                return self._once_read(dataset)
            except ApiError as error:
                if y is None or error.code != "ambiguous_empty_labels":
                    raise
            # A gap among the classes of `y` is a row that is not labelled yet. Among tags it is a
            # row without any, and only the service can tell classes from tags.
            if dataset:
                self.delete_dataset(dataset)
            options["unlabeled_rows"] = "ignore"
            return self._once_read(self._post_dataset(form, files, options))

    def _post_dataset(
        self, form: Mapping[str, str | None], files: Mapping[str, Any], options: Mapping[str, Any]
    ) -> Resource:
        fields = {key: (None, text) for key, text in form.items() if text}
        parts = {"options": (None, json.dumps(options)), **fields, **files}
        return dict(self._request("POST", "/v1/datasets", files=parts))

    def _once_read(self, dataset: Resource) -> Resource:
        pauses = _pauses()
        while dataset["state"] == "reading":
            time.sleep(next(pauses))
            dataset = self.dataset(dataset)
        if dataset["state"] == "failed":
            error = dataset["error"]
            raise ApiError(error["code"], error["message"], 422, error.get("readings", ()))
        return dataset

    def dataset(self, dataset: Ref) -> Resource:
        return dict(self._request("GET", _path("datasets", dataset)))

    def datasets(self, *, state: str | None = None, name: str | None = None) -> Iterator[Resource]:
        """Newest first."""
        return self._list("/v1/datasets", state=state, name=name)

    def rename_dataset(self, dataset: Ref, name: str | None) -> Resource:
        return dict(self._request("PATCH", _path("datasets", dataset), json={"name": name}))

    def delete_dataset(self, dataset: Ref) -> None:
        self._request("DELETE", _path("datasets", dataset))

    def submit(
        self, dataset: Ref | Sequence[Ref], test_dataset: Ref | None = None, **spec: Any
    ) -> Resource:
        """Queue a job on one dataset or several. The keywords are the job spec's: `method`, …

        With a job as `base`, only the labels that it lacks are trained, or those in `labels`.
        """
        ids = _id(dataset) if isinstance(dataset, str | Mapping) else list(map(_id, dataset))
        spec |= {"base": _id(spec["base"])} if spec.get("base") else {}
        spec |= {"dataset": ids, "test_dataset": test_dataset and _id(test_dataset)}
        return dict(self._request("POST", "/v1/jobs", json=spec))

    def wait(self, job: Ref, *, progress: bool = True, timeout: float | None = None) -> Resource:
        """The job once it has succeeded. Raises `JobFailed`, or `TimeoutError` as it runs on."""
        began, pauses = time.monotonic(), _pauses()
        with job_progress() if progress else nullcontext(lambda _: None) as show:
            while True:
                show(current := self.job(job))
                if current["state"] == "succeeded":
                    return current
                if current["state"] in ("failed", "cancelled"):
                    raise JobFailed(current)
                if timeout is not None and time.monotonic() - began >= timeout:
                    raise TimeoutError(f"Job {current['id']} is still {current['state']}.")
                time.sleep(next(pauses))

    def job(self, job: Ref) -> Resource:
        return dict(self._request("GET", _path("jobs", job)))

    def jobs(self, *, state: str | None = None, name: str | None = None) -> Iterator[Resource]:
        """Newest first."""
        return self._list("/v1/jobs", state=state, name=name)

    def cancel(self, job: Ref) -> Resource:
        return dict(self._request("POST", _path("jobs", job, "cancel")))

    def retry(self, job: Ref) -> Resource:
        """A new job that trains only what a failed or cancelled one is missing."""
        return dict(self._request("POST", _path("jobs", job, "retry")))

    def rename_job(self, job: Ref, name: str | None) -> Resource:
        return dict(self._request("PATCH", _path("jobs", job), json={"name": name}))

    def delete_job(self, job: Ref) -> None:
        self._request("DELETE", _path("jobs", job))

    def labels(self, job: Ref) -> list[Resource]:
        """Each label's state and metrics, while the job runs too."""
        return list(self._list(_path("jobs", job, "labels")))

    def front(self, job: Ref, label: str) -> Resource:
        """The `members` of a label's front in an mo-svm job, and which is `selected`."""
        return dict(self._request("GET", f"{self._label_path(job, label)}/front"))

    def picture(self, job: Ref, label: str, kind: Literal["front", "errors", "regions"]) -> str:
        """An SVG of a label's front, of the errors along it, or of two features' regions."""
        return self._connection.send("GET", f"{self._label_path(job, label)}/{kind}.svg").text

    def convergence(self, job: Ref, label: str) -> Resource:
        """The `values` of a label's search at even steps, and what they `measure`."""
        return dict(self._request("GET", f"{self._label_path(job, label)}/convergence"))

    def thresholds(self, job: Ref, labels: Mapping[str, dict[str, Any]]) -> Resource:
        """A new finished job with other thresholds, without training.

        A label's target is a metric with its parameters, `{"probability": p}`, or `{"never": True}`
        to ban it. `{"never": False}` lifts a ban. `"*"` names all other labels.
        """
        body = {"labels": dict(labels)}
        return dict(self._request("POST", _path("jobs", job, "thresholds"), json=body))

    def reselect(self, job: Ref, members: Mapping[str, int]) -> Resource:
        """A new finished job with these members of the labels' fronts, without training."""
        body = {"members": {label: int(member) for label, member in members.items()}}
        return dict(self._request("POST", _path("jobs", job, "reselect"), json=body))

    def predict(
        self,
        job: Ref,
        data: Any,
        top_k: int | None = None,
        *,
        scores: Literal["all", "predicted"] = "all",
        explain: int | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        encoding: str | None = None,
    ) -> Resource:
        """Predict on the service for a list of rows, or for anything that `upload` takes.

        `job` is a job, or a model's name. With a vocabulary, the answer's `titles` has the names
        of the predicted labels.
        """
        if isinstance(job, str) and not job.startswith("job_"):
            path = _path("models", job, "predict")
        elif not isinstance(job, str) and "history" in job:
            path = _path("models", job["name"], "predict")
        else:
            path = _path("jobs", job, "predict")
        query: dict[str, Any] = {"top_k": top_k, "scores": scores, "explain": explain}
        query |= {"decimal": decimal, "date_order": date_order, "encoding": encoding}
        query = {name: value for name, value in query.items() if value is not None}
        if isinstance(data, list):
            from labelfront.client.encoding import as_json

            return dict(self._request("POST", path, params=query, json={"rows": as_json(data)}))
        with as_file(data) as (file, _):
            return dict(self._request("POST", path, params=query, files={"file": file}))

    def score(self, job: Ref, dataset: Ref, top_k: int | None = None) -> Resource:
        """Queue a job that scores a dataset with this job's model, and evaluates labelled rows."""
        body = {"dataset": _id(dataset), "top_k": top_k}
        return dict(self._request("POST", _path("jobs", job, "score"), json=body))

    def suspects(self, job: Ref, label: str | None = None) -> Iterator[Resource]:
        """Label values of the training data that are probably wrong, likeliest first."""
        return self._list(_path("jobs", job, "suspects"), label=label)

    def compare(
        self,
        job: Ref,
        other: Ref,
        *,
        rows: Literal["test", "validation"] | None = None,
        limit: int | None = None,
    ) -> Resource:
        """By how much `other` does better on the same rows, in the metrics and each label's F1.

        With a `limit` of up to 10,000, it has only so many labels: those that differ most.
        """
        query = {"to": _id(other), "limit": str(limit or 10_000)} | ({"rows": rows} if rows else {})
        path, labels = _path("jobs", job, "comparison"), []
        while True:
            page: Resource = self._request("GET", path, params=query)
            labels += page["labels"]
            if (cursor := page.pop("next")) is None or limit:
                return page | {"labels": labels}
            query["cursor"] = cursor

    def set_model(self, name: str, job: Ref) -> Resource:
        """Point a model's name at a succeeded job."""
        return dict(self._request("PUT", _path("models", name), json={"job": _id(job)}))

    def column_changes(self, name: str, job: Ref) -> Resource:
        """How the job's columns differ from those of the model that the name points at.

        Ask before `set_model`. The answer's `message` is None if they are the same.
        """
        path = _path("models", name, "changes")
        return dict(self._request("GET", path, params={"job": _id(job)}))

    def roll_back(self, name: str) -> Resource:
        """Point the name at the job that it pointed at before."""
        return self.set_model(name, self.earlier_job(name))

    def earlier_job(self, name: str) -> str:
        """The id of the job that `roll_back` would point the name at."""
        history = self.model(name)["history"]
        if len(history) < 2:
            raise ApiError("no_earlier_job", f"{name!r} has never pointed at another job.", 409)
        return str(history[1]["job"])

    def model(self, name: str) -> Resource:
        return dict(self._request("GET", _path("models", name)))

    def models(self) -> Iterator[Resource]:
        return self._list("/v1/models")

    def delete_model(self, name: str) -> None:
        self._request("DELETE", _path("models", name))

    def artifacts(self, job: Ref) -> list[Resource]:
        return list(self._list(_path("jobs", job, "artifacts")))

    def download(
        self, job: Ref, folder: FilePath, names: Sequence[str] | None = None
    ) -> dict[str, Path]:
        """Save all artifacts, or those named, with their checksums verified. Paths by name."""
        listed = {artifact["name"]: artifact for artifact in self.artifacts(job)}
        if not listed:
            message = f"Job {_id(job)} has no artifacts: it is {self.job(job)['state']}."
            raise ApiError("no_artifacts", message, 409)
        paths = {name: Path(folder, name) for name in (listed if names is None else names)}
        for name, path in paths.items():
            if name not in listed:
                message = f"Job {_id(job)} has no {name!r}. It has {', '.join(listed)}."
                raise ApiError("artifact_not_found", message, 404)
            if name != path.name or name == "..":
                raise ClientError("unexpected_answer", f"The artifact {name!r} is no file name.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, path in paths.items():
            size, sha256 = listed[name]["size"], listed[name]["sha256"]
            source = _path("jobs", job, "artifacts", name)
            self._connection.download(source, path, size=size, sha256=sha256)
        return paths

    def _label_path(self, job: Ref, label: str) -> str:
        found = next(self._list(_path("jobs", job, "labels"), name=label), None)
        if found is None:
            raise ApiError("label_not_found", f"Job {_id(job)} has no label {label!r}.", 404)
        return _path("jobs", job, "labels", found["index"])

    def _list(self, path: str, **filters: str | None) -> Iterator[Resource]:
        query = {key: value for key, value in filters.items() if value is not None}
        while True:
            page = self._request("GET", path, params=query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]


def _id(resource: Ref) -> str:
    return resource if isinstance(resource, str) else str(resource["id"])


def _path(kind: str, resource: Ref, *rest: object) -> str:
    # Dots are escaped too, or an id of ".." would lead to another route.
    segment = quote(_id(resource) or " ", safe="").replace(".", "%2E")
    return "/".join(["/v1", kind, segment, *(quote(str(step), safe="") for step in rest)])


def _pauses() -> Iterator[float]:
    """Between polls: short at first, so that a quick job is seen to be quick."""
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 1.1, 1.0)
