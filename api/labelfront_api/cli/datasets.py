"""`datasets list` and `rename`."""

from itertools import islice
from typing import Annotated

import typer

from labelfront_api.cli.arguments import Json, NewName, Url, client_of
from labelfront_api.cli.summary import moment
from labelfront_api.cli.terminal import say, say_json, say_table

app = typer.Typer(
    help="List and rename a service's datasets.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_datasets(
    name: Annotated[str | None, typer.Option(help="Only datasets of this name.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most to list.")] = 50,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List datasets, newest first."""
    with client_of(url) as client:
        datasets = list(islice(client.datasets(name=name), limit))
    if as_json:
        say_json(datasets)
    elif datasets:
        keys = "id", "name", "state", "rows", "labels_total"
        rows = ([*map(each.get, keys), moment(each["created_at"])] for each in datasets)
        say_table(["id", "name", "state", "rows", "labels", "created"], rows)
    else:
        say("No datasets.")


@app.command()
def rename(
    id: Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's id.")],
    name: NewName,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Give a dataset another name."""
    with client_of(url) as client:
        dataset = client.rename_dataset(id, name)
    if as_json:
        say_json(dataset)
    else:
        say(f"Dataset {dataset['id']} is now called {dataset['name']}")
