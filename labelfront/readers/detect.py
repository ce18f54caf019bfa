"""Which format a file has, from its content alone."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice

from labelfront.readers.context import Context
from labelfront.readers.formats.fasttext import is_fasttext
from labelfront.readers.source import DAMAGE, Piece, Source, damaged, members
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.schema import Format

_FORMATS = "CSV, TSV, xlsx, Parquet, JSON Lines, ARFF, LIBSVM, fastText and npz are read"
_OTHERS = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file (save it as xlsx)",
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"\x93NUMPY": "a single NumPy array (save X and Y with numpy.savez)",
    rb"SQLite format 3": "an SQLite database",
    rb"(?s).{257}ustar[ \x00]": "a tar archive (unpack it)",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|labels[ >])": "an XML or HTML document",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_ARFF = re.compile(r"@(relation|attribute)(\s|$)", re.IGNORECASE)
_RECORD = re.compile(r"""(\[\s*)?\{\s*("[^"]*"\s*:|'[^']*'\s*:|\}|$)|\[\s*$""")
_PAIR = re.compile(r"(^|\s)(\d+|qid):[^\s,;:]+(\s|$)")
_LABELS = re.compile(r"[-+\d.,\s]*(#.*)?")
_LIBSVM_ROW = re.compile(r"[-+\d.,\s]*\s(\d+|qid):[^\s,;:]+(\s|$)|\S*(\s+\d+:[^\s,;:]+){2}")
_LINES = 50


def detect_format(source: Source) -> Format:
    head, context = source.head, source.context
    if not head:
        raise InputError("empty_file", "The file is empty.")
    if head.startswith(b"PK\x03\x04"):
        return _zipped_format(source)
    if head.startswith(b"PAR1") and _CONTROL.search(head.decode("latin-1")):
        return "parquet"
    for pattern, what in _OTHERS.items():
        if re.match(pattern, head):
            raise InputError("not_data", f"The file is not data: it is {what}. {_FORMATS}.")
    text = head.decode(source.encoding, errors="replace")
    if len(_CONTROL.findall(text)) > 2 + len(text) / 25:
        raise InputError("not_data", f"The file is not data: it is binary, not text. {_FORMATS}.")
    lines = _first_lines(source)
    if lines[0].startswith("```"):
        raise InputError("not_data", "The file starts with a code fence (```). Remove it.")
    return context.options.format or _text_format(lines, context)


def _first_lines(source: Source) -> list[str]:
    """The starts of the first lines that are neither blank nor comments."""
    first = None
    for piece in source.pieces():
        first = first or next(_starts(piece), None)
        data = (line for line in _starts(piece) if not line.lstrip().startswith(("%", "#", "//")))
        if lines := list(islice(data, _LINES)):
            return lines
    if first is None:
        raise InputError("empty_file", "The file is empty: it has blank lines only.")
    return [first]


def _starts(piece: Piece) -> Iterator[str]:
    return (line[:2000].rstrip() for line in piece.lazy_lines() if line.strip())


def _text_format(lines: list[str], context: Context) -> Format:
    if _ARFF.match(lines[0].lstrip()):
        return "arff"
    if _RECORD.match(lines[0].lstrip()):
        return "jsonl"
    trained = context.like and context.like.format
    if trained == context.trained.format == "csv":
        return "csv"
    if is_fasttext(lines, context):
        return "fasttext"
    if _LIBSVM_ROW.match(" " + lines[0]) or _LIBSVM_ROW.match(lines[0]):
        return "libsvm"
    if _LABELS.fullmatch(lines[0]) and (trained == "libsvm" or any(map(_PAIR.search, lines))):
        return "libsvm"
    return "csv"


def _zipped_format(source: Source) -> Format:
    with source.seekable() as file:
        try:
            names = members(zipfile.ZipFile(file))
        except DAMAGE as error:
            raise damaged("archive", error) from None
    if "xl/workbook.xml" in names:
        return "xlsx"
    if names and all(name.endswith(".npy") for name in names):
        return "npz"
    raise InputError(
        "not_data",
        f"The file is not data: it is a zip archive of {listed(names)}, and neither xlsx nor npz. "
        "Send the data file itself.",
    )
