"""What a base's model and a dataset's info show to be wrong with a job, before any stage runs."""

from typing import Any, NamedTuple, Self

import numpy as np

from labelfront.dataset.info import DatasetInfo
from labelfront.learners.guided.params import ViewParams
from labelfront.readers.on_base import with_labels_added
from labelfront.readers.options import Limits
from labelfront.spec import JobSpec
from labelfront.stages.checks import check_spec
from labelfront_runtime.decisions import ancestry
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import counted, listed, shown
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.preprocessor import ignoring

_OF_FEATURES = {"encoder": None, "fine_tune": False, "scale": True}  # with the plain values


class BaseOutline(NamedTuple):
    """What the document in a base's model file says."""

    labels: list[str]
    schema: Schema
    split_column: str | None
    views: list[str]

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        features = document["preprocessing"]
        schema, views = Schema.model_validate(features["schema"]), features.get("views")
        return cls(document["labels"], schema, features["split_column"], views or ["linear"])

    def reading(self, split_column: str | None) -> Schema:
        """How a job's rows are read. They need the base's split column only to be split by it."""
        is_needed = split_column == self.split_column
        return self.schema if is_needed else ignoring(self.schema, self.split_column)

    def expected_of_test(self, info: DatasetInfo) -> DatasetInfo:
        """The new model's columns and labels, as a test set must match them."""
        reading = ignoring(with_labels_added(self.schema, info.reading), self.split_column)
        return info.model_copy(update={"reading": reading, "labels": reading.labels})


def check_base(base: BaseOutline, earlier: JobSpec, spec: JobSpec) -> None:
    """What needs no dataset. `earlier` is the base's spec."""
    if base.schema.exclusive:
        raise InputError(
            "base_has_classes",
            f"Job {spec.base} cannot be a base, since its labels are classes. They compete for "
            "every row, so training one would move them all. Train a job without a base.",
        )
    if spec.by_name:
        cause = "The base's features hold only its own labels' names, so none can be added by name"
    elif differing := [
        name
        for name, plain in _OF_FEATURES.items()
        if (getattr(spec.params, name, plain) or None)
        != (getattr(earlier.params, name, plain) or None)
    ]:
        name = differing[0]
        value = getattr(earlier.params, name, _OF_FEATURES[name])
        cause = f"The base's features were made with `{name}` set to {_as_json(value)}"
    elif not isinstance(spec.params, ViewParams) and base.views != ["linear"]:
        cause = (
            f"The base has the views {listed(base.views)}, and MO-SVM and the paper's search take "
            "only the linear one"
        )
    elif lacked := sorted({*_views(spec)} - {*base.views, *_views(earlier)}):
        cause = f"The base has the views {listed(base.views)}, and not {listed(lacked)}"
    else:
        return
    remedy = "A job has its base's features: leave that out, or train a job without a base."
    raise InputError("base_features_differ", f"{cause}. {remedy}")


def labels_on_base(
    base: BaseOutline, info: DatasetInfo, spec: JobSpec
) -> tuple[list[str], list[str], Schema]:
    """All of the job's labels, those that it trains in that order, and the new model's schema."""
    known = set(base.labels)
    if spec.labels is None and info.labels:
        if not (new := [name for name in info.labels if name not in known]):
            raise InputError(
                "nothing_to_train",
                f"The base has all of the dataset's {counted(len(info.labels), 'label')}, so "
                "there is nothing to add. To train some again, name them in `labels`.",
            )
        spec = spec.model_copy(update={"labels": new})
    asked = check_spec(info, spec)
    names = [*base.labels, *(name for name in asked if name not in known)]
    Limits().check("labels", len(names), f"With its base's, the job has {len(names):,} labels")
    trained, schema = set(asked), with_labels_added(base.schema, info.reading)
    _check_examples(info, trained & known)
    _check_hierarchy(names, trained, base.schema, schema)
    return names, [name for name in names if name in trained], schema


def _views(spec: JobSpec) -> list[str]:
    return getattr(spec.params, "views", None) or []


def _as_json(value: object) -> str:
    return shown(value) if isinstance(value, str) else str(value).lower().replace("none", "null")


def _check_examples(info: DatasetInfo, retrained: set[str]) -> None:
    """A parent's rows are counted only later, when the data is read with the base's hierarchy."""
    counted_in_full = retrained - {name for above in info.label_parents.values() for name in above}
    known = info.rows - np.array(info.label_missing or 0)
    counts = np.array(info.label_counts)
    one_class = (info.labels[at] for at in np.flatnonzero((counts == 0) | (counts == known)))
    if names := [name for name in one_class if name in counted_in_full]:
        raise no_examples(names)


def no_examples(names: list[str]) -> InputError:
    """A constant would take the place of these labels' models."""
    return InputError(
        "no_examples",
        f"To train {listed(names)} again, the data needs rows that have the label and rows that "
        "lack it. Rows of weight 0 do not count. Leave it out of `labels` to keep the base's, or "
        "add such rows.",
    )


def _check_hierarchy(names: list[str], trained: set[str], before: Schema, after: Schema) -> None:
    """A parent takes the highest score under it, so it moves with any label that is there."""
    if not after.label_parents:
        return
    below, above = ancestry(names, after.label_parents).T.astype(np.int64)
    earlier = ancestry(names, before.label_parents).astype(np.int64) @ [len(names), 1]
    is_trained = np.array([name in trained for name in names])
    changed = is_trained[below] | ~np.isin(below * len(names) + above, earlier)
    if len(moving := np.flatnonzero(changed & ~is_trained[above])):
        parents, children = ([names[at] for at in np.unique(x[moving])] for x in (above, below))
        raise InputError(
            "kept_labels_would_move",
            f"{listed(parents)} would not score as in the base, since a label follows those under "
            f"it, such as {listed(children)}. Name them all in `labels`.",
        )
