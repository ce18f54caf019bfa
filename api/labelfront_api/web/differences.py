"""All that was asked differently of two jobs."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from labelfront.selection.params import Target
from labelfront.stages.cohorts import Cohort, cohorts_of
from labelfront_api.web.job_data import scored_datasets, training_datasets
from labelfront_runtime.messages import listed
from labelfront_service import lineage, models, trained
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.job_names import change_in_words

MOST_GROUPS = 50

# A job has a value of each of these for every column or label, and most have the default.
_DEFAULTS = {"column": "absent", "threshold of": "as trained", "member of": "as trained"}

Pairs = dict[str, tuple[Any, Any]]


def differences(service: Service, first: Row, second: Row) -> Pairs:
    """Each setting that differs, with its value in either job."""
    pair = first, second
    found = _differing(*(_settings(service, job) for job in pair))
    a, b = (lineage.find(service, job, job.model) if job.model else job for job in pair)
    if a is None or b is None or a.id == b.id:
        return found
    (whole_a, named_a), (whole_b, named_b) = _model(service, a), _model(service, b)
    found |= _differing(whole_a, whole_b)
    for noun, default in _DEFAULTS.items():
        groups = defaultdict(list)
        for name, values in _differing(named_a[noun], named_b[noun], default=default).items():
            groups[values].append(name)
        for values, names in list(groups.items())[:MOST_GROUPS]:
            found[f"{noun} {listed(names)}"] = values
        if len(groups) > MOST_GROUPS:
            found[f"{noun} others"] = ("…", "…")
    return found


def _differing(*sides: Mapping[str, Any], default: str | None = None) -> Pairs:
    a, b = sides
    pairs = ((name, (a.get(name, default), b.get(name, default))) for name in {**a, **b})
    return {name: pair for name, pair in pairs if pair[0] != pair[1]}


def _settings(service: Service, job: Row) -> dict[str, Any]:
    """The spec as one flat table."""
    settings = {name: job.spec[name] for name in ("method", "seed")} | {
        "labels": job.labels_total,
        "training data": _files(lineage.training_ids(job), training_datasets(service, job)),
        "test data": _files([job.test_dataset], scored_datasets(service, job)),
        "base": _job(service, job, job.spec.get("base")),
        "scored with": _job(service, job, job.model),
        "top_k": job.top_k,
    }
    settings |= {f"split by {kind}": column for kind, column in (job.spec["split"] or {}).items()}
    return settings | {name: value for name, value in job.spec["params"].items() if name != "views"}


def _files(ids: list[str], datasets: list[Row | None]) -> str | None:
    """A file that was uploaded twice is the same data."""
    names = (
        f"{row.name or 'SHA-256'} ({row.sha256[:8]})" if row else f"deleted (…{id[-5:]})"
        for id, row in zip(ids, datasets, strict=False)
    )
    return ", ".join(names) or None


def _job(service: Service, job: Row, id: str | None) -> str | None:
    other = lineage.find(service, job, id)
    return id and f"{lineage.title(service, other) if other else 'deleted'} (…{id[-5:]})"


def _model(service: Service, job: Row) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """What the spec does not say: of the whole model, and of its columns and labels by name."""
    schema = models.schema_of(service, job)
    whole = {
        "views": ", ".join(job.views or ()) or None,
        "learner": job.learner_version,
        "numbered columns": schema.width,
        "one label in a row": "yes" if job.exclusive else "no",
        "labels with parents": len(schema.label_parents),
    }
    options = schema.options.keys() - {"columns", "like"}
    whole |= {f"option {name}": schema.options[name] for name in sorted(options)}
    named: dict[str, dict[str, str]] = {noun: {} for noun in _DEFAULTS}
    named["column"] = {column.name: column.kind for column in schema.file_columns}
    if job.origin in ("reselect", "thresholds") or job.spec.get("base"):
        for cohort in cohorts_of(trained.open_job(service, job)):
            _add_choices(named, cohort)
    return whole, named


def _add_choices(named: dict[str, dict[str, str]], cohort: Cohort) -> None:
    table, in_use = cohort.job.table, cohort.in_use

    @cache  # Millions of labels may share one target.
    def words(target: Target) -> str:
        return change_in_words(target.asked)

    targets = zip(table.names[in_use], table.targets[in_use], strict=True)
    named["threshold of"] |= {name: words(target) for name, target in targets if target}
    named["threshold of"] |= dict.fromkeys(table.names[table.banned & in_use], "banned")
    for index in np.flatnonzero(table.reselected & ~table.opposite & in_use).tolist():
        member = cohort.job.results[index].fit.details["front"]["selected"]
        named["member of"][table.names[index]] = change_in_words(member)
