"""The one interface of a view: a way of seeing a row, and the models that learn from it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from labelfront.views.recipes import Family
from labelfront.views.scaling import thin_columns
from labelfront.views.settings import FeatureSettings
from labelfront.views.summary import Summary
from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.block import RawBlock
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.encoder import Encoder
from labelfront_runtime.views.preprocessor import Preprocessor

FEW_ROWS = 100  # with fewer, no view beyond the linear one is tried unless it is named
# Up to so many mostly empty columns are a table's flags, and no bag of words.
_FLAGS, _FLAGS_BESIDE_MEASUREMENTS = 128, 1024


@dataclass(frozen=True)
class Survey:
    """What a view is fitted to. No job's choice of labels has a part in it."""

    settings: FeatureSettings
    summary: Summary
    linear: Preprocessor
    labels: int  # of the dataset
    seed: int
    labelled: Array  # the indices in the sample of the rows whose labels may be looked at
    blocks: Sequence[RawBlock]  # all of the dataset's, which are read on use
    encoder: Encoder | None = None
    vectors: Mapping[str, Array] = field(default_factory=dict)  # of some rows, by text column
    by_name: bool = False  # whether some labels have only their names to go by

    @property
    def rows(self) -> int:
        return self.summary.rows

    @property
    def texts(self) -> list[str]:
        return [part.column for part in self.linear.terms if part.kind == "text"]

    @cached_property
    def sample(self) -> Matrix:
        """The linear features of the summary's sample."""
        return self.linear.transform(self.summary.sample.block)

    @cached_property
    def density(self) -> Array:
        """The share of rows in which each linear feature is not 0."""
        return np.asarray((self.sample != 0).sum(axis=0) / max(self.sample.shape[0], 1))

    @cached_property
    def is_table(self) -> bool:
        """Whether there are columns other than text, which are no wide bag of words or counts."""
        numbers = self.linear.numbers
        widest = _FLAGS_BESIDE_MEASUREMENTS if numbers.offset.any() else _FLAGS
        is_bag = len(numbers.columns) > widest and thin_columns(self.summary.sums.finish()).any()
        return len(self.linear.table) > 0 and not is_bag


class Layout(NamedTuple):
    """A job's views, and where their features lie among all features, as in `Preprocessor`."""

    views: tuple[str, ...]
    spans: Mapping[str, slice]
    table: Array
    codes: Array  # the 0/1 features of categories and codes, alone or in pairs
    groups: Array | None = None  # of the features of `rates`

    @classmethod
    def of(cls, preprocessor: Preprocessor) -> "Layout":
        table, spans, groups = preprocessor.table, preprocessor.spans, None
        codes = table[len(preprocessor.numbers.columns) :]
        if rates := preprocessor.rates:
            codes = np.append(codes, spans[rates.view].start + np.arange(rates.features))
            groups = rates.groups
        return cls(preprocessor.views, spans, table, codes, groups)

    @classmethod
    def linear(cls, features: int) -> "Layout":
        none = np.zeros(0, np.int64)
        return cls(("linear",), {"linear": slice(0, features)}, none, none)

    def features(self, view: str) -> Array:
        return np.arange(self.spans[view].start, self.spans[view].stop)

    @property
    def columns(self) -> Array:
        """What a view of columns sees: no text, as long as the linear view is there for that."""
        return self.table if len(self.table) and "linear" in self.views else self.features("linear")


class View(ABC):
    name: ClassVar[str]
    needs: ClassVar[str] = ""  # what data must have for `fit` to succeed
    on_shortlists: ClassVar[bool] = False  # whether a rare label gets a linear model of it
    on_trial: ClassVar[bool] = True  # whether a trial on a sample can tell what it is worth

    @abstractmethod
    def suits(self, survey: Survey) -> bool:
        """Whether a job that names no views tries it."""

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        """The features that it adds, if any. None where the data lacks what it needs."""
        return []

    @abstractmethod
    def families(self, layout: Layout) -> list[Family]:
        """The models that are fitted on each fold."""
