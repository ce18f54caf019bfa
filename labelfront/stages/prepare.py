"""The stage `prepare`: split the rows, fit the preprocessor, and store every block's features.

What it makes depends on the dataset and on `preparation_name`, and not on a job's labels, so jobs
share it. `summary` is written last, and says that the rest was.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from labelfront.checksums import Damaged
from labelfront.dataset.info import DatasetInfo
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.base import Label, Learner, TrainingData
from labelfront.selection.params import SplitSpec
from labelfront.selection.split import Split, make_split
from labelfront.stages.encoders import StoredEncoder
from labelfront.stages.features import block_features, fit_features
from labelfront.stages.store import Output, Store, name_after, pack, unpack
from labelfront.stages.tasks import Executor, Held, Task, cached
from labelfront.views.base import Layout
from labelfront_runtime.arrays import Array, Matrix, freeze
from labelfront_runtime.errors import Notice
from labelfront_runtime.views.preprocessor import Preprocessor

T = TypeVar("T")

VERSION = 2  # changes whenever the same data and spec would give other folds or features
_CSR = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Summary:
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
    def summary(self) -> Summary:
        return self._once("summary", self._read_summary)

    @property
    def finished(self) -> bool:
        return self._output("summary").is_whole()

    @property
    def info(self) -> DatasetInfo:
        return self._once("info", lambda: self.dataset.info)

    @property
    def preprocessor(self) -> Preprocessor:
        return self._once("views", lambda: Preprocessor.from_state(*self._unpack("views")))

    @property
    def split(self) -> Split:
        return self._once("split", lambda: Split(**self._unpack("split")[1]))

    @property
    def labels(self) -> tuple[Any, Array]:
        """`TrainingData.labels` and `unlabelled`."""
        return self._once("labels", lambda: _labels(self._output("labels").read()))

    @property
    def places(self) -> Mapping[str, int]:
        """Each label's column in `labels`."""
        return self._once("places", lambda: {name: i for i, name in enumerate(self.info.labels)})

    def label(self, name: str) -> Label:
        labels, unlabelled = self.labels
        return Label.in_column(name, labels, self.places[name], unlabelled)

    def block(self, index: int) -> Matrix:
        """The features of the dataset's block. Every call reads storage."""
        return _matrix(self._output(_block_name(index)).read())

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
            views=Layout.of(self.preprocessor),
        )

    def write_views(self, preprocessor: Preprocessor) -> None:
        self._output("views").write(pack(*preprocessor.state()))

    def write_split(self, split: Split, notices: Sequence[Notice] = ()) -> None:
        arrays = {name: array for name, array in vars(split).items() if array is not None}
        self._output("split").write(pack([notice.model_dump() for notice in notices], arrays))

    def _output(self, name: str) -> Output:
        return Output(self.store, name)

    def _unpack(self, name: str) -> tuple[Any, dict[str, Array]]:
        return unpack(self._output(name).read())

    def _read_summary(self) -> Summary:
        document = json.loads(self._output("summary").read())
        return Summary(**document | {"notices": [Notice(**n) for n in document["notices"]]})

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


def preparation_name(
    learner: Learner, split: SplitSpec | None, seed: int, encoder: StoredEncoder | None = None
) -> str:
    asked = split and split.model_dump()
    return name_after(
        VERSION,
        learner.holdout,
        learner.features.model_dump(mode="json"),
        asked,
        seed,
        encoder and encoder.checksum,
    )


