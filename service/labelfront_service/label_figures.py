"""A few figures of all of a job's labels. The database picks them out of the summaries, since
parsing 50,000 of those here would take seconds."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.tables import labels

Figure = tuple[str, ...]  # its path in a summary, such as ("validation", "f1")
Columns = dict[str | Figure, tuple[Any, ...]]

_PLAIN = ("name", "title", "synonyms", "state")


def of_all(service: Service, job: str, figures: Collection[Figure]) -> Columns:
    """The `_PLAIN` columns and each figure, by label index. What a label lacks is None."""
    picked = map(_picked, figures)
    query = sa.select(*labels.c[_PLAIN], *picked).where(labels.c.job == job)
    with service.database.read() as connection:
        rows = connection.execute(query.order_by(labels.c.index)).all()
    keys: list[str | Figure] = [*_PLAIN, *figures]
    columns = zip(*rows, strict=True) if rows else [()] * len(keys)
    return dict(zip(keys, columns, strict=True))


def _picked(figure: Figure) -> sa.ColumnElement[Any]:
    """Up to release 0.2.0, a label with no positive among the rows has 0 where it now has null."""
    value: sa.ColumnElement[Any] = labels.c.summary[figure].as_float()
    if len(figure) == 1:
        return value
    return sa.case((labels.c.summary[figure[0], "positives"].as_float() > 0, value))


def whole(service: Service, job: str, indices: list[int]) -> list[Mapping[str, Any]]:
    """These labels' rows, in this order."""
    query = labels.select().where(labels.c.job == job, labels.c.index.in_(indices))
    with service.database.read() as connection:
        found = {row["index"]: dict(row) for row in connection.execute(query).mappings()}
    return [found[index] for index in indices if index in found]
