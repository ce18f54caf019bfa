"""Stored files that carry their own checksum: a mark, the content's CRC-32, then the content."""

import zlib
from typing import Any

from labelfront_runtime.errors import CodedError

_MARK = b"LFck"
_HEAD = 8  # A head of this size keeps the content's arrays aligned.


class Damaged(CodedError):
    """A stored file is missing, cut short or changed. Whoever can make it again catches this."""

    def __init__(self, folder: Any, name: str) -> None:
        super().__init__("damaged_file", f"The stored file {name} is missing or damaged.")
        self.folder = folder
        self.name = name


def with_checksum(content: bytes) -> bytes:
    return b"".join([_MARK, zlib.crc32(content).to_bytes(4), content])


def has_checksum(stored: bytes) -> bool:
    """Files of format 1 have none."""
    return stored.startswith(_MARK)


def verified(stored: bytes, folder: Any, name: str) -> bytes:
    """The content of what `with_checksum` made, which was read from `name` in `folder`."""
    content = stored[_HEAD:]
    if stored[:_HEAD] != _MARK + zlib.crc32(content).to_bytes(4):
        raise Damaged(folder, name)
    return content


def read_verified(folder: Any, name: str) -> bytes:
    try:
        return verified(folder.read(name), folder, name)
    except FileNotFoundError:
        raise Damaged(folder, name) from None
