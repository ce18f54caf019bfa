"""Structured logs. Whatever a thread logs while it works on a job carries the job's id."""

import logging
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

subject: ContextVar[tuple[str, str] | None] = ContextVar("subject", default=None)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        keys = ("job_id", "dataset_id", "cause")
        known = [f"{key}={getattr(record, key)}" for key in keys if hasattr(record, key)]
        return " ".join([super().formatMessage(record), *known])


def _add_subject(record: logging.LogRecord) -> bool:
    if current := subject.get():
        setattr(record, *current)
    return True


def configure(form: str) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_add_subject)
    if form == "json":
        names = {"levelname": "level", "name": "logger"}
        fields = "%(levelname)s %(name)s %(message)s"
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp=True))
    else:
        handler.setFormatter(_Text("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("labelfront_api", "labelfront_service", "labelfront_workers"):
        logging.getLogger(package).setLevel(logging.INFO)
