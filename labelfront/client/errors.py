"""What the client raises."""

from collections.abc import Iterable
from typing import Any

from labelfront_runtime.errors import CodedError, PossibleReading


class ClientError(CodedError):
    """The client could not do what was asked."""


class ApiError(ClientError):
    """The service refused a request, or could not read a dataset."""

    def __init__(
        self, code: str, message: str, status: int, readings: Iterable[dict[str, Any]] = ()
    ) -> None:
        super().__init__(code, message, map(PossibleReading.model_validate, readings))
        self.status = status


class Unreachable(ClientError):
    """No Labelfront service answers at the URL."""


class JobFailed(ClientError):
    """The job failed or was cancelled. `retryable` says whether `Client.retry` can help."""

    def __init__(self, job: dict[str, Any]) -> None:
        error = job["error"]
        ending = f"failed: {error['message']}" if job["state"] == "failed" else "was cancelled."
        super().__init__(error["code"] if error else job["state"], f"Job {job['id']} {ending}")
        self.job = job
        # A cancelled job has no error, and a service before 0.3.0 gives no advice.
        self.retryable: bool = (error or {}).get("retryable", True)
        self.remedy: str | None = (error or {}).get("remedy")
