"""A job's progress on standard error: a bar on a terminal or in a notebook, else a few lines."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import progress as bars
from rich.console import Console

Show = Callable[[dict[str, Any]], None]


@contextmanager
def job_progress() -> Iterator[Show]:
    console = Console(stderr=True, highlight=False)
    if not (console.is_interactive or console.is_jupyter):
        yield _Lines(console)
        return
    columns: list[str | bars.ProgressColumn] = [
        *(bars.SpinnerColumn(), "{task.description}", bars.BarColumn()),
        *(bars.MofNCompleteColumn(), "{task.fields[unit]},", bars.TimeElapsedColumn(), "so far,"),
        *(bars.TimeRemainingColumn(), "left"),
    ]
    with bars.Progress(*columns, console=console, speed_estimate_period=600) as bar:
        task = bar.add_task("", total=None, unit="labels")

        def show(job: dict[str, Any]) -> None:
            done, total = _counts(job)
            bar.update(
                task, description=_stage(job), completed=done, total=total or None, unit=_unit(job)
            )

        yield show


class _Lines:
    """A line for each stage and for each tenth of the labels, as a log wants them."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._shown: tuple[str, int] | None = None
        self._first: tuple[float, int] | None = None
        self._unit = ""

    def __call__(self, job: dict[str, Any]) -> None:
        (done, total), stage = _counts(job), _stage(job)
        if self._unit != _unit(job):
            self._unit, self._first = _unit(job), None
        if job["state"] == "running":
            self._first = self._first or (time.monotonic(), done)
        if self._shown == (step := (stage, 10 * done // max(total, 1))):
            return
        self._shown = step
        line = f"{stage}: {done:,} of {total:,} {_unit(job)}"
        if self._first and self._first[1] < done < total and not job["progress"].get("waiting"):
            pace = (time.monotonic() - self._first[0]) / (done - self._first[1])
            line += f", about {timedelta(seconds=round(pace * (total - done)))} left"
        self._console.print(line)


def _counts(job: dict[str, Any]) -> tuple[int, int]:
    counts = job["progress"].get("fine_tuning") or job["progress"]
    return counts[f"{_unit(job)}_done"], counts[f"{_unit(job)}_total"]


def _unit(job: dict[str, Any]) -> str:
    if job["progress"].get("fine_tuning"):
        return "steps"
    return "rows" if job.get("scoring") else "labels"


def _stage(job: dict[str, Any]) -> str:
    done, total = _counts(job)
    if job["progress"].get("waiting"):
        return "Waiting for its turn" if job["state"] == "queued" else "Waiting behind other jobs"
    if job["state"] == "running":
        if _unit(job) == "steps":
            return "Fine-tuning, which may stop early"
        if not done and job.get("stage") in (None, "prepare"):
            return "Preparing"
        work = "Scoring" if job.get("scoring") else "Training"
        return "Writing results" if 0 < total == done else work
    return str(job["state"]).capitalize()
