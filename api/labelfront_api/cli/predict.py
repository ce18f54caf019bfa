"""`predict`."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

import typer

from labelfront.libraries import loading_libraries
from labelfront_api.cli import arguments as given
from labelfront_api.cli.exits import exit_codes
from labelfront_api.cli.terminal import note


def predict(
    model: Annotated[Path, typer.Argument(help="model.safetensors, or the folder that holds it.")],
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="Rows like those it was trained on."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", dir_okay=False, help="A .csv or .parquet file to write."),
    ] = None,
    format: Annotated[
        Literal["csv", "parquet"] | None, typer.Option(help="[default: by --out, or else csv]")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a calibrated probability per label.")
    ] = False,
    top_k: given.TopK = None,
    scores: given.Scores = None,
    explain: given.Explain = None,
    decimal: given.Decimal = None,
    date_order: given.DateOrder = None,
    encoding: given.Encoding = None,
) -> None:
    """Predict a file's labels, with no service.

    CSV goes to standard output: the id columns, `labels`, and a score per label. A label is
    predicted where its score is above 0. Memory does not grow with the file.
    """
    with loading_libraries():
        import labelfront.readers.reading  # noqa: F401
        from labelfront.model import load_model
        from labelfront_runtime.messages import counted

    if format is None:
        format = "parquet" if out and out.suffix.lower() in (".parquet", ".pq") else "csv"
    if out is None and format == "parquet" and sys.stdout.isatty():
        raise typer.BadParameter("Parquet is not for a terminal: give --out")
    loaded = load_model(model).reading(decimal=decimal, date_order=date_order, encoding=encoding)
    sources = file, model / "model.safetensors" if model.is_dir() else model
    if out and out.exists() and any(map(out.samefile, sources)):
        raise typer.BadParameter(f"{out} is an input, and would be lost", param_hint="--out")
    with exit_codes(given.as_prediction_flags), _output(out, streamed=format == "csv") as stream:
        rows = loaded.export(
            file,
            stream,
            format=format,
            probabilities=probabilities,
            top_k=top_k,
            scores=scores,
            explain=explain,
        )
    if out:
        note(f"Wrote {counted(rows, 'row')} to {out}")


@contextmanager
def _output(out: Path | None, *, streamed: bool) -> Iterator[IO[bytes]]:
    """A file appears only when it is whole. Parquet that broke off would pass for whole."""
    if out is None and streamed:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif out is None:
        with TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    elif out.exists() and not out.is_file():  # a device or a pipe, which must not be replaced
        with out.open("wb") as stream:
            yield stream
    else:
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            with partial.open("wb") as stream:
                yield stream
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
