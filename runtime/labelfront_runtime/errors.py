"""What users are told when their input is wrong, or is read in a way they should know of."""

from typing import Any

from pydantic import BaseModel


class CodedError(Exception):
    """An error with a stable code for programs, and a message that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        """Errors travel between processes, whatever arguments a subclass takes."""
        return _blank, (type(self), *self.args), self.__dict__


def _blank(kind: type[CodedError], *arguments: Any) -> CodedError:
    return kind.__new__(kind, *arguments)


class InputError(CodedError, ValueError):
    """A user's file, options or spec cannot be used."""


class LimitError(InputError):
    """The input is past a stated limit."""


class Notice(BaseModel, frozen=True):
    """A warning with a stable code."""

    code: str
    message: str
