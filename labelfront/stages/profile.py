"""The profile of a model's training rows, against which drift is measured.

It is kept beside the model, since the rows may be deleted before anything is scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.reports.profile import Profile
from labelfront.stages.outputs import Output
from labelfront.stages.score import block_runs
from labelfront.views.summary import counted_rows
from labelfront_runtime.views.preprocessor import Preprocessor


def profile_in(store: Store) -> Output:
    return Output(store, "training.profile")


@dataclass(frozen=True)
class Profiling:
    """Counts a dataset's values for its profile. The methods run within tasks."""

    dataset: StoredDataset
    kept: Output
    scratch: Store

    def runs(self) -> list[range]:
        """The blocks of each `count`. There are none where the profile is kept already."""
        return [] if self.kept.is_whole() else block_runs(len(self.dataset.info.block_rows))

    def count(self, preprocessor: Preprocessor, blocks: range) -> None:
        rows = (counted_rows(self.dataset.block(index, labels=False)) for index in blocks)
        profile = Profile.merged(Profile.of(preprocessor, block) for block in rows if block.rows)
        self._part(blocks).write(profile.to_bytes())

    def join(self, runs: Sequence[range]) -> None:
        if runs:
            parts = (Profile.from_bytes(self._part(blocks).read()) for blocks in runs)
            self.kept.write(Profile.merged(parts).to_bytes())

    def _part(self, blocks: range) -> Output:
        return Output(self.scratch, f"profile-{blocks.start}")
