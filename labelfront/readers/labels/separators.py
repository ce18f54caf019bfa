"""What separates the tags of a column.

Where a usual separator occurs, no other is tried. The evidence is how the parts of the different
cells recombine, and a column with two readings is refused. Classes are a reading only where cells
repeat.
"""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from html.entities import name2codepoint
from itertools import islice, pairwise

import pyarrow as pa

from labelfront.readers.labels.tags import IN_BRACKETS, Splitter, any_of
from labelfront.readers.options import SPACE_NAMES, ReadOptions
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import listed, shown

# Where a column has several of these, a later one is more likely to be part of a name.
USUAL = "\n\t|｜;；؛,，،、､"
_PUNCTUATION = re.compile(r"[,;] |\d,\d{3}|[；؛，،、､]")
_INSIDE_WORDS = set("-_.'’")
# Unlike a space or a slash, these do not join two names into a third, as in `North East`.
_NOT_IN_NAMES = set("#^~")
_ANGLED = re.compile(r"<[^<>\0]+>")
# Numbers, hashtags and URIs hold no space, so a space can only stand between two of them.
_SPACELESS = re.compile(r"0|[1-9]\d*|#[^#,;|]+|[a-z]+:(?!.*[,;|][a-z]+:).*[^,;|]")
_HTML_ENTITY = re.compile(rf"&(?:#\d+|#x[\da-fA-F]+|apos|{'|'.join(name2codepoint)});")
_EXAMINED = 20_000
_MOST_OPTIONS = 50


class _Parts:
    """The different cells of a column, cut at some marks. `names` are known to be whole."""

    def __init__(self, cells: Collection[str], marks: Sequence[str], names: Collection[str]):
        between = any_of(marks)
        cut = {cell: [*filter(None, map(str.strip, between.split(cell)))] for cell in cells}
        self.all = [part for parts in cut.values() for part in parts]
        self.joined = {c: parts for c, parts in cut.items() if parts[1:] and c not in names}
        self.alone = {parts[0] for parts in cut.values() if len(parts) == 1}.union(names)
        self.uses = Counter(part for parts in self.joined.values() for part in parts)
        # The parts of names give few combinations, and tags give more than there are tags.
        self.recombine = len(cut) > len(set(self.all))

    def share(self, among: Collection[str]) -> float:
        """How much of the joined cells these parts make up."""
        return sum(self.uses[part] for part in among) / max(1, self.uses.total())


def find_splitter(
    cells: Counter[str], column: str, names: set[str], options: ReadOptions
) -> Splitter:
    """`names` are those of the label file, which are never split."""
    plain = Splitter((), names, options)
    if options.label_separator is not None:
        return plain
    lists = {cell: len(items) for cell in cells if (items := plain.listed(cell)) is not None}
    bare = Counter({cell: count for cell, count in cells.items() if cell not in lists})
    # Where several tags are written as a list, a bare cell is one tag.
    several = (cell for cell, length in lists.items() if length > 1)
    classes = options.exclusive or any(cell[-1] in ")]}" for cell in several)
    separators = _separators(bare, column, names, classes=classes)
    splitter = Splitter(separators, names | _names_with_commas(bare), options)
    # `[bug]` is no list if it also stands in `[bug], [ui]`.
    tags = splitter.split(pa.array(list(bare), pa.string())).names if lists else ()
    return Splitter(separators, splitter.whole.union(tags), options)


