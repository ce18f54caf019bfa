"""Parameters of the vMF paper's search."""

from typing import Literal

from pydantic import Field, field_validator

from labelfront.selection.params import MetricParams


class PaperParams(MetricParams, frozen=True):
    search: Literal["paper"] = "paper"
    generations: int = Field(1000, ge=1, le=100_000)
    population: int | None = Field(
        None, ge=4, le=1000, description="4 + ⌊3 ln features⌋ when null."
    )
    eta: float = Field(0.01, gt=0, le=1, description="The first learning rate of κ.")
    eta_growth: float = Field(
        1.004, ge=0.5, le=2, description="What η is multiplied by after each generation, up to 1."
    )
    class_margin: float = Field(
        0.05, ge=0, le=1, description="Δ⁺ and Δ⁻, as a share of the interquartile range."
    )
    voters: int = Field(5, ge=1, le=99, description="The candidates that vote: an odd number.")

    @field_validator("voters")
    @classmethod
    def _odd(cls, voters: int) -> int:
        if voters % 2 == 0:
            raise ValueError("a majority needs an odd number of voters")
        return voters
