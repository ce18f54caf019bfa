"""Printing. Results go to standard output, and all else to standard error.

Names and messages come from users' files, so they are never taken as markup or escape codes.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 10_000  # a table in a file or a pipe is not wrapped


def say(text: str = "", *, style: str | None = None) -> None:
    _console(stderr=False).print(_printable(text), style=style, soft_wrap=True)


def note(text: str, *, style: str | None = None) -> None:
    _console(stderr=True).print(_printable(text), style=style, soft_wrap=True)


def say_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers are set to the right, and None is a dash."""
    from rich.table import Table

    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        numbers = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(title, justify="right" if numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    say()
    _console(stderr=False).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else _printable(value)


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console
