"""The parameters that every method takes."""

from typing import Literal

from pydantic import BaseModel, Field

Metric = Literal["f1", "fbeta", "mcc", "accuracy", "balanced_accuracy", "recall_at_precision"]


class MetricParams(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    metric: Metric = Field("f1", description="What the search and the threshold maximise.")
    beta: float = Field(
        2.0, ge=0.01, le=100, description="For `fbeta`: how many times recall outweighs precision."
    )
    min_precision: float = Field(
        0.9, gt=0, lt=1, description="For `recall_at_precision`: the precision promised."
    )
