"""A job's labels, searched, sorted and cut into pages before they reach the browser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

import numpy as np
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from labelfront.reports.summaries import containing, folded
from labelfront_runtime.arrays import Array
from labelfront_service.label_figures import LabelFigures

PAGE_ROWS = 30

Sort = Literal["name", "positives", "precision", "recall", "f1", "test_f1"]


class TableQuery(BaseModel, frozen=True):
    """The table's part of the address. By default the weakest labels come first."""

    search: str = Field("", max_length=1000)
    sort: Sort = "f1"
    descending: bool = False
    page: int = Field(1, ge=1)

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
    """A label's row as the table's cells, with None for what is not known."""
    summary = label["summary"] or {}
    return {
        "banned": summary.get("banned"),
        "kept": label.get("kept"),
        **{name: label[name] for name in ("index", "name", "title", "state", "error")},
        **{name: summary.get(name) for name in ("positives", "constant", "validation", "test")},
    }


def table(labels: LabelFigures, view: TableQuery, *, scoring: bool = False) -> TablePage:
    """Failed labels lead, and those that lack the sorted figure come last in either direction.

    Among equals, the label with more examples goes first. A `scoring` job has the figures of
    its file, as test figures.
    """
    wanted, words, order = view.search.strip(), [], np.arange(len(labels))
    if wanted or view.sort == "name":
        # The title comes first, so that labels are sorted as they are shown.
        words = [labels.words(column) for column in ("title", "name", "synonyms")]
        order = np.flatnonzero(containing(wanted, *words))
    if view.sort == "name":
        keys: Array = np.empty(len(order))
        keys[pc.sort_indices(folded(*(each.take(order) for each in words)))] = np.arange(len(keys))
    else:
        keys = labels.figure(_figure(view.sort, scoring))[order]
    keys = np.where(labels.has_state("failed")[order], -np.inf, -keys if view.descending else keys)
    pages = max(1, -(-len(order) // PAGE_ROWS))
    page = min(view.page, pages)
    ties = np.where(np.isfinite(keys), -labels.figure("positives")[order], 0)
    shown = order[np.lexsort((ties, keys))[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]]
    return TablePage(view, [flat(row) for row in labels.rows(shown)], len(order), page, pages)


def _figure(sort: Sort, scoring: bool) -> str:
    if sort in ("positives", "test_f1"):
        return sort
    return f"{'test' if scoring else 'validation'}_{sort}"
