"""Datasets and jobs, as a person wants to read them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from labelfront.reports.leading import BY_RANK, leading_metrics
from labelfront_api.cli.terminal import say, say_table

Resource = dict[str, Any]

SHOWN_LABELS = 15
SHOWN_COLUMNS = 50
MOST_FETCHED_LABELS = 20_000
_PARTS = {"validation": "validation", "validation_known_keys": "known keys", "test": "test"}
_METRICS = {
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "micro_precision": "micro-precision",
    "micro_recall": "micro-recall",
    "hamming_loss": "Hamming loss",
    "subset_accuracy": "subset accuracy",
}
_RANKED_METRICS = {
    "precision_at_1": "precision@1",
    "precision_at_3": "precision@3",
    "precision_at_5": "precision@5",
    "recall_at_10": "recall@10",
    "ndcg_at_5": "nDCG@5",
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
}


def shape(dataset: Resource) -> str:
    from labelfront_runtime.messages import counted

    labels = dataset.get("labels_total") or len(dataset["labels"])
    counts = dataset["rows"], dataset["features"], labels
    return ", ".join(map(counted, counts, ("row", "feature column", "label")))


def dataset(name: str, dataset: Resource) -> None:
    say(f"{name} ({dataset['format']}): {shape(dataset)}", style="bold")
    if columns := dataset["columns"]:
        numbers = [column for column in columns if column["kind"] == "number"]
        shown = columns
        if len(columns) > SHOWN_COLUMNS:  # those that are not plain numbers are worth a look
            others = [column for column in columns if column["kind"] != "number"]
            shown = others[:SHOWN_COLUMNS] + numbers[:5]
        say_table(
            ["column", "read as", "why"], [[c["name"], c["kind"], c["reason"]] for c in shown]
        )
        among = f"{len(numbers):,} in all are numbers; --json lists every column"
        _more(len(columns) - len(shown), "column", among)
    if counts := list(dataset["label_counts"].items()):
        rows = [
            [titled(label, dataset["label_titles"].get(label)), count, count / dataset["rows"]]
            for label, count in counts[:SHOWN_COLUMNS]
        ]
        say_table(["label", "positives", "share"], rows)
        _more(len(counts) - len(rows), "label", "--json lists all")
    _warnings(dataset["warnings"])


def labels_of(client: Any, job: Resource) -> list[Resource] | None:
    """The job's labels, or None if they are too many to fetch for the sake of the weakest few."""
    return client.labels(job) if job["progress"]["labels_total"] <= MOST_FETCHED_LABELS else None


def job(job: Resource, labels: Sequence[Resource] | None) -> None:
    took = f" in {seconds(job):,.1f} s" if job["state"] == "succeeded" else ""
    unit = "" if job["scoring"] else " labels"
    say(f"Job {job['id']}: {state(job)}{took}, {method(job)}, {done(job)}{unit}", style="bold")
    if job["name"]:
        say(f"Name: {job['name']}")
    if job["error"]:
        say(job["error"]["message"], style="red")
        say(advice(job["error"], f"Try again with `labelfront jobs retry {job['id']}`."))
    metrics = job["metrics"] or {}
    if parts := [part for part in _PARTS if metrics.get(part)]:
        leading = leading_metrics(job["progress"]["labels_total"], metrics[parts[-1]])
        shown = _RANKED_METRICS if leading == BY_RANK else _METRICS
        rows = [[title, *(metrics[p].get(key) for p in parts)] for key, title in shown.items()]
        spans = [_interval(metrics[parts[-1]], key) for key in shown]
        header = ["", *(_PARTS[part] for part in parts), "95% interval"]
        say_table(header, [[*row, span] for row, span in zip(rows, spans, strict=True)])
        if labels is None:
            say("report.html shows the weakest labels, and labels.csv lists all.", style="dim")
        else:
            _labels(labels, "test" if "test" in parts else "validation", bool(job["scoring"]))
    _warnings(job["warnings"])


def drift(document: Resource) -> None:
    from labelfront.reports.drift_words import findings, shift

    say()
    for kind in ("columns", "labels"):
        moved = [each for each in document[kind] if each["drifted"]]
        if any(each["drifted"] is None for each in document[kind]):
            say("The training data has been deleted, so the columns cannot be compared with it.")
            continue
        say(f"Drifted {kind}: {some_of([*map(named, moved)]) or 'none'}")
        for each in moved[:SHOWN_LABELS]:
            if kind == "columns":
                say(f"  {named(each)}: {'. '.join(findings(each))}")
            else:
                say(f"  {named(each)}: predicted for {shift(each['rate'])} of the rows")


