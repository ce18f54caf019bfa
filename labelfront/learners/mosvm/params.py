"""Parameters of the multi-objective SVM."""

from typing import Literal

from pydantic import Field

from labelfront.learners.params import MetricParams


class MoSvmParams(MetricParams, frozen=True):
    search: Literal["memetic", "paper"] = "memetic"
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    gamma: float | None = Field(None, gt=0, description="Taken from the data when null.")
    scale: bool = Field(True, description="False leaves the features as they are.")
    holdout: float = Field(0.2, ge=0, le=0.5, description="0 trains on every row.")
    population: int = Field(50, ge=4, le=500)
