"""`models list`, `show`, `set`, `rollback`, `delete` and `predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelfront_api.cli import arguments as given
from labelfront_api.cli.arguments import Json, Url, client_of
from labelfront_api.cli.exits import exit_codes
from labelfront_api.cli.summary import moment
from labelfront_api.cli.terminal import note, say, say_json, say_table

if TYPE_CHECKING:
    from labelfront.client import Client

app = typer.Typer(
    help="Give a job's model a name, predict through it, and move it to another job.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask if the columns differ.")]


@app.command("list")
def list_models(url: Url = None, as_json: Json = False) -> None:
    """List the names, and the job that each points at."""
    with client_of(url) as client:
        models = list(client.models())
    if as_json:
        say_json(models)
    elif models:
        rows = [[m["name"], m["job"], moment(m["history"][0]["since"])] for m in models]
        say_table(["name", "job", "since"], rows)
    else:
        say("No models.")


@app.command()
def show(name: Name, url: Url = None, as_json: Json = False) -> None:
    """Show the jobs that a name has pointed at."""
    with client_of(url) as client:
        _show(client.model(name), as_json)


@app.command("set")
def set_model(
    name: Name,
    job: Annotated[str, typer.Argument(metavar="JOB", help="A succeeded job's id.")],
    yes: Yes = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Point a name at a job. If its model takes other columns, a terminal asks first."""
    with client_of(url) as client:
        _show(_point(client, name, job, yes), as_json)


@app.command()
def rollback(name: Name, yes: Yes = False, url: Url = None, as_json: Json = False) -> None:
    """Point a name at the job that it pointed at before."""
    with client_of(url) as client:
        _show(_point(client, name, client.earlier_job(name), yes), as_json)


@app.command()
def delete(name: Name, url: Url = None) -> None:
    """Delete a name. Its jobs stay."""
    with client_of(url) as client:
        client.delete_model(name)


@app.command()
def predict(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A model's name, or a job's id.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The rows.")],
    top_k: given.TopK = None,
    scores: given.Scores = None,
    explain: given.Explain = None,
    decimal: given.Decimal = None,
    date_order: given.DateOrder = None,
    encoding: given.Encoding = None,
    url: Url = None,
) -> None:
    """Predict on the service, and print its answer as JSON."""
    reading = {"decimal": decimal, "date_order": date_order, "encoding": encoding}
    with exit_codes(given.as_prediction_flags), client_of(url) as client:
        scores = scores or "all"
        say_json(client.predict(name, file, top_k, scores=scores, explain=explain, **reading))


def _point(client: "Client", name: str, job: str, yes: bool) -> dict[str, Any]:
    """A script gets a warning and no question, since nobody is there to answer."""
    from labelfront.client import ApiError

    try:
        warning = client.column_changes(name, job)["message"]
    except ApiError:  # The name is new, or else `set_model` says what is wrong.
        warning = None
    if warning:
        note(f"Warning: {warning}", style="yellow")
        if not yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            typer.confirm("Point the name at it all the same?", abort=True, err=True)
    return client.set_model(name, job)


def _show(model: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say_json(model)
    else:
        say(f"{model['name']} points at {model['job']}", style="bold")
        say_table(["job", "since"], [[v["job"], moment(v["since"])] for v in model["history"]])
