"""The file that names the labels: Mulan's XML, a line for each, or a child and its parent on each.

For npz data it may be Y.
"""

import csv
import re
from dataclasses import replace

from defusedxml import ElementTree

from labelfront.readers.context import Context
from labelfront.readers.files import File
from labelfront.readers.formats import workbook
from labelfront.readers.formats.npz import open_npz
from labelfront.readers.labels.hierarchy import top_down
from labelfront.readers.labels.survey import BLANKS
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.request import LabelFile, LabelRequest
from labelfront.readers.source import Source
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit
from labelfront_runtime.names import MAX_NAME, check_names, tidy

_MAX_BYTES = 2**26
_PARENT = re.compile(r"(?i)(parent|broader|super).{0,12}")
_CHILD = re.compile(
    r"(?i)(child|narrower|sub|label|tag|name|code|id|node|categor|class|topic).{0,12}"
)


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
        return replace(_from_text(text, source.context), given=labels)
    except InputError as error:
        raise error.reworded(f"In the label file: {error.message}") from None


def _text_of(source: Source) -> str:
    content = bytearray()
    for piece in source.pieces():
        content += piece.data
        if len(content) > _MAX_BYTES:
            raise past_limit("It is too large", "bytes", _MAX_BYTES)
    return content.decode().rstrip()


def _from_text(text: str, context: Context) -> LabelRequest:
    is_xml = text.lstrip().startswith(("<?xml", "<labels", "<!")) or "<label " in text[:MAX_NAME]
    request = _from_xml(text.lstrip()) if is_xml else _from_lines(text.split("\n"))
    check_names(top_down(request.parents), "label")
    if request.file:
        context.check_labels(len(request.file.names))
        check_names(request.file.names, "label")
    return request


def _from_lines(lines: list[str]) -> LabelRequest:
    rows, has_header = _pairs(lines)
    parents: dict[str, list[str]] = {}
    for child, parent in rows:
        if child and parent and parent not in parents.setdefault(child, []):
            parents[child].append(parent)
    # "Smith, John" is a name, unless there is a header, or John has a parent too.
    in_prose = all(", " in line for line in lines if "," in line) and "\t" not in "".join(lines)
    in_prose = in_prose and any("," in line for line in lines)
    nested = not parents.keys().isdisjoint(parent for _, parent in rows)
    if parents and (has_header or nested or not in_prose or all(map(str.isdecimal, parents))):
        return LabelRequest(parents=parents)
    names = list(map(tidy, lines))
    if "" in names:
        raise InputError("bad_label_file", f"Line {names.index('') + 1} is empty.")
    return LabelRequest(file=LabelFile(names, numbered=True, as_parents=parents))


def _pairs(lines: list[str]) -> tuple[list[tuple[str, str]], bool]:
    """Each line's child and parent, if the file has two columns, and whether it has a header."""
    filled = [line for line in lines if line.strip()]
    for delimiter in "\t,;|":
        try:
            cells = csv.reader(filled, delimiter=delimiter, skipinitialspace=True)
            rows = [list(map(tidy, row)) for row in cells]
        except csv.Error:
            continue
        if not rows or max(map(len, rows)) != 2:
            continue
        pairs = [(row[0], "" if row[-1] in BLANKS or len(row) < 2 else row[1]) for row in rows]
        first, second = (_PARENT.fullmatch(name) is not None for name in pairs[0])
        if first != second and _CHILD.fullmatch(pairs[0][first]):
            return [(b, a) if first else (a, b) for a, b in pairs[1:]], True
        if {row[0] for row in rows if len(row) < 2} <= {parent for _, parent in pairs}:
            return pairs, False
    return [], False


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
