"""Parameters of the multi-objective SVM."""

from typing import Literal, Self

from pydantic import Field, model_validator

from labelfront.selection.params import MetricParams


class MoSvmParams(MetricParams, frozen=True):
    search: Literal["memetic", "paper"] = Field(
        "memetic", description="`memetic` improves offspring by SMO; `paper` mutates at random."
    )
    kernel: Literal["rbf", "linear", "poly"] = "rbf"
    gamma: float | None = Field(
        None, ge=1e-30, le=1e30, description="Chosen on held-out rows when null."
    )
    degree: int = Field(3, ge=1, le=10, description="For `poly`: (γ x·z + coef0)^degree.")
    coef0: float = Field(1.0, ge=0, le=1000, description="For `poly`.")
    scale: bool = Field(True, description="False leaves the features as they are.")
    holdout: float = Field(0.2, ge=0, le=0.5, description="0 trains on every row.")
    population: int = Field(200, ge=4, le=500, description="The most members in a front.")
    generations: int = Field(
        250, ge=1, le=5000, description="The memetic search stops sooner, when no gap is left."
    )
    max_c: float = Field(
        1000.0, ge=1, le=100_000, description="The last C, for a kernel of unit variance."
    )
    memory_mib: int = Field(
        512, ge=1, le=65_536, description="Past this size the Gram matrix gives way to Nyström."
    )
    landmarks: int = Field(1024, ge=16, le=4096, description="The most Nyström features.")

    @model_validator(mode="after")
    def _promise_needs_holdout(self) -> Self:
        if self.metric == "recall_at_precision" and self.holdout == 0:
            raise ValueError("recall_at_precision needs held-out rows: set holdout above 0")
        return self
