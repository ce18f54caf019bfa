"""Fitting the features: a task a block, a tree of merges, and a task that fits the views."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from labelfront.dataset.stored import StoredDataset
from labelfront.learners.guided.screening import MOST_LABELS, Trial, trial_of, trial_rows
from labelfront.splits.split import Split
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.tasks import Executor, Held, Task
from labelfront.stages.vectors import block_vectors, joined_vectors, piece_vectors, pieces
from labelfront.task_cache import cached
from labelfront.views.base import Survey
from labelfront.views.fitting import Fitted, fit_views, with_views
from labelfront.views.linear import fit_linear
from labelfront.views.registry import view
from labelfront.views.settings import FeatureSettings
from labelfront.views.summary import Sample, Summary, counted_rows, merge, summarise, term_columns
from labelfront.views.word_counts import as_tf_idf
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.views.counts import Counts
from labelfront_runtime.views.preprocessor import Preprocessor

FAN_IN = 6  # summaries in one merge. It is fixed, so that no result depends on the workers
_MERGE_BYTES = _ENCODER_BYTES = 2**29
_SAMPLED_PIECES = 8  # The mean and variance of the encoder's vectors come from this many pieces.


@dataclass(frozen=True)
class _Summarised:
    summary: Summary
    counts: Mapping[str, Counts] | None = None  # of a single block


@dataclass(frozen=True)
class _Candidates:
    """The views that suit the data, and the trial that some may not pass."""

    linear: Preprocessor
    views: Fitted
    trial: Trial | None


@dataclass(frozen=True)
class Features:
    """The fitted views. Only a task may get the preprocessor, or call what `block` gives."""

    preprocessor: Held[Preprocessor]
    _dataset: StoredDataset
    _blocks: Sequence[Held[_Summarised] | None]

    def block(self, index: int) -> partial[Matrix]:
        """Makes the block's features, from its counts if those are held. It pickles small."""
        return partial(_transform, self._dataset, index, self.preprocessor, self._blocks[index])


def fit_features(
    executor: Executor,
    dataset: StoredDataset,
    block_rows: Sequence[int],
    settings: FeatureSettings,
    *,
    split: Task[Split],
    rows: int,
    without: str | None = None,
    seed: int = 0,
    encoder: StoredEncoder | None = None,
    hold_counts: bool = True,
) -> Features:
    """The column `without`, by which the job is split, is no feature. `rows` counts those
    whose weight is not 0.

    `split` runs beside the first tasks. Without `hold_counts`, a task counts a whole branch of the
    tree of merges, so that little is held however large the data is.
    """
    *starts, _ = accumulate(block_rows, initial=0)
    step = 1
    while not hold_counts and len(starts) >= 2 * executor.workers * step * FAN_IN:
        step *= FAN_IN
    branches = (list(enumerate(starts[at : at + step], at)) for at in range(0, len(starts), step))
    counting: Iterable[Task[Any]] = (
        Task(
            f"Counting block {each[0][0] + 1}",
            partial(_count, dataset, each, without, rows, hold_counts),
        )
        for each in branches
    )
    held_split, *parts = executor.hold([split, *counting])
    blocks = list(parts) if hold_counts else [None] * len(starts)
    if encoder:
        encode = partial(_encode, dataset, encoder, without)
        executor.map(
            Task(f"Encoding block {index + 1}", partial(encode, index, first), _ENCODER_BYTES)
            for index, first in pieces(block_rows)
        )
    while len(parts) > FAN_IN:
        runs = (parts[first : first + FAN_IN] for first in range(0, len(parts), FAN_IN))
        parts = executor.hold(
            [Task("Merging counts", partial(_merge, run), _MERGE_BYTES) for run in runs]
        )
    fit = partial(_fit, dataset, parts, settings, held_split, without, seed, encoder)
    if not _has_trial(dataset, settings):
        (preprocessor,) = executor.hold([Task("Fitting the features", partial(_untried, fit))])
        return Features(preprocessor, dataset, blocks)
    (candidates,) = executor.hold([Task("Fitting the features", fit)])
    count = min(executor.workers, MOST_LABELS)
    shares = (partial(_try, candidates, slice(first, None, count)) for first in range(count))
    gains = executor.map(Task("Trying the views", share) for share in shares)
    (preprocessor,) = executor.hold([Task("Choosing the views", partial(_kept, candidates, gains))])
    return Features(preprocessor, dataset, blocks)


def block_features(
    dataset: StoredDataset,
    index: int,
    preprocessor: Preprocessor,
    counts: Mapping[str, Counts] | None = None,
) -> Matrix:
    """A block's features. An encoder's vectors are read from storage, not computed again."""
    vectors = block_vectors(dataset, index, preprocessor)
    return preprocessor.transform(dataset.block(index, labels=False), counts, vectors)