def _separators(
    counted: Counter[str], column: str, names: Collection[str], *, classes: bool
) -> list[str]:
    """With `classes`, a cell is known to be one name."""
    text = "\0".join(cell for cell in counted if cell not in names)
    between = set(_ANGLED.sub("", text)) - set("\0 ")
    if "<" in text and between.issubset(USUAL):
        return ["<", ">", *sorted(between)]
    cells = [IN_BRACKETS.sub("()", cell) for cell in islice(counted, _EXAMINED)]
    if " " in text and not classes and all(map(_SPACELESS.fullmatch, " ".join(cells).split())):
        return [" ", *(mark for mark in USUAL if mark not in text)]
    text = IN_BRACKETS.sub("", text)
    used = [mark for mark in USUAL if mark in text]
    repeat = counted.total() > 1.5 * len(counted)
    if not used:
        return [*([] if classes else _other_separator(cells, column, names, repeat)), *USUAL]
    if entity := _HTML_ENTITY.search(text):
        raise _refusal(column, entity[0], [[mark for mark in used if mark != ";"], used])
    _check_longer(used[0], cells, column)
    found = used[:1]
    for mark in used[1:]:
        parts = _Parts(set(_Parts(cells, found, names).all), [mark], names)
        explained = [parts.alone.issuperset(each) for each in parts.joined.values()]
        if all(explained):
            found.append(mark)
        elif any(explained) or not _is_punctuation(parts, mark):
            raise _refusal(column, next(iter(parts.joined)), [found, [mark], [*found, mark]])
    parts = _Parts(cells if "," in found or _PUNCTUATION.search(text) else (), found, names)
    _check_conjunction(parts, found, column, names)
    in_phrases = _is_punctuation(parts, found[0])
    if in_phrases and classes:
        found = []
    elif repeat and _may_be_classes(parts, in_phrases):
        raise _refusal(column, next(iter(parts.joined)), [found, []])
    elif in_phrases and not names:
        _check_twins(parts, found, column)
    return [mark for mark in USUAL if mark in found or mark not in used]


def _is_punctuation(parts: _Parts, mark: str) -> bool:
    """Whether the mark always stands as it would in a phrase, such as `Food, drink`."""
    return bool(parts.joined) and all(
        mark not in _PUNCTUATION.sub("", cell) and re.search(r"[^\d\s,;]", cell)
        for cell in parts.joined
    )


def _may_be_classes(parts: _Parts, in_phrases: bool) -> bool:
    """Whether the marks may belong to answers, as in `Yes,partly`, or to numbers."""
    is_cut = any(re.match(r"000(?!\d)", part) for part in parts.uses)
    if is_cut and any(re.search(r"\d,000", cell) for cell in parts.joined):
        return True
    pairs = {(each[0], each[1]) for each in parts.joined.values()}
    in_pairs = all(len(each) == 2 for each in parts.joined.values())
    if in_pairs and all(re.fullmatch(r"\d+,\d", cell) for cell in parts.joined):
        # Tags that are numbers are sorted or come in both orders, unlike the grades 1,5 and 2,0.
        falling = [(a, b) for a, b in pairs if int(a) >= int(b)]
        return sum(a == b or (b, a) not in pairs for a, b in falling) > max(1, len(falling) / 2)
    qualified = in_pairs and all(b[0].isalpha() and b not in parts.alone for _, b in pairs)
    qualified &= any(a in parts.alone for a, _ in pairs)
    return (in_phrases or qualified) and _keep_their_positions(parts)


def _check_conjunction(
    parts: _Parts, found: list[str], column: str, names: Collection[str]
) -> None:
    """Refuse lists that are typed as `Billing, Login and Other`."""
    ends = _Parts(set(parts.all), [" and "], names)
    if len(ends.joined) > 1 and ends.share(ends.alone) > 0.75:
        raise _refusal(column, next(iter(ends.joined)), [[*found, " and "], found])


def _check_twins(parts: _Parts, found: list[str], column: str) -> None:
    """Refuse a survey's option such as `Radio, TV`, whose parts never occur apart."""
    if len(parts.uses) > _MOST_OPTIONS:
        return
    pairs = Counter(pair for each in parts.joined.values() for pair in pairwise(each))
    for (first, second), count in pairs.items():
        apart = parts.alone & {first, second} or {parts.uses[first], parts.uses[second]} != {count}
        if count > 2 and second[0].isupper() and not apart:
            error = _refusal(column, f"{first}{found[0]} {second}", [found])
            raise error.reworded(f"{error.message} A name in a `label_file` is never split.")


