"""`jobs score`, `suspects` and `compare`."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from labelfront_api.cli import summary
from labelfront_api.cli.arguments import Json, Options, Url, read_options
from labelfront_api.cli.terminal import say, say_json, say_table

Id = Annotated[str, typer.Argument(metavar="JOB", help="A finished job's id.")]

_SHOWN_TEXT = 60  # characters


def score(
    id: Id,
    file: Annotated[str, typer.Argument(help="The rows: a file, an s3:// URL or a dataset's id.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the artifacts go.")],
    top_k: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="List each row's K most probable labels.")
    ] = None,
    option: Options = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Score rows on the service's workers. Rows with labels are evaluated too."""
    from labelfront.client import Client
    from labelfront_api.cli.results import SCORED, ResultsFolder
    from labelfront_api.cli.session import dataset_name

    folder, options = ResultsFolder(out), read_options(option, None)
    folder.check(SCORED)
    with Client(url) as client:
        dataset = file
        if not file.startswith("ds_") or Path(file).exists():
            dataset = client.upload(file, like=id, options=options, name=dataset_name(file))["id"]
        job = client.wait(client.score(id, dataset, top_k=top_k))
        paths = folder.download(client, job)
        if as_json:
            say_json(job | {"artifacts": {name: str(path) for name, path in paths.items()}})
            return
        summary.job(job, summary.labels_of(client, job) if job["metrics"]["test"] else [])
    if not job["metrics"]["test"]:
        say("The rows have no labels, so there are no metrics.", style="dim")
    summary.drift(json.loads(paths["drift.json"].read_bytes()))
    summary.artifacts(paths)


def suspects(
    id: Id,
    label: Annotated[str | None, typer.Option(help="Only this label.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="The most to list.")] = 20,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List label values of the training data that are probably wrong, most doubtful first."""
    from labelfront.client import Client

    with Client(url) as client:
        found = list(islice(client.suspects(id, label), limit))
    if as_json:
        say_json(found)
    elif found:
        _say_suspects(found)
    else:
        say("No label value is in doubt.")


def compare(
    first: Id,
    second: Annotated[str, typer.Argument(metavar="OTHER", help="A job on the same rows.")],
    rows: Annotated[
        Literal["test", "validation"] | None,
        typer.Option(help="The rows to compare on.  [default: test, if both have them]"),
    ] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Say whether another job does better on the same rows, with 95% intervals."""
    from labelfront.client import Client
    from labelfront_runtime.messages import counted

    with Client(url) as client:
        limit = None if as_json else summary.SHOWN_LABELS
        found = client.compare(first, second, rows=rows, limit=limit)
    if as_json:
        say_json(found)
        return
    basis = "all labels"
    if found["basis"] == "common_labels":
        basis = f"the {counted(found['common_labels'], 'label')} that both jobs have"
    say(f"On {counted(found['count'], found['rows'] + ' row')} and {basis}", style="bold")
    sides = zip(("first", "second"), found["only_counts"], found["duplicate_rows"], strict=True)
    for job, count, duplicates in sides:
        if only := found[f"only_{job}"]:
            say(f"Only the {job} job has: {summary.some_of(only, count)}")
        if duplicates:
            say(f"The {job} model was trained on {duplicates:,} of these rows.", style="yellow")
    header = ["first", "second", "difference", "from", "to", "verdict"]
    say_table(["", *header], [[name, *_difference(d)] for name, d in found["metrics"].items()])
    labels = found["labels"]
    say_table(["F1 of", *header], [[summary.named(each), *_difference(each)] for each in labels])


def _say_suspects(found: list[dict[str, Any]]) -> None:
    """Beside a line, the row's number would only be mistaken for it."""
    files, lines, texts = ([each.get(key) for each in found] for key in ("file", "line", "text"))
    columns: list[tuple[str, list[Any]]] = [
        ("file", files),
        ("line", [line and str(line) for line in lines]),
        ("row (from 0)", [] if all(lines) else [str(each["row"]) for each in found]),
        *((name, [each["ids"][name] for each in found]) for name in found[0]["ids"]),
        ("label", [summary.titled(each["label"], each.get("title")) for each in found]),
        ("given", ["yes" if each["given"] else "no" for each in found]),
        ("probability", [each["probability"] for each in found]),
        ("text", [text and text[:_SHOWN_TEXT] + "…" * (len(text) > _SHOWN_TEXT) for text in texts]),
    ]
    shown = [(title, cells) for title, cells in columns if set(cells) - {None}]
    say_table([title for title, _ in shown], zip(*(cells for _, cells in shown), strict=True))


def _difference(each: dict[str, Any]) -> list[Any]:
    gain = each["difference"]
    if gain["value"] is None:
        verdict = "not measured"
    elif each["real"]:
        verdict = "better" if gain["value"] > 0 else "worse"
    elif gain["low"] > 0 or gain["high"] < 0:
        verdict = "may be the training rows"
    else:
        verdict = "may be chance"
    return [each["first"]["value"], each["second"]["value"], *gain.values(), verdict]