def _encode(
    dataset: StoredDataset, encoder: StoredEncoder, without: str | None, index: int, first: int
) -> None:
    texts = [name for name in dataset.info.reading.names("text") if name != without]
    piece_vectors(dataset, encoder.load(), texts, index, first)


def _count(
    dataset: StoredDataset,
    blocks: Sequence[tuple[int, int]],
    without: str | None,
    rows: int,
    with_counts: bool = False,
) -> _Summarised:
    """`blocks` has each one's index and first row. Several are merged as tasks would merge them."""
    if len(blocks) == 1:
        (index, first_row), kinds = blocks[0], term_columns(dataset.info.reading, without)
        summary, counts = summarise(dataset.block(index), kinds, first_row, rows)
        return _Summarised(summary, counts if with_counts else None)
    step = 1
    while step * FAN_IN < len(blocks):
        step *= FAN_IN
    branches = (blocks[at : at + step] for at in range(0, len(blocks), step))
    return _Summarised(merge([_count(dataset, each, without, rows).summary for each in branches]))


def _merge(parts: Sequence[Held[_Summarised]]) -> _Summarised:
    return _Summarised(merge([part.get().summary for part in parts]))


def _fit(
    dataset: StoredDataset,
    parts: Sequence[Held[_Summarised]],
    settings: FeatureSettings,
    split: Held[Split],
    without: str | None,
    seed: int,
    encoder: StoredEncoder | None,
) -> _Candidates:
    summary = _merge(parts).summary
    labelled = _rows_safe_to_tune_on(split.get(), summary.sample)
    schema = dataset.info.reading
    blocks = (dataset.block(index, labels=False) for index in range(len(dataset.blocks)))
    numbers = (counted_rows(block).numbers for block in blocks)
    linear = fit_linear(schema, summary, labelled, numbers, scale=settings.scale, without=without)
    if settings.shortlists:
        linear = as_tf_idf(linear, summary)
    survey = Survey(
        settings,
        summary,
        linear,
        len(schema.labels),
        seed,
        labelled,
        dataset.blocks,
        by_name=dataset.info.by_name,
    )
    if encoder:
        every = list(pieces(dataset.info.block_rows))
        some = every[:: 1 + len(every) // _SAMPLED_PIECES]
        vectors = joined_vectors(dataset, encoder.load(), survey.texts, some)
        survey = replace(survey, encoder=encoder.load(), vectors=vectors)
    fitted, trial = fit_views(survey), None
    if _has_trial(dataset, settings):
        tried = with_views(linear, {name: fitted[name] for name in fitted if view(name).on_trial})
        trial = trial_of(survey, tried, labelled, split.get())
    return _Candidates(linear, fitted, trial)


def _has_trial(dataset: StoredDataset, settings: FeatureSettings) -> bool:
    """A trial sees only common labels, and cannot tell what a view is worth to rare ones."""
    if settings.views is not None or settings.shortlists:
        return False
    return trial_rows(dataset.info.rows, len(dataset.info.labels)) > 0


def _untried(fit: Callable[[], _Candidates]) -> Preprocessor:
    candidates = fit()
    return with_views(candidates.linear, candidates.views)


def _try(candidates: Held[_Candidates], share: slice) -> dict[int, list[Array]]:
    trial = candidates.get().trial
    return trial.gains(share) if trial else {}


def _kept(held: Held[_Candidates], gains: list[dict[int, list[Array]]]) -> Preprocessor:
    candidates = held.get()
    dropped = candidates.trial.unpaying_views(gains) if candidates.trial else []
    views = {name: maps for name, maps in candidates.views.items() if name not in dropped}
    return with_views(candidates.linear, views)


def _rows_safe_to_tune_on(split: Split, sample: Sample) -> Array:
    """The rows whose labels may shape the features: none held out, and no later period's."""
    rows, unknown = sample.rows, sample.block.unknown
    validated = np.eye(len(split.trains), len(split.trains) + 1, dtype=bool)
    common = np.asarray((split.trains | validated).all(axis=0))
    allowed = common[split.folds[rows]] & ~split.holdout[rows]
    return np.flatnonzero(allowed if unknown is None else allowed & ~unknown)


def _transform(
    dataset: StoredDataset,
    index: int,
    preprocessor: Held[Preprocessor],
    held: Held[_Summarised] | None,
) -> Matrix:
    counts = held.get().counts if held else None
    return block_features(dataset, index, cached(preprocessor, preprocessor.get), counts)
