"""The file that names the labels: Mulan's XML, or a line for each. For npz data it may be Y."""

from pathlib import Path

from defusedxml import ElementTree

from labelfront.readers.context import Context
from labelfront.readers.formats.npz import open_npz
from labelfront.readers.options import Limits, ReadOptions
from labelfront.readers.request import LabelFile, LabelRequest
from labelfront.readers.source import Source
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import past_limit
from labelfront_runtime.names import MAX_NAME, check_names, tidy

_MAX_BYTES = 2**26


def read_request(labels: str | None, path: Path | None, limits: Limits) -> LabelRequest:
    if path is None:
        return LabelRequest(labels)
    source = Source(path, Context(ReadOptions(), limits))
    try:
        if source.head.startswith(b"PK\x03\x04"):
            with open_npz(source) as npz:
                return LabelRequest(labels, matrix=npz.matrix(npz.labels or npz.features))
        return LabelRequest(labels, _read_names(source))
    except InputError as error:
        raise type(error)(error.code, f"In the label file: {error.message}") from None


def _read_names(source: Source) -> LabelFile:
    content = bytearray()
    for piece in source.pieces():
        content += piece.data
        if len(content) > _MAX_BYTES:
            raise past_limit("It is too large", "bytes", _MAX_BYTES)
    text = content.decode().rstrip()
    is_xml = text.lstrip().startswith(("<?xml", "<labels", "<!")) or "<label " in text[:MAX_NAME]
    labels = _from_xml(text.lstrip()) if is_xml else _from_lines(text)
    source.context.check_labels(len(labels.names))
    check_names(labels.names, "label")
    return labels


def _from_lines(text: str) -> LabelFile:
    names = [tidy(line) for line in text.split("\n")]
    if "" in names:
        raise InputError("bad_label_file", f"Line {names.index('') + 1} is empty.")
    return LabelFile(names, numbered=True)


def _from_xml(text: str) -> LabelFile:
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
    return LabelFile(list(dict.fromkeys(names.values())), numbered=False, parents=parents)
