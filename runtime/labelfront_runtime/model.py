"""A trained model, and the ways to ask it about rows."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal, Self, get_args

import numpy as np
import pyarrow as pa

from labelfront_runtime.arrays import Array, Matrix, split
from labelfront_runtime.block import RawBlock
from labelfront_runtime.contributions import RawScores
from labelfront_runtime.decisions import Decided, Outcome, Ranked
from labelfront_runtime.errors import InputError, LimitError
from labelfront_runtime.explanations import explained
from labelfront_runtime.keys import KeyOffsets
from labelfront_runtime.label_search import LabelSearch
from labelfront_runtime.messages import shown
from labelfront_runtime.model_file import FILE_NAME, ModelFile
from labelfront_runtime.rows.inputs import blocks_of
from labelfront_runtime.rows.plain import PlainRows
from labelfront_runtime.schema import DateOrder, Decimal
from labelfront_runtime.tables import Predictions, above_zero, write_csv, write_parquet
from labelfront_runtime.views.base import ViewInput

CHUNK_SCORES = 2**20  # rows × labels scored at a time
RUN_ROWS = 1024  # searched or explained at a time
# Limits on results that have every label: rows × labels in an array and in lists, and columns.
MAX_ARRAY_SCORES, MAX_LISTED_SCORES, MAX_EXPORTED_LABELS = 2_000_000_000, 200_000_000, 200_000

Scores = Literal["all", "predicted"]
Answer = dict[str, list[Any]]


def load_model(path: str | os.PathLike[str], *, mmap: bool = False) -> "Model":
    """Load `model.safetensors`, given that file or the folder that holds it.

    With `mmap`, processes share the file's memory, and nothing may write into it meanwhile.
    """
    return Model(ModelFile(Path(path), mapped=mmap))


class Model:
    """All labels of a job, with the preprocessing that they were trained on.

    `rows` are raw rows: a DataFrame or Arrow table, a list of dicts or of texts, or, for a model
    of numbers alone, an array or sparse matrix. Results have a row for each, in order, and a
    column for each of `labels`.
    """

    def __init__(self, file: ModelFile) -> None:
        self.labels: list[str] = file.labels
        self.preprocessor = file.preprocessor
        self.schema = file.preprocessor.input_schema
        self.titles = self.schema.titles_of(self.labels)  # by label, from a vocabulary
        self.job: Mapping[str, Any] = file.job  # the spec and the versions that trained it
        self.scorer = file.scorer
        self.decisions = file.decisions
        self.file = file
        searched = LabelSearch.suits(self.scorer, self.decisions)
        self.search = LabelSearch(self.scorer, self.decisions) if searched else None

    def __repr__(self) -> str:
        return f"<Model of {len(self.labels):,} labels and {self.preprocessor.features:,} features>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file, so any later version can open it."""
        return type(self)._from_bytes, (bytes(self.file.content),)

    @classmethod
    def _from_bytes(cls, content: bytes) -> Self:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, FILE_NAME).write_bytes(content)
            return cls(ModelFile(Path(folder)))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the file, at this path or in this folder. It appears only when it is whole."""
        target = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as folder:
            Path(folder, FILE_NAME).write_bytes(self.file.content)
            return Path(folder, FILE_NAME).replace(target)

    def reading(
        self, *, decimal: Decimal | None = None, date_order: DateOrder | None = None
    ) -> Self:
        """This model, for rows that write 1,234 or 01/02/2024 otherwise than its training data."""
        given = (decimal, Decimal), (date_order, DateOrder)
        if any(value not in (None, *get_args(kind)) for value, kind in given):
            raise InputError(
                "invalid_options",
                '`decimal` is "." or ",", and `date_order` "dmy", "mdy" or "ymd".',
            )
        if not (decimal or date_order):
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), schema=self.schema.spelled(decimal, date_order))
        vars(other).pop("_plain", None)
        return other

    @property
    def exclusive(self) -> bool:
        """Whether the labels are classes, of which a row gets one."""
        return self.decisions.exclusive

    def decision_function(self, rows: Any) -> Array:
        """float32 scores. A label is predicted where its score is above 0."""
        return self.stacked(rows, lambda decided: decided.scores, np.float32)

    def predict(self, rows: Any) -> Array:
        """1 where a label is predicted, and 0 elsewhere."""
        return self.stacked(rows, lambda decided: decided.scores > 0, np.int8)

    def predict_proba(self, rows: Any) -> Array:
        """Calibrated probabilities. The job's metric decides `predict`, not a probability of ½."""
        return self.stacked(rows, lambda decided: decided.probabilities, np.float32)

    def predict_labels(self, rows: Any, top_k: int | None = None) -> list[list[str]]:
        """The names of each row's predicted labels, or of its `top_k` most probable ones."""
        runs = self._runs(self.blocks(rows), top_k, "predicted", None)
        return [names for _, decided, _ in runs for names in self._chosen(decided, top_k)]

    def answer(
        self,
        rows: Any,
        *,
        top_k: int | None = None,
        scores: Scores = "all",
        explain: int | None = None,
    ) -> dict[str, Any]:
        """What the HTTP API answers: `predictions`, `scores`, `probabilities` and any `ids`.

        Each is a list with an entry for each row. Scores and probabilities line up with `labels`
        or, with `scores="predicted"`, with the row's predictions, most probable first.

        `explain=k` adds `explanations`, the k largest contributions to each predicted label's
        score, and `base_values`, to which all of its contributions add up to give the score.

        A model that has `titles` adds those of the labels in `predictions`.
        """
        answer: Answer = {"labels": self.labels} if _all(scores) else {}
        answer |= {"predictions": [], "scores": [], "probabilities": []}
        answer |= _unfilled(explain)
        blocks = self._limited(rows, MAX_LISTED_SCORES) if _all(scores) else self.blocks(rows)
        for part in self.answers(blocks, top_k=top_k, scores=scores, explain=explain):
            for name, entries in part.items():
                answer.setdefault(name, []).extend(entries)
        if not self.titles:
            return answer
        titles = self.schema.titles_of(chain.from_iterable(answer["predictions"]))
        return {**answer, "titles": titles}

    def export(
        self,
        rows: Any,
        out: IO[bytes],
        *,
        format: Literal["csv", "parquet"] = "csv",
        probabilities: bool = False,
        top_k: int | None = None,
        scores: Scores | None = None,
        explain: int | None = None,
    ) -> int:
        """Stream ids, `labels` and scores to a binary file, and return the number of rows.

        `explain` adds the columns `explanations` and `base_values`, as JSON. By default every
        label has a column of scores, if a file can have so many.
        """
        scores = scores or ("all" if len(self.labels) <= MAX_EXPORTED_LABELS else "predicted")
        if _all(scores) and len(self.labels) > MAX_EXPORTED_LABELS:
            raise LimitError(
                "too_many_predictions",
                f"A file can have a column for each of {MAX_EXPORTED_LABELS:,} labels, and the "
                f"model has {len(self.labels):,}. Set `scores` to predicted.",
            )
        count = 0

        def chunks() -> Iterator[Predictions]:
            nonlocal count
            for block, decided, why in self._runs(self.blocks(rows), top_k, scores, explain):
                count += block.rows
                yield chunk(block, decided, why)
            if count == 0:  # the header alone
                nothing = np.zeros((0, len(self.labels)))
                yield chunk(RawBlock(nothing), self.decisions.decide(nothing), _unfilled(explain))

        def chunk(block: RawBlock, decided: Outcome, why: Answer) -> Predictions:
            texts = {name: _json(entries) for name, entries in why.items()}
            if not _all(scores):
                best = decided.best(top_k)
                lists = {"scores": _lists(best, best.scores)}
                if probabilities:
                    lists["probabilities"] = _lists(best, best.probabilities)
                return Predictions(block.ids, self.named(best), lists=lists, texts=texts)
            assert isinstance(decided, Decided)
            if top_k is None:
                chosen = above_zero(decided.scores, self.names)
            else:
                chosen = self.named(decided.best(top_k))
            chances = decided.probabilities if probabilities else None
            return Predictions(block.ids, chosen, decided.scores, chances, texts=texts)

        {"csv": write_csv, "parquet": write_parquet}[format](out, self.labels, chunks())
        return count

    def blocks(self, rows: Any) -> Iterable[RawBlock]:
        """The rows' values, as `schema` reads them."""
        rows = [rows] if isinstance(rows, Mapping) else rows
        if block := self._plain.read(rows):
            return [block]
        return blocks_of(rows, self.schema, self.preprocessor)

    def stacked(self, rows: Any, of: Callable[[Decided], Array], dtype: type) -> Array:
        """rows × labels: what `of` takes from each run's outcome."""
        parts = (of(decided) for _, decided in self.decided(self._limited(rows, MAX_ARRAY_SCORES)))
        return np.vstack([np.zeros((0, len(self.labels)), dtype), *parts])

    def decided(self, blocks: Iterable[RawBlock]) -> Iterator[tuple[RawBlock, Decided]]:
        """Rows that were read with `schema`, in runs whose scores take little memory."""
        for block in blocks:
            yield from self.decided_from(block, self.preprocessor.transform(block))

    def decided_from(self, block: RawBlock, matrix: Matrix) -> Iterator[tuple[RawBlock, Decided]]:
        """The same as `decided`, for one block whose features have been computed."""
        step = self._run_rows
        for start in range(0, block.rows, step):
            stop = min(start + step, block.rows)
            raw = self.scorer.scores(matrix if block.rows <= step else matrix[start:stop])
            part = block.slice(start, stop)
            keyed = KeyOffsets.of(self.decisions.keys, part.ids, raw.shape)
            yield part, self.decisions.decide(raw, keyed)

    def answers(
        self,
        blocks: Iterable[RawBlock],
        *,
        top_k: int | None = None,
        scores: Scores = "all",
        explain: int | None = None,
    ) -> Iterator[Answer]:
        """`answer` without `labels` and `titles`, for one run of rows after another."""
        for block, decided, why in self._runs(blocks, top_k, scores, explain):
            if _all(scores):
                assert isinstance(decided, Decided)
                answer = {
                    "predictions": self._chosen(decided, top_k),
                    "scores": decided.scores.tolist(),
                    "probabilities": decided.probabilities.tolist(),
                }
            else:
                best = decided.best(top_k)
                answer = {
                    "predictions": self._by_row(best.starts, best.labels),
                    "scores": split(best.starts, best.scores.tolist()),
                    "probabilities": split(best.starts, best.probabilities.tolist()),
                }
            yield answer | why | ({"ids": _ids(block)} if block.ids else {})

    @cached_property
    def names(self) -> Any:
        """`labels` as an Arrow array."""
        return pa.array(self.labels, pa.large_string())

    def named(self, ranked: Ranked) -> Any:
        """An Arrow list of names for each row."""
        return _lists(ranked, self.names.take(ranked.labels))

    def _runs(
        self, blocks: Iterable[RawBlock], top_k: int | None, scores: Scores, explain: int | None
    ) -> Iterator[tuple[RawBlock, Outcome, Answer]]:
        """Each run's outcome, with its explanations if they are asked for."""
        search, depth = None if _all(scores) else self.search, max(top_k or 0, 0)
        if explain is None and not search:
            yield from ((block, decided, {}) for block, decided in self.decided(blocks))
            return
        step = min(1 + CHUNK_SCORES // (1 + depth) if search else self._run_rows, RUN_ROWS)
        for block in blocks:
            for start in range(0, block.rows, step):
                part = block.slice(start, min(start + step, block.rows))
                inputs = self.preprocessor.rows(part)
                matrix = self.preprocessor.features_of(inputs)
                decided: Outcome
                if search:
                    decided = search.decide(matrix, depth)
                else:
                    [(_, decided)] = self.decided_from(part, matrix)
                yield part, decided, self._explained(inputs, matrix, decided, top_k, explain)

    def _explained(
        self,
        inputs: ViewInput,
        matrix: Matrix,
        decided: Outcome,
        top_k: int | None,
        count: int | None,
    ) -> Answer:
        if count is None:
            return {}
        answer, block, best = _unfilled(count), inputs.block, decided.best(top_k)
        rows = np.arange(block.rows).repeat(np.diff(best.starts))
        raw = RawScores(self.preprocessor, self.scorer, inputs, matrix)
        bases, entries = explained(raw, decided, rows, best.labels, count)
        for name, values in (("explanations", entries), ("base_values", bases)):
            by_row = answer[name] = [{} for _ in range(block.rows)]
            for row, label, value in zip(rows.tolist(), best.labels.tolist(), values, strict=True):
                by_row[row][self.labels[label]] = value
        return answer

    @property
    def _run_rows(self) -> int:
        return max(1, CHUNK_SCORES // len(self.labels))

    def _chosen(self, decided: Outcome, top_k: int | None) -> list[list[str]]:
        if top_k is not None:
            return self._by_row(*decided.best(top_k)[:2])
        rows, labels = np.divmod(decided.predicted(), len(self.labels))
        return self._by_row(np.searchsorted(rows, np.arange(decided.raw.shape[0] + 1)), labels)

    def _by_row(self, starts: Array, labels: Array) -> list[list[str]]:
        return split(starts, [self.labels[index] for index in labels.tolist()])

    def _limited(self, rows: Any, limit: int) -> Iterator[RawBlock]:
        """`blocks`, for a result that holds rows × labels."""
        count = 0
        for block in self.blocks(rows):
            if (count := count + block.rows) * len(self.labels) > limit:
                raise LimitError(
                    "too_many_predictions",
                    f"This result can hold {limit:,} scores, which is "
                    f"{limit // len(self.labels):,} rows of {len(self.labels):,} labels. Give "
                    'fewer rows, or use `predict_labels` or `answer` with scores="predicted".',
                )
            yield block

    @cached_property
    def _plain(self) -> PlainRows:
        return PlainRows(self.schema)


def _all(scores: str) -> bool:
    if scores not in ("all", "predicted"):
        raise InputError("bad_scores", f"scores is 'all' or 'predicted', not {shown(scores)}.")
    return scores == "all"


def _unfilled(explain: int | None) -> Answer:
    """The lists that `explain` adds to an answer."""
    if explain is None:
        return {}
    if explain < 1:
        raise InputError("bad_explain", f"explain must be at least 1, and is {explain}.")
    return {"explanations": [], "base_values": []}


def _lists(ranked: Ranked, values: Any) -> Any:
    return pa.LargeListArray.from_arrays(ranked.starts, values)


def _json(entries: list[Any]) -> Any:
    return pa.array([json.dumps(entry, ensure_ascii=False) for entry in entries], pa.string())


def _ids(block: RawBlock) -> list[Any]:
    columns = [cells.to_pylist() for cells in block.ids.values()]
    if len(columns) == 1:
        return list(columns[0])
    return [dict(zip(block.ids, row, strict=True)) for row in zip(*columns, strict=True)]
