"""Refuses a name that a request gives twice, where a parser would keep the last value."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown


def check_once(names: Sequence[str], kind: str) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        message = f"The {kind} {shown(name)} is given {count} times. Give it once."
        raise InputError("invalid_request", message)


def check_keys(document: bytes | str) -> None:
    """Refuse a JSON object that repeats a key. Invalid JSON is left for its parser to refuse."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        check_once([key for key, _ in pairs], "key")

    try:
        json.loads(document, object_pairs_hook=check)
    except InputError:
        raise
    except (ValueError, RecursionError):
        return
