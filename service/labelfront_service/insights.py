"""What explains a trained label: its strongest features, its worst mistakes, and its regions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.result import LabelResult
from labelfront.reports.charts.regions import Regions, points_of, why_not_planar
from labelfront.reports.places import Place, places
from labelfront.reports.stored_scores import Cells
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.attribution import is_punctuation
from labelfront_runtime.views.characters import CharacterMap
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_service import models, records, tables
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.errors import Conflict, FileMissing, NotFound
from labelfront_service.file_names import upload_names

SHOWN_CELLS = 8
SHOWN_CHARACTERS = 400
_LEAST_SHARE = 0.01  # of the strongest weight, for a feature to be worth a line
_NAME_FEATURES = ("The label's name, in the text", "The label's name, in the text's beginning")


@dataclass(frozen=True)
class Excerpt:
    """Enough of a training row to recognise it."""

    number: int  # among the dataset's rows, from 1
    ids: dict[str, str]
    texts: dict[str, str]
    values: dict[str, str]


@dataclass(frozen=True)
class Mistake:
    row: Excerpt
    probability: float


@contextmanager
def training_data(service: Service, job: Row) -> Iterator[StoredDataset]:
    """Raises `Conflict` if it has been deleted, or is while it is being read."""

    def find() -> Row:
        try:
            return records.get(service, tables.datasets, job.project, job.dataset)
        except NotFound:
            message = "The job's training data has been deleted, so its rows cannot be shown."
            raise Conflict("dataset_deleted", message) from None

    try:
        yield _opened(service.storage / find().folder)
    except (Damaged, FileMissing):
        find()
        raise


@lru_cache(maxsize=1)
def _opened(folder: Store) -> StoredDataset:
    """Users go from one label's page to the next, and the info grows with the labels."""
    return StoredDataset(folder)


def places_of(service: Service, job: Row, rows: Sequence[int]) -> list[Place]:
    """The file and line of these training rows, counted from 0. Lost data has neither."""
    with suppress(Conflict, NotFound, Damaged), training_data(service, job) as dataset:
        stored = records.get(service, tables.datasets, job.project, job.dataset)
        return places(dataset, upload_names(service, stored), rows)
    return [Place()] * len(rows)


def strongest(
    result: LabelResult, preprocessor: Preprocessor, count: int
) -> list[list[tuple[str, float]]]:
    """Names and weights of the features that speak most for the label, and most against it.

    Bare punctuation is left out, and so is a weight that is next to nothing.
    """
    voters = result.fit.predictor.weights
    if voters is None:
        return [[], []]
    mean = voters.mean(axis=0)
    linear = _with_characters(mean, preprocessor)
    linear[_punctuation(preprocessor)] = 0
    # Of the features of all labels' names, a label weighs only its own two.
    by_name = mean[preprocessor.spans.get("names", slice(0))].reshape(2, -1).sum(axis=1)
    sides = []
    for sign in (1, -1):
        # A match counts up to 1 and a word far less, so the name leads whatever its weight.
        side = [(_NAME_FEATURES[i], float(by_name[i])) for i in _largest(sign * by_name, count)]
        others = _largest(sign * linear, count - len(side))
        sides.append(side + [(preprocessor.feature_name(i), float(linear[i])) for i in others])
    least = _LEAST_SHARE * max((abs(weight) for side in sides for _, weight in side), default=0)
    return [[(name, weight) for name, weight in side if abs(weight) >= least] for side in sides]


def _punctuation(preprocessor: Preprocessor) -> list[int]:
    """The linear features that are one mark, or a pair of marks."""
    features = []
    for part, first in zip(preprocessor.terms, preprocessor.term_starts, strict=True):
        if part.kind == "text":
            short = np.flatnonzero(pc.utf8_length(part.terms).to_numpy() <= 3)
            terms = zip(first + short, part.terms.take(short).to_pylist(), strict=True)
            features += [at for at, term in terms if all(map(is_punctuation, term.split()))]
    return features


