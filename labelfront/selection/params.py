"""What a user may say about the metric and the split."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

Metric = Literal["f1", "fbeta", "mcc", "accuracy", "balanced_accuracy", "recall_at_precision"]


class MetricParams(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    metric: Metric = Field("f1", description="What the search and the threshold maximise.")
    beta: float = Field(
        2.0, ge=0.01, le=100, description="For `fbeta`: how many times recall outweighs precision."
    )
    min_precision: float = Field(
        0.9, gt=0, lt=1, description="For `recall_at_precision`: the precision promised."
    )


class SplitSpec(BaseModel, extra="forbid", frozen=True):
    """The one column that governs every fold and hold-out. It is no feature."""

    group: str | None = Field(None, description="Rows with one value here stay together.")
    time: str | None = Field(None, description="Models are validated on later rows only.")
    fold: str | None = Field(None, description="Each value here is a fold.")

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) > 1:
            raise ValueError("give only one of group, time and fold")
        return self

    @property
    def column(self) -> str | None:
        """None where rows are split at random, stratified by the labels."""
        return next((c for c in (self.group, self.time, self.fold) if c is not None), None)
