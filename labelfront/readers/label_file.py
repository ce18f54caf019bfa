"""The file that names the labels: a line for each, a vocabulary's table, or Mulan's XML.

For npz data it may be Y.
"""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from defusedxml import ElementTree

from labelfront.readers.context import Context
from labelfront.readers.files import File
from labelfront.readers.formats import workbook
from labelfront.readers.formats.npz import open_npz
from labelfront.readers.labels.flags import BLANKS
from labelfront.readers.labels.hierarchy import top_down
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.request import LabelFile, LabelRequest
from labelfront.readers.source import Source
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit, shown
from labelfront_runtime.names import MAX_NAME, check_names, fold, tidy

_MAX_BYTES = 2**26
_LIST_HEADER = r"(?i)^(id|(label[ _]?)?names?|labels?|tags?|class(es)?|category|0(?!\s+\d))\r?\n"
# Each role takes the first header that is left and fits, trying its patterns in this order.
_HEADERS = {
    "parent": [r"(parent|broader|super).{0,12}"],
    "synonyms": [r"(synonym|alias|altlabel).{0,12}"],
    "label": [
        r".{0,12}(id|code)|ur[il]",
        r"label|tag",
        r"(child|narrower|sub|label|tag|node|categor|class|topic).{0,12}",
        r"name.{0,12}",
    ],
    "title": [r".{0,12}(name|title)", r"(pref)?label.{0,6}|term", r"desc.{0,8}|definition"],
}


def read_request(labels: str | None, file: File | None, limits: Limits) -> LabelRequest:
    if file is None:
        return LabelRequest(labels)
    source = Source(file, Context(ReadOptions(), limits))
    try:
        if workbook.recognises(source):
            text = "\n".join(workbook.lines_of(source)).rstrip()
        elif source.members:
            with open_npz(source) as npz:
                return LabelRequest(labels, matrix=npz.matrix(npz.labels or npz.features))
        else:
            text = _text_of(source)
        if labels:  # Otherwise the file lists columns, of which one may be called `label`.
            text = re.sub(_LIST_HEADER, "", text)
        is_xml = (
            text.lstrip().startswith(("<?xml", "<labels", "<!")) or "<label " in text[:MAX_NAME]
        )
        request = _from_xml(text.lstrip()) if is_xml else _from_json(text) or _from_lines(text)
        check_names(top_down(request.parents), "label")
        if request.file:
            source.context.check_labels(len(request.file.names))
            check_names(request.file.names, "label")
        return replace(request, given=labels)
    except InputError as error:
        raise error.reworded(f"In the label file: {error.message}") from None


def _text_of(source: Source) -> str:
    content = bytearray()
    for piece in source.pieces():
        content += piece.data
        if len(content) > _MAX_BYTES:
            raise past_limit("It is too large", "bytes", _MAX_BYTES)
    return content.decode().rstrip()


def _from_json(text: str) -> LabelRequest | None:
    """A list of names, or an object that pairs them with the numbers from 0."""
    names = None
    with suppress(ValueError, RecursionError):
        names = json.loads(text)
    if isinstance(names, dict):
        pairs = {str(k): v for k, v in names.items()} | {str(v): k for k, v in names.items()}
        names = [pairs.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list):
        return None
    if not names or not all(isinstance(name, str) and tidy(name) for name in names):
        raise InputError("bad_label_file", "JSON must list names, or number them from 0.")
    return LabelRequest(file=LabelFile(list(map(tidy, names)), numbered=True))


def _from_lines(text: str) -> LabelRequest:
    table = None
    for delimiter in "\t,;|":
        try:
            cells = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [list(map(tidy, row)) for row in cells if "".join(row).strip()]
        except csv.Error:
            continue
        if rows and len(roles := _roles(rows[0])) > 1 and "label" in roles:
            return replace(_from_table(rows[1:], roles), has_header=True)
        if table is None and (roles := _roles_without_header(rows)):
            table = _from_table(rows, roles)
    # "Smith, John" is one name, unless John has a parent too, or Smith is a code with a digit.
    in_prose = ", " in text and not re.search(r"\t|,\S|^\S*\d\S*,", text)
    if table and (
        not in_prose or any(table.parents.keys() & set(p) for p in table.parents.values())
    ):
        return table
    names = list(map(tidy, text.split("\n")))
    if "" in names:
        raise InputError("bad_label_file", f"Line {names.index('') + 1} is empty.")
    return LabelRequest(file=LabelFile(names, numbered=True))


def _roles(header: list[str]) -> dict[str, int]:
    """The column of each role that a header names."""
    roles: dict[str, int] = {}
    for role, patterns in _HEADERS.items():
        for pattern in patterns:
            for index, name in enumerate(header):
                if index not in roles.values() and re.fullmatch(pattern, fold(name)):
                    roles.setdefault(role, index)
    return roles


def _roles_without_header(rows: list[list[str]]) -> dict[str, int]:
    """A second column holds parents where its values repeat or are labels, and else names."""
    if rows and all(row[1:] and re.fullmatch("<.+>", row[0]) and "<" not in row[1] for row in rows):
        return {"label": 0, "title": 1}
    seconds = Counter(row[1] for row in rows if row[1:] and row[1] not in BLANKS)
    if (
        not seconds
        or max(map(len, rows)) > 2
        or any(r[0] not in seconds for r in rows if not r[1:])
    ):
        return {}
    labels = {row[0] for row in rows if row[0] not in row[1:]}
    parents = sum(count for name, count in seconds.items() if count > 1 or name in labels)
    # A few of many labels may share a name by chance.
    return {"label": 0, "parent" if parents > seconds.total() / 10 else "title": 1}


def _from_table(rows: list[list[str]], roles: dict[str, int]) -> LabelRequest:
    request = LabelRequest()
    for row in rows:
        cells = {role: row[index] for role, index in roles.items() if index < len(row)}
        label, parent = (re.sub("^<(.+)>$", r"\1", cells.get(r, "")) for r in ("label", "parent"))
        if not label:
            continue
        if "\0" in cells.get("title", "") + cells.get("synonyms", ""):  # PostgreSQL stores none.
            raise InputError("bad_label_file", f"The names of {shown(label)} hold a NUL character.")
        request.titles[label] = request.titles.get(label) or cells.get("title", "")
        if parent not in BLANKS and parent not in request.parents.setdefault(label, []):
            request.parents[label].append(parent)
        if synonyms := cells.get("synonyms"):
            parts = re.split("[|;\n]" if re.search("[|;\n]", synonyms) else ",", synonyms)
            request.synonyms.setdefault(label, []).extend(filter(None, map(tidy, parts)))
    return request


def _from_xml(text: str) -> LabelRequest:
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError("bad_label_file", f"The XML cannot be read: {error}.") from None
    labels = [node for node in root.iter() if node.tag.rpartition("}")[2] == "label"]
    names = {node: tidy(node.get("name", "")) for node in labels}
    if not names or "" in names.values():
        raise InputError("bad_label_file", 'Each label must be given as <label name="…"/>.')
    parents: dict[str, list[str]] = {}
    for node, name in names.items():
        for child in node:
            if child in names and name not in parents.setdefault(names[child], []):
                parents[names[child]].append(name)
    file = LabelFile(list(dict.fromkeys(names.values())), numbered=False)
    return LabelRequest(file=file, parents=parents)
