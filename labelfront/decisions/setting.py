"""What a job's decisions depend on, beside its labels' scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from labelfront.selection.bands import Evidence
from labelfront.selection.params import MetricParams
from labelfront.splits.split import Split
from labelfront_runtime.arrays import Array
from labelfront_runtime.decisions import ancestry
from labelfront_runtime.schema import Schema


@dataclass(frozen=True)
class Setting:
    params: MetricParams  # the job's metric
    split: Split
    exclusive: bool  # a row gets at most one label
    complete: bool  # the job has every class
    ancestors: Array  # pairs of a label and one of its ancestors
    evidence: Evidence | None = None  # where labels are too rare for thresholds of their own
    keys: Sequence[str] = ()  # the columns of the split's keys

    @classmethod
    def of(
        cls,
        schema: Schema,
        labels: Sequence[str],
        params: MetricParams,
        split: Split,
        evidence: Evidence | None = None,
    ) -> Self:
        metric = MetricParams(**params.model_dump(include=set(MetricParams.model_fields)))
        exclusive = schema.exclusive and len(labels) > 1
        complete = not exclusive or schema.is_exclusive(labels)
        ancestors = ancestry(labels if schema.label_parents else (), schema.label_parents)
        keys = [schema.names("id")[index] for index in split.key_columns]
        return cls(metric, split, exclusive, complete, ancestors, evidence, keys)

    @property
    def calibrates_folds(self) -> bool:
        """Whether each fold has sigmoids that were fitted without it.

        Among classes, the sigmoids decide what a row gets. Under a time split, those of later rows
        would rank a period's labels.
        """
        return self.exclusive or self.split.forward

    @property
    def held_out(self) -> Array:
        """A mask of the rows that validation judges."""
        return self.split.holdout if self.split.holdout.any() else self.split.folds >= 0

    @property
    def known_folds(self) -> Array | None:
        """Each row's fold. An early job whose data was deleted has lost those of its hold-out."""
        lost = self.split.holdout.any() and not len(self.split.parts)
        return None if lost else self.split.heldout_folds.ids

    def descendants(self, label: int) -> list[int]:
        return list(self.ancestors[self.ancestors[:, 1] == label, 0].tolist())

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        document = {"exclusive": self.exclusive, "complete": self.complete, "keys": self.keys}
        arrays = {"ancestors": self.ancestors}
        arrays |= {f"split.{name}": array for name, array in vars(self.split).items()}
        if self.evidence:
            arrays |= {f"evidence.{name}": each for name, each in self.evidence._asdict().items()}
        return document | {"params": self.params.model_dump()}, arrays

    @classmethod
    def from_state(cls, document: dict[str, Any], arrays: dict[str, Array]) -> Self:
        split, evidence = (
            {name.removeprefix(kind): arrays[name] for name in arrays if name.startswith(kind)}
            for kind in ("split.", "evidence.")
        )
        return cls(
            MetricParams(**document["params"]),
            Split(**split),
            document["exclusive"],
            document["complete"],
            arrays["ancestors"],
            Evidence.from_shared(evidence) if evidence else None,
            document["keys"],
        )
