"""The Python client of the HTTP API."""

from labelfront.client.client import Client
from labelfront.client.errors import ApiError, ClientError, JobFailed, Unreachable

__all__ = ["ApiError", "Client", "ClientError", "JobFailed", "Unreachable"]
