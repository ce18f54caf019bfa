"""What users are told when their input is wrong, or is read in a way they should know of."""

from pydantic import BaseModel


class CodedError(Exception):
    """An error with a stable code for programs, and a message that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InputError(CodedError, ValueError):
    """A user's file, options or spec cannot be used."""


class LimitError(InputError):
    """The input is past a stated limit."""


class Notice(BaseModel, frozen=True):
    """A warning with a stable code."""

    code: str
    message: str
