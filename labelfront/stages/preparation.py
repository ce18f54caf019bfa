"""What the stage `prepare` stores: the split, the labels, the preprocessor and the features.

`summary` is written last, and says that the rest was.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.dataset.weights import training_labels
from labelfront.learners.base import Label, TrainingData
from labelfront.splits.split import Split
from labelfront.stages.outputs import Output
from labelfront.task_cache import cached
from labelfront.views.base import Layout
from labelfront_runtime.arrays import Array, Matrix, freeze
from labelfront_runtime.errors import Notice
from labelfront_runtime.views.preprocessor import Preprocessor

T = TypeVar("T")

_CSR = ("data", "indices", "indptr")


class PreparationSummary(BaseModel, frozen=True):
    """All that the runner knows of a preparation."""

    blocks: int
    values: int  # stored in all blocks of features
    bytes: int  # that they take in memory
    notices: list[Notice]


@dataclass(frozen=True)
class Preparation:
    """What a job settles before any label is trained. It is small, and reads its parts on use."""

    dataset: StoredDataset
    store: Store
    seed: int

    @property
    def summary(self) -> PreparationSummary:
        return self._once("summary", self._read_summary)

    @property
    def finished(self) -> bool:
        return self._output("summary").is_whole()

    @property
    def fitted(self) -> bool:
        return self._output("views").is_whole()

    @property
    def info(self) -> DatasetInfo:
        return self._once("info", lambda: self.dataset.info)

    @property
    def preprocessor(self) -> Preprocessor:
        return self._once("views", lambda: Preprocessor.from_state(*self._unpack("views")))

    @property
    def split(self) -> Split:
        return self._once("split", lambda: self.read_split()[0])

    @property
    def labels(self) -> tuple[Any, Array]:
        """`TrainingData.labels` and `unlabelled`."""
        return self._once("labels", lambda: _labels(self._output("labels").read()))

    def label(self, name: str, *, shortlists: bool = False) -> Label:
        return self.label_at(self.info.labels.index(name), shortlists=shortlists)

    def label_at(self, column: int, *, shortlists: bool = False) -> Label:
        labels, unlabelled = self.labels
        label = Label.in_column(self.info.labels[column], labels, column, len(unlabelled))
        if self.info.by_name and not len(label.positives):
            label = replace(label, by_name=True)
        return label if shortlists else label.listing(unlabelled)

    def block(self, index: int) -> Matrix:
        """The features of the dataset's block. Every call reads storage."""
        return matrix_from(self._output(_block_name(index)).read())

    def data(self, blocks: Sequence[Matrix], shared: Mapping[str, Array]) -> TrainingData:
        return TrainingData(
            blocks=blocks,
            starts=freeze(np.cumsum([0, *self.info.block_rows], dtype=np.int64)),
            features=self.preprocessor.features,
            sparse=self.preprocessor.sparse,
            stored=self.summary.values,
            split=self.split,
            positives_per_label=float(np.mean(self.info.label_counts)),
            seed=self.seed,
            shared=shared,
            labels=self.labels[0],
            unlabelled=self.labels[1],
            views=_layout(self.preprocessor),
        )

    def read_split(self) -> tuple[Split, list[Notice]]:
        notices, arrays = self._unpack("split")
        return Split(**arrays), [Notice(**notice) for notice in notices]

    def ensure_labels(self) -> Any:
        """Store the labels unless they are, and give their matrix."""
        return _labels(self._output("labels").read_or_make(partial(_label_content, self.dataset)))[
            0
        ]

    def write_block(self, index: int, block: Matrix) -> None:
        self._output(_block_name(index)).write(matrix_bytes(block))

    def write_summary(self, summary: PreparationSummary) -> None:
        self._output("summary").write(summary.model_dump_json().encode())

    def write_views(self, preprocessor: Preprocessor) -> None:
        self._output("views").write(pack(*preprocessor.state()))

    def write_split(self, split: Split, notices: Sequence[Notice] = ()) -> None:
        self._output("split").write(pack([notice.model_dump() for notice in notices], vars(split)))

    def _output(self, name: str) -> Output:
        return Output(self.store, name)

    def _unpack(self, name: str) -> tuple[Any, dict[str, Array]]:
        return unpack(self._output(name).read())

    def _read_summary(self) -> PreparationSummary:
        return PreparationSummary.model_validate_json(self._output("summary").read())

    def _once(self, name: str, load: Callable[[], T]) -> T:
        if name not in self._loaded:
            self._loaded[name] = load()
        value: T = self._loaded[name]
        return value

    @cached_property
    def _loaded(self) -> dict[str, Any]:
        return cached(("preparation", self.store), dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return Preparation, (StoredDataset(self.dataset.folder), self.store, self.seed)


def _layout(preprocessor: Preprocessor) -> Layout:
    """A base may have features of a view that no label is to learn from, by whatever route."""
    layout = Layout.of(preprocessor)
    used = {"linear", *layout.views}
    spans = {n if n in used else f"unused {n}": span for n, span in layout.spans.items()}
    return layout._replace(spans=spans)


def _label_content(dataset: StoredDataset) -> bytes:
    labels, unknown = training_labels(dataset)
    labels = labels.tocsc()
    arrays = {name: getattr(labels, name) for name in _CSR}
    unlabelled = np.flatnonzero(unknown)
    return pack([*map(int, labels.shape)], arrays | {"unlabelled": unlabelled})


def _labels(content: bytes) -> tuple[Any, Array]:
    shape, arrays = unpack(content)
    labels = sparse.csc_array(tuple(arrays[name] for name in _CSR), shape=tuple(shape))
    return freeze(labels), arrays["unlabelled"]


def _block_name(index: int) -> str:
    return f"features-{index:06d}"


def matrix_bytes(matrix: Matrix) -> bytes:
    if sparse.issparse(matrix):
        return pack([*map(int, matrix.shape)], {name: getattr(matrix, name) for name in _CSR})
    return pack(None, {"dense": matrix})


def matrix_from(content: bytes) -> Matrix:
    shape, arrays = unpack(content)
    if shape is None:
        return arrays["dense"]
    return freeze(sparse.csr_array(tuple(arrays[name] for name in _CSR), shape=tuple(shape)))
