"""Waiting out an outage of the database or the storage."""

import logging
from collections.abc import Callable
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    wait_exponential,
)

from labelfront_service.errors import Unavailable

log = logging.getLogger(__name__)

T = TypeVar("T")


def outlasting(action: Callable[[], T], seconds: float) -> T:
    """Repeat `action`, which must be safe to repeat, while it finds something unavailable."""
    return Retrying(
        retry=retry_if_exception_type(Unavailable),
        stop=stop_after_delay(seconds),
        wait=wait_exponential(0.1, max=2),
        before_sleep=_log_first,
        reraise=True,
    )(action)


def _log_first(state: RetryCallState) -> None:
    if state.attempt_number == 1 and state.outcome and (error := state.outcome.exception()):
        log.warning("waiting out an outage", extra={"cause": f"{error} {error.__cause__}"})
