"""Column and label names: checking them, and matching what users type against them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cached_property

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown

MAX_NAME = 1000
MAX_COLUMNS = 300_000  # Spark hashes words to 262,144 by default


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def fold(name: str) -> str:
    """What is left of a name without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def stem(name: str) -> str:
    """What `tag1`, `Tag 2` and `tag.3` have in common."""
    return fold(re.sub(r"[\s_.#-]*(\d+|\(#?\d+\)|\[\d+\])$", "", name))


def number_repeats(names: Sequence[str]) -> list[str]:
    """The second of two columns `Labels` becomes `Labels (#2)`."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} (#{seen[name]})" if seen[name] > 1 else name)
    return numbered


def written_name(name: str) -> str:
    """A column's name before `number_repeats`."""
    return re.sub(r" \(#\d+\)$", "", name) if name.endswith(")") else name


def check_names(names: Sequence[str], what: str) -> None:
    for name in names:
        if re.search("[\0\ud800-\udfff]", name):
            message = f"The {what} name {shown(name)} holds a NUL or an invalid character."
            raise InputError("bad_name", message)
        if len(name) > MAX_NAME:
            message = f"The {what} name {shown(name)} has more than {MAX_NAME:,} characters."
            raise InputError("bad_name", message)
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError("duplicate_name", f"{count} {what}s are called {shown(name)}.")


class Names:
    """A file's columns, to look names and patterns up in."""

    def __init__(self, names: Iterable[str]) -> None:
        self.indices = {name: index for index, name in enumerate(names)}

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.indices:
            folded.setdefault(fold(name), []).append(name)
        return folded

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that is spelled nearly so."""
        if name in self.indices:
            return name
        near = self._folded.get(fold(name), [])
        return near[0] if len(near) == 1 else None

    def match(self, wanted: Sequence[str]) -> list[int | None]:
        """Each name's index. No column stands in for another name than its own, if wanted."""
        taken = set(wanted)
        found = [(name, self.find(name)) for name in wanted]
        return [
            None if near is None or (near != name and near in taken) else self.indices[near]
            for name, near in found
        ]

    def select(self, pattern: str) -> list[str]:
        """The columns that a name or a shell pattern stands for. `a` stands for nested `a.b`."""
        if (name := self.find(pattern)) is not None:
            return [name]
        for flags in (re.NOFLAG, re.IGNORECASE):
            if found := list(filter(re.compile(translate(pattern), flags).match, self.indices)):
                return found
        return [name for name in self.indices if name.startswith((pattern + ".", pattern + "["))]
