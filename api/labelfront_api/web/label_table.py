"""A job's labels, searched, sorted and cut into pages before they reach the browser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

PAGE_ROWS = 30

Sort = Literal["name", "positives", "precision", "recall", "f1", "test_f1"]


class View(BaseModel, frozen=True):
    """The table's part of the address. By default the weakest labels come first."""

    search: str = Field("", max_length=1000)
    sort: Sort = "f1"
    descending: bool = False
    page: int = Field(1, ge=1)

    def link(self, **changes: Any) -> str:
        view = self.model_copy(update={"page": 1} | changes)
        return "?" + urlencode(view.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Table:
    view: View
    rows: list[dict[str, Any]]
    matches: int
    page: int
    pages: int


def flat(label: Mapping[str, Any]) -> dict[str, Any]:
    """A label's row in the database as the table's cells, with None for what is not known."""
    summary = label["summary"] or {}
    validation, test = summary.get("validation") or {}, summary.get("test") or {}
    return {
        **{name: label[name] for name in ("index", "name", "state", "error")},
        **{name: summary.get(name) for name in ("positives", "constant")},
        **{name: validation.get(name) for name in ("precision", "recall", "f1")},
        "test_f1": test.get("f1"),
    }


def table(labels: Sequence[Mapping[str, Any]], view: View) -> Table:
    """Failed labels lead, and those that lack the sorted figure come last in either direction."""
    wanted = view.search.strip().casefold()
    rows = [flat(label) for label in labels if wanted in label["name"].casefold()]

    def key(row: dict[str, Any]) -> Any:
        return row["name"].casefold() if view.sort == "name" else row[view.sort] or 0

    rows.sort(key=key, reverse=view.descending)
    rows.sort(key=lambda row: (row["state"] != "failed", row[view.sort] is None))
    pages = max(1, -(-len(rows) // PAGE_ROWS))
    page = min(view.page, pages)
    return Table(view, rows[(page - 1) * PAGE_ROWS : page * PAGE_ROWS], len(rows), page, pages)
