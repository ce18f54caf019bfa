"""Which format a file has, from its content alone."""

import re

from labelfront.readers.registry import FORMATS
from labelfront.readers.source import Source
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed
from labelfront_runtime.schema import Format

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


def detect_format(source: Source) -> Format:
    head, context = source.head, source.context
    if not head:
        raise InputError("empty_file", "The file is empty.")
    for name, entry in FORMATS.items():
        if entry.binary and entry.recognises(source):
            return name
    if head.startswith(b"PK\x03\x04"):
        raise _not_data(f"a zip archive of {listed(source.members)}. Send the data file itself")
    for pattern, what in _OTHERS.items():
        if re.match(pattern, head):
            raise _not_data(what)
    text = head.decode(source.encoding, errors="replace")
    if len(_CONTROL.findall(text)) > 2 + len(text) / 25:
        raise _not_data("binary, not text")
    if source.first_lines[0].startswith("```"):
        raise InputError("not_data", "The file starts with a code fence (```). Remove it.")
    told_csv = context.like is not None and context.like.format == context.trained.format == "csv"
    return context.options.format or next(
        name
        for name, entry in FORMATS.items()
        if not entry.binary and not (entry.lookalike and told_csv) and entry.recognises(source)
    )


def _not_data(what: str) -> InputError:
    *others, last = (entry.title for entry in reversed(FORMATS.values()))
    message = f"The file is not data: it is {what}. {', '.join(others)} and {last} are read."
    return InputError("not_data", message)