def _with_characters(weights: Array, preprocessor: Preprocessor) -> Array:
    """The linear view's weights, where a word's includes that of its characters. A blend may set
    one view against the other, so that either alone would mislead."""
    spans = preprocessor.spans
    linear = weights[spans["linear"]].copy()
    for runs in (part for part in preprocessor.maps if isinstance(part, CharacterMap)):
        for part, first in zip(preprocessor.terms, preprocessor.term_starts, strict=True):
            if part.column in runs.columns:
                words = np.flatnonzero(~np.asarray(pc.match_substring(part.terms, " ")))
                features = runs.of_words(part.column, part.terms.take(words))
                linear[first + words] += features @ weights[spans[runs.view]]
    return np.asarray(linear)


def worst_mistakes(cells: Cells, dataset: StoredDataset, count: int) -> list[list[Mistake]]:
    """The held-out rows that were wrongly given a label, and those on which it was missed."""
    wrong, doubt = cells.truth != (cells.scores > 0), np.abs(cells.truth - cells.probabilities)
    sides = [
        cells.take(
            np.array(_largest(np.where(wrong & side, 1 + doubt.astype(float), 0), count), int)
        )
        for side in (~cells.truth, cells.truth)
    ]
    found = row_cells(dataset, [row for side in sides for row in side.rows.tolist()])
    rows = {row: _excerpt(row, values, dataset.info.reading) for row, values in found.items()}
    return [
        list(map(Mistake, map(rows.__getitem__, side.rows.tolist()), side.probabilities.tolist()))
        for side in sides
    ]


def row_cells(dataset: StoredDataset, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """These rows, counted from 0, as prediction takes them. Only their blocks are read."""
    starts = np.cumsum([0, *dataset.info.block_rows])
    found, held, block = {}, -1, None
    for row in sorted(rows):
        index = int(np.searchsorted(starts, row, side="right")) - 1
        if block is None or index != held:
            held, block = index, dataset.block(index, labels=False)
        offset = row - int(starts[index])
        found[row] = _cells(block.slice(offset, offset + 1), dataset.info.reading)
    return found


def regions(service: Service, job: Row, result: LabelResult) -> Regions:
    """The decision regions of a succeeded job whose model has two features, both numbers."""
    preprocessor = models.of(service, job).preprocessor
    if reason := why_not_planar(preprocessor):
        raise Conflict("not_two_features", reason)
    with training_data(service, job) as dataset:
        return Regions(result, points_of(preprocessor, dataset.blocks), preprocessor)


def _largest(values: Array, count: int) -> list[int]:
    """The indices of the largest values above 0, largest first."""
    indices = np.flatnonzero(values > 0)
    if len(indices) > count:
        indices = np.sort(indices[np.argpartition(values[indices], -count)[-count:]])
    return [int(index) for index in indices[np.argsort(-values[indices], kind="stable")]]


def _cells(row: RawBlock, schema: Schema) -> dict[str, Any]:
    """A row's values by column, with None for a missing one.

    Numbered columns are left out where they are 0.
    """
    numbers = sparse.csr_array(row.numbers)
    stored = dict(zip(numbers.indices.tolist(), numbers.data.tolist(), strict=True))
    cells = {name: values[0].as_py() for name, values in (row.ids | row.strings).items()}
    for column in range(schema.number_count) if schema.width is None else stored:
        value = stored.get(column, 0.0)
        plain = int(value) if value.is_integer() and abs(value) < 2**53 else value
        cells[schema.number_name(column)] = None if math.isnan(value) else plain
    for name in schema.names("date"):
        if cells[name] is not None:
            cells[name] = str(np.datetime64(int(cells[name]), "s")).removesuffix("T00:00:00")
    return cells


def _excerpt(row: int, cells: dict[str, Any], schema: Schema) -> Excerpt:
    def shown(names: Iterable[str]) -> dict[str, str]:
        known = islice((name for name in names if cells[name] is not None), SHOWN_CELLS)
        return {name: _short(cells[name]) for name in known}

    ids, texts = schema.names("id"), schema.names("text")
    values = [name for name in cells if name not in ids and name not in texts]
    if len(values) > SHOWN_CELLS:
        values = [name for name in values if cells[name] not in (0, "0")]
    return Excerpt(row + 1, shown(ids), shown(texts), shown(values))


def _short(cell: str | float) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS)
