"""Options that several commands take, and KEY=VALUE settings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from labelfront.client import Client

_LISTS = {"names", "missing", "label_yes", "exact", "views"}  # settings that take `a,b`

Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the summary.")]
Method = Annotated[
    str,
    typer.Option(
        help="vmf-eda blends views of a row, auto also fine-tunes an encoder, mo-svm finds a front."
    ),
]
Url = Annotated[
    str | None,
    typer.Option(
        envvar="LABELFRONT_URL", help="A running service. Its token goes in LABELFRONT_TOKEN."
    ),
]
NewName = Annotated[str, typer.Argument(metavar="NAME", help="The new name.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="CPUs to train on, without --url.  [default: all]")
]
Labels = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="The label columns: names or patterns, with commas."),
]
LabelFile = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, help="A label on each line, a vocabulary or Mulan XML."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=KIND",
        help="Read a column as number, category, text, date, id, weight or ignore. Repeatable.",
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option(
        "--option",
        "--options",
        metavar="KEY=VALUE",
        help="How to read the file, such as delimiter=tab; or a JSON object. Repeatable.",
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, if not the training data's.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(help="Of 01/02/2024, if not the training data's."),
]
Encoding = Annotated[str | None, typer.Option(help="Of a file that is not UTF-8, such as cp1252.")]
TopK = Annotated[
    int | None, typer.Option(metavar="K", min=1, help="List each row's K most probable labels.")
]
Scores = Annotated[
    Literal["all", "predicted"] | None,
    typer.Option(help="Score all labels, or only the predicted ones.", show_default="all"),
]
Explain = Annotated[
    int | None,
    typer.Option(metavar="K", min=1, help="Add the K columns or words behind each label."),
]


def client_of(url: str | None) -> "Client":
    from labelfront.client import Client

    return Client(url)


def settings(given: list[str] | None, flag: str) -> dict[str, Any]:
    """Values stay text, for their model to convert, unless they are JSON lists, objects or null."""
    found: dict[str, Any] = {}
    for item in given or []:
        if item.lstrip().startswith("{"):
            found |= _json(item, flag)
            continue
        key, equals, value = item.partition("=")
        if not equals:
            raise typer.BadParameter(f"write {item!r} as KEY=VALUE", param_hint=flag)
        structured = value == "null" or value.startswith(("[", "{"))
        found[key.strip()] = _json(value, flag) if structured else value
    for key in _LISTS.intersection(found):
        if isinstance(found[key], str):
            found[key] = found[key].split(",")
    return found


def read_options(
    options: list[str] | None, columns: list[str] | None, flag: str = "--option"
) -> dict[str, Any]:
    """`ReadOptions` as JSON, checked."""
    from labelfront.readers.options import ReadOptions

    given = settings(options, flag)
    kinds = {}
    for item in columns or []:
        name, equals, kind = item.rpartition("=")  # a column's name may hold "="
        if not equals:
            raise typer.BadParameter(f"write {item!r} as NAME=KIND", param_hint="--column")
        kinds[name] = kind
    with checked("options"):
        if kinds:
            given["columns"] = ReadOptions.model_validate(given).columns | kinds
        return ReadOptions.model_validate(given).model_dump(exclude_unset=True)


def as_options(options: dict[str, Any], flag: str = "--option") -> list[str]:
    """Reading options as they are typed on the command line."""
    arguments = []
    for name, value in options.items():
        if name == "columns":
            for column, kind in value.items():
                arguments += ["--column", f"{column}={kind}"]
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            arguments += [flag, f"{name}={text}"]
    return arguments


def as_prediction_flags(options: dict[str, Any]) -> list[str]:
    """The commands that predict have a flag for each of the few options that they take."""
    if not options.keys() <= {"decimal", "date_order", "encoding"}:
        return []
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def label_source(labels: str | None, label_file: Path | None) -> tuple[str | None, Path | None]:
    """`--labels` may name the label file, as no column is called like an existing XML file."""
    if (
        labels
        and label_file is None
        and labels.endswith((".xml", ".txt"))
        and Path(labels).is_file()
    ):
        return None, Path(labels)
    return labels, label_file


@contextmanager
def checked(subject: str = "") -> Iterator[None]:
    """Reports a model's validation error as a user's mistake."""
    from pydantic import ValidationError

    from labelfront_runtime.errors import InputError

    try:
        yield
    except ValidationError as error:
        causes = []
        for failure in error.errors():
            path = ".".join(filter(None, [subject, *map(str, failure["loc"])]))
            unknown = failure["type"] == "extra_forbidden"
            causes.append(f"{path}: {'there is no such setting' if unknown else failure['msg']}")
        raise InputError("invalid_request", "; ".join(causes)) from None


def _json(text: str, flag: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is not JSON: {error}", param_hint=flag) from None
