"""What tasks leave in storage for later tasks, attempts and jobs."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labelfront.checksums import Damaged, read_verified, with_checksum
from labelfront.dataset.store import Store


@dataclass(frozen=True)
class Output:
    """A task's stored output, which carries a checksum. It is named before it exists."""

    store: Store
    name: str

    def read(self) -> bytes:
        """Raises `Damaged`. The job then runs its stages again, which makes the output again."""
        return read_verified(self.store, self.name)

    def write(self, content: bytes) -> None:
        self.store.write(self.name, with_checksum(content))

    def is_whole(self) -> bool:
        try:
            self.read()
        except Damaged:
            return False
        return True

    def read_or_make(self, make: Callable[[], bytes]) -> bytes:
        """What an earlier attempt or job stored here, if that is whole, or else `make()`'s."""
        try:
            return self.read()
        except Damaged:
            content = make()
        self.write(content)
        return content


def name_after(*inputs: Any) -> str:
    """A name that is equal for equal inputs, which are given as JSON values."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]
