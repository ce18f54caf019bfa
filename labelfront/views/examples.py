"""What an encoder is fine-tuned on: rows as token ids, with their labels, and in which order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from labelfront.cancel import checkpoint
from labelfront.dataset.stored import StoredDataset
from labelfront.dataset.weights import training_labels, training_weights
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.encoder import windows

MOST_TEXTS, MOST_HELD_ROWS, MOST_LABELS = 2**17, 1000, 4096
_MOST_EPOCHS, _MOST_STEPS = 40, 10_000
_SORTED_BATCHES = 16  # So many batches are sorted by length together, which saves padding.
_PART_TOKENS = 192  # With fewer, adding up the parts' gradients would cost more than they do.


@dataclass(frozen=True)
class Examples:
    """The rows that train come first, and then those that say when to stop."""

    ids: Array  # int32 (rows, columns, 2, tokens): a text's first window, and one other
    lengths: Array  # (rows, columns, 2): 0 where a text has only one window
    labels: Matrix  # int8 CSR: 1, or -1 for a missing value
    weights: Array  # float32 per row
    training: int
    seed: int

    @classmethod
    def of(
        cls,
        dataset: StoredDataset,
        columns: Sequence[str],
        holdout: Array,
        tokenizer: Any,
        prefix: str,
        seed: int,
    ) -> Self:
        rng, blocks = np.random.default_rng(seed), range(len(dataset.blocks))
        labels, unlabelled = training_labels(dataset)
        training, held = (
            rng.permutation(np.flatnonzero(side & ~unlabelled))[:most]
            for side, most in ((~holdout, MOST_TEXTS // len(columns)), (holdout, MOST_HELD_ROWS))
        )
        if not (len(training) and len(held)):
            message = "Fine-tuning needs labelled rows both to learn from and to hold out."
            raise InputError("too_few_rows", message)
        rows = np.append(training, held)
        weights = training_weights(dataset)
        weights = np.ones(len(rows), np.float32) if weights is None else weights[rows]
        commonest = np.argsort(-(labels[training] > 0).sum(axis=0), kind="stable")[:MOST_LABELS]
        found, starts = {}, np.cumsum([0, *dataset.info.block_rows])
        for block in blocks:
            texts = dataset.block(block, labels=False).strings
            for row in np.flatnonzero((rows >= starts[block]) & (rows < starts[block + 1])):
                checkpoint()
                for column, name in enumerate(columns):
                    text = texts[name][rows[row] - starts[block]].as_py() or ""
                    first, *others = windows(tokenizer, prefix, text)
                    found[row, column, 0] = first
                    if others:
                        found[row, column, 1] = others[rng.integers(len(others))]
        lengths = np.zeros((len(rows), len(columns), 2), np.int32)
        ids = np.zeros((*lengths.shape, max(map(len, found.values()))), np.int32)
        for cell, window in found.items():
            lengths[cell], ids[cell][: len(window)] = len(window), window
        return cls(ids, lengths, labels[rows][:, commonest], weights, len(training), seed)

    @property
    def held(self) -> Array:
        return np.arange(self.training, len(self.ids))

    @property
    def batch_rows(self) -> int:
        return min(32 if self.training < 20_000 else 64, self.training)

    @property
    def epoch_steps(self) -> int:
        return self.training // self.batch_rows

    @property
    def most_steps(self) -> int:
        return min(_MOST_EPOCHS * self.epoch_steps, _MOST_STEPS)

    @property
    def most_parts(self) -> int:
        """In a long batch, and so the cores that training can use."""
        return len(self.parts(self._by_length(np.arange(self.training))[-self.batch_rows :]))

    def batch(self, step: int) -> Array:
        """A step's rows. They follow from its number, so that training can go on anywhere."""
        epoch, index = divmod(step, self.epoch_steps)
        rng, size = np.random.default_rng([self.seed, epoch]), self.batch_rows
        rows = rng.permutation(self.training)[: size * self.epoch_steps]
        run, index = divmod(rng.permutation(self.epoch_steps)[index], _SORTED_BATCHES)
        rows = rows[run * _SORTED_BATCHES * size :][: _SORTED_BATCHES * size]
        return self._by_length(rows)[index * size :][:size]

    def parts(self, rows: Array) -> list[Array]:
        """Rows of like length for one core each. They do not depend on the cores that there are."""
        count = 2 * max(round(self.lengths[rows].sum() / (2 * _PART_TOKENS)), 1)
        return np.array_split(self._by_length(rows), min(count, len(rows)))

    def _by_length(self, rows: Array) -> Array:
        return rows[np.argsort(self.lengths[rows].sum(axis=(1, 2)), kind="stable")]
