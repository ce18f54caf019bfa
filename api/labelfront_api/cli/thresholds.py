"""`jobs thresholds`."""

from typing import Annotated, Any

import typer

from labelfront_api.cli import summary
from labelfront_api.cli.arguments import Json, Url, checked, client_of
from labelfront_api.cli.terminal import say_json

Pairs = list[str] | None


def thresholds(
    id: Annotated[str, typer.Argument(metavar="JOB", help="A succeeded job's id.")],
    metric: Annotated[
        Pairs, typer.Option(metavar="LABEL=NAME", help="The best threshold for this metric.")
    ] = None,
    beta: Annotated[
        Pairs, typer.Option(metavar="LABEL=B", help="The best threshold for F-beta.")
    ] = None,
    precision: Annotated[
        Pairs, typer.Option(metavar="LABEL=P", help="The most recall at this minimum precision.")
    ] = None,
    probability: Annotated[
        Pairs, typer.Option(metavar="LABEL=P", help="Predict the label above this probability.")
    ] = None,
    never: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Ban the label: never predict it, in --top-k either."),
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Lift the label's ban.")
    ] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Make a new job with other thresholds or banned labels, without training.

    Each option is repeatable. The label '*' stands for all that are not named.
    """
    from labelfront.selection.params import Target

    targets: dict[str, dict[str, Any]] = {}

    def add(label: str, flag: str, target: dict[str, Any]) -> None:
        if label in targets:
            raise typer.BadParameter(f"{label!r} is named twice", param_hint=flag)
        with checked(label):
            targets[label] = Target.model_validate(target).asked

    for flag, pairs, key, implied in (
        ("--metric", metric, "metric", {}),
        ("--beta", beta, "beta", {"metric": "fbeta"}),
        ("--precision", precision, "min_precision", {"metric": "recall_at_precision"}),
        ("--probability", probability, "probability", {}),
    ):
        for pair in pairs or []:
            label, equals, value = pair.rpartition("=")  # a label's name may hold "="
            if not equals:
                raise typer.BadParameter(f"write LABEL={pair}, or '*={pair}'", param_hint=flag)
            add(label, flag, implied | {key: value})
    for flag, names in (("--never", never), ("--allow", allow)):
        for label in names or []:
            add(label, flag, {"never": flag == "--never"})
    if not targets:
        raise typer.BadParameter(
            "give --metric, --beta, --precision, --probability, --never or --allow"
        )
    with client_of(url) as client:
        job = client.thresholds(id, targets)
        if as_json:
            say_json(job)
        else:
            labels = summary.labels_of(client, job)
            named = labels and [each for each in labels if {"*", each["name"]} & targets.keys()]
            summary.job(job, named)