def prepare(
    executor: Executor,
    preparation: Preparation,
    learner: Learner,
    split: SplitSpec | None,
    *,
    verify: bool = False,
    encoder: StoredEncoder | None = None,
) -> Summary:
    """Make the parts that are missing. With `verify`, also those that are damaged."""
    if not verify:
        with suppress(Damaged):
            return preparation.summary
    block_rows, fitted = executor.run(Task("Opening the dataset", partial(_survey, preparation)))
    splitting = Task("Splitting the rows", partial(_split, preparation, split, learner.holdout))
    blocks = range(len(block_rows))
    makers: list[Callable[[], Matrix]]
    if fitted:
        preprocessor, makers = None, [partial(_transform, preparation, index) for index in blocks]
    else:
        features = fit_features(
            executor,
            preparation.dataset,
            block_rows,
            learner.features,
            split=splitting,
            without=split.column if split else None,
            seed=preparation.seed,
            encoder=encoder,
        )
        preprocessor, makers = features.preprocessor, [features.block(index) for index in blocks]
    finishing = partial(_store_rest, preparation, splitting.call, preprocessor)
    tasks: list[Task[Any]] = [Task("Storing the preprocessor", finishing)]
    tasks += [
        Task(f"Preparing block {index + 1}", partial(_store_block, preparation, index, make))
        for index, make in enumerate(makers)
    ]
    notices, *sizes = executor.map(tasks)
    values, size = map(sum, zip(*sizes, strict=True))
    document = {"blocks": len(blocks), "values": values, "bytes": size, "notices": notices}
    preparation._output("summary").write(json.dumps(document).encode())
    return Summary(len(blocks), values, size, [Notice(**notice) for notice in notices])


def _survey(preparation: Preparation) -> tuple[list[int], bool]:
    """Each block's rows, and whether an earlier attempt has fitted the preprocessor."""
    return preparation.info.block_rows, preparation._output("views").is_whole()


def _split(preparation: Preparation, spec: SplitSpec | None, holdout: float) -> Split:
    output = preparation._output("labels")
    content = output.read_or_make(partial(_label_content, preparation.dataset))
    with suppress(Damaged):
        return Split(**preparation._unpack("split")[1])
    labels, _ = _labels(content)
    split, notices = make_split(preparation.dataset, labels, spec, holdout, preparation.seed)
    preparation.write_split(split, notices)
    return split


def _store_rest(
    preparation: Preparation, split: Callable[[], Split], fitted: Held[Preprocessor] | None
) -> Any:
    """All but the blocks. Returns the split's notices."""
    if fitted is None:
        split()
    else:
        preparation.write_views(fitted.get())
    return preparation._unpack("split")[0]


def _transform(preparation: Preparation, index: int) -> Matrix:
    return block_features(preparation.dataset, index, preparation.preprocessor)


def _store_block(
    preparation: Preparation, index: int, make: Callable[[], Matrix]
) -> tuple[int, int]:
    """Returns the values that the block stores, and its bytes."""
    try:
        block = preparation.block(index)
    except Damaged:
        block = make()
        preparation._output(_block_name(index)).write(_content(block))
    return block.size, block.size * (8 if sparse.issparse(block) else 4)


def _label_content(dataset: StoredDataset) -> bytes:
    known, unknown = zip(*map(dataset.known_labels, range(len(dataset.blocks))), strict=True)
    labels = sparse.vstack(known, format="csr").tocsc()
    arrays = {name: getattr(labels, name) for name in _CSR}
    unlabelled = np.flatnonzero(np.concatenate(unknown))
    return pack([*map(int, labels.shape)], arrays | {"unlabelled": unlabelled})


def _labels(content: bytes) -> tuple[Any, Array]:
    shape, arrays = unpack(content)
    labels = sparse.csc_array(tuple(arrays[name] for name in _CSR), shape=tuple(shape))
    return freeze(labels), arrays["unlabelled"]


def _block_name(index: int) -> str:
    return f"features-{index:06d}"


def _content(matrix: Matrix) -> bytes:
    if sparse.issparse(matrix):
        return pack([*map(int, matrix.shape)], {name: getattr(matrix, name) for name in _CSR})
    return pack(None, {"dense": matrix})


def _matrix(content: bytes) -> Matrix:
    shape, arrays = unpack(content)
    if shape is None:
        return arrays["dense"]
    return freeze(sparse.csr_array(tuple(arrays[name] for name in _CSR), shape=tuple(shape)))
