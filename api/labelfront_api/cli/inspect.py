"""`inspect`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from labelfront.libraries import loading_libraries
from labelfront_api.cli import arguments as given
from labelfront_api.cli import summary
from labelfront_api.cli.terminal import say_json


def inspect(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A data file.")],
    labels: given.Labels = None,
    label_file: given.LabelFile = None,
    column: given.Columns = None,
    option: given.Options = None,
    as_json: given.Json = False,
) -> None:
    """Show how a file's columns and labels are understood."""
    with loading_libraries():
        from labelfront.dataset.store import LocalStore
        from labelfront.readers.options import ReadOptions
        from labelfront.stages.read import ingest

    options = ReadOptions(**given.read_options(option, column))
    if options.like:
        raise typer.BadParameter("`like` names a dataset on a service", param_hint="--option")
    labels, label_file = given.label_source(labels, label_file)
    with TemporaryDirectory() as scratch:
        out = LocalStore(Path(scratch))
        info = ingest([file], out, labels=labels, label_file=label_file, options=options)
    dataset = {
        "format": info.reading.format,
        "exclusive": info.exclusive,
        "label_counts": dict(zip(info.labels, info.label_counts, strict=True)),
        "label_titles": info.reading.label_titles,
        **info.model_dump(
            include={"rows", "features", "labels", "label_parents", "columns", "warnings"}
        ),
    }
    if as_json:
        say_json(dataset)
    else:
        summary.dataset(file.name, dataset)
