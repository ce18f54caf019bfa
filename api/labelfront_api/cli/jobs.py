"""`jobs list`, `show`, `cancel`, `retry`, `rename` and `download`."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from labelfront.reports.leading import MANY_LABELS
from labelfront_api.cli import evaluation, summary, thresholds
from labelfront_api.cli.arguments import Json, NewName, Url, client_of
from labelfront_api.cli.terminal import note, say, say_json, say_table

app = typer.Typer(
    help="Follow a service's jobs, and check their models.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Id = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow the job to its end first.")]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@app.command("list")
def list_jobs(
    state: Annotated[State | None, typer.Option(help="Only jobs in this state.")] = None,
    name: Annotated[str | None, typer.Option(help="Only jobs of this name.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most jobs to list.")] = 50,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List jobs, newest first."""
    with client_of(url) as client:
        jobs = list(islice(client.jobs(state=state, name=name), limit))
    if as_json:
        say_json(jobs)
    elif jobs:
        metrics = {"macro_f1": "validation macro-F1"}
        if any(job["progress"]["labels_total"] >= MANY_LABELS for job in jobs):
            metrics = {"precision_at_1": "validation precision@1", "macro_f1": "macro-F1"}
        header = ["id", "name", "state", "method", "labels", *metrics.values(), "created"]
        say_table(header, (_row(job, list(metrics)) for job in jobs))
    else:
        say("No jobs.")


@app.command()
def show(id: Id, wait: Wait = False, url: Url = None, as_json: Json = False) -> None:
    """Show a job's state, metrics and warnings."""
    with client_of(url) as client:
        job = client.wait(id) if wait else client.job(id)
        labels = summary.labels_of(client, job) if job["metrics"] and not as_json else []
        _show(job, as_json, labels)


@app.command()
def cancel(id: Id, url: Url = None, as_json: Json = False) -> None:
    """Stop a job. Its finished labels are kept for `retry`."""
    with client_of(url) as client:
        _show(client.cancel(id), as_json, [])


@app.command()
def retry(id: Id, url: Url = None, as_json: Json = False) -> None:
    """Queue a job that trains only what a failed or cancelled one is missing."""
    with client_of(url) as client:
        error, job = client.job(id)["error"], client.retry(id)
    if error and not error.get("retryable", True):
        note(f"Warning: {summary.advice(error, '')}", style="yellow")
    _show(job, as_json, [])


@app.command()
def rename(id: Id, name: NewName, url: Url = None, as_json: Json = False) -> None:
    """Give a job another name."""
    with client_of(url) as client:
        job = client.rename_job(id, name)
    if as_json:
        say_json(job)
    else:
        say(f"Job {job['id']} is now called {job['name']}")


@app.command()
def download(
    id: Id,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the artifacts go.  [default: JOB]")
    ] = None,
    wait: Wait = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Download a job's artifacts, with their checksums verified."""
    from labelfront_api.cli.results import ResultsFolder

    with client_of(url) as client:
        job = client.wait(id) if wait else client.job(id)
        paths = ResultsFolder(out or Path(Path(id).name)).download(client, job)
    if as_json:
        say_json({name: str(path) for name, path in paths.items()})
    else:
        summary.artifacts(paths)


for command in (evaluation.score, evaluation.suspects, evaluation.compare, thresholds.thresholds):
    app.command()(command)


def _show(job: dict[str, Any], as_json: bool, labels: list[dict[str, Any]] | None) -> None:
    if as_json:
        say_json(job)
    else:
        summary.job(job, labels)


def _row(job: dict[str, Any], metrics: list[str]) -> list[Any]:
    scores = map(((job["metrics"] or {}).get("validation") or {}).get, metrics)
    created = summary.moment(job["created_at"])
    described = summary.state(job), summary.method(job), summary.done(job)
    return [job["id"], job["name"], *described, *scores, created]
