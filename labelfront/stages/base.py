"""What a job takes from its base: the features, and the labels that it does not train."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from labelfront.checksums import Damaged
from labelfront.dataset.codec import unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.decisions.table import MODEL, Table
from labelfront.learners.in_use import InUse
from labelfront.model.splicing import splice, spliced_decisions
from labelfront.readers.compare import with_labels_of
from labelfront.readers.on_base import with_labels_added
from labelfront.reports.duplicates import are_duplicates, training_hashes
from labelfront.stages.base_checks import no_examples
from labelfront.stages.cohorts import (
    Cohort,
    cohorts_of,
    copy_counts,
    copy_scores,
    kept_cohort,
    with_stored,
    write_cohorts,
)
from labelfront.stages.decide import Plan, decide, gather_all
from labelfront.stages.job import StoredJob
from labelfront.stages.outputs import Output
from labelfront.stages.parts import Results
from labelfront.stages.preparation import Preparation
from labelfront.stages.publish import validate, validation_of
from labelfront.stages.score import StoredModel, hashes_in
from labelfront.stages.summary import stored_evaluation
from labelfront.stages.tasks import within_task
from labelfront.task_cache import cached
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import ancestry
from labelfront_runtime.errors import Notice
from labelfront_runtime.messages import counted, listed
from labelfront_runtime.model_file import FORMAT_VERSION, ModelFile
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.names import NameMap
from labelfront_runtime.views.preprocessor import Preprocessor

# A tuned encoder knows its training rows' labels. It may have seen this share of a job's rows.
MOST_SEEN = 0.05

_ENCODER_LEFT_OUT = Notice(
    code="encoder_left_out",
    message="The base's encoder was fine-tuned on these rows, so none of them could validate a "
    "label that uses it. The labels were trained without it. To use it, train on new rows alone, "
    "or train a job without a base.",
)


@dataclass(frozen=True)
class Base:
    """It holds a few numbers for each label. The methods run within tasks."""

    id: str
    model: StoredModel
    results: Results
    training: StoredDataset | None  # unless it has been deleted
    indices: Array  # of the labels that the job trains, among all of its labels
    views: tuple[str, ...] | None  # those that the job asks for
    tuned: bool  # whether its encoder is fine-tuned

    @property
    def kept(self) -> int:
        return len(self.results) - int(np.count_nonzero(self.indices < len(self.results)))

    def labels_with(self, trained: list[str]) -> list[str]:
        """All of the new model's labels."""
        labels = self.model.load().labels
        return [*labels, *trained[len(labels) - self.kept :]]

    def features(self, dataset: StoredDataset) -> Preprocessor:
        """The base's features, with only the views that these labels can learn from."""
        base = self.model.load().preprocessor
        # The names view has features for the base's labels alone.
        views = [view for view in base.views if view != "names"]
        views = [view for view in views if view in (*(self.views or views), "encoder")]
        if self.tuned and self._has_seen(dataset, base.input_schema):
            views = [view for view in views if view != "encoder"]
        maps = tuple(_blank(each) if isinstance(each, NameMap) else each for each in base.maps)
        schema = with_labels_of(Schema(format=base.schema.format), base.schema)
        return replace(base, schema=schema, maps=maps, views=tuple(views or ["linear"]))

    def check_examples(self, preparation: Preparation, columns: Array) -> None:
        """`columns` are the trained labels' in the dataset, whose info counts rows of weight 0."""
        retrained = columns[self.indices < len(self.results)].tolist()
        labels = (preparation.label_at(column, shortlists=True) for column in retrained)
        if names := [label.name for label in labels if label.constant]:
            raise no_examples(names)

    def schema(self, dataset: StoredDataset) -> Schema:
        """That of the new model."""
        schemas = self.model.load().preprocessor.schema, dataset.info.reading
        return cached(("schema", self.id, dataset.folder), partial(with_labels_added, *schemas))

    def hashes(self) -> Array:
        """Of the rows that trained it. Releases up to 0.2.0 kept none."""
        hashes = self.model.training_hashes()
        if self.training and not len(hashes):
            with suppress(Damaged):
                return training_hashes(self.training, self.model.load().schema)
        return hashes

    def job(self, storage: Store | None = None) -> StoredJob:
        folder = self.model.store
        return StoredJob(self.id, InUse(()), folder, folder, storage)

    def notices(self, features: Preprocessor, schema: Schema, trained: list[str]) -> list[Notice]:
        """What a job on it says of the labels that it trains."""
        model, notices = self.model.load(), []
        if count := self.kept:
            message = (
                f"The job trained {listed(trained)}, and kept {counted(count, 'label')} of its "
                "base. Its validation metrics and suspects cover only what it trained, and its "
                "test metrics all labels. A kept label has the validation figures that it had."
            )
            notices.append(Notice(code="kept_labels", message=message))
        below, above = ancestry(labels := self.labels_with(trained), schema.label_parents).T
        parents = np.intersect1d(above[~np.isin(below, self.indices)], self.indices)
        if names := [labels[index] for index in parents]:
            message = (
                "A label is also predicted wherever a kept label under it is, which its "
                f"validation and its threshold do not count. This concerns {listed(names)}."
            )
            notices.append(Notice(code="kept_children", message=message))
        if names := self._adjusted():
            message = (
                "A label that is trained again loses the ban or the threshold that it was given "
                f"in the base. Give it again if it still applies. This concerns {listed(names)}."
            )
            notices.append(Notice(code="thresholds_reset", message=message))
        if "encoder" in set(model.preprocessor.views) - set(features.views):
            notices.append(_ENCODER_LEFT_OUT)
        return notices

    def hand_over(self, job: StoredJob) -> None:
        """Give the job its own copy of each cohort that still has a label in use."""
        kept: list[Cohort] = []
        for cohort in self._cohorts():
            indices = np.where(np.isin(cohort.indices, self.indices), -1, cohort.indices)
            if (indices >= 0).any():
                copy = kept_cohort(job, len(kept), cohort.job)
                self._copy(cohort.job, copy, indices >= 0)
                kept.append(Cohort(copy, indices.astype(np.int32)))
        write_cohorts(job, kept, self.indices)
        if self.tuned:
            tuning_hashes_in(job.folder).write(self._tuning_hashes())

    def write_model(self, path: Path, trained: ModelFile, dataset: StoredDataset) -> None:
        base, schema = self.model.load().file, self.schema(dataset)
        decisions = spliced_decisions(base.decisions, trained.decisions, self.indices)
        pairs = ancestry(self.labels_with(trained.labels), schema.label_parents)
        pairs = pairs[np.isin(pairs[:, 1], self.indices)]
        if (earlier := base.decisions.ancestors) is not None:
            pairs = np.concatenate([earlier[~np.isin(earlier[:, 1], self.indices)], pairs])
        decisions = replace(decisions, ancestors=pairs)
        preprocessor = replace(base.preprocessor, schema=schema)
        splice(path, base, trained, self.indices, preprocessor, decisions, trained.job)

    def _cohorts(self) -> list[Cohort]:
        return cohorts_of(with_stored(self.job(self.results.store), self.results))

    def _adjusted(self) -> list[str]:
        """The labels that are trained again, and have a ban or a target in the base."""
        return [
            job.table.names[label]
            for job, indices in self._cohorts()
            for label in np.flatnonzero(np.isin(indices, self.indices)).tolist()
            if job.table.banned[label] or job.table.targets[label]
        ]

    def _tuning_hashes(self) -> bytes:
        """The encoder saw only the rows of the first job, and not those of jobs on it."""
        output = tuning_hashes_in if self.job().record.base else hashes_in
        return output(self.model.store).read()

    def _has_seen(self, dataset: StoredDataset, schema: Schema) -> bool:
        tuned_on = unpack(self._tuning_hashes())[1]["hashes"]
        seen = are_duplicates(training_hashes(dataset, schema), tuned_on)
        return bool(seen.sum() > MOST_SEEN * len(seen))

    def _copy(self, source: StoredJob, copy: StoredJob, in_use: Array) -> None:
        record, model = source.record, self.model.load().file
        # A label that was trained again no longer follows its children here.
        ancestors = record.setting.ancestors[in_use[record.setting.ancestors].all(axis=1)]
        copy.file("record").write(record.as_kept(ancestors).to_bytes())
        copy_scores(source, copy)
        table = source.file("table").read()
        if model.version < FORMAT_VERSION:
            table = _as_in_early_model(source.table, model).to_bytes()
        copy.file("table").write(table)
        if not copy_counts(source, copy):
            judge_kept(copy, copy.table, model.preprocessor.features)


