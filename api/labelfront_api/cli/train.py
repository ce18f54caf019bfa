"""`train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from labelfront_api.cli import arguments as given


def train(
    files: Annotated[
        list[str],
        typer.Argument(
            help="The training data: one file, or several with the same feature columns. "
            "With --url, also s3:// URLs."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the artifacts go.")],
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows to score after training.")
    ] = None,
    labels: given.Labels = None,
    label_file: given.LabelFile = None,
    column: given.Columns = None,
    option: given.Options = None,
    test_option: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="How to read the test file, such as encoding=cp1252. Repeatable.",
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="JOB",
            help="Keep this job's labels as they are, and train only the new ones, or those of "
            "--only. Settings that are not given follow it. It needs --url.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Train this label, not all. Repeatable."),
    ] = None,
    most_balanced: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Train the N most balanced labels.")
    ] = None,
    vocabulary: Annotated[
        bool,
        typer.Option(
            "--vocabulary", help="Also suggest the label file's labels that no row has, by name."
        ),
    ] = False,
    method: Annotated[
        str | None,
        typer.Option(
            help="vmf-eda (the default) blends several models for each label; with --param "
            "search=paper it is the paper's search. mo-svm trains an SVM for every value of C. "
            "auto is like vmf-eda, and also fine-tunes --encoder where it can."
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="What to maximise: f1 (the default), fbeta, mcc, accuracy, balanced_accuracy "
            "or recall_at_precision."
        ),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Add a pretrained text encoder, such as minilm."),
    ] = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Adapt the encoder to the labels. It takes minutes.")
    ] = False,
    param: Annotated[
        list[str] | None,
        typer.Option(
            "--param",
            "--params",
            metavar="KEY=VALUE",
            help="A parameter of the method, such as search=paper; or a JSON object. Repeatable.",
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="KIND=COLUMN",
            help="Validate by group, time or fold: group=customer. Or random, the default.",
        ),
    ] = None,
    fitness_shards: Annotated[
        int | None, typer.Option(min=1, help="How many workers share one label.  [default: auto]")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The same seed gives the same model.  [default: 0]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The job's name on the service.")] = None,
    url: given.Url = None,
    workers: given.Workers = None,
    as_json: given.Json = False,
) -> None:
    """Train a model from a file, and download its artifacts.

    Without --url, the job runs on this machine.
    """
    from labelfront_api.cli.session import Order, run

    balanced = most_balanced and {"most_balanced": most_balanced}
    choices = [*filter(None, [only, balanced, vocabulary and {"vocabulary": True}])]
    if len(choices) > 1:
        raise typer.BadParameter("give only one of --only, --most-balanced and --vocabulary")
    if test_option and not test:
        raise typer.BadParameter("it needs --test", param_hint="--test-option")
    if base and not url:
        raise typer.BadParameter(
            "it needs --url, of the service that has the job", param_hint="--base"
        )
    if split and "=" not in split and split != "random":
        raise typer.BadParameter(
            f"write group={split}, time={split} or fold={split}", param_hint="--split"
        )
    for path in filter(None, [*files, test]):
        _check_source(path, url)
    named = {"metric": metric, "encoder": encoder, "fine_tune": fine_tune}
    spec = _spec(
        name=name,
        base=base,
        labels=choices[0] if choices else None,
        method=method,
        params=given.settings(param, "--param")
        | {key: value for key, value in named.items() if value},
        split=split and ({} if split == "random" else given.settings([split], "--split")),
        fitness_shards=fitness_shards or "auto",
        seed=seed,
    )
    options = given.read_options(option, column)
    test_options = given.read_options(test_option, None, "--test-option")
    order = Order(files, test, spec, *given.label_source(labels, label_file), options, test_options)
    run(order, out, url=url, workers=workers, as_json=as_json)


def _spec(**fields: Any) -> dict[str, Any]:
    """Checked here, so that a slip is reported before any service starts or any file is sent."""
    from labelfront.spec import JobSpec

    spec = {name: value for name, value in fields.items() if value is not None}
    with given.checked():
        JobSpec(dataset="unknown", **spec)
    return spec


def _check_source(path: str, url: str | None) -> None:
    from labelfront.client.uploads import check_not_folder, is_url

    if not is_url(path):
        check_not_folder(path)
        if not Path(path).is_fifo():  # which can be opened only once
            Path(path).open("rb").close()
    elif not url:
        raise typer.BadParameter(f"only a service given by --url can read {path}")
