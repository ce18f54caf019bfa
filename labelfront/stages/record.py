"""What a job keeps of its training, so that new decisions need none of its data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.decisions.setting import Setting
from labelfront.learners.choose import make_learner
from labelfront.learners.result import LabelResult
from labelfront.reports.predictions import group_column
from labelfront.reports.recipe import ReproductionScript, Upload
from labelfront.reports.report import Subject
from labelfront.spec import Vocabulary
from labelfront.stages.grid import Grid
from labelfront.stages.load import evidence_of
from labelfront.stages.new_words import new_word_notices
from labelfront.stages.run import Run
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted


@dataclass(frozen=True)
class Record:
    setting: Setting
    grid: Grid
    unlabelled: Array  # the training rows that leave every label's value out
    name: str | None
    features: int
    provenance: dict[str, Any]  # what shaped the model, and no more: equal jobs give equal files
    recipe: str
    group: str | None  # the column that relates rows
    notices: Sequence[Notice]  # about the data
    packed_titles: bytes = pack({}, {})  # Every task reads the record, and few need the titles.
    base: str | None = None
    kept: int = 0  # labels of the base, beside those of the grid

    @classmethod
    def of(cls, run: Run, results: Sequence[LabelResult]) -> Self:
        info, spec, preparation = run.dataset.info, run.spec, run.preparation
        labels = run.label_names
        evidence = evidence_of(preparation, make_learner(spec.learner_params, info))
        provenance = spec.model_dump(mode="json", include={"method", "params", "split", "seed"})
        provenance |= {"learner_version": run.learner_version, "dataset_sha256": run.dataset_sha256}
        recipe, base = ReproductionScript(), run.base
        every = Vocabulary(vocabulary=True) if info.by_name else None
        if base:
            recipe.repeat(base.id, base.job().record.recipe)
            provenance["base_sha256"] = base.model.file.sha256
        asked = every if labels == info.labels and not base else labels
        recipe.train(
            spec.model_copy(update={"labels": asked}),
            run.uploads or [Upload(None, run.dataset_sha256)],
            run.test_upload,
        )
        record = cls(
            Setting.of(info.reading, labels, spec.params, preparation.split, evidence),
            Grid.of(results, shortlists=evidence is not None),
            preparation.labels[1],
            spec.name,
            info.features,
            provenance,
            recipe.text(),
            group_column(info.reading, spec.split),
            run.notices,
            pack(info.reading.titles_of(labels), {}),
        )
        if not base:
            return record
        schema = base.schema(run.dataset)
        notices = [*run.notices, *base.notices(preparation.preprocessor, schema, labels)]
        notices += new_word_notices(run.dataset, preparation.preprocessor, np.asarray(run.columns))
        return replace(
            record,
            notices=notices,
            packed_titles=pack(schema.titles_of(base.labels_with(labels)), {}),
            base=base.id,
            kept=base.kept,
        )

    def as_kept(self, ancestors: Array) -> Self:
        """What a later job keeps of it, with this much of the hierarchy."""
        setting = replace(self.setting, ancestors=ancestors)
        unused: dict[str, Any] = {"recipe": "", "packed_titles": pack({}, {})}
        return replace(self, setting=setting, base=None, kept=0, **unused)

    @property
    def labels(self) -> int:
        """Of the model."""
        return self.grid.labels + self.kept

    @property
    def titles(self) -> dict[str, str]:
        return dict(unpack(self.packed_titles)[0])

    @property
    def key_runs(self) -> int:
        """The runs of labels that may learn from keys, which takes a score for every row."""
        return self.grid.label_runs if self.setting.keys and self.grid.dense else 0

    def subject(self, job: str) -> Subject:
        grid, method = self.grid, self.provenance["method"]
        sizes = (self.labels, "label"), (grid.rows, "training row")
        outline = [
            method,
            *(counted(*size) for size in (*sizes, (self.features, "feature column"))),
        ]
        facts = {"Job": job, "Learner": self.provenance["learner_version"]}
        if self.base:
            facts["Base"] = f"{self.base}, of which it kept {counted(self.kept, 'label')}"
        return Subject(self.name or job, outline, facts, self.recipe)

    def to_bytes(self) -> bytes:
        setting, arrays = self.setting.state()
        notices = [notice.model_dump() for notice in self.notices]
        document = vars(self) | {"setting": setting, "grid": asdict(self.grid), "notices": notices}
        del document["unlabelled"]
        return pack(document, arrays | {"unlabelled": self.unlabelled})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        document, arrays = unpack(content)
        return replace(
            cls(**document, unlabelled=arrays["unlabelled"]),
            setting=Setting.from_state(document["setting"], arrays),
            grid=Grid(**document["grid"]),
            notices=[Notice(**notice) for notice in document["notices"]],
        )
