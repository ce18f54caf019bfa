"""Parameters of the guided search."""

from typing import Literal

from pydantic import Field

from labelfront.selection.params import MetricParams


class GuidedParams(MetricParams, frozen=True):
    search: Literal["guided"] = "guided"
    generations: int = Field(20, ge=0, le=100_000)
    population: int | None = Field(
        None, ge=4, le=1000, description="4 + ⌊3 ln directions⌋ when null."
    )
