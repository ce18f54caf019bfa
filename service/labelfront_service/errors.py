"""Why the service cannot do what was asked. Bad input is an `InputError`."""

from labelfront_runtime.errors import CodedError


class ServiceError(CodedError):
    """The service is at fault, or its state is."""


class NotFound(ServiceError):
    """No such thing, in this project."""


class Conflict(ServiceError):
    """The thing is not in a state that allows this."""


class QueueFull(ServiceError):
    """The project has too many jobs waiting."""


class Unavailable(ServiceError):
    """The database or the storage is away. Trying again may work."""


class StorageRefused(ServiceError):
    """The storage answers, and says no. Trying again would not help."""


class FileMissing(ServiceError, FileNotFoundError):
    """A stored file is not there."""


class DiskFull(ServiceError):
    """There is no room to write."""

    def __init__(self, what: str) -> None:
        super().__init__("disk_full", f"The disk that holds {what} is full. Free some space.")
        self.args = (what,)  # which lets it be pickled
