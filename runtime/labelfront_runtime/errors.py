"""What users are told when their input is wrong, or is read in a way they should know of."""

import json
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from pydantic import BaseModel, Field


class PossibleReading(BaseModel, frozen=True):
    """One way to understand an ambiguous file."""

    description: str
    options: dict[str, Any] = Field(
        description="Add these to the reading options. `columns` and `missing` keep their entries."
    )


class CodedError(Exception):
    """An error with a stable code for programs, and a message that names the cause."""

    def __init__(self, code: str, message: str, readings: Iterable[PossibleReading] = ()) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.readings = list(readings)

    def reworded(self, message: str) -> Self:
        """The same error with another message, such as one that names the file."""
        error = copy(self)
        error.message, error.args = message, (self.code, message)
        return error

    def failure(self) -> "Failure":
        return Failure(code=self.code, message=self.message, readings=self.readings)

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


class Failure(Notice, frozen=True):
    """Why a dataset could not be read, or a job failed."""

    readings: list[PossibleReading] = Field(
        [], exclude_if=lambda readings: not readings, description="Only for an ambiguous file."
    )


def ambiguous(code: str, cause: str, readings: dict[str, dict[str, Any]]) -> InputError:
    """The refusal of a file that has several readings, given as options by their description.

    The message lists them too, for programs that show nothing else.
    """
    sentences = [cause]
    for description, options in readings.items():
        settings = (
            f"`{name}` to {json.dumps(value, ensure_ascii=False)}"
            for name, value in options.items()
        )
        sentences.append(f"{description}: set the option {' and '.join(settings)}.")
    possible = [PossibleReading(description=d, options=options) for d, options in readings.items()]
    return InputError(code, " ".join(sentences), possible)
