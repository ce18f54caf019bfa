"""What joins the tags of a column, told from how the parts of its cells recombine.

Tags occur alone, and in any company. The parts of a name such as `Food, drink and tobacco` or
`Electronics/Phones` keep their places.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from labelfront.readers.labels.tags import IN_BRACKETS, SEPARATORS
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown

_EXAMINED = 20_000
_CANDIDATES = 5
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])(?: and |[\W_]{1,6})(?=[^\W_])")
# These stand inside ordinary names so often that it takes many cells to make them separators.
_IN_NAMES = (" ", "-", "_", " and ")
_PUNCTUATION = {",": r", |\d,\d{3}", ";": "; "}

Cells = Mapping[str, int]


@dataclass(frozen=True)
class _Evidence:
    """Of the `joined` cells that a separator splits, into `parts` different parts.

    `alone` is the share of their parts that also fill a cell; `free` adds those that change place.
    """

    joined: int
    rows: int
    parts: int
    alone: float
    free: float
    length: float
    doubled: float


def find_separators(cells: Cells, column: str, *, classes: bool) -> tuple[list[str], list[str]]:
    """The separators of these counted cells, and the names that hold one.

    With `classes`, the user has said that a row has one label.
    """
    text = re.sub(IN_BRACKETS, "", "\0".join(cells))
    used = [each for each in SEPARATORS if each in text]
    sample: Counter[str] = Counter()
    for cell, count in islice(cells.items(), _EXAMINED):
        sample[re.sub(IN_BRACKETS, "()", cell)] += count
    if sample and all(re.fullmatch(r"(<[^<>]+>)+", cell) for cell in sample) and "><" in text:
        return ["<", ">"], []
    joiner = None if classes or {"|", "\n"} & set(used) else _joiner(sample, in_names=not used)
    found, in_names = [joiner] if joiner else [], []
    for separator in (each for each in used if each != "\n"):
        pieces = _pieces(sample, [*found, "\n"]) if separator != "|" or found else {}
        if separator in _PUNCTUATION and _is_punctuation(pieces, separator, column, found, classes):
            in_names.append(separator)
            continue
        if found and _evidence(pieces, separator).alone < 0.9:
            raise _several(cells, column, [found[0], separator])
        found.append(separator)
    separators = [*filter(None, [joiner]), *(each for each in SEPARATORS if each not in in_names)]
    return separators, _names_with_commas(sample) if found == [","] else []


def _joiner(cells: Cells, *, in_names: bool) -> str | None:
    """A separator other than the usual ones."""
    runs = Counter(
        run if run in _IN_NAMES or not run.strip() else run.strip()
        for cell in cells
        for run in _BETWEEN_WORDS.findall(cell)
    )
    spaced = {run for run in runs if any(f" {run} " in cell for cell in islice(cells, 200))}
    candidates = [run for run in runs if not re.search(r"""[,;|.'’"()\[\]]""", run)]
    # With spaces around it, a mark such as / may also stand inside a tag.
    candidates = sorted(candidates, key=lambda run: -runs[run])[:_CANDIDATES]
    candidates = [f" {run} " for run in candidates if run in spaced] + candidates
    scores = {}
    for candidate in candidates:
        if in_names or candidate not in _IN_NAMES:
            evidence = _evidence(cells, candidate)
            if _joins(candidate, evidence, cells):
                scores[candidate] = (
                    evidence.joined * (evidence.alone + evidence.free),
                    -len(candidate),
                )
    return max(scores, key=scores.__getitem__, default=None)


def _joins(separator: str, found: _Evidence, cells: Cells) -> bool:
    if separator == " " and all(re.fullmatch(r"\d+( \d+)*", cell) for cell in cells):
        return (
            not all(re.fullmatch(r"\d{1,3}( \d{3})*", cell) for cell in cells) or found.free > 0.5
        )
    if found.doubled > 0.05:
        return False
    if separator not in _IN_NAMES:
        recombine = found.joined > min(found.parts, 100)
        return found.alone >= 0.75 or (found.free >= 0.6 and recombine)
    if found.alone >= 0.8 and found.joined >= 3:
        return True
    if found.length > 6:  # prose
        return False
    # Cells that hardly ever repeat are of no use as classes.
    varied = found.joined >= max(30, 0.6 * found.rows, 0.6 * found.parts) and separator == " "
    return found.free >= (0.4 if varied else 0.7) and (varied or found.joined >= 2 * found.parts)


def _is_punctuation(
    pieces: Cells, mark: str, column: str, others: Sequence[str], classes: bool
) -> bool:
    """Whether a comma or a semicolon belongs to the names."""
    found = _evidence(pieces, mark)
    if others:
        return found.free < 0.2
    marked = [piece for piece in pieces if mark in piece]
    in_prose = all(
        mark not in re.sub(_PUNCTUATION[mark], "", piece) and re.search(r"[^\d\s,;]", piece)
        for piece in marked
    )
    if not marked or not in_prose or classes:
        return bool(marked) and in_prose
    if found.free >= 0.45 or found.parts <= found.joined or found.rows < 2 * found.joined:
        return False
    if found.free < 0.25:
        return True
    raise InputError(
        "ambiguous_separator",
        f"In column {shown(column)}, {shown(marked[0])} may be one class or several tags. Set the "
        f'option `label_separator` to "none" if it is one, or to "{mark}" if that separates them.',
    )


def _names_with_commas(cells: Cells) -> list[str]:
    """Among capitalised tags, `Food` and `drink` are one if neither is ever without the other."""
    rows = [(cell.split(", "), count) for cell, count in cells.items()]
    if not all(parts[0][:1].isupper() for parts, _ in rows):
        return []
    uses: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for parts, count in rows:
        uses.update(dict.fromkeys(parts, count))
        pairs.update(dict.fromkeys(pairwise(parts), count))
    following = {
        first: second
        for (first, second), count in pairs.items()
        if second[:1].islower() and uses[first] == uses[second] == count >= 3
    }
    names = []
    for first in [first for first in following if first[:1].isupper()]:
        chain = [first]
        while chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        names.append(", ".join(chain))
    return names


def _pieces(cells: Cells, separators: Sequence[str]) -> Counter[str]:
    between = re.compile("|".join(map(re.escape, separators)))
    pieces: Counter[str] = Counter()
    for cell, count in cells.items():
        for piece in between.split(cell):
            pieces[piece.strip()] += count
    return pieces


def _evidence(cells: Cells, separator: str) -> _Evidence:
    alone, joined, rows = set(), [], 0
    places: defaultdict[str, set[int]] = defaultdict(set)
    for cell, count in cells.items():
        parts = [part for part in map(str.strip, cell.split(separator)) if part]
        if len(parts) < 2:
            # The # of C# belongs to the name, and that of #news does not.
            alone.update(parts if not cell.endswith(separator) else [cell])
            continue
        joined.append(parts)
        rows += count
        for place, part in enumerate(parts):
            places[part].add(min(place, 1) if separator in _PUNCTUATION else place)
    uses = [part for parts in joined for part in parts]
    total = max(1, len(uses))
    return _Evidence(
        joined=len(joined),
        rows=rows,
        parts=len(places),
        alone=sum(part in alone for part in uses) / total,
        free=sum(part in alone or len(places[part]) > 1 for part in uses) / total,
        length=total / max(1, len(joined)),
        doubled=sum(len(set(parts)) < len(parts) for parts in joined) / max(1, len(joined)),
    )


def _several(cells: Cells, column: str, separators: Sequence[str]) -> InputError:
    uses = " and ".join(
        f"{each!r} in {shown(next(cell for cell in cells if each in cell))}" for each in separators
    )
    return InputError(
        "ambiguous_separator",
        f"The tags in column {shown(column)} have more than one separator: {uses}. "
        "Name the right one with the option `label_separator`.",
    )
