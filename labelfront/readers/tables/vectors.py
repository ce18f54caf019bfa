"""Finding the columns that have a vector in each cell."""

import pyarrow as pa
import pyarrow.compute as pc

from labelfront.readers.context import Context
from labelfront.readers.table import Declared
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import shown
from labelfront_runtime.names import Names
from labelfront_runtime.rows.chunk import Chunk
from labelfront_runtime.rows.vectors import SPARSE_VECTOR, vector_items
from labelfront_runtime.values.numbers import plain_numbers
from labelfront_runtime.values.words import MISSING, matches, trimmed

_SAMPLE = 200
_BRACKETED = r"^(array|tensor|DenseVector|c)?[\[({]+\s*(np\.|[-+.\d]|nan)"
_INTERVAL = r"^\([^][]*\]$|^\[[^()]*\)$"  # a band, as `cut` of pandas or R names it
# Without brackets, it takes several fractions to tell a vector from a list of codes.
_BARE = r"^-?\d*\.\d+(e[-+]?\d+)?(\s*[,;|\s]\s*-?[\d.]+(e[-+]?\d+)?){3,}$"


def find_vectors(first: Chunk, declared: Declared, context: Context) -> dict[str, int]:
    """The length of each column's vectors, where nearly all of its first cells have one length."""
    if first.matrix is not None:
        return {}
    names = Names(first.names)
    chosen = {name for pattern in context.options.columns for name in names.select(pattern)}
    chosen.update(declared.kinds, declared.labels)
    lengths = {}
    for index, name in enumerate(first.names):
        if first.plain[1][index] or not first.is_text(index) or name in chosen:
            continue
        cells = trimmed(first.cells[index], (*MISSING, *context.options.missing)).drop_null()
        if not context.is_label(name) and (length := _length(cells[:_SAMPLE], name)):
            lengths[name] = length
    context.check_columns(len(first.names) + sum(lengths.values()) - len(lengths))
    return lengths


def _length(cells: pa.Array, name: str) -> int:
    if not len(cells) or matches(cells, f"{_BRACKETED}|{_BARE}").mean() < 0.7:
        return 0
    if len(sparse := pc.extract_regex(cells, SPARSE_VECTOR).drop_null()):
        return int(sparse.field("size")[0].as_py())
    if matches(cells, _INTERVAL).mean() > 0.5:
        return 0
    items = vector_items(cells)
    mode = pc.mode(pc.list_value_length(items)).to_pylist()[0]
    if mode["mode"] < 2 or mode["count"] < 0.9 * len(cells):
        return 0
    words = items.filter(pc.equal(pc.list_value_length(items), mode["mode"])).flatten()
    is_gap = pc.equal(words, "...")
    if plain_numbers(words.filter(pc.invert(is_gap))) is None:
        return 0
    if pc.any(is_gap).as_py():
        raise InputError(
            "bad_column",
            f"The vectors in column {shown(name)} have '...' in place of most numbers, as NumPy "
            "prints long ones. Save them as lists, or leave them out with the option `columns`.",
        )
    return int(mode["mode"])