def tuning_hashes_in(store: Store) -> Output:
    return Output(store, "tuning.hashes")


def judge_kept(cohort: StoredJob, table: Table, features: int) -> None:
    """Store a kept cohort's table, and the counts of its held-out rows under it."""
    executor, plan = within_task(), Plan.of(cohort.record, features)
    if cohort.record.grid.dense:
        gather_all(executor, cohort, plan)
    decide(executor, cohort, plan, table)
    for run in range(plan.row_runs):
        validate(cohort, run)
    stored_evaluation(cohort.folder, "validation").write(validation_of(cohort).to_bytes())


def _as_in_early_model(table: Table, model: ModelFile) -> Table:
    """Formats 1 and 2 have a constant for a label that predicts nothing, so it has no slope."""
    table, scorer, rule = table.copy(), model.scorer, model.decisions
    silent = np.flatnonzero(np.isinf(table.thresholds[:, MODEL]))
    table.sigmoids[silent, :, 0] = 0
    odds = rule.slopes * scorer.bias + rule.intercepts
    table.sigmoids[silent, :, 1] = odds[silent, None]
    return table


def _blank(names: NameMap) -> NameMap:
    """As many features, all 0. Matching the names would take the time of the base's labels."""
    fields = ("owners", "hashes", "names", "weights")
    empty = {name: getattr(names, name)[:0] for name in fields}
    return replace(names, starts=names.starts[:1], **empty)
