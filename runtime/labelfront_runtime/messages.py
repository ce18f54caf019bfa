"""Pieces that many messages share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from labelfront_runtime.errors import InputError, LimitError

_SHOWN_CHARACTERS = 60
_SHOWN_NAMES = 8
_COMPARED_NAMES = 20_000


def shown(value: object) -> str:
    """A user's value, quoted and cut short."""
    text = str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def listed(names: Sequence[str]) -> str:
    more = len(names) - _SHOWN_NAMES
    first = ", ".join(map(shown, names[:_SHOWN_NAMES]))
    return f"{first} and {more:,} more" if more > 0 else first


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that names the nearest match, with a space before it, or nothing."""
    folded = {each.casefold()[:200]: each for each in islice(names, _COMPARED_NAMES)}
    match = get_close_matches(name.casefold()[:200], folded, n=1, cutoff=0.5)
    return f" The nearest match is {shown(folded[match[0]])}." if match else ""


def missing_columns(
    absent: Sequence[str], present: Iterable[str], subject: str = "The file"
) -> InputError:
    return InputError(
        "missing_column",
        f"{subject} lacks {counted(len(absent), 'feature column')} of the training data: "
        f"{listed(absent)}.{nearest(absent[0], present)}",
    )


def past_limit(what: str, name: str, limit: int) -> LimitError:
    return LimitError("limit_exceeded", f"{what}; the limit ({name}) is {limit:,}.")


def unknown_labels(counts: Counter[str]) -> str:
    return (
        f"Labels that the training data lacks are never predicted "
        f"({counted(len(counts), 'label')}, {counted(counts.total(), 'occurrence')}): "
        f"{listed([n for n, _ in counts.most_common()])}."
    )
