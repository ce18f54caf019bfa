"""`serve`, `api` and `runner`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from labelfront_service.settings import Settings

Host = Annotated[
    str | None,
    typer.Option(help="Any other than loopback needs a token.", show_default="127.0.0.1"),
]
Port = Annotated[int | None, typer.Option(show_default="8000")]
Home = Annotated[
    Path | None, typer.Option(help="Where the state is kept.", show_default="~/.labelfront")
]
Workers = Annotated[int | None, typer.Option(help="CPUs to train on.", show_default="all")]
ApiProcesses = Annotated[
    int | None, typer.Option(help="Processes that answer requests.", show_default="1")
]


def serve(
    host: Host = None,
    port: Port = None,
    home: Home = None,
    workers: Workers = None,
    api_processes: ApiProcesses = None,
) -> None:
    """Run the API, the web page, a runner and an embedded Ray on this machine."""
    from labelfront_api.server import run_api

    with _settings(
        host=host, port=port, home=home, workers=workers, api_processes=api_processes
    ) as settings:
        run_api(settings, with_runner=True)


def api(
    host: Host = None, port: Port = None, home: Home = None, api_processes: ApiProcesses = None
) -> None:
    """Run the API and the web page alone, for a cluster."""
    from labelfront_api.server import run_api

    with _settings(host=host, port=port, home=home, api_processes=api_processes) as settings:
        run_api(settings, with_runner=False)


def runner(
    ray_address: Annotated[
        str | None, typer.Option(help="The Ray cluster to join. Without it, Ray is embedded.")
    ] = None,
    home: Home = None,
    workers: Workers = None,
) -> None:
    """Run a runner alone, for a cluster. It exits if it loses Ray: have it restarted."""
    from labelfront_service.runner.process import run_runner

    with _settings(ray_address=ray_address, home=home, workers=workers) as settings:
        run_runner(settings, threading.Event())


@contextmanager
def _settings(**options: Any) -> Iterator["Settings"]:
    """Options win over variables. An operator's mistake is reported like a user's."""
    from pydantic import ValidationError

    from labelfront_api.problems import explain
    from labelfront_runtime.errors import InputError
    from labelfront_service import logs
    from labelfront_service.errors import ServiceError
    from labelfront_service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise InputError("invalid_settings", explain(error.errors())) from None
    logs.configure(settings.log_format)
    try:
        yield settings
    except ServiceError as error:
        raise InputError(error.code, error.message) from None