def _keep_their_positions(parts: _Parts) -> bool:
    """As in `Yes, partly` and `Salem, OR`: what follows the mark hardly ever stands elsewhere."""
    positions = defaultdict(set)
    for each in parts.joined.values():
        for position, part in enumerate(each):
            positions[part].add(position)
    later = [part for each in parts.joined.values() for part in each[1:]]
    moving = sum(part in parts.alone or len(positions[part]) > 1 for part in later)
    return not parts.recombine and moving < len(later) / 2


def _check_longer(mark: str, cells: list[str], column: str) -> None:
    """Refuse a mark that always has the same signs beside it, as in `Finance;#Legal`."""
    signs = f"[{re.escape(string.punctuation)}]{{0,3}}"
    joined = [cell for cell in cells[:1000] if mark in cell]
    runs = set(re.findall(signs + re.escape(mark) + signs, "\0".join(joined)))
    extra = set("".join(runs)).difference(USUAL)
    if len(runs) == 1 and extra:
        bare = (cell.removeprefix(*runs).removesuffix(*runs) for cell in cells)
        if not any({cell[:1], cell[-1:]} & extra for cell in bare):
            raise _refusal(column, joined[0], [[*runs], [mark]])


def _other_separator(
    cells: list[str], column: str, names: Collection[str], cells_repeat: bool
) -> list[str]:
    """A space or a sign that plainly joins tags, if there is one."""
    doubtful = {}
    for mark in _marks_between_words(cells):
        parts = _Parts(cells, [mark], names)
        alone, lengths = parts.share(parts.alone), set(map(len, parts.joined.values()))
        doubled = sum(len(set(each)) < len(each) for each in parts.joined.values())
        are_sets = len(lengths) > 1 or mark in _NOT_IN_NAMES
        are_sets &= doubled <= 0.05 * len(parts.joined)
        if alone >= 0.75 and parts.recombine and are_sets:
            return [mark]
        # Cells that seldom repeat are of no use as classes, if their parts do repeat.
        recurring = parts.share([part for part, count in parts.uses.items() if count > 1])
        varied = len(parts.joined) > len(parts.uses) or (recurring > 0.5 and not cells_repeat)
        if parts.joined and (alone > 0.6 or (varied and mark not in _INSIDE_WORDS)):
            doubtful[mark] = next(iter(parts.joined))
    if doubtful:
        raise _refusal(column, next(iter(doubtful.values())), [*([mark] for mark in doubtful), []])
    return []


def _marks_between_words(cells: list[str]) -> list[str]:
    """The commonest ones. A letter, a combining mark or a digit is never among them."""
    text = "\0".join(cells)
    signs = re.escape("".join(c for c in set(text) if unicodedata.category(c)[0] in "PSZ")) or " "
    word = f"[^\0{signs}]"
    runs = re.findall(f"(?<={word})(?: and |[{signs}]{{1,6}})(?={word})", text)
    marks = Counter(re.findall(r" \S+ | |^\S+$|\s", run)[0] for run in runs)
    return [mark for mark, _ in marks.most_common(3)]


def _refusal(column: str, example: str, choices: list[list[str]]) -> InputError:
    readings: dict[str, dict[str, object]] = {}
    for marks in choices:
        typed = [SPACE_NAMES.get(mark, mark) for mark in marks] or ["none"]
        description = f"Tags are split at {listed(marks)}" if marks else "Each cell is one label"
        readings[description] = {"label_separator": typed if typed[1:] else typed[0]}
    cause = f"It is unclear what separates the labels in column {shown(column)}, as in "
    return ambiguous("ambiguous_separator", f"{cause}{shown(example)}.", readings)


def _names_with_commas(cells: Collection[str]) -> set[str]:
    """Among capitalised tags, `Food, drink` is one name if its parts never occur apart."""
    if not all(cell[:1].isupper() for cell in cells):
        return set()
    uses = Counter(part for cell in cells for part in cell.split(", "))
    phrases = Counter(name for cell in cells for name in re.split(r", (?![a-zß-ÿа-я]{2})", cell))
    return {
        name for name, n in phrases.items() if n > 2 and {uses[p] for p in name.split(", ")} == {n}
    }
