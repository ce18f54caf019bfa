"""Parameters of the vMF paper's search."""

from typing import Literal

from pydantic import Field

from labelfront.selection.params import MetricParams


class PaperParams(MetricParams, frozen=True):
    search: Literal["paper"] = "paper"
    generations: int = Field(1000, ge=1, le=100_000)
    population: int | None = Field(
        None, ge=4, le=1000, description="4 + ⌊3 ln features⌋ when null."
    )
