"""The header of an ARFF file, and the quoting that its values share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from labelfront.readers.context import Context
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import check_names, tidy

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s*({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:{QUOTED}|[^}}])*+)\}}")
_VALUE = re.compile(rf"""\s*({QUOTED}|[^,]*?)\s*(?:,|$)""")
_DATE = re.compile(rf"date\s*({QUOTED}|[^%]*)", re.IGNORECASE)
_LABEL_COUNT = re.compile(r"(?:^|[\s:'\"])-C\s*(-?\d{1,9})(?![\d.])")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class Type:
    """`values` are a nominal's, in their declared order. `pattern` is a date's."""

    kind: Literal["numeric", "nominal", "string", "date"]
    values: tuple[str, ...] = ()
    pattern: str = ""


@dataclass(frozen=True)
class ArffHeader:
    """`label_count` is MEKA's: negative where the labels come last."""

    names: list[str]
    types: list[Type]
    label_count: int
    data_line: int

    @property
    def labels(self) -> list[str]:
        count = self.label_count
        return self.names[:count] if count >= 0 else self.names[count:]


def unquote(token: str) -> str:
    """A token that is not in quotes is literal, backslashes and all."""
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescape, token[1:-1])


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16)).encode(errors="replace").decode()
    return _ESCAPES.get(code, code if code in "\\'\"%" else escape[0])


def read_header(lines: Iterable[str], context: Context) -> ArffHeader:
    names: list[str] = []
    types: list[Type] = []
    known: dict[str, Type] = {}
    label_count = 0
    for number, line in enumerate(map(str.strip, lines), 1):
        if attribute := _ATTRIBUTE.match(line):
            names.append(tidy(unquote(attribute[1])) or attribute[1])
            if attribute[2] not in known:
                known[attribute[2]] = _type(attribute[2], f"Line {number}: {shown(names[-1])}")
            types.append(known[attribute[2]])
            context.check_columns(len(names))
        elif line.lower().startswith("@relation"):
            relation = re.match(rf"(?:{QUOTED}|[^%])*", line)
            count = _LABEL_COUNT.search(relation[0] if relation else "")
            label_count = int(count[1]) if count else 0
        elif line.lower().startswith("@data") and names:
            check_names(names, "attribute")
            return ArffHeader(names, types, label_count, number)
        elif line and not line.startswith("%"):
            message = f"Line {number}: {shown(line)} is not an ARFF declaration."
            raise InputError("bad_header", message + " Is @attribute or @data missing?")
    raise InputError("truncated", "The ARFF file has no @data line: it is truncated.")


def _type(text: str, where: str) -> Type:
    word = re.split(r"\W", text.lower())[0]
    if nominal := _NOMINAL.match(text):
        values = [unquote(value) for value in _VALUE.findall(nominal[1]) if value]
        return Type("nominal", tuple(dict.fromkeys(values)))
    if word in ("numeric", "real", "integer"):
        return Type("numeric")
    if word == "string":
        return Type("string")
    if word == "date" and (date := _DATE.match(text)):
        return Type("date", pattern=unquote(date[1].strip()))
    if word == "relational":
        message = f"{where} is a relational attribute, and these are not supported."
        raise InputError("relational_attribute", message)
    raise InputError("bad_header", f"{where} has the unknown type {shown(text)}.")