def artifacts(paths: dict[str, Path]) -> None:
    say()
    say(f"Artifacts in {next(iter(paths.values())).parent.resolve()}", style="bold")
    for name in paths:
        say(f"  {name}")


def state(job: Resource) -> str:
    behind = job["state"] == "running" and job["progress"].get("waiting")
    return "waiting behind other jobs" if behind else str(job["state"])


def advice(error: Resource, retry: str) -> str:
    """What to do about a job's error. `retry` is said only where that can help."""
    if error.get("retryable", True):
        return " ".join(filter(None, [retry, error.get("remedy")]))
    return f"A retry would fail in the same way. {error['remedy']}"


def method(job: Resource) -> str:
    if job["scoring"]:
        return "scoring"
    search = job["spec"]["params"].get("search")
    return str(job["spec"]["method"]) + (f" ({search})" if search else "")


def done(job: Resource) -> str:
    if job["scoring"]:
        return "{rows_done:,} of {rows_total:,} rows".format(**job["progress"])
    return "{labels_done:,} of {labels_total:,}".format(**job["progress"])


def titled(label: str, title: str | None) -> str:
    """A label, and beside it its title on one line."""
    return f"{label} ({' '.join(title.split())})" if title and title != label else label


def named(label: Mapping[str, Any]) -> str:
    """The same, of a resource that has a `name` and perhaps a `title`."""
    return titled(label["name"], label.get("title"))


def moment(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def seconds(job: Resource) -> float:
    began, ended = (datetime.fromisoformat(job[key]) for key in ("created_at", "finished_at"))
    return (ended - began).total_seconds()


def _interval(metrics: Resource, key: str) -> str:
    if f"{key}_low" not in metrics:
        return ""
    return f"{metrics[f'{key}_low']:.3f} to {metrics[f'{key}_high']:.3f}"


def _labels(labels: Sequence[Resource], part: str, scored: bool) -> None:
    """Those that the job trained first, then the weakest, and among equals the more common."""
    counted_for = [(label, found) for label in labels if (found := label["metrics"].get(part))]
    measured = [(label, found) for label, found in counted_for if found["positives"]]
    # A scoring job has trained none of its model's labels.
    marks = ["banned"] if scored else ["kept", "banned"]
    measured.sort(key=lambda pair: (pair[1]["f1"], -pair[0]["positives"]))
    measured.sort(key=lambda pair: not scored and bool(pair[0].get("kept")))
    rows: list[list[Any]] = [
        [named(label), label["positives"], *(found[key] for key in ("f1", "precision", "recall"))]
        for label, found in measured[:SHOWN_LABELS]
    ]
    counts = ["positives", "F1"] if scored else ["training positives", f"{part} F1"]
    header = ["label", *counts, "precision", "recall"]
    notes = [", ".join(filter(label.get, marks)) for label, _ in measured[:SHOWN_LABELS]]
    if any(notes):
        header, rows = [*header, ""], [[*row, note] for row, note in zip(rows, notes, strict=True)]
    say_table(header, rows)
    if (others := len(measured) - SHOWN_LABELS) > 0:
        say(f"The weakest are shown. labels.csv has the other {others:,}.", style="dim")
    if unmeasured := [named(label) for label, found in counted_for if not found["positives"]]:
        say(f"Not measured, with no positive {part} row: {some_of(unmeasured)}", style="dim")


def some_of(names: Sequence[str], total: int | None = None) -> str:
    shown, more = ", ".join(names[:SHOWN_LABELS]), (total or len(names)) - SHOWN_LABELS
    return f"{shown} and {more:,} more" if more > 0 else shown


def _more(count: int, noun: str, hint: str) -> None:
    from labelfront_runtime.messages import counted

    if count > 0:
        say(f"and {counted(count, f'more {noun}')} ({hint})", style="dim")


def _warnings(warnings: Sequence[Resource]) -> None:
    if warnings:
        say()
    for warning in warnings:
        say(f"Warning: {warning['message']}", style="yellow")
