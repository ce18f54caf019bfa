"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
from typing import Annotated

import typer

from labelfront_api.cli import datasets, demo, inspect, jobs, models, predict, servers, train
from labelfront_api.cli.exits import exit_codes

app = typer.Typer(
    help="Train one good classifier per label, with nothing to tune.",
    epilog="Exit codes: 0 done, 1 the job failed or was cancelled, 2 wrong input, "
    "3 the service or the disk is unavailable, 130 or 143 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(demo.demo, inspect.inspect, train.train, predict.predict),
    *(servers.serve, servers.api, servers.runner),
):
    app.command()(command)
app.add_typer(datasets.app, name="datasets")
app.add_typer(jobs.app, name="jobs")
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"labelfront {version('labelfront')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # Otherwise Python ends with collections that visit every library.
    with exit_codes():
        app(prog_name="labelfront")
