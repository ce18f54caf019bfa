"""The stage `score`: workers put a dataset's blocks through the model file, a run of them each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.reports.evaluation import Evaluation, Total
from labelfront.reports.predictions import BlockScorer, Layout
from labelfront.stages import files
from labelfront.stages.encoders import block_vectors
from labelfront.stages.files import Stored
from labelfront.stages.outputs import Output
from labelfront.stages.tasks import cached
from labelfront_runtime import Model, load_model
from labelfront_runtime.arrays import Array
from labelfront_runtime.tables import Predictions, write_csv

_FEWEST_RUNS, _MOST_BLOCKS = 32, 8


def block_runs(blocks: int) -> list[range]:
    """Each task's blocks. Many are taken several at a time, to spread a task's own cost."""
    step = min(max(blocks // _FEWEST_RUNS, 1), _MOST_BLOCKS)
    return [range(first, min(first + step, blocks)) for first in range(0, blocks, step)]


@dataclass(frozen=True)
class StoredModel:
    store: Store
    file: Stored

    def load(self) -> Model:
        """A worker fetches it once for all of its tasks."""
        return cached(("model", self.file.sha256), self._fetch)

    def _fetch(self) -> Model:
        with TemporaryDirectory() as folder:  # a mapped file outlives its name
            return load_model(self.file.fetch(self.store, Path(folder)), mmap=True)


@dataclass(frozen=True)
class TestSet:
    """The rows behind `predictions.csv` and the test metrics. Its methods are tasks."""

    dataset: StoredDataset
    runs: Sequence[range]
    layout: Layout
    group: str | None
    scratch: Store

    def score(self, model: StoredModel, weights: Array, blocks: range) -> Stored:
        """Returns the blocks' lines of the file."""
        loaded, total = model.load(), Total()
        scorer = BlockScorer(loaded, self.dataset, self.layout, weights, self.group)
        views = loaded.preprocessor

        def chunks() -> Iterator[Predictions]:
            for index in blocks:
                for scored in scorer.score(index, block_vectors(self.dataset, index, views)):
                    total.add(scored.evaluation)
                    yield scored.predictions

        def write(path: Path) -> None:
            with path.open("wb") as file:
                write_csv(file, loaded.labels, chunks(), header=blocks.start == 0)

        lines = files.make(self.scratch, f"test-lines-{blocks.start}", write)
        self._counts(blocks).write(total.evaluation().to_bytes())
        return lines

    def evaluation(self) -> Evaluation:
        parts = (self._counts(blocks).read() for blocks in self.runs)
        return Evaluation.merged(map(Evaluation.from_bytes, parts))

    def join(self, lines: Sequence[Stored], out: Store) -> Stored:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                for part in lines:
                    file.writelines(part.chunks(self.scratch))

        return files.make(out, "predictions.csv", write)

    def _counts(self, blocks: range) -> Output:
        return Output(self.scratch, f"test-counts-{blocks.start}")
