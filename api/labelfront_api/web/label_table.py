"""A job's labels, searched, sorted and cut into pages before they reach the browser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from labelfront_service import label_figures
from labelfront_service.context import Service
from labelfront_service.label_figures import Columns, Figure

PAGE_ROWS = 30

Sort = Literal["name", "positives", "precision", "recall", "f1", "test_f1"]


class TableQuery(BaseModel, frozen=True):
    """The table's part of the address. By default the weakest labels come first."""

    search: str = Field("", max_length=1000)
    sort: Sort = "f1"
    descending: bool = False
    page: int = Field(1, ge=1)

    @property
    def figures(self) -> list[Figure]:
        """The one that it is sorted by, or none."""
        others: dict[str, list[Figure]] = {
            "name": [],
            "positives": [("positives",)],
            "test_f1": [("test", "f1")],
        }
        return others.get(self.sort, [("validation", self.sort)])

    def link(self, **changes: Any) -> str:
        view = self.model_copy(update={"page": 1} | changes)
        return "?" + urlencode(view.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class TablePage:
    view: TableQuery
    rows: list[dict[str, Any]]
    matches: int
    page: int
    pages: int


def flat(label: Mapping[str, Any]) -> dict[str, Any]:
    """A label's row in the database as the table's cells, with None for what is not known."""
    summary = label["summary"] or {}
    return {
        **{name: label[name] for name in ("index", "name", "title", "state", "error")},
        **{name: summary.get(name) for name in ("positives", "constant", "validation", "test")},
    }


def table(service: Service, job: str, columns: Columns, view: TableQuery) -> TablePage:
    """Failed labels lead, and those that lack the sorted figure come last in either direction.

    Among equals, the label with more examples goes first. `columns` holds `view.figures`, and
    perhaps the positives.
    """
    wanted, states = view.search.strip().casefold(), columns["state"]
    # The title comes first, so that labels are sorted as they are shown.
    words = zip(columns["title"], columns["name"], columns["synonyms"], strict=True)
    texts = ["\n".join(filter(None, each)).casefold() for each in words]
    keys = columns[view.figures[0]] if view.figures else texts
    order = [index for index, text in enumerate(texts) if wanted in text]
    known = [index for index in order if keys[index] is not None]
    if positives := columns.get(("positives",)):
        known.sort(key=lambda index: -(positives[index] or 0))
    known.sort(key=keys.__getitem__, reverse=view.descending)
    order = known + [index for index in order if keys[index] is None]
    order.sort(key=lambda index: states[index] != "failed")
    pages = max(1, -(-len(order) // PAGE_ROWS))
    page = min(view.page, pages)
    rows = label_figures.whole(service, job, order[(page - 1) * PAGE_ROWS : page * PAGE_ROWS])
    return TablePage(view, [flat(row) for row in rows], len(order), page, pages)
